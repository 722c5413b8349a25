"""A metric on each part of what the rows hold. All rows are resampled, once for all parts."""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy

from vl_tasks._interfaces.metric import Range
from vl_tasks._stats import estimates
from vl_tasks._stats.differences import Difference, rounded
from vl_tasks._stats.estimates import Estimate, MetricResult, resampled_batches
from vl_tasks._types.statistics import Floats, Indices, PartMeans, WithRows


def parts_of(result: MetricResult) -> PartMeans | None:
    """The metric's result as one with parts, if it has any."""
    inner = result.statistic if isinstance(result, WithRows) else result
    return inner if isinstance(inner, PartMeans) else None


def part_column(parts: PartMeans, taken: Collection[str]) -> str:
    """What the parts are listed under. A column of `group_by` keeps its name."""
    return f"{parts.column} (part)" if parts.column in taken else parts.column


def part_estimates(
    parts: PartMeans, clusters: Indices, seed: int, value_range: Range | None
) -> list[Estimate]:
    """The estimate of each part."""
    values = _values(parts, clusters)
    found = []
    for value, draws, count in zip(
        values, _draws(parts, clusters, seed), _counts(parts, clusters), strict=True
    ):
        if math.isnan(value):
            found.append(Estimate(None))
        elif count < 2:
            found.append(Estimate(value))
        else:
            found.append(estimates.from_draws(value, draws[~numpy.isnan(draws)], count, value_range))
    return found


def part_differences(
    first: PartMeans, second: PartMeans, clusters: Indices, seed: int
) -> list[tuple[tuple[float, float], Difference] | None]:
    """For each part both values and their paired difference, or `None` if either is undefined."""
    ours, theirs = (_values(each, clusters) for each in (first, second))
    changes = _draws(second, clusters, seed) - _draws(first, clusters, seed)
    found: list[tuple[tuple[float, float], Difference] | None] = []
    for before, after, draws, count in zip(ours, theirs, changes, _counts(first, clusters), strict=True):
        if math.isnan(after - before):
            found.append(None)
            continue
        # The bootstrap's variance lacks the factor that makes a sample's unbiased.
        stderr = float(numpy.nanstd(draws, ddof=1)) * math.sqrt(count / (count - 1)) if count > 1 else None
        found.append(((before, after), rounded(Difference(after - before, stderr, count))))
    return found


def _values(parts: PartMeans, clusters: Indices) -> list[float]:
    values: list[float] = parts.by_part(numpy.ones((1, len(clusters))))[0].tolist()
    return values


def _draws(parts: PartMeans, clusters: Indices, seed: int) -> Floats:
    """A row for each part, with its value in each resample."""
    return numpy.concatenate([parts.by_part(batch) for batch in resampled_batches(clusters, seed)]).T


def _counts(parts: PartMeans, clusters: Indices) -> list[int]:
    """The clusters that hold each part. A rare part is as uncertain as they are few, however many rows there are."""
    return [len(numpy.unique(clusters[rows])) for rows in parts.rows.values()]
