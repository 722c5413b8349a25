"""The steps of `vl-harness run`: one `RunConfig` goes in, and the record of the run comes out."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from vl_tasks._base.environment import is_launched
from vl_tasks._base.errors import UsageError
from vl_tasks._base.progress import log
from vl_tasks._engine.launcher import launch
from vl_tasks._engine.processes import Processes
from vl_tasks._engine.resources import releasing_models
from vl_tasks._interfaces.model import Model
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._registry import Registry
from vl_tasks._results.folder import OutputFolder
from vl_tasks._results.record import ModelRecord, RunRecord
from vl_tasks._results.results import Results
from vl_tasks._run import settings
from vl_tasks._run.config import RunConfig
from vl_tasks._run.evaluation import Evaluation, preparation_for
from vl_tasks._run.kept_data import KeptData
from vl_tasks._run.models import ChosenModel, choose_model
from vl_tasks._run.tracking import Trackers
from vl_tasks._spec.blind import with_blind_twins


@dataclass(frozen=True)
class FinishedRun:
    """What a run gives. Its samples may lie on disk until they are asked for."""

    record: RunRecord
    samples: Callable[[], Mapping[str, Sequence[SampleLine]]]


def needs_launch(config: RunConfig) -> bool:
    """Whether this process only starts the processes of the run."""
    return config.num_processes > 1 and not is_launched()


class Runner:
    """The tasks that a config names, on which any number of models can be run.

    The configs of those runs may differ from it only in the model, its step and its folder.
    """

    def __init__(self, config: RunConfig, kept: KeptData | None = None) -> None:
        self.registry, self._kept = Registry(config.plugins), kept
        self._selection, self._tasks = settings.choose_tasks(
            self.registry,
            config.tasks,
            config.include_path,
            config.task_args,
            config.gen_kwargs,
            config.trust_remote_code,
        )
        if config.blind:
            self._tasks = with_blind_twins(self._selection, self._tasks)

    def choose(self, config: RunConfig, processes: Processes) -> ChosenModel:
        """The config's model, without its weights."""
        offered = {
            "seed": config.seed,
            "device": processes.device,
            "cache_dir": config.cache_dir,
            "trust_remote_code": config.trust_remote_code,
        }
        return choose_model(config.model, config.model_args, self.registry, offered)

    def prepare_required_tasks(self, config: RunConfig, model: Model) -> None:
        """Prepares the data that any model will need. A task that may be left out is not fetched yet."""
        preparation = preparation_for(config, model, Processes("cpu", alone=True), self._kept)
        if preparation.looks:
            preparation.looks.required = self._selection.required
        preparation.load_ahead([task for task in self._tasks if task.name in self._selection.required])

    def prepare(self, config: RunConfig, chosen: ChosenModel, processes: Processes) -> None:
        """The steps of `run` before the first request."""
        results = self._results(config, chosen, processes)
        Evaluation(config, chosen, processes, results, self._kept).prepare(self._selection, self._tasks)

    @releasing_models()
    def run(self, config: RunConfig, chosen: ChosenModel, processes: Processes) -> FinishedRun | None:
        """Returns `None` on all processes but the first."""
        results = self._results(config, chosen, processes)
        Evaluation(config, chosen, processes, results, self._kept).run(self._selection, self._tasks)
        return FinishedRun(results.record, lambda: results.samples) if processes.rank == 0 else None

    def _results(self, config: RunConfig, chosen: ChosenModel, processes: Processes) -> Results:
        return Results(
            ModelRecord(
                chosen.name, chosen.fingerprint, {"dialect": chosen.model.dialect, **chosen.identity}
            ),
            config.recorded(processes.device_for(chosen.model), processes.size),
            OutputFolder(config.output_path) if config.output_path and processes.rank == 0 else None,
            self._selection.groups,
        )


def run(config: RunConfig) -> FinishedRun | None:
    """Runs a model on its tasks. Returns `None` on all processes but the first."""
    runner = Runner(config)
    if needs_launch(config):
        assert config.output_path is not None
        launch_workers(config)
        folder = OutputFolder(config.output_path)
        return FinishedRun(folder.read_record(), folder.read_samples)
    processes = Processes(config.device, alone=not isinstance(config.model, str))
    with closing(Trackers(config.tracker, runner.registry)) as trackers:
        if finished := runner.run(config, runner.choose(config, processes), processes):
            trackers.log(finished.record)
    return finished


def launch_workers(config: RunConfig, **more: object) -> None:
    """Has `num_processes` processes do the work. `more` is for `vl_tasks._worker` itself."""
    if config.plugins or not isinstance(config.model, str) or not isinstance(config.grader, str | None):
        raise UsageError("Objects in memory cannot be sent to other processes. Leave num_processes out.")
    launch(config.num_processes, config.as_arguments() | {"log_level": log.getEffectiveLevel(), **more})
