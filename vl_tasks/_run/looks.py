"""The samples of a run's tasks. Under `--precision` a task is scored in several looks, of which the last is kept."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from vl_tasks._base.progress import log
from vl_tasks._data.loading import TaskData
from vl_tasks._data.sources import NotDownloaded
from vl_tasks._engine.engine import Usage
from vl_tasks._engine.processes import Processes
from vl_tasks._results.record import as_mapping
from vl_tasks._results.results import TaskResult
from vl_tasks._run.sampling import NotSampled, TaskSample
from vl_tasks._spec.task import Task
from vl_tasks._types.json import Json

_MODEL = "model"
_OTHER_MODELS = ("grader", "judge")
"""The facts that count requests."""


@dataclass(kw_only=True)
class Looks:
    """Draws each task's sample, and decides after each look whether it needs a larger one."""

    size: int | None
    precision: float | None
    seed: int
    processes: Processes
    required: Collection[str] = ()
    """The tasks that the user named. Any other that cannot be sampled is left out."""
    samples: dict[str, TaskSample] = field(default_factory=dict)
    _computed_earlier: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def draw(self, task: Task, whole: TaskData, *, is_scored: bool) -> TaskData:
        """The rows of the first look. Raises `NotSampled` for a task that is to be left out."""
        if not whole.is_source_whole:
            raise NotDownloaded(
                f"only a part of {whole.table.label} is at hand, and a sample is drawn from all."
            )
        try:
            self.samples[task.name] = TaskSample(
                task, whole, self.seed, self.size, self.precision, is_scored=is_scored
            )
        except NotSampled as error:
            if task.name not in self.required:
                raise NotSampled(f"it cannot be sampled: {error}") from error
            flag = "--sample" if self.precision is None else "--precision"
            problem = f"cannot sample {task.name}: {error} To run all its rows, leave {flag} out."
            raise task.document.error(("kind",), problem) from error
        return self.samples[task.name].data()

    def grows(self, task: str, result: TaskResult | None, usage: Usage, facts: Mapping[str, Json]) -> bool:
        """Whether the task now has a larger sample to run. All processes call this, and the first has the result."""
        sample = self.samples[task]
        size = self.processes.gather(sample.next_size(result) if result else None)[0]
        if size is None:
            return False
        sample.grow_to(size)
        self._computed_earlier[task][_MODEL] += usage.computed
        for name in _OTHER_MODELS:
            if isinstance(count := as_mapping(facts.get(name)).get("computed"), int):
                self._computed_earlier[task][name] += count
        return True

    def finish(
        self, task: str, result: TaskResult | None, usage: Usage, facts: dict[str, Json]
    ) -> TaskResult | None:
        """The result of the last look. The requests that earlier looks computed are counted as computed."""
        earlier = self._computed_earlier[task]
        usage.computed += earlier[_MODEL]
        usage.reused = max(0, usage.reused - earlier[_MODEL])
        for name in filter(earlier.get, _OTHER_MODELS):
            counts = dict(as_mapping(facts[name]))
            for key, change in (("computed", earlier[name]), ("reused", -earlier[name])):
                if isinstance(count := counts.get(key), int):
                    counts[key] = max(0, count + change)
            facts[name] = counts
        sample = self.samples.pop(task)
        return sample.finished(result) if result else None


@contextmanager
def held_warnings() -> Iterator[list[logging.LogRecord]]:
    """Logs warnings only at the end, and only those that are still in the list."""
    held: list[logging.LogRecord] = []

    def passes(record: logging.LogRecord) -> bool:
        if record.levelno == logging.WARNING:
            held.append(record)
        return record.levelno != logging.WARNING

    log.addFilter(passes)
    try:
        yield held
    finally:
        log.removeFilter(passes)
        for record in held:
            log.handle(record)
