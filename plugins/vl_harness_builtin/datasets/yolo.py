"""YOLO folders: a text file of objects for each image, in fractions of its size."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import yaml

from vl_harness_builtin.datasets import labelled_folders as folders
from vl_harness_builtin.datasets.reading import SPLIT_NAMES, Row, expecting, text_of
from vl_tasks.data import load_json
from vl_tasks.errors import UsageError, by_count, count_of, excerpt, first_few, log
from vl_tasks.kind import as_number, as_numbers, as_whole_number
from vl_tasks.types import Media

_OVERSHOOT = 0.01
"""How far outside the image a fraction may lie, as in Ultralytics' own check."""
_LABEL_FOLDER = re.compile(r"(?:labels|obj_[^/]+_data)/")
_DIGITS = 6
"""Of a pixel. More would only show the rounding errors of the arithmetic."""


@dataclass(frozen=True)
class _Description:
    """What Ultralytics' `data.yaml` or Darknet's `obj.data` says."""

    file: Path
    splits: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each split's folders of images, or lists of them."""
    classes: list[str] | None = None
    root: str = ""
    has_keypoints: bool = False


def is_yolo_folder(folder: Path, files: Sequence[Path]) -> bool:
    """Whether text files are named like its images, and it has a list of classes or a folder `labels`."""
    stems = {image.stem for image in folders.images_among(files)}
    texts = [file for file in files if file.suffix.lower() == ".txt"]
    if not stems:  # CVAT and Label Studio export none unless asked to, which the reader then says
        return any(_LABEL_FOLDER.match(folders.name_from(folder, file)) for file in texts)
    texts = [file for file in texts if file.stem in stems]
    is_described = any(file.name.lower() in ("data.yaml", "dataset.yaml", "obj.data") for file in files)
    has_labels_folder = any("labels" in folders.name_from(folder, file).lower().split("/") for file in texts)
    return bool(texts) and (is_described or has_labels_folder or bool(folders.class_files(files)))


def read_yolo(
    path: Path | None, split: str | None = None, classes: list[str] | None = None, encoding: str | None = None
) -> Iterator[Row]:
    """One row for each image. `path` is the folder, or its `data.yaml`."""
    path = folders.check_arguments(path, split)
    folder = path if path.is_dir() else path.parent
    description = _description(path, encoding)
    if description.splits:
        name = folders.chosen_split(description.file, description.splits, split)
        images, are_whole_folders = _images_of(description, description.splits[name], encoding)
    else:
        all_images = folders.images_among(folders.files_under(folder))
        if not all_images:
            raise UsageError(f"{folder} holds no images. Export them together with the labels.")
        images, are_whole_folders = list(folders.files_of_split(folder, all_images, split)), True
    listed = description.classes if classes is None else folders.given_classes(classes)
    names = dict(enumerate(listed)) if listed else _classes_in(folder, encoding)
    categories = [{"id": number, "name": name} for number, name in names.items()]
    labels = _label_files(folder, images, are_whole_folders)
    repeats = []
    for image in images:
        row: Row = dict.fromkeys(("id", "image"), folders.name_from(folder, image))
        row["width"], row["height"] = size = Media(row["image"], image).size
        row["categories"], row["objects"] = categories, []
        seen = set()
        for number, line in folders.filled_lines(labels[image], encoding) if image in labels else ():
            try:
                found = _object(line, names, size, description.has_keypoints)
            except ValueError as error:
                raise UsageError(f"{labels[image]}:{number}: {error}.") from error
            if (key := repr(found)) in seen:  # Ultralytics drops it too: no detector could find both
                repeats.append(f"{folders.name_from(folder, labels[image])}:{number}")
            else:
                seen.add(key)
                row["objects"].append(found)
        yield row
    if repeats:
        log.warning("%s: lines that repeat an object are left out: %s.", folder, first_few(repeats))


def _classes_in(folder: Path, encoding: str | None) -> dict[int, str]:
    """The names by number, of a folder that no `data.yaml` or `obj.data` describes."""
    if numbered := _label_studios_numbers(folder / "notes.json"):
        return numbered
    if names := folders.listed_classes(folders.class_files(folders.files_under(folder)), encoding):
        return dict(enumerate(names))
    raise UsageError(
        f"{folder} has no data.yaml, classes.txt or obj.names that names its classes. "
        "List them in the order of their numbers, as in `options: {classes: [cat, dog]}`."
    )


def _label_studios_numbers(file: Path) -> dict[int, str] | None:
    """A project may number its labels itself. `classes.txt` is then not in that order, and only this file tells."""
    notes = load_json(file) if file.is_file() else None
    if not (isinstance(notes, dict) and "categories" in notes):
        return None
    with expecting(file, "Label Studio's list of categories"):
        names = {as_whole_number(each["id"]): str(each["name"]) for each in notes["categories"]}
        if len(names) < len(notes["categories"]):
            raise ValueError("two of them have one id")
    return None if list(names) == list(range(len(names))) else dict(sorted(names.items()))


def _object(line: str, classes: Collection[int], size: tuple[int, int], has_keypoints: bool) -> Row:
    """A class with a box's centre and size, or with the corners of a polygon."""
    first, *rest = as_numbers(line)
    category, numbers = as_whole_number(first), [as_number(each) for each in rest]
    if category not in classes:
        raise ValueError(
            f"there is no class {category}: the {count_of(len(classes), 'name is', 'names are')} "
            f"numbered from {min(classes)}"
        )
    numbers = numbers[:4] if has_keypoints else numbers
    if len(numbers) < 4 or len(numbers) % 2:
        advice = ". A confidence or a track's id has no place among true labels" if len(numbers) == 5 else ""
        raise ValueError(f"expected a class and then a box or a polygon, not {excerpt(line)}{advice}")
    if min(numbers) < -_OVERSHOOT or max(numbers) > 1 + _OVERSHOOT:
        raise ValueError(f"expected fractions of the image's size, from 0 to 1, not {excerpt(line)}")
    pixels = [value * size[place % 2] for place, value in enumerate(numbers)]
    if len(pixels) == 4:
        x, y, width, height = pixels
        if width < 0 or height < 0:
            raise ValueError(f"the box {excerpt(line)} has a negative size")
        return {"category_id": category, "bbox": _rounded([x - width / 2, y - height / 2, width, height])}
    xs, ys = pixels[::2], pixels[1::2]
    box = [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]
    return {"category_id": category, "bbox": _rounded(box), "segmentation": [_rounded(pixels)]}


def _rounded(values: Sequence[float]) -> list[float]:
    return [round(value, _DIGITS) + 0.0 for value in values]  # adding 0 turns -0.0 into 0.0


def _label_files(folder: Path, images: Sequence[Path], are_whole_folders: bool) -> dict[Path, Path]:
    """Each image's label file, if it has one. Warns of images without one, and of one without an image."""
    found: dict[Path, Path] = {}
    by_folder: dict[Path, dict[str, Path]] = {}
    for image in images:
        if image.parent not in by_folder:
            by_folder[image.parent] = _labels_by_stem(image.parent, folder)
        if label := by_folder[image.parent].get(image.stem):
            found[image] = label
    if not found:
        raise UsageError(
            f"{folder}: no image has a label file. That of {images[0]} would be "
            f"{images[0].stem}.txt, beside it or with 'labels' for 'images' in its path."
        )
    folders.warn_of_unlabelled(folder, [image for image in images if image not in found], len(images))
    unused = {label for own in by_folder.values() for label in own.values()} - set(found.values())
    strays = sorted(unused - {*folders.class_files(unused)})
    strays = [each for each in strays if each.stem.lower() not in SPLIT_NAMES]
    if strays and are_whole_folders:
        log.warning(
            "%s: %s no image of %s name, and %s left out: %s.",
            *(folder, count_of(len(strays), "label file has", "label files have")),
            *by_count(len(strays), ("its", "is"), ("their", "are")),
            first_few([folders.name_from(folder, each) for each in strays]),
        )
    return found


def _labels_by_stem(images: Path, folder: Path) -> dict[str, Path]:
    """The text files for a folder of images: under `labels` in place of `images`, or else beside them."""
    places = []
    for ancestor in (images, *images.parents):
        if ancestor.name.lower() in ("images", "jpegimages"):
            twins = (each for each in ancestor.parent.iterdir() if each.name.lower() == "labels")
            places += [twin / images.relative_to(ancestor) for twin in twins]
            break
    places += [images, images / "labels"]
    if images != folder:
        places.append(images.parent / "labels")
    stems = {image.stem for image in folders.images_among(images.iterdir())}
    for place in filter(Path.is_dir, places):
        texts = (file for file in place.iterdir() if file.suffix.lower() == ".txt")
        found = {file.stem: file for file in texts if not file.name.startswith(".")}
        if not stems.isdisjoint(found):
            return found
    return {}


def _images_of(
    description: _Description, entries: Sequence[str], encoding: str | None
) -> tuple[list[Path], bool]:
    """The images that a split's entries name, and whether they are all that their folders hold."""
    folder = description.file.parent
    roots = [folder / description.root.replace("\\", "/"), folder]
    images, are_whole_folders = [], True
    for entry in entries:
        place = _found(entry, roots, str(description.file))
        if place.is_dir():
            images += folders.images_among(folders.files_under(place))
        else:
            are_whole_folders = False
            lines = folders.filled_lines(place, encoding)
            images += [_found(line, [place.parent, *roots], f"{place}:{number}") for number, line in lines]
    if not images:
        raise UsageError(f"{description.file}: there are no images in {first_few(entries)}.")
    return list(dict.fromkeys(images)), are_whole_folders


def _found(written: str, roots: Sequence[Path], where: str) -> Path:
    """The place that a path means. Exports are seldom read from where their paths assume.

    Roboflow starts them with `../` or the export's own name, and CVAT with `data/`. An absolute one may be of
    another machine.
    """
    path = PureWindowsPath(written)
    parts = path.parts
    readings = [Path(written.replace("\\", "/"))]
    if parts[:1] == ("..",):
        readings.insert(0, Path(*parts[1:]))
    elif parts[:1] in (("data",), (roots[-1].name,)):
        readings.append(Path(*parts[1:]))
    elif path.anchor:  # a last folder alone, such as `images`, could be that of any split
        shortest = 1 if path.suffix.lower() == ".txt" else 2
        readings += [Path(*parts[start:]) for start in range(1, len(parts) - shortest + 1)]
    for place in (root / reading for reading in readings for root in roots):
        if os.path.exists(place):  # noqa: PTH110 - which takes a name that is too long
            return Path(os.path.normpath(place))
    problem = f"{where}: found no {excerpt(written)} in {roots[-1]}."
    if not folders.images_among(folders.files_under(roots[-1])):
        problem += " That folder holds no images. Export them together with the labels."
    raise UsageError(problem)


def _is_yaml(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml")


def _description(path: Path, encoding: str | None) -> _Description:
    """An empty one for a folder that has none."""
    if not path.is_dir():
        if found := _described_in(path, encoding):
            return found
        raise UsageError(f"{path} is no YOLO data.yaml: it has no 'names'. Name that file, or its folder.")
    files = [file for file in sorted(path.iterdir()) if file.is_file() and not file.name.startswith(".")]
    usual = [file for file in files if file.name.lower() == "data.yaml"]
    descriptions = [each for file in usual or files if (each := _described_in(file, encoding))]
    if len(descriptions) > 1:
        names = first_few([each.file.name for each in descriptions])
        raise UsageError(f"{path} is described by each of {names}. Name one in 'path', with `format: yolo`.")
    return descriptions[0] if descriptions else _Description(path)


def _described_in(file: Path, encoding: str | None) -> _Description | None:
    if file.suffix.lower() == ".data":
        pairs = (line.partition("=") for _, line in folders.filled_lines(file, encoding))
        keys = {key.strip(): value.strip() for key, _, value in pairs}
        if "names" not in keys:
            return None
        names = _found(keys.pop("names"), [file.parent], str(file))
        return _Description(file, _splits_among(keys), folders.listed_classes([names], encoding))
    if not _is_yaml(file):
        return None
    try:
        # Every value stays text, so that a class may be called `no` or `007`.
        keys = yaml.load(text_of(file, encoding), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{file} is not valid YAML: {' '.join(str(error).split())}.") from error
    if not isinstance(keys, dict) or "names" not in keys:
        return None
    with expecting(file, "a YOLO data.yaml"):
        classes = _names_in_order(keys.pop("names"))
        if "nc" in keys and as_whole_number(keys["nc"]) != len(classes):
            raise ValueError(f"'nc' is {keys['nc']}, but it has {count_of(len(classes), 'name')}")
        if not isinstance(root := keys.get("path", ""), str):
            raise ValueError(f"'path' is {excerpt(root)}")
        return _Description(file, _splits_among(keys), classes, root, "kpt_shape" in keys)


def _names_in_order(names: object) -> list[str]:
    if isinstance(names, dict):
        by_number = {as_whole_number(number): name for number, name in names.items()}
        if sorted(by_number) != list(range(len(names))):
            raise ValueError(f"the numbers in 'names' are not those from 0 to {len(names) - 1}")
        names = [by_number[number] for number in range(len(names))]
    if not (isinstance(names, list) and all(isinstance(name, str) and name for name in names)):
        raise ValueError("'names' is no list of names")
    return names


def _splits_among(keys: Mapping[str, object]) -> dict[str, list[str]]:
    """Those of the usual names, and any other that names a list, as CVAT's subsets do."""
    splits = {}
    for key, value in keys.items():
        given = value if isinstance(value, list) else [value]
        entries = [each for each in given if isinstance(each, str) and each not in ("", "null", "~")]
        if entries and (key.lower() in SPLIT_NAMES or entries[0].lower().endswith(".txt")):
            splits[key] = entries
    return splits
