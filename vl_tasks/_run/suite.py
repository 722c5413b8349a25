"""`Suite`: tasks whose data is prepared once, for a model that is evaluated again and again."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from vl_tasks._base import networks
from vl_tasks._base.environment import is_launched
from vl_tasks._base.errors import UsageError, unknown_name
from vl_tasks._engine.processes import Processes
from vl_tasks._results.layout import to_layout
from vl_tasks._run import settings
from vl_tasks._run.api import with_samples
from vl_tasks._run.config import RunConfig, option_names
from vl_tasks._run.kept_data import KeptData
from vl_tasks._run.matching import GenericModel
from vl_tasks._run.models import ChosenModel
from vl_tasks._run.running import Runner
from vl_tasks._run.settings import Arguments, Names
from vl_tasks._run.tracking import Trackers

_ADVICE = {
    "num_processes": "A suite starts no processes. For those of your training, pass all_ranks=True to `run`.",
    "step": "Pass it to `run`.",
}


class Suite:
    """Tasks for evaluating a model during its training. Their data is read and checked once.

    `options` are those of `evaluate`, without `num_processes` and `step`. An `output_path` gets a folder for each
    evaluation. The data is prepared at once; that of a `skip_unsupported` group, when the model is known.
    """

    model_args: dict[str, object]
    """Those for every model, to which `run` may add."""

    def __init__(self, tasks: Names, **options: Any) -> None:
        for name in options:
            if name in _ADVICE:
                raise UsageError(f"Suite takes no '{name}'. {_ADVICE[name]}")
            if name not in option_names():
                raise UsageError(f"Suite: {unknown_name('option', name, option_names())}")
        self._processes: dict[tuple[str | None, bool], Processes] = {}
        with networks.keeping_random_states("cpu"):
            self._config = RunConfig.of(None, tasks, **options)
            self.model_args = dict(self._config.model_args)
            self._runner = Runner(self._config, KeptData())
            self._trackers = Trackers(self._config.tracker, self._runner.registry)
            # The other processes of a machine would download the same files. They find them in the cache later.
            if not is_launched() or os.environ.get("LOCAL_RANK", "0") == "0":
                self._runner.prepare_required_tasks(self._config, GenericModel())

    def prepare(self, model: object, *, model_args: Arguments = None, all_ranks: bool = False) -> None:
        """Checks that `run` can evaluate this model, and prepares the rest of the data. The model is asked nothing."""
        with self._lent(model, model_args, all_ranks) as (config, chosen, processes):
            self._runner.prepare(replace(config, output_path=None), chosen, processes)

    def run(
        self,
        model: object,
        *,
        step: int | None = None,
        name: str | None = None,
        model_args: Arguments = None,
        all_ranks: bool = False,
    ) -> dict[str, Any]:
        """Evaluates the model with the weights that it has now, and returns what `evaluate` returns.

        Its modes, device and `requires_grad`, and the random states of Python, NumPy and torch, are left as they
        were, also after an error. No answer of an object comes from the cache.

        `step` goes to the trackers and the results, and `name` is the model's there. With `all_ranks`, every
        process of `torch.distributed` has to make this call. They share the work and all get the scores; only the
        first gets the samples, writes and logs.
        """
        step = settings.as_step(step)
        with self._lent(model, model_args, all_ranks) as (config, chosen, processes):
            folder = config.output_path and _free_folder(config.output_path, step)
            config = replace(config, step=step, output_path=folder)
            finished = self._runner.run(config, replace(chosen, name=name or chosen.name), processes)
            if finished:
                self._trackers.log(finished.record)
            scores = processes.gather(to_layout(finished.record) if finished else {})[0]
            return with_samples(finished) if finished else {**scores, "samples": {}}

    def close(self) -> None:
        """Closes the trackers. A `with` block does so too."""
        self._trackers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _lent(
        self, model: object, model_args: Arguments, all_ranks: bool
    ) -> Iterator[tuple[RunConfig, ChosenModel, Processes]]:
        model = networks.unwrapped(model)
        device = self._config.device or (networks.device_of(model) if networks.is_network(model) else None)
        processes = self._processes_on(device, all_ranks)
        with ExitStack() as stack:
            stack.enter_context(networks.keeping_random_states(processes.device))
            stack.enter_context(networks.without_autocast())
            stack.enter_context(processes.failing_together())
            if networks.is_network(model):
                networks.require_whole_weights(model)
                stack.enter_context(networks.borrowed(model))
                stack.enter_context(networks.with_statistics_of_first(model, processes.gather))
            arguments = self.model_args | settings.as_arguments(model_args, "model_args")
            config = replace(self._config, model=model, model_args=arguments)
            chosen = self._runner.choose(config, processes)
            if not isinstance(model, str):  # whatever its fingerprint says, training has changed it
                chosen = replace(chosen, fingerprint=None)
            yield config, chosen, processes

    def _processes_on(self, device: str | None, all_ranks: bool) -> Processes:
        """They are kept, since each makes a process group that lasts."""
        if (device, all_ranks) not in self._processes:
            made = Processes.of_training(device) if all_ranks else Processes(device, alone=True)
            self._processes[device, all_ranks] = made
        return self._processes[device, all_ranks]


def _free_folder(parent: Path, step: int | None) -> Path:
    """A step that is evaluated again, as after a resumption, may have other weights."""
    if step is None:
        names = (f"evaluation-{number}" for number in itertools.count(1))
    else:
        names = (f"step-{step}" + (f"_{number}" if number > 1 else "") for number in itertools.count(1))
    return next(parent / name for name in names if not (parent / name).exists())
