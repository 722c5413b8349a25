"""Metrics that are no mean over rows, in forms that say more than a bare function of row weights does."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Statistic = Callable[[Any], float | None]


@dataclass(frozen=True)
class Cases:
    """A mean over cases, such as queries, of which a row has any number."""

    rows: Any
    values: Any
    row_count: int
    lowest: float | None = None
    """The least value that a case can have, for values that are not shares."""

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
class WithRows:
    """A statistic that can also give its value on each row alone, by which samples are sorted."""

    statistic: Statistic
    by_row: Callable[[], list[float | None]]

    def __call__(self, weights: Any) -> float | None:
        return self.statistic(weights)
