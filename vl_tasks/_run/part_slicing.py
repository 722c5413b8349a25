"""Scores the slices that a task's metrics bring themselves, such as AP for each category."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from vl_tasks._results.slice_records import TaskSlices
from vl_tasks._run.measuring import naming_the_metric, range_of
from vl_tasks._spec.task import ChosenMetric, Task
from vl_tasks._stats.estimates import Estimate, MetricResult
from vl_tasks._stats.parts import part_column, part_estimates, parts_of
from vl_tasks._stats.slices import SliceEstimates
from vl_tasks._types.sample import Sample
from vl_tasks._types.statistics import Indices, PartMeans


class PartSlicer:
    """Gathers the metrics' results that have parts, and then scores those as slices."""

    def __init__(self, task: Task, seed: int) -> None:
        self._task, self._seed = task, seed
        self._metric_names: list[str] = []
        self._by_column: dict[str, list[tuple[ChosenMetric, PartMeans]]] = defaultdict(list)

    def add_metric(self, chosen: ChosenMetric, result: MetricResult) -> None:
        self._metric_names.append(chosen.name)
        if parts := parts_of(result):
            self._by_column[parts.column].append((chosen, parts))

    def added_to(
        self, slices: TaskSlices | None, samples: Sequence[Sample], clusters: Indices
    ) -> TaskSlices | None:
        """The slices of `group_by`, followed by those of the parts."""
        if not self._by_column:
            return slices
        found, names = dict(slices or {}), self._task.kind.names_of_metric_parts(samples)
        for results in self._by_column.values():
            found[part_column(results[0][1], found)] = self._scored(results, names, clusters)
        return found

    def _scored(
        self, results: Sequence[tuple[ChosenMetric, PartMeans]], names: Mapping[str, str], clusters: Indices
    ) -> dict[str, SliceEstimates]:
        """In the order of the parts, by which `compare` finds them again. A metric without them is undefined."""
        task, first = self._task, results[0][1]
        estimates = {key: dict.fromkeys(self._metric_names, Estimate(None)) for key in first.rows}
        for chosen, parts in results:
            with naming_the_metric(task, chosen.name):
                own = part_estimates(parts, clusters, self._seed, range_of(task, chosen.metric))
                for key, each in zip(parts.rows, own, strict=True):
                    estimates[key][chosen.name] = each
        return {
            names.get(key, key): SliceEstimates(rows, estimates[key], is_part=True)
            for key, rows in first.rows.items()
        }
