"""`--sample` and `--precision`: which tasks may be sampled, which rows they get, and how their results say so."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import fields, replace

from vl_tasks._base.errors import UsageError
from vl_tasks._base.progress import log
from vl_tasks._base.spool import Mapped
from vl_tasks._data.loading import TaskData
from vl_tasks._data.row_groups import group_numbers
from vl_tasks._data.spooled_samples import selected
from vl_tasks._interfaces.rows import SampleLine, SampleMark
from vl_tasks._results.record import Sampling
from vl_tasks._results.results import TaskResult
from vl_tasks._run.measuring import range_of
from vl_tasks._spec.task import ChosenMetric, Task
from vl_tasks._stats.estimates import Estimate
from vl_tasks._stats.sampling import RandomOrder, StoppingRule, margin_of
from vl_tasks._stats.slices import merged_clusters
from vl_tasks._types.arrays import numbered


class NotSampled(UsageError):
    """A task cannot be sampled. The message says why."""


class TaskSample:
    """The random rows of one task. With a `precision`, in the table's units, they grow from look to look."""

    def __init__(
        self,
        task: Task,
        whole: TaskData,
        seed: int,
        size: int | None,
        precision: float | None = None,
        *,
        is_scored: bool,
    ) -> None:
        """Raises `NotSampled`, unless the sample is the whole task."""
        self._task, self._whole, self._seed, self._precision = task, whole, seed, precision
        self._order, self._rule = _random_order(task, whole, seed), None
        if precision is not None:
            if not is_scored:
                raise NotSampled("it has no targets, and so no interval to stop by.")
            headline = task.metrics[0].metric
            self._rule = StoppingRule(precision / headline.table_scale, range_of(task, headline))
            size = self._rule.first_size(self._order)
        assert size is not None
        self.grow_to(size)
        if not self._is_whole:
            check_sampling(task, whole, is_scored=is_scored)

    def grow_to(self, size: int) -> None:
        self.rows = self._order.rows(size).tolist()
        self._is_whole = len(self.rows) == self._order.row_count
        self._size = self._order.row_count if self._is_whole else size

    @property
    def task(self) -> Task:
        """The task, with the metrics that hold on these rows."""
        return self._task if self._is_whole else for_a_sample(self._task)

    def data(self) -> TaskData:
        return replace(self._whole, samples=selected(self._whole.samples, self.rows))

    def next_size(self, result: TaskResult) -> int | None:
        """The size of the next look, or `None` if this result is the last."""
        if self._rule is None:
            return None
        name, found = self._headline(result)
        size = self._rule.next_size(self._order, self._size, found)
        if size is not None:
            state = f"{self._state(result)} on {len(result.lines):,} rows"
            log.info("%s: %s %s. Going on to about %s.", self._task.name, name, state, f"{size:,}")
        return size

    def finished(self, result: TaskResult) -> TaskResult:
        """The last result, which says that it is sampled unless it is of all rows."""
        if not self._is_whole:
            sampling = Sampling(self._seed, self._size, self._order.row_count, self._precision)
            return as_sampled(self._task, result, sampling)
        name, found = self._headline(result)
        if self._rule and not self._rule.is_met_by(found):
            log.warning(
                "%s: --precision %g is not reached: on all %s rows, %s %s.",
                *(self._task.name, self._precision, f"{len(result.lines):,}", name, self._state(result)),
            )
        return result

    def _headline(self, result: TaskResult) -> tuple[str, Estimate]:
        name = self._task.metrics[0].name
        return name, result.estimates.get(name, Estimate(None))

    def _state(self, result: TaskResult) -> str:
        margin, scale = margin_of(self._headline(result)[1]), self._task.metrics[0].metric.table_scale
        return "has no interval to stop by" if margin is None else f"is within {scale * margin:.3g}"


def _random_order(task: Task, data: TaskData, seed: int) -> RandomOrder:
    """The units are those of the intervals. One is named by its least id, which no model or file's place changes."""
    ids: list[str] = []
    clusters: list[Hashable] = []
    for row, sample in enumerate(data.samples):
        ids.append(str(sample.id))
        cluster = task.kind.cluster(sample)
        clusters.append(row if cluster is sample else (cluster,))
    units = numbered(clusters)
    if data.group_of:
        units = merged_clusters(units, group_numbers(data.group_of, data.samples))
    names: dict[int, str] = {}
    for unit, identifier in zip(units.tolist(), ids, strict=True):
        names[unit] = min(names.get(unit, identifier), identifier)
    return RandomOrder(units, list(names.values()), seed)


def _holds_on_a_sample(chosen: ChosenMetric) -> bool:
    return chosen.metric.rows_are_independent or chosen.metric.allows_sampling


def check_sampling(task: Task, data: TaskData, *, is_scored: bool) -> None:
    """Raises `NotSampled` if a sample would not estimate the task's headline."""
    if (reason := task.kind.random_sample_refusal(data.samples)) is not None:
        raise NotSampled(reason)
    if not is_scored or not task.metrics or _holds_on_a_sample(task.metrics[0]):
        return
    reason = f"a sample could bias its headline, {task.metrics[0].name}."
    if others := [each.name for each in task.metrics if _holds_on_a_sample(each)]:
        reason += (
            f" For the metrics that a sample can estimate, pass --task_args 'metrics=[{','.join(others)}]'."
        )
    raise NotSampled(reason)


class _SampledTask(Task):
    @property
    def metrics(self) -> list[ChosenMetric]:
        return list(filter(_holds_on_a_sample, super().metrics))


def for_a_sample(task: Task) -> Task:
    """The task without the metrics that a sample could bias."""
    return _SampledTask(**{each.name: getattr(task, each.name) for each in fields(task)})


def as_sampled(task: Task, result: TaskResult, sampling: Sampling) -> TaskResult:
    """The result, marked as sampled down to its lines, and with no submission. `task` has all its metrics."""
    left_out = [each.name for each in task.metrics if not _holds_on_a_sample(each) and result.estimates]
    if left_out:
        log.warning("%s: left out, since a sample could bias it: %s.", task.name, ", ".join(left_out))
    if result.submission is not None:
        log.info("%s: no submission file is written from a sample.", task.name)
    mark = SampleMark(
        seed=sampling.seed,
        size=sampling.size,
        drawn_from=sampling.drawn_from,
        precision=sampling.precision,
        rows=len(result.lines),
        skipped=result.counts.get("skipped", 0) + result.counts.get("unreadable", 0),
    )

    def marked(line: SampleLine) -> SampleLine:
        line["sampled"] = mark
        return line

    lines: Sequence[SampleLine] = Mapped(marked, result.lines)
    return replace(
        result, lines=lines, submission=None, sampling=replace(sampling, metrics_left_out=tuple(left_out))
    )
