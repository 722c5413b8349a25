"""Recall and rank. A prediction holds, for each direction, the ranks of its row's queries."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_harness_builtin.kinds.common.ranks import as_cutoff
from vl_tasks.metric import Cases, Metric, Statistic

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.common.arrays import Floats, Integers

Predictions = Sequence[Mapping[str, Sequence[int | None]]]
RatedPairs = Sequence[Mapping[str, Sequence[tuple[str, float, float]]]]
"""The same predictions of a rated task: for each of `SIMILARITIES`, the query, cosine and rating of its pairs."""

_WITH_IMAGES = ["retrieval", "fine_tuned_retrieval", "rated_retrieval"]
_DIRECTIONS = [
    ("t2i", "text to image", _WITH_IMAGES),
    ("i2t", "image to text", _WITH_IMAGES),
    ("t2v", "text to video", ["retrieval"]),
    ("v2t", "video to text", ["retrieval"]),
    ("t2t", "text to text", ["rated_retrieval"]),
    ("i2i", "image to image", ["rated_retrieval"]),
]
SIMILARITIES = {"sts": "two captions", "sis": "two images", "sits": "a caption and an image"}
_DRAWS = 1000


def _ranks(predictions: Predictions, direction: str) -> tuple[Integers, Integers]:
    """Every query's row and rank."""
    import numpy

    pairs = [
        (row, rank)
        for row, each in enumerate(predictions)
        for rank in each.get(direction, ())
        if rank is not None
    ]
    rows, ranks = numpy.array(pairs, dtype=int).reshape(-1, 2).T
    return rows, ranks


def recall(direction: str, predictions: Predictions, _: object, k: int) -> Statistic:
    """The share of queries whose rank is at most k."""
    rows, ranks = _ranks(predictions, direction)
    return Cases(rows, ranks <= k, len(predictions))


def mean_rank(direction: str, predictions: Predictions, _: object) -> Statistic:
    """The mean of the queries' ranks."""
    return Cases(*_ranks(predictions, direction), len(predictions))


def median_rank(direction: str, predictions: Predictions, _: object) -> Statistic:
    """The median of the queries' ranks."""
    import numpy

    rows, ranks = _ranks(predictions, direction)

    def value(weights: Floats) -> float | None:
        drawn = ranks.repeat(weights[rows].astype(int))
        return float(numpy.median(drawn)) if len(drawn) else None

    return value


def _spearman(pairs: Floats) -> float | None:
    from scipy.stats import spearmanr

    is_defined = len(pairs) > 1 and (pairs.min(0) < pairs.max(0)).all()
    return float(spearmanr(pairs[:, 0], pairs[:, 1]).statistic) if is_defined else None


def all_pairs_spearman(name: str, predictions: RatedPairs, _: object) -> float | None:
    """Spearman's rho of cosines and ratings, over all rated pairs."""
    import numpy

    return _spearman(numpy.array([rated[1:] for each in predictions for rated in each[name]]))


def drawn_spearmans(name: str, predictions: RatedPairs, *_: object) -> list[float]:
    """Spearman's rho in each draw of half the queries, with one rated partner each. Every model gets the same draws."""
    import numpy

    by_query = defaultdict(list)
    for query, cosine, rating in (rated for each in predictions for rated in each[name]):
        by_query[query].append((cosine, rating))
    pairs = numpy.array([pair for own in by_query.values() for pair in own])
    sizes = numpy.array([len(own) for own in by_query.values()], dtype=int)
    if len(sizes) < 4:
        return []
    starts, generator, values = sizes.cumsum() - sizes, numpy.random.default_rng(0), []
    for _draw in range(_DRAWS):
        chosen = generator.permutation(len(sizes))[: len(sizes) // 2]
        values.append(_spearman(pairs[starts[chosen] + generator.integers(sizes[chosen])]))
    return [value for value in values if value is not None]


def _of_draws(summary: str, values: Sequence[float]) -> float | None:
    import numpy

    return float(getattr(numpy, summary)(values)) if values else None


def _direction_metrics(direction: str, meaning: str, kinds: list[str]) -> list[Metric]:
    metric = partial(
        Metric,
        kinds=kinds,
        undefined_when="without a query of that direction that has a right answer among the rows",
    )
    rank = partial(metric, higher_is_better=False, value_range=(1, math.inf), table_scale=1)
    return [
        metric(
            name=f"{direction}_recall@",
            compute=partial(recall, direction),
            value_range=SHARE,
            argument=as_cutoff,
            description=f"{meaning}: queries with any right answer among the first X",
        ),
        rank(
            name=f"{direction}_median_rank",
            compute=partial(median_rank, direction),
            description=f"{meaning}: median rank of the best right answer, from 1",
        ),
        rank(name=f"{direction}_mean_rank", compute=partial(mean_rank, direction), description="its mean"),
    ]


def _similarity_metrics(name: str, meaning: str) -> list[Metric]:
    metric = partial(
        Metric,
        kinds=["rated_retrieval"],
        value_range=(-1, 1),
        undefined_when="with so few rated pairs among the rows",
    )
    drawn = partial(metric, prepare=partial(drawn_spearmans, name))
    return [
        drawn(
            name=name,
            compute=partial(_of_draws, "mean"),
            description=f"Spearman of cosine and rating for {meaning}: mean of {_DRAWS:,} draws",
        ),
        drawn(
            name=f"{name}_spread",
            compute=partial(_of_draws, "std"),
            higher_is_better=False,
            value_range=SHARE,
            description="the draws' standard deviation",
        ),
        metric(
            name=f"{name}_all_pairs",
            compute=partial(all_pairs_spearman, name),
            description="over all rated pairs",
        ),
    ]


METRICS = [
    *(metric for item in _DIRECTIONS for metric in _direction_metrics(*item)),
    *(metric for item in SIMILARITIES.items() for metric in _similarity_metrics(*item)),
]
