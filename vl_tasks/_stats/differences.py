"""Whether two models differ on the same rows. As for a score, the image is the unit of sampling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy
from scipy.special import stdtr, stdtrit

from vl_tasks._stats.estimates import NEGLIGIBLE, defined_draws
from vl_tasks._stats.means import Mean, mean_of
from vl_tasks._stats.resampling import values_at
from vl_tasks._types.statistics import Cases, ClassMeans, Floats, Indices, ManyAtOnce, Statistic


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
        """Student's 95% interval."""
        if not self.stderr:
            return None
        margin = float(stdtrit(self.clusters - 1, 0.975)) * self.stderr
        return self.value - margin, self.value + margin

    @property
    def p_value(self) -> float | None:
        """Student's two-sided p-value. Where every image differs by the same amount, it is the sign test's."""
        if self.stderr is None:
            return None
        if not self.stderr:
            return 2.0 ** (1 - self.clusters) if self.value else 1.0
        return float(2 * stdtr(self.clusters - 1, -abs(self.value) / self.stderr))


@dataclass(frozen=True)
class _Change(ManyAtOnce):
    """The second statistic less the first."""

    first: Statistic
    second: Statistic

    def at_each(self, weights: Floats) -> list[float | None]:
        pairs = zip(values_at(self.first, weights), values_at(self.second, weights), strict=True)
        return [None if before is None or after is None else after - before for before, after in pairs]


def paired(
    first: Sequence[float | None] | Statistic,
    second: Sequence[float | None] | Statistic,
    clusters: Indices,
    seed: int,
) -> Difference:
    """The difference of two results of one metric on the same rows: row scores, or functions of row weights."""
    ours = first if callable(first) else Cases.of_scores(first)
    theirs = second if callable(second) else Cases.of_scores(second)
    if differences := _differences_by_case(ours, theirs):
        mean = mean_of(differences, clusters)
        return rounded(Difference(mean.value, mean.stderr, mean.clusters, mean))

    difference = _Change(ours, theirs)
    value, count = difference(numpy.ones(len(clusters))), int(clusters.max()) + 1
    if value is None:
        raise ValueError("a metric that is undefined has no difference")
    draws = defined_draws(difference, clusters, seed) if count > 1 else []
    # The bootstrap's variance lacks the factor that makes a sample's unbiased.
    stderr = float(numpy.std(draws, ddof=1)) * math.sqrt(count / (count - 1)) if len(draws) > 1 else None
    return rounded(Difference(value, stderr, count, difference))


def _differences_by_case(first: Statistic, second: Statistic) -> Cases | ClassMeans | None:
    """The mean of the differences, if both are means over the same cases."""
    if isinstance(first, Cases) and isinstance(second, Cases) and numpy.array_equal(first.rows, second.rows):
        return replace(first, values=second.values.astype(float) - first.values)
    if isinstance(first, ClassMeans) and isinstance(second, ClassMeans):
        return replace(first, values=second.values.astype(float) - first.values)
    return None


def rounded(difference: Difference) -> Difference:
    """The difference with rounding errors set to zero, since they are no evidence."""
    if abs(difference.value) <= NEGLIGIBLE:
        difference = replace(difference, value=0.0)
    if difference.stderr is not None and difference.stderr <= NEGLIGIBLE:
        difference = replace(difference, stderr=0.0)
    return difference


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """The p-values after Holm's correction, which bounds the chance of any false finding among them all."""
    known = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for place, (p, index) in enumerate(known):
        corrected[index] = highest = min(1.0, max(highest, (len(known) - place) * p))
    return corrected
