"""Readers of the files in which particular datasets are published."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from vl_harness_builtin.datasets.folder import read_folder
from vl_tasks.data import load_json, open_text, read_csv
from vl_tasks.errors import UsageError

Row = dict[str, Any]

_ENTITY = re.compile(r"\[/EN#(\d+)/[^\s[]+ ([^][]*)\]")


@contextmanager
def expecting(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise UsageError(f"{path} is not {what}: {error} is missing.") from error
    except (
        TypeError,
        ValueError,
        AttributeError,
        OSError,
        ElementTree.ParseError,
        zipfile.BadZipFile,
    ) as error:
        raise UsageError(f"{path} is not {what}: {error}.") from error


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


def read_vqa(path: Path, annotations: Path | None = None, all_questions: Path | None = None) -> Iterator[Row]:
    """VQA's questions, with their `answers`, or with the `submission_ids` of the whole test set."""
    answers: Mapping[int, Row] = {}
    shared: Row = {}
    if annotations:
        with expecting(annotations, "a VQA annotation file"):
            answers = {
                each["question_id"]: each | {"answers": [answer["answer"] for answer in each["answers"]]}
                for each in load_json(annotations)["annotations"]
            }
    if all_questions:
        shared["submission_ids"] = [row["id"] for row in read_vqa(all_questions)]
    with expecting(path, "a VQA question file"):
        for question in load_json(path)["questions"]:
            identifier = question["question_id"]
            if annotations and identifier not in answers:
                raise UsageError(f"{annotations} has no answers to the question {identifier}.")
            yield {"id": identifier, **answers.get(identifier, {}), **question, **shared}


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


def read_flickr30k_entities(path: Path, image_list: Path) -> Iterator[Row]:
    """One row for each mention of a phrase that has a box, from `annotations.zip` or its unpacked folder."""
    with open_text(image_list) as stream:
        images = stream.read().split()
    with expecting(path, "the Flickr30k Entities annotations"), ExitStack() as stack:
        root: Any = path if path.is_dir() else zipfile.Path(stack.enter_context(zipfile.ZipFile(path)))
        for image in images:
            boxes, size = _entity_boxes((root / "Annotations" / f"{image}.xml").read_bytes())
            sentences = (root / "Sentences" / f"{image}.txt").read_text(encoding="utf-8").split("\n")
            for number, sentence in enumerate(sentences):
                shared = {"image": f"{image}.jpg", "caption": _ENTITY.sub(r"\2", sentence).rstrip(), **size}
                markup = 0
                for index, entity in enumerate(_ENTITY.finditer(sentence)):
                    start = entity.start() - markup
                    markup += len(entity[0]) - len(entity[2])
                    if entity[1] in boxes:
                        mention = {"phrase": entity[2], "start": start, "boxes": boxes[entity[1]]}
                        yield {"id": f"{image}_{number}_{index}", **shared, **mention}


read_flickr30k_entities.reads_archives = True  # type: ignore[attr-defined]


def _entity_boxes(xml: bytes) -> tuple[dict[str, list[list[int]]], Row]:
    root, boxes = ElementTree.fromstring(xml), defaultdict(list)
    for thing in root.iter("object"):
        if thing.find("bndbox") is not None:
            # The files count pixels from 1; the dataset's own reader takes 1 off every corner.
            box = [int(thing.findtext(f"bndbox/{side}", "")) - 1 for side in ("xmin", "ymin", "xmax", "ymax")]
            for chain in thing.findall("name"):
                boxes[chain.text or ""].append(box)
    return boxes, {side: root.findtext(f"size/{side}") for side in ("width", "height")}


def read_ade20k(path: Path) -> Iterator[Row]:
    """The 2,000 validation images, which are numbered, with the classes of `objectInfo150.txt`."""
    with expecting(path, "ADE20K's list of classes"):
        classes = [row["Name"].strip() for row in read_csv(path, delimiter="\t")]
    for name in (f"ADE_val_{number:08}" for number in range(1, 2001)):
        files = {"image": f"images/validation/{name}.jpg", "label_map": f"annotations/validation/{name}.png"}
        yield {"id": name, "classes": classes, **files}


def read_class_folders(path: Path, labels: Path, classes: Path, templates: Path, key: str) -> Iterator[Row]:
    """A folder for each line of `labels`, with names and templates under `key` in CLIP_benchmark's JSON files."""
    with open_text(labels) as stream:
        index = {label: position for position, label in enumerate(stream.read().split())}
    shared = {}
    for column, file in (("classes", classes), ("templates", templates)):
        with expecting(file, f"CLIP_benchmark's file of {column}"):
            shared[column] = load_json(file)[key]
    if len(index) != len(shared["classes"]):
        raise UsageError(
            f"{labels} has {len(index)} labels, but {classes} has {len(shared['classes'])} names."
        )
    for row in read_folder(path):
        if row.get("label") not in index:
            raise UsageError(f"{path / row['image']} is not in a folder that {labels} names.")
        yield row | shared | {"label": index[row["label"]]}


FORMATS: dict[str, Callable[..., Iterable[Row]]] = {
    "class_folders": read_class_folders,
    "coco": read_coco,
    "vqa": read_vqa,
    "flat_refcoco": read_flat_refcoco,
    "flickr30k_entities": read_flickr30k_entities,
    "ade20k": read_ade20k,
}
