"""Whether two models differ on the same rows. As for a score, the image is the unit of sampling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy
from scipy.special import stdtr, stdtrit

from vl_tasks._stats.estimates import NEGLIGIBLE, resampled_weights
from vl_tasks._stats.means import Mean, mean_of
from vl_tasks._types.statistics import Cases, ClassMeans, Statistic


@dataclass(frozen=True)
class Difference:
    """The second score less the first."""

    value: float
    stderr: float | None
    clusters: int
    variation: Mean | Statistic | None = None
    """As for an `Estimate`."""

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
        first, second = Cases.of_scores(first), Cases.of_scores(second)
    if _are_means_of_the_same_cases(first, second):
        mean = mean_of(replace(first, values=second.values.astype(float) - first.values), clusters)
        return rounded(Difference(mean.value, mean.stderr, mean.clusters, mean))

    def difference(weights: Any) -> float | None:
        a, b = first(weights), second(weights)
        return None if a is None or b is None else b - a

    ones, count = numpy.ones(len(clusters)), int(clusters.max()) + 1
    resamples = resampled_weights(clusters, seed) if count > 1 else ()
    draws = [draw for draw in map(difference, resamples) if draw is not None]
    # The bootstrap's variance lacks the factor that makes a sample's unbiased.
    stderr = float(numpy.std(draws, ddof=1)) * math.sqrt(count / (count - 1)) if len(draws) > 1 else None
    return rounded(Difference(second(ones) - first(ones), stderr, count, difference))


def _are_means_of_the_same_cases(first: Any, second: Any) -> bool:
    if isinstance(first, Cases) and isinstance(second, Cases):
        return numpy.array_equal(first.rows, second.rows)
    return isinstance(first, ClassMeans) and isinstance(second, ClassMeans)


def rounded(difference: Difference) -> Difference:
    """Rounding errors are no evidence."""
    if abs(difference.value) <= NEGLIGIBLE:
        difference = replace(difference, value=0.0)
    if difference.stderr is not None and difference.stderr <= NEGLIGIBLE:
        difference = replace(difference, stderr=0.0)
    return difference


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Corrected so that the chance of any false finding among them all is at most the level."""
    known = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for place, (p, index) in enumerate(known):
        corrected[index] = highest = min(1.0, max(highest, (len(known) - place) * p))
    return corrected
