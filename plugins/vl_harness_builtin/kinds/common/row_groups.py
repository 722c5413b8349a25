"""Scores over groups of rows, such as a pair that must both be right, and means over categories."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

from vl_tasks.metric import Cases, ClassMeans, Statistic, numbered

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.common.arrays import Floats

RowScores = Sequence[float | None]


def all_right(groups: Sequence[Hashable | None], scores: RowScores) -> Cases:
    """The share of groups in which every row has the full score. A group's case lies on its first row.

    A row without a group or a score does not count.
    """
    import numpy

    first_rows: dict[Hashable, int] = {}
    is_right: dict[Hashable, bool] = {}
    for row, (group, score) in enumerate(zip(groups, scores, strict=True)):
        if group is not None and score is not None:
            first_rows.setdefault(group, row)
            is_right[group] = is_right.get(group, True) and score == 1
    rows = numpy.array(list(first_rows.values()), dtype=numpy.intp)
    return Cases(rows, numpy.array(list(is_right.values()), dtype=float), len(scores))


def category_mean(categories: Iterable[Hashable], result: RowScores | Statistic) -> Statistic:
    """The unweighted mean of a metric's values in each category. It is undefined if one of those is."""
    import numpy

    labels = numbered(categories)
    if not callable(result) and None not in result:
        return ClassMeans(labels, numpy.array(result, dtype=float))
    statistic = result if callable(result) else Cases.of_scores(result)
    masks = [labels == label for label in numpy.unique(labels)]

    def mean(weights: Floats) -> float | None:
        values = [statistic(weights * mask) for mask in masks]
        defined = [value for value in values if value is not None]
        return sum(defined) / len(defined) if len(defined) == len(values) else None

    return mean
