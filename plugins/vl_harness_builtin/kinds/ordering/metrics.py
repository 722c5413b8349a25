"""The share of comparisons within groups of rows that come out in the right order. A tie is wrong."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations, product
from typing import TypedDict, TypeVar

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_tasks.metric import Cases, Metric, Statistic

T = TypeVar("T")

Scores = Mapping[int, Sequence[float]]
"""The scores of a group's captions, by their level."""
ScorePairs = Mapping[int, Sequence[Sequence[float]]]
"""The two scores of each pair of images in a group, by whether the caption is true of it."""


class Target(TypedDict):
    """A row's level from 0, or its truth, and the name of the rows that it is compared with."""

    label: int
    group: str


def _share(
    cases: Callable[[Mapping[int, Sequence[T]]], Iterable[bool]],
    lost: T,
    predictions: Sequence[T | None],
    targets: Sequence[Target],
) -> Statistic:
    """The share of right cases. `lost` stands for a row that the model failed on, and loses every comparison."""
    import numpy

    first_rows: dict[str, int] = {}
    groups: dict[str, dict[int, list[T]]] = defaultdict(lambda: defaultdict(list))
    for row, (prediction, target) in enumerate(zip(predictions, targets, strict=True)):
        first_rows.setdefault(target["group"], row)
        groups[target["group"]][target["label"]].append(lost if prediction is None else prediction)
    outcomes = [(first_rows[name], right) for name, group in groups.items() for right in cases(group)]
    rows, rights = numpy.array(outcomes, dtype=int).reshape(-1, 2).T
    return Cases(rows, rights, len(targets))


def _extremes(group: Scores) -> Iterable[bool]:
    return (best > worst for best, worst in product(group[0], group[2]))


def _pairs(group: Scores) -> Iterable[bool]:
    return (
        a > b for above, below in combinations(range(3), 2) for a, b in product(group[above], group[below])
    )


def _triples(group: Scores) -> Iterable[bool]:
    return (a > b > c for a, b, c in product(group[0], group[1], group[2]))


def _best_over_worst(group: ScorePairs) -> Iterable[bool]:
    return (max(true) > min(false) for true, false in product(group[True], group[False]))


def _whole_group(group: ScorePairs) -> Iterable[bool]:
    return [all(_best_over_worst(group))] if len(group[True]) == len(group[False]) == 2 else []


def _mean_over_mean(group: ScorePairs) -> Iterable[bool]:
    return (sum(true) > sum(false) for true, false in product(group[True], group[False]))


def _metric(
    kind: str, name: str, cases: Callable[..., Iterable[bool]], chance: float, description: str
) -> Metric:
    return Metric(
        name=name,
        kinds=[kind],
        compute=partial(_share, cases, math.nan if kind == "ordered_captions" else [math.nan] * 2),
        allows_sampling=True,
        value_range=SHARE,
        chance=chance,
        description=description,
        undefined_when="without a group that has the rows to compare",
    )


METRICS = [
    _metric(
        "ordered_captions", "extremes_accuracy", _extremes, 1 / 2, "the best label scores above the worst"
    ),
    _metric(
        "ordered_captions", "pair_accuracy", _pairs, 1 / 2, "two differently labelled captions are in order"
    ),
    _metric(
        "ordered_captions",
        "triple_accuracy",
        _triples,
        1 / 6,
        "three captions, one of each label, are in order",
    ),
    _metric(
        "image_pairs",
        "pair_accuracy",
        _best_over_worst,
        5 / 6,
        "a true pair's best beats a false pair's worst",
    ),
    # The chance that the lesser of two maxima of two beats the greater of two minima of two.
    _metric(
        "image_pairs",
        "group_accuracy",
        _whole_group,
        41 / 70,
        "that holds throughout two true and two false pairs",
    ),
    _metric(
        "image_pairs", "mean_pair_accuracy", _mean_over_mean, 1 / 2, "a true pair's mean beats a false pair's"
    ),
]
