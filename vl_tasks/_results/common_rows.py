"""Two runs cut down to the rows that both have, where one or both drew a random sample."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy

from vl_tasks._base.errors import UsageError
from vl_tasks._base.files import hash_value
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._results.comparison import Measure, Recompute, is_mean
from vl_tasks._results.record import GroupRecord, MetricRecord, RunRecord, Sampling, SliceRecord, TaskRecord
from vl_tasks._results.runs import Run
from vl_tasks._results.samples import rows_hash
from vl_tasks._results.slice_comparison import measured, rows_by_slice
from vl_tasks._stats.estimates import MetricResult
from vl_tasks._stats.slices import on_rows
from vl_tasks._types.statistics import Cases, Indices

_UNKNOWN_MEDIA = "unknown"
"""A run hashes all its files together, which says nothing of a part of them."""


def on_common_rows(
    first: Run, other: Run, names: Sequence[str], metric: str | None, recompute: Recompute
) -> tuple[Run, Run]:
    """Copies of the runs, in which each task that they sampled differently has only their common rows.

    Such a task keeps the metrics that these tasks and groups are compared on, with their values on those rows.
    """
    cut = copy.copy(first), copy.copy(other)
    for run in cut:
        run.record, run.kept_lines = replace(run.record, scored=dict(run.record.scored)), {}
    for name, metrics in _metrics_by_task(first.record, other.record, names, metric).items():
        sampling = _shared_sampling(first.record.task(name), other.record.task(name))
        if sampling is None:
            continue
        lines = first.lines(name), other.lines(name)
        ids = [{str(line["id"]) for line in own} for own in lines]
        if len(set.union(*ids)) > sampling.drawn_from:  # other data, which the comparison refuses
            continue
        common = set.intersection(*ids)
        if not common:
            raise UsageError(
                f"{name}: the samples of {first.folder} and {other.folder} have no row in common. "
                "Draw both with the same --seed."
            )
        for whole, run, own in zip((first, other), cut, lines, strict=True):
            rows = numpy.flatnonzero([str(line["id"]) in common for line in own])
            run.kept_lines[name] = [own[row] for row in rows.tolist()]
            results = {each: _result(whole, name, each, own, recompute) for each in metrics}
            run.record.scored[name] = replace(
                _task_on(whole.record.task(name), own, rows, results), sampling=sampling
            )
    for run in cut:
        for group in run.record.groups:
            if not run.kept_lines.keys().isdisjoint(run.record.task_shares(group)):
                run.record.scored[group.name] = _group_of_members(run.record, group)
    return cut


def _metrics_by_task(
    first: RunRecord, other: RunRecord, names: Sequence[str], metric: str | None
) -> dict[str, list[str]]:
    """What a task is compared on: its own first metric that both runs have, and that of each group over it."""
    found: dict[str, list[str]] = {}
    for name in names:
        scored = first.scored[name]
        wanted = [metric] if metric else scored.metrics
        chosen = [each for each in wanted if None not in (first.value(name, each), other.value(name, each))]
        for task in first.task_shares(scored):
            if isinstance(other.scored.get(task), TaskRecord):
                found.setdefault(task, []).extend(chosen[:1])
    return found


def _shared_sampling(ours: TaskRecord, theirs: TaskRecord) -> Sampling | None:
    """The smaller sample, if these are unlike samples of as many rows, or a sample and all the rows."""
    samplings = [task.sampling for task in (ours, theirs) if task.sampling]
    sizes = {task.sampling.drawn_from if task.sampling else task.rows for task in (ours, theirs)}
    if not samplings or len(sizes) > 1 or ours.rows_hash == theirs.rows_hash:
        return None
    return min(samplings, key=lambda each: each.size)


def _result(
    run: Run, task: str, metric: str, lines: Sequence[SampleLine], recompute: Recompute
) -> tuple[MetricResult, Measure | None]:
    scores = [line["scores"].get(metric) for line in lines]
    if is_mean(run.record.value(task, metric) or 0.0, scores):
        return Cases.of_scores(scores), None
    result, measure = recompute(run, lines, task, metric)
    return Cases.of_scores(result) if isinstance(result, list) else result, measure


def _task_on(
    task: TaskRecord,
    lines: Sequence[SampleLine],
    rows: Indices,
    results: Mapping[str, tuple[MetricResult, Measure | None]],
) -> TaskRecord:
    def metrics_on(part: Indices) -> dict[str, MetricRecord]:
        metrics = {}
        for name in filter(results.get, task.metrics):
            whole, measure = results[name]
            result = on_rows(whole, part, partial(measured, measure, lines, part))
            metrics[name] = _with_value(task.metrics[name], _value(result, len(part)))
        return metrics

    kept = [lines[row] for row in rows.tolist()]
    slices = {
        column: {value: SliceRecord(len(own), metrics_on(rows[own])) for value, own in by_value.items()}
        for column, by_value in rows_by_slice(kept).items()
        if column in (task.slices or ())
    }
    column_hashes = task.column_hashes and {
        column: hash_value([line["details"].get("column_hashes", {}).get(column) for line in kept])
        for column in task.column_hashes
    }
    return replace(
        task,
        metrics=metrics_on(rows),
        slices=None if task.slices is None else slices,
        rows=len(kept),
        is_partial=True,
        rows_hash=rows_hash(kept),
        media_hash=task.media_hash and _UNKNOWN_MEDIA,
        column_hashes=column_hashes,
    )


def _value(result: MetricResult, rows: int) -> float | None:
    if isinstance(result, list):
        result = Cases.of_scores(result)
    if callable(result):
        return result(numpy.ones(rows))
    return float(result) if isinstance(result, float | int) else None


def _with_value(metric: MetricRecord, value: float | None) -> MetricRecord:
    """The standard error stays, since it tells a comparison whether the metric has one."""
    return metric.on_slice(value, metric.stderr, None)


def _group_of_members(record: RunRecord, group: GroupRecord) -> GroupRecord:
    """The group's means over its members as the record has them now."""

    def means(
        shares: Mapping[str, float], parts: Sequence[TaskRecord | SliceRecord]
    ) -> dict[str, MetricRecord]:
        found = {}
        for name, metric in group.metrics.items():
            values = [part.metrics[name].value if name in part.metrics else None for part in parts]
            terms = [
                share * value
                for share, value in zip(shares.values(), values, strict=True)
                if value is not None
            ]
            found[name] = _with_value(metric, math.fsum(terms) if len(terms) == len(values) else None)
        return found

    slices: dict[str, dict[str, SliceRecord]] = {}
    for column, by_value in (group.slices or {}).items():
        for value in by_value:
            shares = record.task_shares(group, (column, value))
            parts = [part for task in shares if (part := record.task(task).slice((column, value)))]
            if parts and len(parts) == len(shares):
                rows = sum(part.rows for part in parts)
                slices.setdefault(column, {})[value] = SliceRecord(rows, means(shares, parts))
    shares = record.task_shares(group)
    return replace(
        group,
        metrics=means(shares, [record.task(task) for task in shares]),
        slices=slices or None,
        rows=sum(record.scored[member].rows for member in group.members),
        is_partial=True,
    )
