"""Accuracies. A prediction is the indices of the five best classes, best first; a target is the right index."""

from collections.abc import Sequence
from functools import partial

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_tasks.metric import ClassMeans, Metric

Predictions = Sequence[Sequence[int]]


def top(k: int, predictions: Predictions, targets: Sequence[int]) -> list[bool] | None:
    """Whether each row's right class is among its k best."""
    if any(len(prediction) < k for prediction in predictions):
        return None
    return [target in prediction[:k] for prediction, target in zip(predictions, targets, strict=True)]


def mean_per_class(predictions: Predictions, targets: Sequence[int]) -> ClassMeans:
    """The mean over classes of each one's recall."""
    import numpy

    return ClassMeans(numpy.array(targets), numpy.array(top(1, predictions, targets), dtype=float))


_metric = partial(
    Metric,
    kinds=["classification", "linear_probe", "fine_tuned_classification"],
    prediction_type="top_classes",
    value_range=SHARE,
)

METRICS = [
    _metric(
        name="top1",
        compute=partial(top, 1),
        rows_are_independent=True,
        description="the best class is the right one",
    ),
    _metric(
        name="top5",
        compute=partial(top, 5),
        rows_are_independent=True,
        description="the right class is among the five best",
        undefined_when="with fewer than five classes",
    ),
    _metric(
        name="mean_per_class", compute=mean_per_class, description="mean recall of the classes that have rows"
    ),
]
