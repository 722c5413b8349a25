"""Whether two models differ on the same rows. As for a score, the image is the unit of sampling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy
from scipy.special import stdtr, stdtrit

from vl_tasks._metrics.estimates import clustered_mean, resampled_weights
from vl_tasks._metrics.statistics import Cases


@dataclass(frozen=True)
class Difference:
    """The second score less the first."""

    value: float
    stderr: float | None
    clusters: int

    @property
    def interval(self) -> tuple[float, float] | None:
        if not self.stderr:
            return None
        margin = float(stdtrit(self.clusters - 1, 0.975)) * self.stderr
        return self.value - margin, self.value + margin

    @property
    def p_value(self) -> float | None:
        """Two-sided. Where every image differs by the same amount, it is the sign test's."""
        if self.stderr is None:
            return None
        if not self.stderr:
            return 2.0 ** (1 - self.clusters) if self.value else 1.0
        return float(2 * stdtr(self.clusters - 1, -abs(self.value) / self.stderr))


def paired(first: Any, second: Any, clusters: Any, seed: int) -> Difference:
    """Both are row scores, or both are functions of row weights, as `Metric.compute` returns them."""
    if not callable(first):
        first, second = (_as_cases(scores) for scores in (first, second))
    if isinstance(first, Cases) and isinstance(second, Cases) and numpy.array_equal(first.rows, second.rows):
        return _rounded(*clustered_mean(second.values.astype(float) - first.values, clusters[first.rows]))
    ones, count = numpy.ones(len(clusters)), int(clusters.max()) + 1
    pairs = ((first(weights), second(weights)) for weights in resampled_weights(clusters, seed))
    draws = [b - a for a, b in pairs if a is not None and b is not None] if count > 1 else []
    # The bootstrap's variance lacks the factor that makes a sample's unbiased.
    stderr = float(numpy.std(draws, ddof=1)) * math.sqrt(count / (count - 1)) if len(draws) > 1 else None
    return _rounded(second(ones) - first(ones), stderr, count)


def _as_cases(scores: Sequence[float | None]) -> Cases:
    rows = numpy.array([row for row, score in enumerate(scores) if score is not None], dtype=int)
    return Cases(rows, numpy.array([scores[row] for row in rows], dtype=float), len(scores))


def _rounded(value: float, stderr: float | None, clusters: int) -> Difference:
    """Rounding errors are no evidence."""
    return Difference(value * (abs(value) > 1e-12) + 0.0, stderr and stderr * (stderr > 1e-12), clusters)


def mean_difference(parts: Sequence[Difference], weights: Sequence[float]) -> Difference:
    """Of a group, with its members taken as independent and Satterthwaite's degrees of freedom."""
    shares = [weight / sum(weights) for weight in weights]
    value = math.fsum(part.value * share for part, share in zip(parts, shares, strict=True))
    if any(part.stderr is None for part in parts):
        return Difference(value, None, 1)
    variances = [((part.stderr or 0) * share) ** 2 for part, share in zip(parts, shares, strict=True)]
    spread = sum(variance**2 / (part.clusters - 1) for variance, part in zip(variances, parts, strict=True))
    clusters = 1 + round(sum(variances) ** 2 / spread) if spread else min(part.clusters for part in parts)
    return _rounded(value, math.sqrt(sum(variances)), clusters)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Corrected so that the chance of any false finding among them all is at most the level."""
    known = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for place, (p, index) in enumerate(known):
        corrected[index] = highest = min(1.0, max(highest, (len(known) - place) * p))
    return corrected
