"""The steps of `vl-harness run`: one `RunConfig` goes in, and the record of the run comes out."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from vl_tasks._base.environment import is_launched
from vl_tasks._base.errors import UsageError
from vl_tasks._base.progress import log
from vl_tasks._engine.launcher import launch
from vl_tasks._engine.processes import Processes
from vl_tasks._engine.resources import releasing_models
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._registry import Registry
from vl_tasks._results.folder import OutputFolder
from vl_tasks._results.record import ModelRecord, RunRecord
from vl_tasks._results.results import Results
from vl_tasks._run import settings
from vl_tasks._run.config import RunConfig
from vl_tasks._run.evaluation import Evaluation
from vl_tasks._run.models import choose_model
from vl_tasks._spec.blind import with_blind_twins


@dataclass(frozen=True)
class FinishedRun:
    """What a run gives. Its samples may lie on disk until they are asked for."""

    record: RunRecord
    samples: Callable[[], Mapping[str, Sequence[SampleLine]]]


def needs_launch(config: RunConfig) -> bool:
    """Whether this process only starts the processes of the run."""
    return config.num_processes > 1 and not is_launched()


@releasing_models()
def run(config: RunConfig) -> FinishedRun | None:
    """Runs a model on its tasks. Returns `None` on all processes but the first."""
    registry = Registry(config.plugins)
    selection, tasks = settings.choose_tasks(
        registry,
        config.tasks,
        config.include_path,
        config.task_args,
        config.gen_kwargs,
        config.trust_remote_code,
    )
    if config.blind:
        tasks = with_blind_twins(selection, tasks)
    if needs_launch(config):
        return _on_processes(config)
    processes = Processes(config.device, alone=not isinstance(config.model, str))
    offered = {
        "seed": config.seed,
        "device": processes.device,
        "cache_dir": config.cache_dir,
        "trust_remote_code": config.trust_remote_code,
    }
    chosen = choose_model(config.model, config.model_args, registry, offered)
    is_first = processes.rank == 0
    results = Results(
        ModelRecord(chosen.name, chosen.fingerprint, {"dialect": chosen.model.dialect, **chosen.identity}),
        config.recorded(processes.device_for(chosen.model), processes.size),
        OutputFolder(config.output_path) if config.output_path and is_first else None,
        selection.groups,
    )
    Evaluation(config, chosen, processes, results).run(selection, tasks)
    return FinishedRun(results.record, lambda: results.samples) if is_first else None


def _on_processes(config: RunConfig) -> FinishedRun:
    if config.plugins or not isinstance(config.model, str) or not isinstance(config.grader, str | None):
        raise UsageError("Objects in memory cannot be sent to other processes. Leave num_processes out.")
    assert config.output_path is not None
    launch(config.num_processes, config.as_arguments() | {"log_level": log.getEffectiveLevel()})
    folder = OutputFolder(config.output_path)
    return FinishedRun(folder.read_record(), folder.read_samples)
