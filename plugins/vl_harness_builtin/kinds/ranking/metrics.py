"""A prediction lists the rank and the grade of each relevant candidate, best rank first."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_harness_builtin.kinds.retrieval.metrics import as_cutoff
from vl_tasks.metric import Metric

Predictions = Sequence[Sequence[Sequence[float]]]


def precision(predictions: Predictions, _: object, k: int) -> list[float]:
    return [sum(rank <= k for rank, _ in found) / k for found in predictions]


def recall(predictions: Predictions, _: object, k: int) -> list[bool]:
    return [any(rank <= k for rank, _ in found) for found in predictions]


def reciprocal_rank(predictions: Predictions, _: object, k: float = math.inf) -> list[float]:
    return [max((1 / rank for rank, _ in found if rank <= k), default=0) for found in predictions]


def ndcg(predictions: Predictions, targets: Sequence[Sequence[float]], k: int) -> list[float]:
    def gain(found: Iterable[Sequence[float]]) -> float:
        return sum(grade / math.log2(1 + rank) for rank, grade in found if rank <= k)

    ideals = (gain(enumerate(sorted(grades, reverse=True), 1)) for grades in targets)
    return [gain(found) / ideal for found, ideal in zip(predictions, ideals, strict=True)]


def chance_of_a_hit(right: int, candidates: int, k: int) -> float:
    """That a random order has any of the right candidates among its first k."""
    return 1 - math.prod(max(0, 1 - right / (candidates - place)) for place in range(min(k, candidates)))


_metric = partial(Metric, kinds=["candidate_ranking"], value_range=SHARE, argument=as_cutoff)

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
