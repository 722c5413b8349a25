"""The forms of a detection task's objects, and their spelling in COCO's files."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Required, TypedDict

from vl_tasks.kind import as_four_numbers, as_records, as_text, from_json_text
from vl_tasks.masks import Mask
from vl_tasks.types import Json


class Instance(TypedDict, total=False):
    """A true or a detected object, with a box or else a mask. A detected one has a score."""

    category_id: Required[int]
    box: list[float]
    mask: Mask
    score: float
    iscrowd: int
    area: float


class Target(TypedDict):
    """The true objects of one image."""

    image_id: int | str
    objects: list[Instance]


def coco_result(image_id: int | str, found: Instance) -> dict[str, object]:
    """A detection as a COCO result file has it. An inverted box has no size."""
    category, score = found["category_id"], found["score"]
    if "mask" in found:
        return {"image_id": image_id, "category_id": category, "score": score, "segmentation": found["mask"]}
    x1, y1, x2, y2 = found["box"]
    box = [x1, y1, x2 - x1 if x2 > x1 else 0, y2 - y1 if y2 > y1 else 0]
    return {"image_id": image_id, "category_id": category, "score": score, "bbox": box}


def outputs_by_image(results: Sequence[Mapping[str, Json]], with_masks: bool) -> dict[str, list[Json]]:
    """The records of a COCO result file, as a detector's output for each image id."""
    by_image = defaultdict(list)
    shape = "segmentation" if with_masks else "bbox"
    for number, record in enumerate(as_records(results, "score", shape), 1):
        try:
            by_image[as_text(record["image_id"])].append(_from_result(record, with_masks))
        except ValueError as error:
            raise ValueError(f"row {number}: {error}") from error
    return by_image


def _from_result(record: Mapping[str, Json], with_masks: bool) -> Json:
    found = {"category_id": record["category_id"]}
    if "category_name" in record:
        found["category_name"] = record["category_name"]
    found["score"] = record["score"]
    if with_masks:
        found["mask"] = from_json_text(record["segmentation"])
    else:
        x, y, width, height = as_four_numbers(record["bbox"])
        found["box"] = [x, y, x + width, y + height]
    return found
