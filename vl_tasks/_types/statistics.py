"""Metrics that are no mean over rows, in forms that say more than a bare function of row weights does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Statistic = Callable[[Any], float | None]


@dataclass(frozen=True)
class Cases:
    """A mean over cases, such as queries, of which a row has any number."""

    rows: Any
    values: Any
    row_count: int

    @classmethod
    def of_scores(cls, scores: Sequence[float | None]) -> Cases:
        """One case for each row that has a score."""
        import numpy

        rows = numpy.array([row for row, score in enumerate(scores) if score is not None], dtype=int)
        return cls(rows, numpy.array([scores[row] for row in rows], dtype=float), len(scores))

    def __call__(self, weights: Any) -> float | None:
        own = weights[self.rows]
        return float(own @ self.values / own.sum()) if own.any() else None

    def by_row(self) -> list[float | None]:
        import numpy

        totals, counts = (
            numpy.bincount(self.rows, each, self.row_count).tolist() for each in (self.values, None)
        )
        return [total / count if count else None for total, count in zip(totals, counts, strict=True)]


@dataclass(frozen=True)
class ClassMeans:
    """The mean over classes of each class's own mean. Every row has a label and a value."""

    labels: Any
    values: Any

    def __call__(self, weights: Any) -> float:
        import numpy

        totals, sums = (numpy.bincount(self.labels, each) for each in (weights, weights * self.values))
        return float((sums[totals > 0] / totals[totals > 0]).mean())


@dataclass(frozen=True)
class WithRows:
    """A statistic that can also give its value on each row alone, by which samples are sorted."""

    statistic: Statistic
    by_row: Callable[[], list[float | None]]

    def __call__(self, weights: Any) -> float | None:
        return self.statistic(weights)
