"""Accuracy of counts. A prediction is a whole number, or `None` if none was read."""

from collections.abc import Sequence

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_tasks.metric import Metric


def accuracy(predictions: Sequence[int | None], targets: Sequence[int]) -> list[bool]:
    """Whether each count is the true one."""
    return [prediction == target for prediction, target in zip(predictions, targets, strict=True)]


METRICS = [
    # Bound to the type alone, since a plugin's own kind `counting` may have other predictions.
    Metric(
        name="accuracy",
        prediction_type="count",
        compute=accuracy,
        value_range=SHARE,
        rows_are_independent=True,
        description="the count is exactly the true one",
    )
]
