"""Metrics of a ranking. A prediction lists the rank and the grade of each relevant candidate, best rank first."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_harness_builtin.kinds.common.ranks import as_cutoff
from vl_tasks.metric import Metric

Predictions = Sequence[Sequence[Sequence[float]]]


def precision(predictions: Predictions, _: object, k: int) -> list[float]:
    """Each query's share of relevant candidates among the first k."""
    return [sum(rank <= k for rank, _ in found) / k for found in predictions]


def recall(predictions: Predictions, _: object, k: int) -> list[bool]:
    """Whether each query has a relevant candidate among the first k."""
    return [any(rank <= k for rank, _ in found) for found in predictions]


def reciprocal_rank(predictions: Predictions, _: object, k: float = math.inf) -> list[float]:
    """One over each query's best rank, or 0 beyond rank k."""
    return [max((1 / rank for rank, _ in found if rank <= k), default=0) for found in predictions]


def ndcg(predictions: Predictions, targets: Sequence[Sequence[float]], k: int) -> list[float]:
    """Each query's normalised discounted gain over the first k."""

    def gain(found: Iterable[Sequence[float]]) -> float:
        return sum(grade / math.log2(1 + rank) for rank, grade in found if rank <= k)

    ideals = (gain(enumerate(sorted(grades, reverse=True), 1)) for grades in targets)
    return [gain(found) / ideal for found, ideal in zip(predictions, ideals, strict=True)]


_metric = partial(
    Metric,
    kinds=["candidate_ranking"],
    prediction_type="graded_ranks",
    rows_are_independent=True,
    value_range=SHARE,
    argument=as_cutoff,
)

METRICS = [
    _metric(
        name="precision@", compute=precision, description="relevant candidates among the first X, over X"
    ),
    _metric(
        name="recall@", compute=recall, description="queries with any relevant candidate among the first X"
    ),
    _metric(name="ndcg@", compute=ndcg, description="nDCG of the first X, with the grade as the gain"),
    _metric(name="mrr@", compute=reciprocal_rank, description="MRR, with 0 beyond rank X"),
    _metric(
        name="mrr", compute=reciprocal_rank, argument=None, description="mean reciprocal rank of the best one"
    ),
]
