"""A metric's value with its standard error and 95% interval.

Rows of one image are not independent, so the image is the unit of sampling throughout.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy
from scipy.special import ndtr, stdtrit

from vl_tasks._interfaces.metric import SHARE, UNBOUNDED, Range
from vl_tasks._stats import resampling
from vl_tasks._stats.means import Mean, mean_of
from vl_tasks._types.statistics import Cases, ClassMeans, Floats, Indices, Statistic, WithRows, row_means

MetricResult = Iterable[float | None] | Statistic | float | None
"""What `Metric.compute` returns."""

RESAMPLES = 1000
NEGLIGIBLE = 1e-12
"""Anything smaller is a rounding error."""

_Z = 1.959963984540054
_FLOAT32_ERROR = 1e-5


@dataclass(frozen=True)
class Estimate:
    """A metric's value, which is `None` if undefined, with its standard error and 95% interval if it has any."""

    value: float | None
    stderr: float | None = None
    interval: tuple[float, float] | None = None
    rows: Floats | None = None
    """Each row's own score, if the metric has such scores. NaN for a row that has none."""
    variation: Mean | Statistic | None = None
    """How the value depends on the rows, which a group needs of members that share images."""


def estimate(
    result: MetricResult, clusters: Indices, seed: int, value_range: Range | None = None
) -> Estimate:
    """The estimate from a metric's result. Raises `ValueError` if that is not a valid one.

    `clusters` has a number for each row, which is equal for rows that are resampled together.
    """
    if result is None:
        return Estimate(None)
    if isinstance(result, float | int | numbers.Real):
        return Estimate(_checked(float(result), value_range))
    if not callable(result):
        result = _checked_cases(result, len(clusters), value_range)
    if isinstance(result, Cases):
        return replace(_of_mean(result, clusters, value_range), rows=row_means(result))
    if isinstance(result, ClassMeans):
        return _of_mean(result, clusters, value_range)
    found = _resampled(result, clusters, seed, value_range)
    if isinstance(result, WithRows):
        return replace(found, rows=numpy.array(result.by_row(), dtype=float))
    return found


def _checked_cases(scores: Iterable[float | None], row_count: int, value_range: Range | None) -> Cases:
    """One case for each row that has a score."""
    checked = (math.nan if score is None else _checked(score, value_range) for score in scores)
    values = numpy.fromiter(checked, dtype=float)
    if len(values) != row_count:
        raise ValueError(f"it gave {len(values)} scores for {row_count} rows")
    rows = numpy.flatnonzero(~numpy.isnan(values))
    return Cases(rows, values[rows], row_count)


def _checked(value: float, value_range: Range | None = None) -> float:
    if not math.isfinite(value):
        raise ValueError(f"it came out as {value}")
    lowest, highest = value_range or UNBOUNDED
    if not lowest - _FLOAT32_ERROR <= value <= highest + _FLOAT32_ERROR:
        raise ValueError(f"it came out as {value}, outside its range of {lowest:g} to {highest:g}")
    return float(value)


def _of_mean(statistic: Cases | ClassMeans, clusters: Indices, value_range: Range | None) -> Estimate:
    if not len(statistic.values):
        return Estimate(None)
    mean = mean_of(statistic, clusters)
    _checked(mean.value, value_range)
    if mean.stderr is None:
        return Estimate(mean.value)
    if value_range is None:
        are_shares = statistic.values.min() >= 0 and statistic.values.max() <= 1
        value_range = SHARE if are_shares else UNBOUNDED
    low, high = _interval_of_mean(mean.value, mean.stderr, mean.clusters, value_range)
    return Estimate(mean.value, mean.stderr, (min(low, mean.value), max(high, mean.value)), variation=mean)


def _interval_of_mean(mean: float, stderr: float, clusters: int, value_range: Range) -> tuple[float, float]:
    """A mean's 95% interval, by the method that suits its range. It is shorter on the side of a near end."""
    lowest, highest = value_range
    quantile = float(stdtrit(clusters - 1, 0.975))
    if math.isfinite(lowest) and math.isfinite(highest):
        width = highest - lowest
        share = min(1, max(0, (mean - lowest) / width))
        low, high = _wilson(share, _weight(share * (1 - share), stderr / width, quantile, clusters))
        return lowest + width * low, lowest + width * high
    if math.isfinite(lowest):
        excess = max(0, mean - lowest)
        low, high = _wilson_for_counts(excess, _weight(excess, stderr, quantile, clusters))
        return lowest + low, lowest + high
    if math.isfinite(highest):
        low, high = _interval_of_mean(-mean, stderr, clusters, (-highest, math.inf))
        return -high, -low
    return mean - quantile * stderr, mean + quantile * stderr


def _weight(unit_variance: float, stderr: float, quantile: float, clusters: int) -> float:
    """The squared quantile over the effective sample size. Where all rows agree, each image counts as one."""
    if stderr > NEGLIGIBLE and unit_variance > 0:
        return quantile**2 / (unit_variance / stderr**2)
    return _Z**2 / clusters


def _wilson(share: float, weight: float) -> tuple[float, float]:
    """Wilson's interval: it stays inside 0 to 1, and is not empty at either."""
    centre = (share + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return max(0.0, centre - margin), min(1.0, centre + margin)


def _wilson_for_counts(mean: float, weight: float) -> tuple[float, float]:
    """The limit of Wilson's interval as the upper end of the range moves to infinity."""
    centre, margin = mean + weight / 2, math.sqrt(weight * mean + weight**2 / 4)
    return max(0.0, centre - margin), centre + margin


def resampled_batches(clusters: Indices, seed: int) -> Iterator[Floats]:
    """Matrices with a row for each resample of the clusters: how often it holds each of the task's rows."""
    return resampling.batches(clusters, seed, RESAMPLES)


def defined_draws(statistic: Statistic, clusters: Indices, seed: int) -> list[float]:
    """The statistic's value in each resample in which it has one."""
    batches = (resampling.values_at(statistic, batch) for batch in resampled_batches(clusters, seed))
    return [draw for draws in batches for draw in draws if draw is not None]


def _resampled(statistic: Statistic, clusters: Indices, seed: int, value_range: Range | None) -> Estimate:
    value, count = statistic(numpy.ones(len(clusters))), int(clusters.max()) + 1
    if value is None:
        return Estimate(None)
    value = _checked(value, value_range)
    if count < 2:
        return Estimate(value)
    found = from_draws(
        value, numpy.array(defined_draws(statistic, clusters, seed), float), count, value_range
    )
    return found if found.stderr is None else replace(found, variation=statistic)


def from_draws(value: float, draws: Floats, count: int, value_range: Range | None) -> Estimate:
    """The estimate of a statistic from its values on resamples of `count` clusters."""
    if not len(draws) or draws.min() == draws.max():
        # As when every row is right: resampling then says nothing of the uncertainty.
        return Estimate(value)
    # Hesterberg's expanded percentiles: plain ones are too narrow, by as much as z is below Student's t.
    tail = float(ndtr(-math.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.975)))
    low, middle, high = numpy.quantile(draws, [tail, 0.5, 1 - tail])
    if value_range is None:
        lowest = 0 if draws.min() >= 0 else -math.inf
        highest = 1 if max(draws.max(), value) <= 1 else math.inf
        value_range = lowest, highest
    # Centred on the value, since resamples repeat images, which flatters a metric such as AP.
    low, high = max(value_range[0], low + value - middle), min(value_range[1], high + value - middle)
    stderr = _checked(float(numpy.std(draws, ddof=1)))
    return Estimate(value, stderr, (float(low), float(high)))
