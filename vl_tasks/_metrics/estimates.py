"""A metric's value with its standard error and 95% interval.

Rows of one image are not independent, so the image is the unit of sampling throughout.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy
from scipy.special import ndtr, stdtrit

from vl_tasks._metrics.statistics import Cases, WithRows

RESAMPLES = 1000
_Z = 1.959963984540054


@dataclass(frozen=True)
class Estimate:
    value: float | None
    stderr: float | None = None
    interval: tuple[float, float] | None = None
    rows: list[float | None] | None = None
    """Each row's own score, if the metric has one."""


def estimate(result: Any, clusters: Any, seed: int) -> Estimate:
    """`result` is what `Metric.compute` returned. Raises `ValueError` if it is not a valid one."""
    if result is None:
        return Estimate(None)
    if isinstance(result, Cases):
        if not len(result.rows):
            return Estimate(None)
        mean = _mean(result.values.astype(float), clusters[result.rows], result.lowest)
        return replace(mean, rows=result.by_row())
    if callable(result):
        rows = result.by_row() if isinstance(result, WithRows) else None
        return replace(_resampled(result, clusters, seed), rows=rows)
    if isinstance(result, numbers.Real):
        return Estimate(_finite(result))
    rows = [None if score is None else _finite(score) for score in result]
    if len(rows) != len(clusters):
        raise ValueError(f"it gave {len(rows)} scores for {len(clusters)} rows")
    counted = [row for row, score in enumerate(rows) if score is not None]
    if not counted:
        return Estimate(None)
    scores = numpy.array([rows[row] for row in counted])
    return replace(_mean(scores, clusters[counted]), rows=rows)


def _finite(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(f"it came out as {value}")
    return float(value)


def clustered_mean(rows: Any, clusters: Any) -> tuple[float, float | None, int]:
    """The mean, its cluster-robust error (the usual one where each image has one row), and the number of clusters."""
    labels, clusters = numpy.unique(clusters, return_inverse=True)
    mean, count = math.fsum(rows) / len(rows), len(labels)
    if count < 2:
        return mean, None, count
    return (
        mean,
        math.sqrt(count / (count - 1) * (numpy.bincount(clusters, rows - mean) ** 2).sum()) / len(rows),
        count,
    )


def _mean(rows: Any, clusters: Any, lowest: float | None = None) -> Estimate:
    mean, stderr, count = clustered_mean(rows, clusters)
    if stderr is None:
        return Estimate(mean)
    start = lowest or 0
    if rows.min() >= start and rows.max() <= start + 1:
        low, high = _wilson(mean - start, stderr, count)
        return Estimate(mean, stderr, (start + low, start + high))
    margin = float(stdtrit(count - 1, 0.975)) * stderr
    low = mean - margin if lowest is None else max(lowest, mean - margin)
    return Estimate(mean, stderr, (low, mean + margin))


def _wilson(mean: float, stderr: float, clusters: int) -> tuple[float, float]:
    """Wilson's interval at the effective sample size: it stays inside 0 to 1, and is not empty at either."""
    if stderr > 1e-12:
        size, quantile = mean * (1 - mean) / stderr**2, float(stdtrit(clusters - 1, 0.975))
    else:
        size, quantile = clusters, _Z
    weight = quantile**2 / size
    centre = (mean + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * mean * (1 - mean) + weight**2 / 4) / (1 + weight)
    return max(0.0, min(mean, centre - margin)), min(1.0, max(mean, centre + margin))


def resampled_weights(clusters: Any, seed: int) -> Iterator[Any]:
    """For each resample of the clusters, how often it holds each row."""
    generator, count = numpy.random.default_rng(seed), int(clusters.max()) + 1
    for _ in range(RESAMPLES):
        yield numpy.bincount(generator.integers(count, size=count), minlength=count)[clusters].astype(float)


def _resampled(statistic: Callable[[Any], float | None], clusters: Any, seed: int) -> Estimate:
    value, count = statistic(numpy.ones(len(clusters))), int(clusters.max()) + 1
    if value is None or count < 2:
        return Estimate(None if value is None else _finite(value))
    draws = [draw for draw in map(statistic, resampled_weights(clusters, seed)) if draw is not None]
    if len(set(draws)) < 2:  # as when every row is right: resampling then says nothing of the uncertainty
        return Estimate(_finite(value))
    # Hesterberg's expanded percentiles: plain ones are too narrow, by as much as z is below Student's t.
    tail = float(ndtr(-math.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.975)))
    low, middle, high = numpy.quantile(draws, [tail, 0.5, 1 - tail])
    # Centred on the value, since resamples repeat images, which flatters a metric such as AP.
    floor, ceiling = 0 if min(draws) >= 0 else -math.inf, 1 if max(*draws, value) <= 1 else math.inf
    low, high = max(floor, low + value - middle), min(ceiling, high + value - middle)
    return Estimate(_finite(value), _finite(numpy.std(draws, ddof=1)), (float(low), float(high)))


def combine(parts: Sequence[Estimate], weights: Sequence[float]) -> Estimate:
    """The weighted mean of estimates, taken as independent of each other."""
    shares = [weight / sum(weights) for weight in weights]
    values = [part.value for part in parts if part.value is not None]
    if len(values) < len(parts):
        return Estimate(None)
    value = math.fsum(own * share for own, share in zip(values, shares, strict=True))
    errors, below, above = [], [], []
    for part, own, share in zip(parts, values, shares, strict=True):
        if part.stderr is None or part.interval is None:
            return Estimate(value)
        errors.append(share * part.stderr)
        # Each side comes from the parts' own sides, which keeps their asymmetry.
        below.append(share * (own - part.interval[0]))
        above.append(share * (part.interval[1] - own))
    return Estimate(value, math.hypot(*errors), (value - math.hypot(*below), value + math.hypot(*above)))
