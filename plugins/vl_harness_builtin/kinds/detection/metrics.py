"""COCO's twelve figures for boxes or masks, on all categories and on each."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_harness_builtin.kinds.detection.records import Instance, Target
from vl_tasks.metric import Metric, PartMeans, Statistic, WithRows

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.detection.curves import Curves


class _Figure(NamedTuple):
    description: str
    area: int = 0
    """Among COCO's ranges: all, small, medium, large."""
    limit: int = 100
    thresholds: int = 0
    """Of AP: all (0), only 0.5 (1) or only 0.75 (2)."""


# In the order of pycocotools' summary.
_FIGURES = {
    "ap": _Figure("average precision over the IoU thresholds 0.5 to 0.95"),
    "ap50": _Figure("AP at an IoU of 0.5", thresholds=1),
    "ap75": _Figure("AP at an IoU of 0.75", thresholds=2),
    "ap_small": _Figure("AP of objects under 32 x 32 pixels", area=1),
    "ap_medium": _Figure("AP of objects up to 96 x 96 pixels", area=2),
    "ap_large": _Figure("AP of larger objects", area=3),
    "ar1": _Figure("average recall with 1 detection for each image and category", limit=1),
    "ar10": _Figure("AR with 10", limit=10),
    "ar100": _Figure("AR with 100"),
    "ar_small": _Figure("AR of small objects", area=1),
    "ar_medium": _Figure("AR of medium objects", area=2),
    "ar_large": _Figure("AR of large objects", area=3),
}


def evaluated(
    predictions: Sequence[Sequence[Instance]], targets: Sequence[Target], _: object
) -> Curves | None:
    """What all the figures rest on, or `None` if there is no true object."""
    from vl_harness_builtin.kinds.detection.curves import Curves
    from vl_harness_builtin.kinds.detection.matching import Matching

    return Curves(Matching(predictions, targets)) if any(target["objects"] for target in targets) else None


def statistic(name: str, curves: Curves | None) -> Statistic | None:
    """One of COCO's figures: the mean over the categories that have an object in its range of area."""
    figure = _FIGURES[name]
    if curves is None or not curves.has_objects(figure.area):
        return None
    if name.startswith("ap"):
        by_category = curves.precisions(figure.area, figure.thresholds)
    else:
        by_category = curves.recalls(figure.area, figure.limit)

    whole = PartMeans("category", curves.rows_by_category, by_category)
    if name in ("ap", "ap50", "ap75"):
        return WithRows(whole, partial(curves.precision_of_each_row, figure.thresholds))
    return whole


METRICS = [
    Metric(
        name=name,
        kinds=["detection"],
        prediction_type="detections",
        prepare=evaluated,
        compute=partial(statistic, name),
        value_range=SHARE,
        description=figure.description,
        undefined_when="without a true object that it covers",
    )
    for name, figure in _FIGURES.items()
]
