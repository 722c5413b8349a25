"""Scores the slices of a task."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, partial

import numpy

from vl_tasks._base.errors import HarnessError
from vl_tasks._base.progress import log
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._run.measuring import Measurer, naming_the_metric, range_of
from vl_tasks._spec.task import ChosenMetric, Task
from vl_tasks._stats.estimates import Estimate, MetricResult, estimate
from vl_tasks._stats.slices import SliceEstimates, clusters_of_rows, label_order, on_rows
from vl_tasks._types.statistics import Cases, Indices


class Slicer:
    """Gathers the rows of each slice and each metric's result on the whole task, and then scores the slices."""

    def __init__(self, task: Task, seed: int) -> None:
        self._task, self._seed = task, seed
        self._rows: dict[str, dict[str, array[int]]] = defaultdict(lambda: defaultdict(lambda: array("q")))
        self._results: list[tuple[ChosenMetric, MetricResult]] = []
        self._failed: set[str] = set()

    def add_row(self, row: int, labels: Mapping[str, Sequence[str]]) -> None:
        for column, own in labels.items():
            for label in own:
                self._rows[column][label].append(row)

    def add_metric(self, chosen: ChosenMetric, result: MetricResult, whole: Estimate) -> None:
        if not callable(result) and whole.rows is not None:
            scored = numpy.flatnonzero(~numpy.isnan(whole.rows))
            result = Cases(scored, whole.rows[scored], len(whole.rows))
        self._results.append((chosen, result))

    def slices(
        self, lines: Sequence[SampleLine], clusters: Indices, groups: Indices | None
    ) -> dict[str, dict[str, SliceEstimates]]:
        """By column and by value. `groups` numbers the rows that only count together."""
        if groups is not None and self._results:
            self._warn_of_parted_groups(groups)
        return {
            column: {
                label: self._scored(f"{column} '{label}'", numpy.sort(by_label[label]), lines, clusters)
                for label in sorted(by_label, key=label_order)
            }
            for column, by_label in self._rows.items()
            if self._results
        }

    def _warn_of_parted_groups(self, groups: Indices) -> None:
        sizes = numpy.bincount(groups)
        for column, by_label in self._rows.items():
            found = (
                numpy.unique(groups[numpy.asarray(rows)], return_counts=True) for rows in by_label.values()
            )
            if any((counts < sizes[numbers]).any() for numbers, counts in found):
                log.warning(
                    "%s: the slices by '%s' part rows that count together. A score of such a group counts in the "
                    "slice of the row that carries it, as a rule its first.",
                    self._task.name,
                    column,
                )

    def _scored(
        self, name: str, rows: Indices, lines: Sequence[SampleLine], clusters: Indices
    ) -> SliceEstimates:
        task, own_clusters, estimates = self._task, clusters_of_rows(clusters, rows), {}
        measurer = cache(lambda: Measurer(task, [lines[row] for row in rows.tolist()]))

        def compute_again(chosen: ChosenMetric) -> MetricResult:
            result: MetricResult = measurer().result(chosen)
            return result

        for chosen, whole in self._results:
            try:
                with naming_the_metric(task, chosen.name):
                    result = on_rows(whole, rows, partial(compute_again, chosen))
                    found = estimate(result, own_clusters, self._seed, range_of(task, chosen.metric))
            except (
                HarnessError
            ) as error:  # a metric may well need more than a slice has, such as both classes
                if chosen.name not in self._failed:
                    self._failed.add(chosen.name)
                    log.warning(
                        "%s That was on the slice %s. It is undefined wherever it fails.", error, name
                    )
                found = Estimate(None)
            estimates[chosen.name] = found
        return SliceEstimates(rows, estimates)
