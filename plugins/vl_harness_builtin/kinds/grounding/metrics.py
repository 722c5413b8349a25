"""Overlap of boxes, which are xyxy in pixels. A prediction of `None` overlaps nothing."""

from collections.abc import Sequence
from functools import partial

from vl_harness_builtin.kinds.common.boxes import as_threshold
from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_tasks.metric import Metric

Box = Sequence[float]

_THRESHOLDS = [percent / 100 for percent in range(50, 100, 5)]


def iou(a: Box | None, b: Box) -> float:
    """The intersection of two boxes over their union."""
    if a is None:
        return 0.0
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    if width <= 0 or height <= 0:
        return 0.0
    overlap = width * height
    return overlap / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - overlap)


def ious(predictions: Sequence[Box | None], targets: Sequence[Box]) -> list[float]:
    """Each row's IoU."""
    return [iou(prediction, target) for prediction, target in zip(predictions, targets, strict=True)]


def accuracy(predictions: Sequence[Box | None], targets: Sequence[Box], threshold: float) -> list[bool]:
    """Whether each row's IoU reaches the threshold."""
    return [overlap >= threshold for overlap in ious(predictions, targets)]


def accuracy_above(predictions: Sequence[Box | None], targets: Sequence[Box], threshold: float) -> list[bool]:
    """Whether each row's IoU is strictly above the threshold."""
    return [overlap > threshold for overlap in ious(predictions, targets)]


def mean_accuracy_above(predictions: Sequence[Box | None], targets: Sequence[Box]) -> list[float]:
    """The share of the thresholds 0.5, 0.55, ..., 0.95 that each row's IoU is strictly above."""
    return [
        sum(overlap > each for each in _THRESHOLDS) / len(_THRESHOLDS)
        for overlap in ious(predictions, targets)
    ]


def any_box_hits(predictions: Sequence[Box | None], targets: Sequence[Sequence[Box]]) -> list[bool]:
    """Whether each prediction matches any one of its row's true boxes."""
    pairs = zip(predictions, targets, strict=True)
    return [any(iou(prediction, box) >= 0.5 for box in boxes) for prediction, boxes in pairs]


def merged_box_hits(predictions: Sequence[Box | None], targets: Sequence[Sequence[Box]]) -> list[bool]:
    """Whether each prediction matches the box that encloses its row's true boxes."""
    sides = (zip(*boxes, strict=True) for boxes in targets)
    return accuracy(predictions, [(min(x1), min(y1), max(x2), max(y2)) for x1, y1, x2, y2 in sides], 0.5)


_metric = partial(Metric, value_range=SHARE, rows_are_independent=True)

METRICS = [
    _metric(
        name="accuracy@",
        kinds=["grounding"],
        prediction_type="box",
        compute=accuracy,
        argument=as_threshold,
        description="boxes with an IoU of at least X",
    ),
    _metric(
        name="mean_iou",
        kinds=["grounding"],
        prediction_type="box",
        compute=ious,
        description="mean IoU of the boxes",
    ),
    # These two are bound to the type alone, so that any plugin's own of the same name goes before them.
    _metric(
        name="accuracy_above@",
        prediction_type="box",
        compute=accuracy_above,
        argument=as_threshold,
        description="boxes with an IoU strictly above X, as Ref-L4 counts",
    ),
    _metric(
        name="mean_accuracy_above",
        prediction_type="box",
        compute=mean_accuracy_above,
        description="Ref-L4's mAcc: the mean of accuracy_above@X from 0.5 to 0.95 in steps of 0.05",
    ),
    _metric(
        name="any_box_recall@1",
        kinds=["phrase_grounding"],
        compute=any_box_hits,
        description="phrases whose first box has an IoU of at least 0.5 with any one true box",
    ),
    _metric(
        name="merged_box_recall@1",
        kinds=["phrase_grounding"],
        compute=merged_box_hits,
        description="the same with the box that encloses all true boxes",
    ),
]
