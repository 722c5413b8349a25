"""Overlap of masks: one for each expression, or one for each class."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypedDict

from vl_harness_builtin.kinds.common.boxes import as_threshold
from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_tasks import masks
from vl_tasks.masks import Mask
from vl_tasks.metric import Metric, Statistic, WithRows

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.common.arrays import Floats


class ClassMasks(TypedDict):
    """The target of semantic segmentation: the number of classes, and masks by the index of their class."""

    classes: int
    masks: dict[str, Mask]


def overlaps(predictions: Sequence[Mask | None], targets: Sequence[Mask], _: object) -> list[tuple[int, int]]:
    """Each row's intersection and union."""
    rows = []
    for prediction, target in zip(predictions, targets, strict=True):
        common = predicted = 0
        if prediction:
            common, predicted = masks.overlap(prediction, target), masks.area(prediction)
        rows.append((common, predicted + masks.area(target) - common))
    return rows


def ious(rows: Sequence[tuple[int, int]]) -> list[float]:
    """Each row's IoU."""
    return [common / union if union else 0.0 for common, union in rows]


def overall_iou(rows: Sequence[tuple[int, int]]) -> Statistic:
    """The total intersection over the total union."""
    import numpy

    common, union = numpy.array(rows, dtype=float).T
    return lambda weights: float(weights @ common / (weights @ union)) if weights @ union else 0.0


def class_areas(
    predictions: Sequence[Mapping[str, Mask]], targets: Sequence[ClassMasks], _: object
) -> Floats:
    """For each image and class, the confusion matrix's diagonal, row sum and column sum: all that IoU needs."""
    import numpy

    areas = numpy.zeros((3, len(targets), targets[0]["classes"]))
    correct, true, predicted = areas
    for row, (prediction, target) in enumerate(zip(predictions, targets, strict=True)):
        truth = target["masks"]
        for index, mask in truth.items():
            true[row, int(index)] = masks.area(mask)
        labelled = masks.union(list(truth.values())) if truth else None
        for index, mask in prediction.items():
            predicted[row, int(index)] = masks.overlap(mask, labelled) if labelled else 0
            correct[row, int(index)] = masks.overlap(mask, truth[index]) if index in truth else 0
    return areas


def class_mean_iou(areas: Floats, present_only: bool = False) -> Statistic:
    """The mean over classes of each one's IoU over all images."""

    def value(totals: Floats, present_only: bool) -> float | None:
        correct, true, predicted = totals
        union = true + predicted - correct
        count = (union > 0).sum() if present_only else len(union)
        return float((correct[union > 0] / union[union > 0]).sum() / count) if count else None

    return WithRows(
        lambda weights: value(weights @ areas, present_only),
        lambda: [value(image, present_only=True) for image in areas.swapaxes(0, 1)],
    )


def pixel_accuracy(areas: Floats) -> Statistic:
    """The share of labelled pixels that have the right class."""
    correct, true = areas[:2].sum(-1)
    return lambda weights: float(weights @ correct / (weights @ true)) if weights @ true else None


_referring = partial(
    Metric, kinds=["referring_segmentation"], prediction_type="mask", value_range=SHARE, prepare=overlaps
)
_semantic = partial(Metric, kinds=["semantic_segmentation"], value_range=SHARE, prepare=class_areas)

METRICS = [
    _referring(name="mean_iou", compute=ious, rows_are_independent=True, description="mean IoU of the masks"),
    _referring(
        name="overall_iou",
        compute=overall_iou,
        allows_sampling=True,
        description="total intersection over total union",
    ),
    _referring(
        name="accuracy@",
        compute=lambda rows, threshold: [each >= threshold for each in ious(rows)],
        argument=as_threshold,
        rows_are_independent=True,
        description="masks with an IoU of at least X",
    ),
    _semantic(
        name="mean_iou",
        compute=class_mean_iou,
        description="mean over all classes of the IoU over all images; a class that never occurs scores 0",
    ),
    _semantic(
        name="mean_iou_present",
        compute=partial(class_mean_iou, present_only=True),
        description="the same over the classes that occur in the targets or the predictions",
    ),
    _semantic(
        name="pixel_accuracy", compute=pixel_accuracy, description="labelled pixels with the right class"
    ),
]
