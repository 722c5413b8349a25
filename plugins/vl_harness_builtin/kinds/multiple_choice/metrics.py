"""Accuracy over questions, of which each may be asked in several rotations of its options."""

import math
from collections.abc import Hashable, Sequence
from functools import partial
from typing import NotRequired, TypedDict

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_harness_builtin.kinds.multiple_choice.open_answers import OPEN_MATCHES
from vl_tasks.metric import ClassMeans, Metric, numbered

Reading = str | None
"""A letter, an open question's answer, or `None` if nothing was read."""
Predictions = Sequence[Reading | list[Reading]]
"""A list has a reading for each rotation, in the letters that the options have in the row."""


class Target(TypedDict):
    """The right letter, or the answer to an open question."""

    answer: str | list[str]
    guesses: NotRequired[int]
    """Among how many letters a guess would be drawn, if one of them is right."""
    open_match: NotRequired[str]
    category: NotRequired[str]
    rotation_of: NotRequired[str]


Targets = Sequence[Target]


def _hits(prediction: Reading | list[Reading], target: Target, guessing: bool = False) -> list[float]:
    """A score for each rotation of a row."""
    readings = prediction if isinstance(prediction, list) else [prediction]
    if "open_match" in target:
        matches = OPEN_MATCHES[target["open_match"]]
        return [float(each is not None and matches(each, target["answer"])) for each in readings]
    unread = 1 / target["guesses"] if guessing and "guesses" in target else 0.0
    return [unread if each is None else float(each == target["answer"]) for each in readings]


def by_question(scores: Sequence[float], questions: Sequence[Hashable | None]) -> list[float | None]:
    """The product of the scores of each question, on its first row. A row with `None` is a question of its own."""
    products: list[float | None] = []
    first_rows: dict[Hashable, int] = {}
    for row, (score, question) in enumerate(zip(scores, questions, strict=True)):
        first = row if question is None else first_rows.setdefault(question, row)
        if first == row:
            products.append(score)
        else:
            products[first] = (products[first] or 0.0) * score
            products.append(None)
    return products


def accuracy(predictions: Predictions, targets: Targets, guessing: bool = False) -> list[float | None]:
    """Whether each question is right in all its rotations."""
    scores = [math.prod(_hits(*pair, guessing)) for pair in zip(predictions, targets, strict=True)]
    return by_question(scores, [target.get("rotation_of") for target in targets])


def first_rotation_accuracy(predictions: Predictions, targets: Targets) -> list[float | None]:
    """Whether each question is right the first time that it is asked."""
    return [
        None if score is None else _hits(prediction, target)[0]
        for score, prediction, target in zip(
            accuracy(predictions, targets), predictions, targets, strict=True
        )
    ]


def rotation_accuracy(predictions: Predictions, targets: Targets) -> list[float]:
    """The share of each row's rotations that are right."""
    hits = (_hits(*pair) for pair in zip(predictions, targets, strict=True))
    return [sum(each) / len(each) for each in hits]


def mean_category_accuracy(predictions: Predictions, targets: Targets) -> ClassMeans | None:
    """The unweighted mean of the categories' accuracies."""
    import numpy

    if any("category" not in target or "rotation_of" in target for target in targets):
        return None
    scores = numpy.array(accuracy(predictions, targets), dtype=float)
    return ClassMeans(numbered(target["category"] for target in targets), scores)


_share = partial(Metric, kinds=["multiple_choice"], prediction_type="choice", value_range=SHARE)

METRICS = [
    _share(
        name="accuracy",
        compute=accuracy,
        allows_sampling=True,
        description="questions answered rightly; if circular, in every rotation of their options",
    ),
    _share(
        name="accuracy_with_guessing",
        compute=partial(accuracy, guessing=True),
        allows_sampling=True,
        description="the expected accuracy if a letter were drawn at random for each unread answer",
    ),
    _share(
        name="mean_category_accuracy",
        compute=mean_category_accuracy,
        description="the unweighted mean of the accuracies of the values of the column category",
        undefined_when="unless every row has a category, and is no rotation of another row",
    ),
    _share(
        name="first_rotation_accuracy",
        compute=first_rotation_accuracy,
        allows_sampling=True,
        description="questions answered rightly in the first order of their options",
    ),
    _share(
        name="rotation_accuracy",
        compute=rotation_accuracy,
        description="right answers among all rotations, each on its own",
        rows_are_independent=True,
    ),
]
