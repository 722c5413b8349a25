"""HallusionBench's three accuracies, and their mean."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, TypedDict

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_harness_builtin.kinds.common.row_groups import all_right
from vl_harness_builtin.kinds.vqa.yes_no_metrics import says_yes
from vl_tasks.metric import Cases, Metric, Statistic

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.common.arrays import Floats


class Target(TypedDict):
    """A row's true answer, and the two groups that it belongs to."""

    answer: str
    figure: str | None
    """`None` for a question that is asked without its figure."""
    question: str


class Graded(TypedDict):
    """The prediction of a row that the grader has judged."""

    verdict: str
    """`correct`, `incorrect` or `unclear`."""


Predictions = Sequence[Graded | str | None]


def _is_right(prediction: Graded | str | None, target: Target) -> bool:
    if prediction is None or isinstance(prediction, str):
        return says_yes(prediction) == says_yes(target["answer"])
    # A model that is shown no figure may say that it does not know.
    return prediction["verdict"] == "correct" or (prediction["verdict"] == "unclear" and not target["figure"])


def accuracy(predictions: Predictions, targets: Sequence[Target]) -> list[bool]:
    """Whether each answer is right."""
    return list(map(_is_right, predictions, targets))


def figure_accuracy(predictions: Predictions, targets: Sequence[Target]) -> Cases:
    """Whether all questions on each figure are right."""
    return all_right([target["figure"] for target in targets], accuracy(predictions, targets))


def question_accuracy(predictions: Predictions, targets: Sequence[Target]) -> Cases:
    """Whether each question is right on all its figures."""
    return all_right([target["question"] for target in targets], accuracy(predictions, targets))


def average(predictions: Predictions, targets: Sequence[Target]) -> Statistic:
    """The mean of the three accuracies."""
    parts = (
        Cases.of_scores(accuracy(predictions, targets)),
        figure_accuracy(predictions, targets),
        question_accuracy(predictions, targets),
    )

    def statistic(weights: Floats) -> float | None:
        values = [value for part in parts if (value := part(weights)) is not None]
        return sum(values) / len(parts) if len(values) == len(parts) else None

    return statistic


_share = partial(
    Metric,
    kinds=["hallusionbench"],
    value_range=SHARE,
    allows_sampling=True,
    undefined_when="without a figure",
)

METRICS = [
    _share(name="average", compute=average, description="the mean of the three accuracies"),
    _share(name="accuracy", compute=accuracy, description="aAcc: the share of right answers"),
    _share(
        name="figure_accuracy",
        compute=figure_accuracy,
        description="fAcc: the share of figures on which every question is right",
    ),
    _share(
        name="question_accuracy",
        compute=question_accuracy,
        description="qAcc: the share of questions that are right on every figure",
    ),
]
