"""COCO's annotation files, and RefCOCO's rows that point into them."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from vl_harness_builtin.datasets.reading import Row, expecting
from vl_tasks.data import load_json
from vl_tasks.errors import UsageError


def read_coco(path: Path) -> Iterator[Row]:
    """One row for each image: `objects` and `categories` from an instances file, `references` from captions."""
    data = load_json(path)
    with expecting(path, "a COCO annotation file"):
        # Converters may write an id as a number in one place and as text in another.
        by_image: dict[str, list[Row]] = {_id_text(image["id"]): [] for image in data["images"]}
        for annotation in data.get("annotations", ()):
            if _id_text(annotation["image_id"]) not in by_image:
                raise ValueError(
                    f"an annotation names the image {annotation['image_id']}, which is not listed"
                )
            by_image[_id_text(annotation["image_id"])].append(annotation)
        for image in data["images"]:
            annotations = by_image[_id_text(image["id"])]
            row = {**image, "image": image["file_name"]}
            if "categories" in data:
                row |= {"categories": data["categories"], "objects": annotations}
            if "categories" not in data or any("caption" in each for each in annotations):
                row["references"] = [each["caption"] for each in annotations]
            yield row


def _id_text(identifier: object) -> str:
    return str(identifier).removesuffix(".0") if isinstance(identifier, float) else str(identifier)


def read_flat_refcoco(path: Path, instances: Path) -> Iterator[Row]:
    """MiniGPT-v2's rows, each with the `mask` of the one COCO object that has its box."""
    masks = defaultdict(list)
    with expecting(instances, "a COCO annotation file"):
        for each in load_json(instances)["annotations"]:
            masks[each["image_id"], *(round(side, 2) for side in each["bbox"])].append(each["segmentation"])
    with expecting(path, "a flat RefCOCO file"):
        for number, row in enumerate(load_json(path), 1):
            found = masks[int(row["img_id"].split("_")[2]), *(round(side, 2) for side in row["bbox"])]
            if not found or any(mask != found[0] for mask in found):
                raise UsageError(
                    f"{path}: row {number}: its box fits {len(found)} objects of {instances}, not one."
                )
            yield row | {"mask": found[0]}
