"""gRefCOCO's expressions, which point into a COCO instances file."""

from collections.abc import Iterator
from pathlib import Path

from vl_harness_builtin.datasets.reading import Row, expecting
from vl_tasks.data import load_json
from vl_tasks.errors import UsageError, unknown_name

_NO_TARGET = [-1]


def read_grefcoco(path: Path, instances: Path, split: str) -> Iterator[Row]:
    """One row for each sentence of the split, with the `boxes` and `masks` of its objects.

    As in the authors' code, a crowd counts among the boxes and not among the masks.
    """
    if path.suffix in (".p", ".pkl", ".pickle"):
        raise UsageError(f"{path} is a pickle, which could run code. Use the release's grefs(unc).json.")
    with expecting(path, "gRefCOCO's file of expressions"):
        references = load_json(path)
        if split not in (splits := {each["split"] for each in references}):
            raise UsageError(f"{path}: {unknown_name('split', split, sorted(splits))}")
        references = [each for each in references if each["split"] == split]
    with expecting(instances, "a COCO annotation file"):
        coco = load_json(instances)
        images = {each["id"]: each for each in coco["images"]}
        objects = {each["id"]: each for each in coco["annotations"]}
    with expecting(path, f"gRefCOCO's file of expressions for {instances}"):
        for reference in references:
            ids = reference["ann_id"] if isinstance(reference["ann_id"], list) else [reference["ann_id"]]
            own = [] if ids == _NO_TARGET else [objects[each] for each in ids]
            image, masks = images[reference["image_id"]], [o["segmentation"] for o in own if not o["iscrowd"]]
            row = {
                "image": image["file_name"],
                "width": image["width"],
                "height": image["height"],
                "ref_id": reference["ref_id"],
                "targets": ("none", "one", "several")[min(len(own), 2)],
                "boxes": [each["bbox"] for each in own],
                # A crowd alone must not pass for "no target".
                "masks": masks or [each["segmentation"] for each in own],
            }
            yield from (row | sentence for sentence in reference["sentences"])
