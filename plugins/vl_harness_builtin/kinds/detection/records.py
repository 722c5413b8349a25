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


def coco_record(found: Instance) -> dict[str, object]:
    """An object in COCO's terms."""
    record = {key: value for key, value in found.items() if key not in ("box", "mask")}
    if "mask" in found:
        return record | {"segmentation": found["mask"]}
    return record | {"bbox": coco_box(found["box"])}


def coco_box(box: Sequence[float]) -> list[float]:
    """A box as x, y, width and height. An inverted one has no size."""
    x1, y1, x2, y2 = box
    return [x1, y1, max(0, x2 - x1), max(0, y2 - y1)]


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
    found = {key: record[key] for key in ("category_id", "category_name", "score") if key in record}
    if with_masks:
        return found | {"mask": from_json_text(record["segmentation"])}
    x, y, width, height = as_four_numbers(record["bbox"])
    return found | {"box": [x, y, x + width, y + height]}
