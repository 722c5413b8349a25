"""Agreement of scores with human ratings. A score is repeated for each of its row's ratings, never averaged."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_tasks.metric import Metric

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.common.arrays import Floats, Integers
    from vl_harness_builtin.kinds.correlation.rank_correlation import Correlations

_NAMES = {"spearman": "Spearman's rho", "kendall_b": "Kendall's tau-b", "kendall_c": "Kendall's tau-c"}


def _prepare(
    field: str, predictions: Sequence[Mapping[str, float]], targets: Sequence[Sequence[float]], _: object
) -> tuple[Correlations, Integers]:
    """The correlations over all ratings, and the row of each rating."""
    import numpy

    from vl_harness_builtin.kinds.correlation.rank_correlation import Correlations

    rows = numpy.repeat(numpy.arange(len(targets)), [len(ratings) for ratings in targets])
    scores = numpy.array([each[field] for each in predictions])
    return Correlations(scores[rows], numpy.concatenate(targets)), rows


def _statistic(column: int, prepared: tuple[Correlations, Integers]) -> Callable[[Floats], float | None]:
    correlations, rows = prepared

    def value(weights: Floats) -> float | None:
        values = correlations.at(weights[rows])
        return None if values is None else values[column]

    return value


def _resampled(column: int, summary: str, prepared: tuple[Correlations, Integers]) -> float | None:
    values = prepared[0].resampled[:, column]
    return float(getattr(values, summary)()) if len(values) else None


_metric = partial(
    Metric,
    kinds=["correlation"],
    prediction_type="rated_score",
    value_range=(-1, 1),
    undefined_when="when all scores or all ratings are equal",
)
_scores, _unclamped = partial(_prepare, "score"), partial(_prepare, "unclamped")

METRICS = [
    metric
    for column, (name, title) in enumerate(_NAMES.items())
    for metric in (
        _metric(
            name=name,
            prepare=_scores,
            compute=partial(_statistic, column),
            allows_sampling=True,
            chance=0,
            description=title,
        ),
        _metric(
            name=f"{name}_unclamped",
            prepare=_unclamped,
            compute=partial(_statistic, column),
            allows_sampling=True,
            description="the same without CLIPScore's clamp at 0",
        ),
        _metric(
            name=f"{name}_resampled",
            prepare=_scores,
            compute=partial(_resampled, column, "mean"),
            description="its mean over 1,000 stratified draws of 80% of the ratings",
        ),
        _metric(
            name=f"{name}_spread",
            prepare=_scores,
            compute=partial(_resampled, column, "std"),
            higher_is_better=False,
            value_range=SHARE,
            description="the draws' standard deviation, which is no standard error",
        ),
    )
]
