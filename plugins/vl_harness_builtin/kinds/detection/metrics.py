"""COCO's twelve figures for boxes or masks, through pycocotools."""

from __future__ import annotations

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_harness_builtin.kinds.detection.records import Instance, Target, coco_box, coco_record
from vl_tasks import masks
from vl_tasks.metric import Cases, Metric, Statistic, WithRows

if TYPE_CHECKING:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    from vl_harness_builtin.kinds.common.arrays import Floats


class _Figure(NamedTuple):
    description: str
    area: int = 0
    """Among pycocotools' ranges: all, small, medium, large."""
    limit: int = 100
    thresholds: slice = slice(None)


# In the order of pycocotools' summary.
_FIGURES = {
    "ap": _Figure("average precision over the IoU thresholds 0.5 to 0.95"),
    "ap50": _Figure("AP at an IoU of 0.5", thresholds=slice(0, 1)),
    "ap75": _Figure("AP at an IoU of 0.75", thresholds=slice(5, 6)),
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
) -> tuple[COCOeval, dict[int, int]] | None:
    """pycocotools' finished evaluation, and the row of each image id."""
    from pycocotools.cocoeval import COCOeval

    # The order of the images decides between equal scores, so numeric ids keep theirs.
    ids = [target["image_id"] for target in targets if isinstance(target["image_id"], int)]
    if len(ids) < len(targets):
        ids = list(range(len(targets)))
    objects = [target["objects"] for target in targets]
    categories = sorted({each["category_id"] for found in objects for each in found})
    if not categories:
        return None
    has_masks = any("mask" in each for found in objects for each in found)
    with redirect_stdout(io.StringIO()):
        truth, detections = (_index(ids, side, categories) for side in (objects, predictions))
        evaluation = COCOeval(truth, detections, "segm" if has_masks else "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation, {image_id: row for row, image_id in enumerate(ids)}


def statistic(name: str, prepared: tuple[COCOeval, dict[int, int]] | None) -> Statistic | None:
    """One of COCO's figures. Its value is pycocotools', and only its resamples are ours."""
    import numpy

    from vl_harness_builtin.kinds.detection.resampling import Matches

    if prepared is None:
        return None
    (evaluation, rows), figure = prepared, _FIGURES[name]
    official = float(evaluation.stats[list(_FIGURES).index(name)])
    if official < 0:
        return None
    area = evaluation.params.areaRng[figure.area]
    records = [record for record in evaluation.evalImgs if record and record["aRng"] == area]
    matches = Matches(records, rows, figure.limit, figure.thresholds)

    def value(weights: Floats) -> float | None:
        if (weights == 1).all():
            return official
        by_category = matches.precisions(weights) if name.startswith("ap") else matches.recalls(weights)
        defined = by_category[~numpy.isnan(by_category)]
        return float(defined.sum() / len(defined)) if len(defined) else None

    def by_row() -> list[float | None]:
        apart = Matches(records, rows, figure.limit, figure.thresholds, each_image_apart=True)
        values = apart.precisions(numpy.ones(len(rows)))
        is_defined = ~numpy.isnan(values)
        return Cases(apart.record_rows[is_defined], values[is_defined].round(6), len(rows)).by_row()

    return WithRows(value, by_row) if name in ("ap", "ap50", "ap75") else value


def _index(
    ids: Sequence[int], found_by_image: Sequence[Sequence[Instance]], categories: Sequence[int]
) -> COCO:
    """Built directly: `loadRes` fails on an empty list, and an annotation id of 0 reads as "unmatched"."""
    from pycocotools.coco import COCO

    annotations: list[dict[str, object]] = []
    for image_id, found in zip(ids, found_by_image, strict=True):
        for each in found:
            record = coco_record(each)
            if "area" not in record:
                record["area"] = _area(each)
            annotations.append({"iscrowd": 0, **record, "id": len(annotations) + 1, "image_id": image_id})
    index = COCO()
    index.dataset = {
        # Masks carry their own size.
        "images": [{"id": image_id, "width": 0, "height": 0} for image_id in ids],
        "categories": [{"id": category} for category in categories],
        "annotations": annotations,
    }
    index.createIndex()
    return index


def _area(found: Instance) -> float:
    if "mask" in found:
        return masks.area(found["mask"])
    _, _, width, height = coco_box(found["box"])
    return width * height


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
