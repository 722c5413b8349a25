"""The metric of mathematical questions."""

from collections.abc import Sequence

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_tasks.metric import Metric


def accuracy(predictions: Sequence[str | None], targets: Sequence[str]) -> list[float]:
    """Whether each normalised answer equals its target as text."""
    return [float(prediction == target) for prediction, target in zip(predictions, targets, strict=True)]


METRICS = [
    Metric(
        name="accuracy",
        kinds=["math_answer"],
        compute=accuracy,
        description="the extracted answer, in the form that the question asks for, equals the right one",
        value_range=SHARE,
        rows_are_independent=True,
    )
]
