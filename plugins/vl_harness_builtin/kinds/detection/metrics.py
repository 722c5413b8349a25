"""COCO's twelve figures for boxes or masks, through pycocotools."""

import io
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from functools import partial
from typing import Any, NamedTuple

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_tasks import masks
from vl_tasks.metric import Cases, Metric, Statistic, WithRows

Record = Mapping[str, Any]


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


def coco_record(found: Record) -> dict[str, Any]:
    """One of our objects or detections in COCO's terms. An inverted box has no size."""
    record = {key: value for key, value in found.items() if key not in ("box", "mask")}
    if "mask" in found:
        return record | {"segmentation": found["mask"]}
    x1, y1, x2, y2 = found["box"]
    return record | {"bbox": [x1, y1, max(0, x2 - x1), max(0, y2 - y1)]}


def evaluated(
    predictions: Sequence[Sequence[Record]], targets: Sequence[Record], options: Any
) -> tuple[Any, dict[int, int]] | None:
    """pycocotools' finished evaluation, and the row of each image id."""
    from pycocotools.cocoeval import COCOeval

    # The order of the images decides between equal scores, so numeric ids keep theirs.
    ids = [target["image_id"] for target in targets]
    if not all(isinstance(each, int) for each in ids):
        ids = list(range(len(ids)))
    objects = [target["objects"] for target in targets]
    categories = sorted({each["category_id"] for found in objects for each in found})
    if not categories:
        return None
    with redirect_stdout(io.StringIO()):
        truth, detections = (_index(ids, side, categories) for side in (objects, predictions))
        evaluation = COCOeval(truth, detections, options.iou_type)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation, {image_id: row for row, image_id in enumerate(ids)}


def statistic(name: str, prepared: tuple[Any, dict[int, int]] | None) -> Statistic | None:
    """The figure itself is pycocotools'. Only its resamples are ours."""
    import numpy

    from vl_harness_builtin.kinds.detection.resampling import Matches

    if prepared is None or (official := float(prepared[0].stats[list(_FIGURES).index(name)])) < 0:
        return None
    (evaluation, rows), figure = prepared, _FIGURES[name]
    area = evaluation.params.areaRng[figure.area]
    records = [record for record in evaluation.evalImgs if record and record["aRng"] == area]
    matches = Matches(records, rows, figure.limit, figure.thresholds)

    def value(weights: Any) -> float | None:
        if (weights == 1).all():
            return official
        by_category = (matches.precisions if name.startswith("ap") else matches.recalls)(weights)
        defined = by_category[by_category == by_category]
        return float(defined.sum() / len(defined)) if len(defined) else None

    def by_row() -> list[float | None]:
        apart = Matches(records, rows, figure.limit, figure.thresholds, each_image_apart=True)
        values = apart.precisions(numpy.ones(len(rows)))
        return Cases(
            apart.record_rows[values == values], values[values == values].round(6), len(rows)
        ).by_row()

    return WithRows(value, by_row) if name in ("ap", "ap50", "ap75") else value


def _index(ids: Sequence[int], found_by_image: Sequence[Sequence[Record]], categories: Sequence[int]) -> Any:
    """Built directly: `loadRes` fails on an empty list, and an annotation id of 0 reads as "unmatched"."""
    from pycocotools.coco import COCO

    annotations: list[dict[str, Any]] = []
    for image_id, found in zip(ids, found_by_image, strict=True):
        for record in map(coco_record, found):
            if "area" not in record:
                mask = record.get("segmentation")
                record["area"] = masks.area(mask) if mask else record["bbox"][2] * record["bbox"][3]
            annotations.append({"iscrowd": 0, **record, "id": len(annotations) + 1, "image_id": image_id})
    index = COCO()
    index.dataset = {
        "images": [
            {"id": image_id, "width": 0, "height": 0} for image_id in ids
        ],  # masks carry their own size
        "categories": [{"id": category} for category in categories],
        "annotations": annotations,
    }
    index.createIndex()
    return index


METRICS = [
    Metric(
        name=name,
        kinds=["detection"],
        prepare=evaluated,
        compute=partial(statistic, name),
        value_range=SHARE,
        description=figure.description,
        undefined_when="without a true object that it covers",
    )
    for name, figure in _FIGURES.items()
]
