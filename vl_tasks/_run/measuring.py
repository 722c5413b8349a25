"""Computes a task's metrics on its sample lines."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from vl_tasks._base.errors import HarnessError, UsageError, describe
from vl_tasks._interfaces.metric import Metric, Range
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._spec.task import ChosenMetric, Task


def usable_metrics(task: Task, has_match_probability: bool) -> list[ChosenMetric]:
    """The task's metrics, once their needs are checked. A default one that lacks a match probability is left out."""
    try:
        task.kind.check()
    except UsageError as error:
        raise task.document.error((), f"{task.name}: {error}") from error
    usable = []
    for index, chosen in enumerate(task.metrics):
        lacks_probability = chosen.metric.needs_match_probability and not has_match_probability
        if lacks_probability and not task.spec.metrics:
            continue
        try:
            if lacks_probability:
                raise UsageError("it needs a match probability, which this model does not give.")
            if chosen.metric.check:
                chosen.metric.check(*chosen.arguments)
        except UsageError as error:
            raise task.document.error(("metrics", index), f"'{chosen.name}': {error}") from error
        usable.append(chosen)
    return usable


def range_of(task: Task, metric: Metric) -> Range | None:
    """The lowest and highest score that the metric declares for this task."""
    declared = metric.value_range
    return declared(task.kind.options) if callable(declared) else declared


@contextmanager
def naming_the_metric(task: Task, name: str) -> Iterator[None]:
    """Turns what a metric raises into an error that names it."""
    try:
        yield
    except ValueError as error:
        raise HarnessError(f"{task.name}: the metric {name} failed: {str(error).rstrip('.')}.") from error
    except (LookupError, TypeError, ArithmeticError, AttributeError) as error:
        raise HarnessError(f"{task.name}: the metric {name} failed with {describe(error)}") from error


class Measurer:
    """Computes metrics on some lines together. What several of them need is prepared once."""

    def __init__(self, task: Task, lines: Sequence[SampleLine]) -> None:
        self._task, self._lines = task, lines
        self._prepared: dict[Callable[..., object], object] = {}

    @cached_property
    def _predictions_and_targets(self) -> tuple[list[object], list[object]]:
        predictions, targets = [], []
        for line in self._lines:
            predictions.append(line["prediction"])
            targets.append(line["target"])
        return predictions, targets

    def result(self, chosen: ChosenMetric) -> Any:
        """What the metric's `compute` returns."""
        metric, (predictions, targets) = chosen.metric, self._predictions_and_targets
        if metric.prepare is None:
            return metric.compute(predictions, targets, *chosen.arguments)
        if metric.prepare not in self._prepared:
            said = [line["details"]["judge"] for line in self._lines] if metric.needs_judge else predictions
            self._prepared[metric.prepare] = metric.prepare(said, targets, self._task.kind.options)
        return metric.compute(self._prepared[metric.prepare], *chosen.arguments)
