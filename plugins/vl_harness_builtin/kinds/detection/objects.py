"""A detection task's categories and true objects, as COCO and `datasets` keep them."""

from __future__ import annotations

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Required, TypedDict

from vl_harness_builtin.kinds.common.boxes import corners_of
from vl_tasks import masks
from vl_tasks.errors import by_count, count_of, excerpt, first_few, log, unknown_name
from vl_tasks.kind import as_number, as_records, as_text, as_whole_number, from_json_text
from vl_tasks.types import Box, Sample


class Annotation(TypedDict, total=False):
    """A true object as its row gives it. The category may be a name, and the mask in any of COCO's forms."""

    category_id: Required[int | str]
    box: Box
    mask: object
    iscrowd: int
    area: float


_SPELLINGS = {
    "category_id": ("category_id", "category_ids", "category", "categories", "label", "labels"),
    "bbox": ("bbox", "bboxes", "box", "boxes"),
    "segmentation": ("segmentation",),
    "iscrowd": ("iscrowd", "is_crowd"),
    "area": ("area",),
}
_VOC_AND_COCO_NAMES = (
    ("aeroplane", "airplane"),
    ("motorbike", "motorcycle"),
    ("sofa", "couch"),
    ("pottedplant", "potted plant"),
    ("diningtable", "dining table"),
    ("tvmonitor", "tv"),
)
_USUAL_CROWD_SHARE = 0.03
"""COCO itself has about 1%."""
_BOXES_TO_TELL_A_FORMAT = 20


@lru_cache(maxsize=4096)
def folded_label(label: str) -> str:
    """A label in the form in which labels are compared: without case or extra spaces."""
    return " ".join(unicodedata.normalize("NFC", label).casefold().split())


def with_other_spellings(ids: Mapping[str, int]) -> dict[str, int]:
    """The ids, also under the Pascal VOC names that detectors such as RT-DETR give six of COCO's classes."""
    pairs = [*_VOC_AND_COCO_NAMES, *(pair[::-1] for pair in _VOC_AND_COCO_NAMES)]
    return {other: ids[name] for name, other in pairs if name in ids} | dict(ids)


class Categories(dict[str, int]):
    """Ids by name, from records with `id` and `name`, from names by id, or from names in the order of their ids."""

    def __init__(self, cell: object) -> None:
        value = from_json_text(cell)
        if isinstance(value, Mapping):
            value = [{"id": number, "name": name} for number, name in value.items()]
        records = as_records(value)
        if all(isinstance(each, str) for each in records):
            records = [{"id": position, "name": name} for position, name in enumerate(records)]
        self._listed = [
            (as_whole_number(each["id"]), as_text(each["name"])) for each in as_records(records, "id", "name")
        ]
        if not records:
            raise ValueError("there are no categories")
        [(commonest, count)] = Counter(number for number, _ in self._listed).most_common(1)
        if count > 1:
            raise ValueError(f"{count} categories have the id {commonest}")
        super().__init__((name, number) for number, name in self._listed)

    def names_by_id(self) -> dict[int, str]:
        """The reverse mapping."""
        return {number: name for name, number in self.items()}

    def drop_empty_namesakes(self, used: Collection[int | str]) -> None:
        """Keeps one category of each name. Roboflow lists an empty parent, often named like its only child."""
        namesakes = defaultdict(list)
        for number, name in self._listed:
            namesakes[folded_label(name)].append(number)
        kept = set()
        for name, numbers in namesakes.items():
            with_objects = [number for number in numbers if number in used]
            if len(with_objects) > 1:
                raise ValueError(
                    f"the categories {first_few(with_objects)} are all named '{name}' and all have objects, so a model "
                    "cannot tell them apart. Rename them, or give their objects one category_id"
                )
            kept.add((with_objects or numbers)[-1])
        self.clear()
        self.update((name, number) for number, name in self._listed if number in kept)


def as_objects(cell: object, with_masks: bool, box_format: str) -> list[Annotation]:
    """A cell's objects, from a list of records or from one record of parallel lists."""
    value = from_json_text(cell)
    records = _transposed(value) if isinstance(value, Mapping) else as_records(value)
    return [_object(record, with_masks, box_format) for record in records]


def _transposed(columns: Mapping[str, Sequence[object]]) -> list[dict[str, object]]:
    known = [name for names in _SPELLINGS.values() for name in names if columns.get(name) is not None]
    if not known or not all(isinstance(columns[name], list | tuple) for name in known):
        raise ValueError(
            f"expected a list of objects, or a list for each of their fields, not {excerpt(columns)}"
        )
    if len({len(columns[name]) for name in known}) > 1:
        lengths = ", ".join(f"{len(columns[name])} in '{name}'" for name in known)
        raise ValueError(f"the lists of the objects' fields differ in length: {lengths}")
    rows = zip(*(columns[name] for name in known), strict=True)
    return [dict(zip(known, row, strict=True)) for row in rows]


def _object(record: object, with_masks: bool, box_format: str) -> Annotation:
    if not isinstance(record, Mapping):
        raise ValueError(f"{excerpt(record)} has no 'category_id'")
    fields = {}
    for field, names in _SPELLINGS.items():
        for name in names:
            if record.get(name) is not None:
                fields[field] = record[name]
                break
    if with_masks and "segmentation" in record:
        fields.setdefault("segmentation", [])
    for field in ("category_id", "segmentation" if with_masks else "bbox"):
        if field not in fields:
            raise ValueError(f"{excerpt(record)} has no '{field}'")
    category = fields["category_id"]
    # Names can be digits, as those of house numbers are.
    is_name = isinstance(category, str) and not ("category_id" in record and category.strip()[:1].isdecimal())
    found: Annotation = {"category_id": category if is_name else as_whole_number(category)}
    if "iscrowd" in fields:
        found["iscrowd"] = as_whole_number(fields["iscrowd"])
    if "area" in fields:
        found["area"] = as_number(fields["area"])
    if with_masks:
        found["mask"] = fields["segmentation"]
    else:
        found["box"] = corners_of(fields["bbox"], box_format)
    return found


def settle_categories(samples: Sequence[Sample]) -> None:
    """Leaves one category for each name, and gives each object that names its category the id."""
    used = {each["category_id"] for sample in samples for each in sample.values.get("objects", ())}
    categories, known, ids = None, set(), {}
    for sample in samples:
        if "categories" not in sample.values:
            raise ValueError(
                f"{sample.where} does not name its categories. List them in the order of their ids, as in "
                """`columns: {categories: '{{ ["cat", "dog"] }}'}`"""
            )
        if sample["categories"] is not categories:
            categories = sample["categories"]
            categories.drop_empty_namesakes(used)
            known = set(categories.values())
            ids = {folded_label(name): number for name, number in categories.items()}
            if not any(map(str.isdecimal, ids)):  # so a number written as text can only be an id
                ids |= {str(number): number for number in known}
        for each in sample.values.get("objects", ()):
            category = each["category_id"]
            if isinstance(category, str):
                if (number := ids.get(folded_label(category))) is None:
                    raise ValueError(
                        f"{sample.where}: {unknown_name('category', category, categories).rstrip('.')}"
                    )
                each["category_id"] = number
            elif category not in known:
                raise ValueError(
                    f"{sample.where}: an object has the category_id {category}, which is not among the categories"
                )


def warn_of_odd_objects(samples: Sequence[Sample], box_format: str) -> None:
    """Warns of many crowds, of objects without a size, and of boxes that seem to have another format."""
    objects = [(sample, each) for sample in samples for each in sample.values.get("objects", ())]
    _warn_of_crowds(objects)
    if blank := [sample for sample, each in objects if _is_blank(each)]:
        log.warning(
            "%s: an object's %s, so nothing can match it, and it counts as missed. That holds for %d of %s.",
            blank[0].where,
            "mask is empty"
            if "mask" in objects[0][1]
            else "box has no size, or is in fractions of the image",
            *(len(blank), count_of(len(objects), "object")),
        )
    elif box_format == "xywh" and objects and "box" in objects[0][1] and _look_like_corners(objects):
        log.warning(
            "%s: the boxes are read as x, y, width and height, but look like two corners. If they are, set "
            "`box_format: xyxy`.",
            objects[0][0].where,
        )


def _warn_of_crowds(objects: Sequence[tuple[Sample, Annotation]]) -> None:
    crowds = [(sample, each) for sample, each in objects if each.get("iscrowd")]
    scored = {each["category_id"] for _, each in objects if not each.get("iscrowd")}
    loses_a_category = any(each["category_id"] not in scored for _, each in crowds)
    if loses_a_category or len(crowds) > _USUAL_CROWD_SHARE * len(objects):
        log.warning(
            "%d of %s %s ignored: finding or missing one changes no score. "
            "The first is in %s. CVAT marks every brush mask so; for single objects, set iscrowd to 0. "
            "Pascal VOC's difficult objects are crowds too, unless the format has the option `difficult: count`.",
            *(len(crowds), count_of(len(objects), "object")),
            by_count(len(crowds), "is a crowd (iscrowd 1) and is", "are crowds (iscrowd 1) and are"),
            crowds[0][0].where,
        )


def _is_blank(found: Annotation) -> bool:
    if found.get("iscrowd"):
        return False
    if "mask" in found:
        return masks.is_blank(found["mask"])
    x1, y1, x2, y2 = found["box"]
    return bool(x1 == x2 or y1 == y2 or (max(x2, y2) < 2 and x2 - x1 < 1))


def _look_like_corners(objects: Sequence[tuple[Sample, Annotation]]) -> bool:
    """Read as corners, every box is sound; read as declared, some leave their image or there are many."""
    boxes = [(sample.values, each["box"]) for sample, each in objects]
    if not all(x2 - x1 > x1 and y2 - y1 > y1 for _, (x1, y1, x2, y2) in boxes):
        return False
    sized = [(row, x2, y2) for row, (_, _, x2, y2) in boxes if "width" in row and "height" in row]
    if sized:
        return any(x2 > row["width"] + 2 or y2 > row["height"] + 2 for row, x2, y2 in sized)
    return len(boxes) >= _BOXES_TO_TELL_A_FORMAT
