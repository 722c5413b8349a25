"""Paired differences between two runs within each slice. One of the runs may have been made without slices."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy

from vl_tasks._base.progress import log
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._results.comparison import Comparison, Contrast, Measure
from vl_tasks._results.record import GroupRecord, SliceKey, SliceRecord
from vl_tasks._results.runs import Run
from vl_tasks._results.samples import cluster_of
from vl_tasks._stats.differences import Difference, paired
from vl_tasks._stats.estimates import MetricResult
from vl_tasks._stats.groups import Members
from vl_tasks._stats.parts import part_column, part_differences, parts_of
from vl_tasks._stats.slices import clusters_of_rows, on_rows
from vl_tasks._types.arrays import numbered
from vl_tasks._types.statistics import Cases, Indices

Scores = tuple[float, float]
"""The first run's and the other's."""


@dataclass(frozen=True)
class SliceContrast:
    """How another run differs from the first, within one slice."""

    contrast: Contrast
    key: SliceKey
    rows: int
    scores: Scores


class SliceComparison:
    """The slices of the tasks and groups that a `Comparison` has found comparable."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._tasks: dict[str, _TaskPair] = {}

    def contrasts(self, name: str, metric: str | None) -> Iterator[SliceContrast]:
        """One for each slice, on `metric` or else on the first that is defined there."""
        comparison = self._comparison
        for key, (run, stored) in self._slices_of(name).items():
            scored = run.record.scored[name]
            defined = (each for each, own in stored.metrics.items() if own.value is not None)
            chosen = next(
                (each for each in defined if metric in (None, each) and comparison.both_have(name, each)),
                None,
            )
            if chosen is None:
                continue
            shares = run.record.task_shares(scored, key)
            parts = [part for task in shares if (part := self._task(task).difference(key, chosen))]
            if len(parts) < len(shares):
                continue
            difference = parts[0][1]
            if isinstance(scored, GroupRecord):
                images = [
                    [comparison.images(task)[row] for row in self._task(task).rows[key].tolist()]
                    for task in shares
                ]
                members = Members(list(shares.values()), images, comparison.seed)
                difference = members.mean_difference([own for _, own in parts])
            before, after = numpy.dot(list(shares.values()), [scores for scores, _ in parts]).tolist()
            widest = max(comparison.width_of_range(task, chosen) for task in shares)
            contrast = Contrast(name, chosen, *comparison.runs, difference, widest)
            yield SliceContrast(contrast, key, stored.rows, (before, after))

    def _slices_of(self, name: str) -> dict[SliceKey, tuple[Run, SliceRecord]]:
        """Each with the first run that has it."""
        found: dict[SliceKey, tuple[Run, SliceRecord]] = {}
        for run in self._comparison.runs:
            for column, own in (run.record.scored[name].slices or {}).items():
                for value, stored in own.items():
                    found.setdefault((column, value), (run, stored))
        return found

    def _task(self, name: str) -> _TaskPair:
        if name not in self._tasks:
            self._tasks[name] = _TaskPair(self._comparison, name)
        return self._tasks[name]


class _TaskPair:
    """One task's lines in both runs, and the rows of its slices."""

    def __init__(self, comparison: Comparison, name: str) -> None:
        self._comparison, self._name, self._runs = comparison, name, comparison.runs
        self._lines = [run.lines(name) for run in self._runs]
        self._clusters = numbered(map(cluster_of, self._lines[0]))
        self._measures: dict[str, Sequence[tuple[MetricResult, Measure | None]]] = {}
        ours, theirs = map(rows_by_slice, self._lines)
        self._columns = ours.keys() | theirs.keys()
        """Those of `group_by`. Any other holds the parts of a metric."""
        self._parts: dict[str, dict[SliceKey, tuple[Scores, Difference]]] = {}
        unlike = [column for column in ours if theirs.get(column, ours[column]) != ours[column]]
        for column in unlike:
            log.warning(
                "%s: the slices by '%s' are left out: they hold other rows in each run.", name, column
            )
        self.rows: dict[SliceKey, Indices] = {
            (column, value): numpy.array(rows)
            for column, own in (ours | theirs).items()
            for value, rows in own.items()
            if column not in unlike
        }

    def difference(self, key: SliceKey, metric: str) -> tuple[Scores, Difference] | None:
        """`None` if the metric is undefined on the slice in either run."""
        if key[0] not in self._columns:
            return self._difference_of_part(key, metric)
        if (rows := self.rows.get(key)) is None:
            return None
        stored = [self._stored(run, key, metric) for run in self._runs]
        if any(
            value is None and run.record.scored[self._name].slice(key)
            for run, value in zip(self._runs, stored, strict=True)
        ):
            return None
        first, second = (
            on_rows(whole, rows, partial(measured, measure, lines, rows))
            for (whole, measure), lines in zip(self._measures_of(metric), self._lines, strict=True)
        )
        before, after = (
            _value(result, len(rows), own) for result, own in zip((first, second), stored, strict=True)
        )
        if before is None or after is None:
            return None
        if not self._are_as_stored((before, after), key, metric):
            return None
        if not (callable(first) and callable(second)):
            return (before, after), Difference(after - before, None, 1)
        return (before, after), paired(
            first, second, clusters_of_rows(self._clusters, rows), self._comparison.seed
        )

    def _difference_of_part(self, key: SliceKey, metric: str) -> tuple[Scores, Difference] | None:
        if metric not in self._parts:
            self._parts[metric] = self._differences_of_parts(metric)
        found = self._parts[metric].get(key)
        return found if found and self._are_as_stored(found[0], key, metric) else None

    def _differences_of_parts(self, metric: str) -> dict[SliceKey, tuple[Scores, Difference]]:
        first, second = (
            parts_of(self._comparison.recompute(run, lines, self._name, metric)[0])
            for run, lines in zip(self._runs, self._lines, strict=True)
        )
        if first is None or second is None or list(first.rows) != list(second.rows):
            return {}
        column = part_column(first, self._columns)
        # The samples know parts by key. A run that has them as slices lists their names in the same order.
        stored = ((run.record.scored[self._name].slices or {}).get(column) for run in self._runs)
        names = next(filter(None, stored), {})
        if len(names) != len(first.rows):
            return {}
        found = part_differences(first, second, self._clusters, self._comparison.seed)
        return {(column, name): own for name, own in zip(names, found, strict=True) if own}

    def _are_as_stored(self, scores: Scores, key: SliceKey, metric: str) -> bool:
        if all(map(_agrees, scores, (self._stored(run, key, metric) for run in self._runs))):
            return True
        log.warning("%s: %s '%s' is left out: the samples do not give its %s.", self._name, *key, metric)
        return False

    def _stored(self, run: Run, key: SliceKey, metric: str) -> float | None:
        stored = run.record.scored[self._name].slice(key)
        return stored.metrics[metric].value if stored else None

    def _measures_of(self, metric: str) -> Sequence[tuple[MetricResult, Measure | None]]:
        """For each run the metric's result on all rows and, unless the rows' scores do, a way to compute it."""
        if metric not in self._measures:
            pairs = list(zip(self._runs, self._lines, strict=True))
            means = [Cases.of_scores([line["scores"].get(metric) for line in lines]) for lines in self._lines]
            if all(self._is_mean(run, metric, mean) for run, mean in zip(self._runs, means, strict=True)):
                self._measures[metric] = [(mean, None) for mean in means]
            elif all(run.record.scored[self._name].metrics[metric].stderr is None for run in self._runs):
                self._measures[metric] = [(None, None)] * 2
            else:
                again = [self._comparison.recompute(run, lines, self._name, metric) for run, lines in pairs]
                self._measures[metric] = [
                    (Cases.of_scores(result) if isinstance(result, list) else result, measure)
                    for result, measure in again
                ]
        return self._measures[metric]

    def _is_mean(self, run: Run, metric: str, scores: Cases) -> bool:
        """Whether the rows' own scores give the task's value, and that of each slice that the run has."""
        if not _agrees(_value(scores, scores.row_count, None), run.record.value(self._name, metric)):
            return False
        return all(
            _agrees(
                _value(on_rows(scores, rows, lambda: None), len(rows), None), self._stored(run, key, metric)
            )
            for key, rows in self.rows.items()
        )


def rows_by_slice(lines: Sequence[SampleLine]) -> dict[str, dict[str, list[int]]]:
    """The positions of each slice's lines, by column and by value."""
    found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, line in enumerate(lines):
        for column, values in line.get("slices", {}).items():
            for value in values:
                found[column][value].append(row)
    return dict(found)


def measured(measure: Measure | None, lines: Sequence[SampleLine], rows: Indices) -> MetricResult:
    """As in a run, a metric that fails on a slice is undefined there."""
    try:
        return measure([lines[row] for row in rows.tolist()]) if measure else None
    except (ValueError, LookupError, ArithmeticError):
        return None


def _value(result: MetricResult, rows: int, stored: float | None) -> float | None:
    """A metric that is a bare number has only its stored value."""
    return result(numpy.ones(rows)) if callable(result) else stored


def _agrees(value: float | None, stored: float | None) -> bool:
    return stored is None or (value is not None and math.isclose(value, stored, abs_tol=1e-9))
