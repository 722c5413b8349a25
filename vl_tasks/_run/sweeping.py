"""The steps of `vl-harness sweep`: one model after another, on data that is prepared once."""

from __future__ import annotations

import gc
import json
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace

from vl_tasks._base.errors import UsageError, describe
from vl_tasks._base.files import json_bytes, write_atomically
from vl_tasks._base.progress import in_a_sweep, log
from vl_tasks._engine.batch_size import free_device_memory
from vl_tasks._engine.processes import Processes
from vl_tasks._results.folder import OutputFolder
from vl_tasks._results.record import RunRecord
from vl_tasks._run.config import RunConfig
from vl_tasks._run.kept_data import KeptData
from vl_tasks._run.models import ChosenModel
from vl_tasks._run.running import Runner, launch_workers, needs_launch
from vl_tasks._run.sweep_models import SweptModel
from vl_tasks._run.tracking import Trackers

SWEEP_VERSION = 1
_FILE = "sweep.json"
_LEAVE_SCORES_ALONE = ("batch_size", "device", "num_processes")


@dataclass(frozen=True)
class Outcome:
    """How one model of a sweep ended. `sweep.json` lists these."""

    model: str
    step: int | None
    folder: str
    error: str | None
    """`None` if its run is complete."""


def sweep(config: RunConfig, models: Sequence[SweptModel]) -> list[Outcome] | None:
    """Runs each model as `config` says, into a folder of its `output_path`. `None` on all processes but the first."""
    assert config.output_path is not None
    if (config.output_path / "results.json").exists() or config.output_path.is_file():
        raise UsageError(
            f"--output_path: {config.output_path} is a file or a single run. Choose another folder."
        )
    runner = Runner(config, KeptData())
    if needs_launch(config):
        launch_workers(config, swept_models=[asdict(model) for model in models])
        return [Outcome(**each) for each in json.loads((config.output_path / _FILE).read_bytes())["models"]]
    processes = Processes(config.device)
    outcomes: list[Outcome] = []
    with closing(Trackers(config.tracker, runner.registry)) as trackers:
        for number, model in enumerate(models, 1):
            log.info("Model %d of %d: %s", number, len(models), model.name)
            own = replace(
                config, model=model.name, step=model.step, output_path=config.output_path / model.folder
            )
            with in_a_sweep(later_models=len(models) - number):
                record, error = _attempt(runner, own, processes)
            _free_memory()
            outcomes.append(Outcome(model.name, model.step, model.folder, error))
            if processes.rank == 0:
                content = {"format_version": SWEEP_VERSION, "models": list(map(asdict, outcomes))}
                write_atomically(config.output_path / _FILE, json_bytes(content, indent=2) + b"\n")
            if record:
                trackers.log(record, model.series)
    processes.finish()
    return outcomes if processes.rank == 0 else None


def _attempt(runner: Runner, config: RunConfig, processes: Processes) -> tuple[RunRecord | None, str | None]:
    """The record on the first process, or the error as text: the exception itself would keep the model alive."""
    try:
        with processes.failing_together():
            chosen = runner.choose(config, processes)
            kept = _finished_earlier(config, chosen) if processes.rank == 0 else None
            if processes.gather(kept is not None)[0]:
                return kept, None
            finished = runner.run(config, chosen, processes)
            return finished.record if finished else None, None
    except (Exception, SystemExit) as error:
        log.warning("%s failed, and the sweep goes on: %s", config.model, describe(error))
        log.debug("Its traceback:", exc_info=error)
        return None, describe(error)


def _finished_earlier(config: RunConfig, chosen: ChosenModel) -> RunRecord | None:
    """The earlier run of a model without a fingerprint, which cannot go on from the cache as others do.

    An unfinished one is discarded, so that it can begin again.
    """
    assert config.output_path is not None
    results = config.output_path / "results.json"
    if chosen.fingerprint or not results.exists():
        return None
    earlier = OutputFolder(config.output_path).read_record()
    flags = config.recorded(device="", process_count=0)
    differing = {key for key in {*flags, *earlier.config} if flags.get(key) != earlier.config.get(key)}
    if earlier.model.fingerprint or differing.difference(_LEAVE_SCORES_ALONE):
        return None  # and the run is refused the folder
    if not earlier.is_complete:
        results.unlink()
        return None
    log.warning(
        "%s has no fingerprint to tell whether it has changed. Its finished run is kept. To repeat it, delete %s.",
        *(chosen.name, config.output_path),
    )
    return earlier


def _free_memory() -> None:
    """Networks have reference cycles, so letting go of one does not free it."""
    if "torch" in sys.modules:
        free_device_memory()
    else:
        gc.collect()
