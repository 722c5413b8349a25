"""A metric's value with its standard error and 95% interval.

Rows of one image are not independent, so the image is the unit of sampling throughout.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy
from scipy.special import stdtrit

RESAMPLES = 1000
_Z = 1.959963984540054


@dataclass(frozen=True)
class Estimate:
    value: float | None
    stderr: float | None = None
    interval: tuple[float, float] | None = None
    rows: list[float | None] | None = None
    """Each row's score, if the metric is their mean."""


def estimate(result: Any, clusters: Any, seed: int) -> Estimate:
    """`result` is what `Metric.compute` returned. Raises `ValueError` if it is not a valid one."""
    if result is None:
        return Estimate(None)
    if callable(result):
        return _resampled(result, clusters, seed)
    if isinstance(result, numbers.Real):
        return Estimate(_finite(result))
    rows = [None if score is None else _finite(score) for score in result]
    if len(rows) != len(clusters):
        raise ValueError(f"it gave {len(rows)} scores for {len(clusters)} rows")
    counted = [row for row, score in enumerate(rows) if score is not None]
    if not counted:
        return Estimate(None)
    scores = numpy.array([rows[row] for row in counted])
    return replace(_mean(scores, numpy.unique(clusters[counted], return_inverse=True)[1]), rows=rows)


def _finite(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(f"it came out as {value}")
    return float(value)


def _mean(rows: Any, clusters: Any) -> Estimate:
    mean, count = math.fsum(rows) / len(rows), int(clusters.max()) + 1
    if count < 2:
        return Estimate(mean)
    # The cluster-robust error, which is the usual one where each image has one row.
    stderr = math.sqrt(count / (count - 1) * (numpy.bincount(clusters, rows - mean) ** 2).sum()) / len(rows)
    if rows.min() >= 0 and rows.max() <= 1:
        interval = _wilson(mean, stderr, count)
    else:
        margin = float(stdtrit(count - 1, 0.975)) * stderr
        interval = mean - margin, mean + margin
    return Estimate(mean, stderr, interval)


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


def _resampled(statistic: Callable[[Any], float | None], clusters: Any, seed: int) -> Estimate:
    value, count = statistic(numpy.ones(len(clusters))), int(clusters.max()) + 1
    if value is None or count < 2:
        return Estimate(None if value is None else _finite(value))
    generator = numpy.random.default_rng(seed)
    weights = (
        numpy.bincount(generator.integers(count, size=count), minlength=count) for _ in range(RESAMPLES)
    )
    draws = [draw for each in weights if (draw := statistic(each[clusters].astype(float))) is not None]
    if len(set(draws)) < 2:  # as when every row is right: resampling then says nothing of the uncertainty
        return Estimate(_finite(value))
    low, high = numpy.quantile(draws, [0.025, 0.975])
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
