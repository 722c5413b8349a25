"""COCO's twelve figures for boxes or masks, through pycocotools."""

import io
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from operator import itemgetter
from typing import Any

from vl_tasks import _masks
from vl_tasks._metrics.base import Metric

Record = Mapping[str, Any]

# In the order of pycocotools' summary.
_FIGURES = {
    "ap": "average precision over the IoU thresholds 0.5 to 0.95",
    "ap50": "AP at an IoU of 0.5",
    "ap75": "AP at an IoU of 0.75",
    "ap_small": "AP of objects under 32 x 32 pixels",
    "ap_medium": "AP of objects up to 96 x 96 pixels",
    "ap_large": "AP of larger objects",
    "ar1": "average recall with 1 detection for each image and category",
    "ar10": "AR with 10",
    "ar100": "AR with 100",
    "ar_small": "AR of small objects",
    "ar_medium": "AR of medium objects",
    "ar_large": "AR of large objects",
}


def coco_record(found: Record) -> dict[str, Any]:
    """One of our objects or detections in COCO's terms. An inverted box has no size."""
    record = {key: value for key, value in found.items() if key not in ("box", "mask")}
    if "mask" in found:
        return record | {"segmentation": found["mask"]}
    x1, y1, x2, y2 = found["box"]
    return record | {"bbox": [x1, y1, max(0, x2 - x1), max(0, y2 - y1)]}


def summarise(
    predictions: Sequence[Sequence[Record]], targets: Sequence[Record], options: Any
) -> list[float | None]:
    from pycocotools.cocoeval import COCOeval

    # The order of the images decides between equal scores, so numeric ids keep theirs.
    ids = [target["image_id"] for target in targets]
    if not all(isinstance(each, int) for each in ids):
        ids = list(range(len(ids)))
    objects = [target["objects"] for target in targets]
    categories = sorted({each["category_id"] for found in objects for each in found})
    if not categories:
        return [None] * len(_FIGURES)
    with redirect_stdout(io.StringIO()):
        truth, detections = (_index(ids, side, categories) for side in (objects, predictions))
        evaluation = COCOeval(truth, detections, options.iou_type)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return [float(value) if value >= 0 else None for value in evaluation.stats]


def _index(ids: Sequence[int], found_by_image: Sequence[Sequence[Record]], categories: Sequence[int]) -> Any:
    """Built directly: `loadRes` fails on an empty list, and an annotation id of 0 reads as "unmatched"."""
    from pycocotools.coco import COCO

    annotations: list[dict[str, Any]] = []
    for image_id, found in zip(ids, found_by_image, strict=True):
        for record in map(coco_record, found):
            if "area" not in record:
                mask = record.get("segmentation")
                record["area"] = _masks.area(mask) if mask else record["bbox"][2] * record["bbox"][3]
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
        prepare=summarise,
        compute=itemgetter(position),
        description=description,
        undefined_when="without a true object that it covers",
    )
    for position, (name, description) in enumerate(_FIGURES.items())
]
