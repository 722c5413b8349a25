"""Metrics that are no mean over rows, in forms that say more than a bare function of row weights does."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[numpy.float64]"
Indices: TypeAlias = "NDArray[numpy.intp]"

Statistic = Callable[[Floats], float | None]
"""A metric's value as a function of a weight for each row, or `None` where it is undefined."""


@dataclass(frozen=True)
class Cases:
    """A mean over cases, such as queries, of which a row has any number."""

    rows: Indices
    """The row of each case."""
    values: NDArray[numpy.float64 | numpy.int64 | numpy.bool_]
    """The score of each case."""
    row_count: int
    """How many rows the task has."""

    @classmethod
    def of_scores(cls, scores: Sequence[float | None]) -> Cases:
        """One case for each row that has a score."""
        import numpy

        has_score = numpy.fromiter((score is not None for score in scores), bool, len(scores))
        return cls(numpy.flatnonzero(has_score), numpy.array(scores, dtype=float)[has_score], len(scores))

    def __call__(self, weights: Floats) -> float | None:
        own = weights[self.rows]
        return float(own @ self.values / own.sum()) if own.any() else None

    def by_row(self) -> list[float | None]:
        """The mean of each row's own cases, or `None` if it has none."""
        return [None if math.isnan(mean) else mean for mean in row_means(self).tolist()]


def row_means(cases: Cases) -> Floats:
    """The mean of each row's own cases, or NaN if it has none."""
    import numpy

    totals = numpy.bincount(cases.rows, cases.values, cases.row_count)
    counts = numpy.bincount(cases.rows, minlength=cases.row_count)
    return numpy.divide(totals, counts, out=numpy.full(len(counts), math.nan), where=counts > 0)


@dataclass(frozen=True)
class ClassMeans:
    """The mean over classes of each class's own mean. Every row has a label and a value."""

    labels: Indices
    """The class of each row, as a number from 0."""
    values: Floats
    """The score of each row."""

    def __call__(self, weights: Floats) -> float:
        import numpy

        totals = numpy.bincount(self.labels, weights)
        sums = numpy.bincount(self.labels, weights * self.values)
        is_present = totals > 0
        return float((sums[is_present] / totals[is_present]).mean())


class ManyAtOnce(ABC):
    """A statistic that is cheaper to compute for many resamples together."""

    @abstractmethod
    def at_each(self, weights: Floats) -> list[float | None]:
        """Its value at each row of this matrix of weights."""

    def __call__(self, weights: Floats) -> float | None:
        return self.at_each(weights[None])[0]


@dataclass(frozen=True)
class PartMeans(ManyAtOnce):
    """The mean over the parts of what the rows hold, as AP is that over categories.

    The parts become slices of the task. Unlike a slice of rows, each is computed on all rows. The kind's
    `names_of_metric_parts` may give them names.
    """

    column: str
    """What the slices are listed under."""
    rows: Mapping[str, Indices]
    """By each part's key, the rows that hold some of it. Metrics with one `column` have the same parts."""
    by_part: Callable[[Floats], Floats]
    """From a matrix with the rows' weights in each resample, one with the parts' values in each, in the order of
    `rows`. A part that is undefined there is NaN, and is left out of the mean."""

    def at_each(self, weights: Floats) -> list[float | None]:
        import numpy

        values = self.by_part(weights)
        sums, counts = numpy.nansum(values, axis=1).tolist(), (~numpy.isnan(values)).sum(1).tolist()
        return [total / count if count else None for total, count in zip(sums, counts, strict=True)]


@dataclass(frozen=True)
class WithRows:
    """A statistic that can also give its value on each row alone, by which samples are sorted."""

    statistic: Statistic
    by_row: Callable[[], list[float | None]]

    def __call__(self, weights: Floats) -> float | None:
        return self.statistic(weights)
