"""gRefCOCO's scores. An empty prediction says "no target", and `None` is an unread answer, which is always wrong."""

from collections.abc import Sequence, Sized
from functools import partial

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_harness_builtin.kinds.grounding.metrics import Box
from vl_harness_builtin.kinds.segmentation import metrics as of_masks
from vl_tasks import masks
from vl_tasks.masks import Mask
from vl_tasks.metric import Metric, Statistic

BOX_LIST, MASK_LIST = "box_list", "mask_list"
"""The types of prediction."""

_LEAST_OVERLAP = 0.5


def generalized_iou(a: Box, b: Box) -> float:
    """The IoU, less the share of the enclosing box that neither covers. Boxes that do not overlap get 0."""
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    if width <= 0 or height <= 0:
        return 0.0
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - width * height
    enclosing = (max(a[2], b[2]) - min(a[0], b[0])) * (max(a[3], b[3]) - min(a[1], b[1]))
    return width * height / union - (enclosing - union) / enclosing


def all_match(predicted: Sequence[Box] | None, true: Sequence[Box]) -> bool:
    """Whether no box is left over on either side, when the pair that overlaps most is matched first."""
    if predicted is None or len(predicted) != len(true):
        return False
    pairs = [(generalized_iou(a, b), i, j) for i, a in enumerate(predicted) for j, b in enumerate(true)]
    free_predicted, free_true = set(range(len(predicted))), set(range(len(true)))
    for overlap, i, j in sorted(pairs, key=lambda pair: -pair[0]):
        if overlap >= _LEAST_OVERLAP and i in free_predicted and j in free_true:
            free_predicted.remove(i)
            free_true.remove(j)
    return not free_true


def accuracy(predictions: Sequence[Sequence[Box] | None], targets: Sequence[Sequence[Box]]) -> list[bool]:
    """Whether each row's boxes are all of the true ones, and no others."""
    return [all_match(*pair) for pair in zip(predictions, targets, strict=True)]


def presence_accuracy(
    predictions: Sequence[Sized | None], targets: Sequence[Sized], with_target: bool
) -> list[bool | None]:
    """Whether the answer is right on there being a target, for the rows that have one or for those without."""
    return [
        (prediction is not None and bool(prediction) == with_target) if bool(target) == with_target else None
        for prediction, target in zip(predictions, targets, strict=True)
    ]


def _overlap(predicted: Sequence[Mask] | None, true: Sequence[Mask]) -> tuple[int, int]:
    if not true:
        return 0, sum(map(masks.area, predicted or ()))
    return of_masks.overlaps([predicted[0] if predicted else None], true, None)[0]


def mean_iou(predictions: Sequence[Sequence[Mask] | None], targets: Sequence[Sequence[Mask]]) -> list[float]:
    """Each row's IoU. A row without a target scores 1 if the model says so, and else 0."""
    return [
        of_masks.ious([_overlap(prediction, target)])[0] if target else float(prediction == [])
        for prediction, target in zip(predictions, targets, strict=True)
    ]


def overall_iou(predictions: Sequence[Sequence[Mask] | None], targets: Sequence[Sequence[Mask]]) -> Statistic:
    """All intersections over all unions, to which a mask on a row without a target adds its area."""
    return of_masks.overall_iou([_overlap(*pair) for pair in zip(predictions, targets, strict=True)])


_by_row = partial(Metric, value_range=SHARE, rows_are_independent=True)


def _presence_metrics(prediction_type: str) -> list[Metric]:
    return [
        _by_row(
            name="no_target_accuracy",
            prediction_type=prediction_type,
            compute=partial(presence_accuracy, with_target=False),
            description="N-acc: rows without a target where the model says so",
            undefined_when="if every row has a target",
        ),
        _by_row(
            name="target_accuracy",
            prediction_type=prediction_type,
            compute=partial(presence_accuracy, with_target=True),
            description="T-acc: rows with a target that got a box or a mask, wherever it lies",
            undefined_when="if no row has a target",
        ),
    ]


METRICS = [
    _by_row(
        name="accuracy",
        prediction_type=BOX_LIST,
        compute=accuracy,
        description="rows whose boxes all match at a generalized IoU of 0.5 or more, with none left over",
    ),
    _by_row(
        name="mean_iou",
        prediction_type=MASK_LIST,
        compute=mean_iou,
        description="gIoU: the mean IoU, where a right 'no target' scores 1",
    ),
    Metric(
        name="overall_iou",
        prediction_type=MASK_LIST,
        compute=overall_iou,
        allows_sampling=True,
        value_range=SHARE,
        description="cIoU: total intersection over total union",
    ),
    *_presence_metrics(BOX_LIST),
    *_presence_metrics(MASK_LIST),
]
