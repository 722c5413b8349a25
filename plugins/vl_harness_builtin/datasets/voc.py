"""Pascal VOC folders: an XML file of objects for each image."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from vl_harness_builtin.datasets import labelled_folders as folders
from vl_harness_builtin.datasets.reading import Row, expecting, text_of
from vl_tasks.errors import UsageError, excerpt, unknown_name
from vl_tasks.kind import as_number, as_whole_number

_MASK_FOLDERS = {"segmentationclass", "segmentationobject"}
_FLAGS = {"1": True, "true": True, "0": False, "false": False, "": False, "unspecified": False}


@dataclass(frozen=True)
class _Object:
    name: str
    corners: tuple[float, ...]
    is_difficult: bool


@dataclass(frozen=True)
class _Annotation:
    image_name: str
    size: Mapping[str, int]
    """The `width` and `height`, if the file knows them."""
    objects: Sequence[_Object]


def is_voc_folder(files: Sequence[Path]) -> bool:
    """Whether a folder with these files has an XML file that is named like an image, or is under `Annotations`."""
    stems = {image.stem for image in folders.images_among(files)}
    return any(file.stem in stems or file.parent.name.lower() == "annotations" for file in _xml_among(files))


def read_voc(
    path: Path | None,
    split: str | None = None,
    classes: list[str] | None = None,
    first_pixel: int = 0,
    difficult: str = "ignore",
    encoding: str | None = None,
) -> Iterator[Row]:
    """One row for each image. `first_pixel` is the number that the files give the leftmost column of pixels."""
    folder = folders.check_arguments(path, split)
    if first_pixel not in (0, 1):
        raise UsageError(f"the option 'first_pixel' is {excerpt(first_pixel)}: expected 0 or 1.")
    if difficult not in ("ignore", "count"):
        raise UsageError(f"the option 'difficult' is {excerpt(difficult)}: expected ignore or count.")
    files = folders.files_under(folder)
    # Those of all splits, so that each split has the same categories.
    annotations = {file: _annotation(file, encoding) for file in _xml_among(files)}
    if not annotations:
        raise UsageError(f"{folder} is no folder with Pascal VOC's XML files.")
    if classes is not None:
        names = folders.given_classes(classes)
    else:
        names = folders.listed_classes(folders.class_files(files), encoding) or _names_used(
            folder, annotations
        )
    ids = {_folded(name): number for number, name in enumerate(names)}

    file_of = _files_by_image(folder, files, annotations)
    images = _images_of_split(folder, files, sorted(file_of), split, encoding)
    if not any(file_of[image] for image in images):
        raise UsageError(f"{folder}: no image has an XML file.")
    folders.warn_of_unlabelled(folder, [image for image in images if not file_of[image]], len(images))
    for image in images:
        row: Row = dict.fromkeys(("id", "image"), folders.name_from(folder, image))
        row["categories"], row["objects"] = names, []
        if file := file_of[image]:
            row |= annotations[file].size
            for each in annotations[file].objects:
                if _folded(each.name) not in ids:
                    raise UsageError(f"{file}: {unknown_name('class', each.name, names)}")
                x1, y1, x2, y2 = each.corners
                x, y = x1 - first_pixel, y1 - first_pixel
                found = {"category_id": ids[_folded(each.name)], "bbox": [x, y, x2 - x, y2 - y]}
                is_ignored = each.is_difficult and difficult == "ignore"
                row["objects"].append(found | {"iscrowd": 1} if is_ignored else found)
        yield row


def _xml_among(files: Sequence[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() == ".xml"]


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())


def _names_used(folder: Path, annotations: Mapping[Path, _Annotation]) -> list[str]:
    """In alphabetical order, each in its first spelling."""
    names: dict[str, str] = {}
    for annotation in annotations.values():
        for each in annotation.objects:
            names.setdefault(_folded(each.name), each.name)
    if not names:
        raise UsageError(f"{folder}: none of its XML files has an <object>.")
    return [names[key] for key in sorted(names)]


def _annotation(file: Path, encoding: str | None) -> _Annotation:
    with expecting(file, "a Pascal VOC annotation"):
        root = ElementTree.fromstring(text_of(file, encoding).lstrip())
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2].lower()
        if root.tag != "annotation":
            raise ValueError(f"it starts with <{root.tag}>, not <annotation>")
        sides = {side: as_whole_number(_text(root, f"size/{side}") or 0) for side in ("width", "height")}
        # An object's parts, such as a person's head, have boxes too, one level further down.
        elements = [*root.findall("object"), *root.findall("objects/object")]
        objects = [_object(element, number) for number, element in enumerate(elements, 1)]
    name = PureWindowsPath(_text(root, "filename")).name
    return _Annotation(name, sides if all(sides.values()) else {}, objects)


def _text(element: ElementTree.Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _object(element: ElementTree.Element, number: int) -> _Object:
    corners = [f"bndbox/{corner}" for corner in ("xmin", "ymin", "xmax", "ymax")]
    for path in ("name", *corners):
        if not _text(element, path):
            raise ValueError(f"object {number} has no <{path}>")
    x1, y1, x2, y2 = box = tuple(as_number(_text(element, path)) for path in corners)
    if x2 < x1 or y2 < y1:
        raise ValueError(f"the box of object {number} ends before it starts: {list(box)}")
    if (flag := _text(element, "difficult").lower()) not in _FLAGS:
        raise ValueError(f"<difficult> of object {number} is {excerpt(flag)}, not 0 or 1")
    return _Object(_text(element, "name"), box, _FLAGS[flag])


def _files_by_image(
    folder: Path, files: Sequence[Path], annotations: Mapping[Path, _Annotation]
) -> dict[Path, Path | None]:
    """The XML file of each image, or `None` for one that only lies among labelled ones.

    A file's own name comes before its <filename>, which renaming leaves stale.
    """
    images = [
        image
        for image in folders.images_among(files)
        if _MASK_FOLDERS.isdisjoint(part.lower() for part in image.relative_to(folder).parts)
    ]
    if not images:
        raise UsageError(f"{folder} holds no images. Export them together with the labels.")
    by_name = defaultdict(list)
    for image in images:
        by_name[image.stem].append(image)
        by_name[image.name].append(image)
    found: dict[Path, Path | None] = {}
    for file, annotation in annotations.items():
        candidates = by_name.get(file.stem) or by_name.get(annotation.image_name)
        if candidates:
            image = _nearest(file, candidates, annotation.image_name)
        else:  # it stays a row, so that it is reported as any missing image is
            beside = images[0].parent if file.parent.name.lower() == "annotations" else file.parent
            image = beside / f"{file.stem}{Path(annotation.image_name).suffix or '.jpg'}"
        if image in found:
            raise UsageError(f"{found[image]} and {file} both describe {image}.")
        found[image] = file
    places = {image.parent for image in found}
    return {image: None for image in images if image.parent in places} | found


def _nearest(file: Path, images: Sequence[Path], stated_name: str) -> Path:
    """Of images with one name, that which shares the most folders with the file, or else has the stated suffix."""

    def closeness(image: Path) -> tuple[int, bool]:
        return -len(set(image.parent.parts) ^ set(file.parent.parts)), image.name == stated_name

    best, *others = sorted(images, key=closeness, reverse=True)
    if others and closeness(others[0]) == closeness(best):
        raise UsageError(f"{file} could describe {best} or {others[0]}. Keep one of them in the folder.")
    return best


def _images_of_split(
    folder: Path, files: Sequence[Path], images: Sequence[Path], split: str | None, encoding: str | None
) -> Sequence[Path]:
    """Those that `ImageSets/Main` lists for it, or else those in its folder."""
    lists = [
        file
        for file in files
        if file.suffix.lower() == ".txt" and file.parent.as_posix().lower().endswith("imagesets/main")
    ]
    if not lists:
        return folders.files_of_split(folder, images, split)
    if len(places := sorted({file.parent for file in lists})) > 1:
        raise UsageError(f"{folder} has both {places[0]} and {places[1]}. Name the folder of one dataset.")
    by_split = {file.stem: file for file in lists}
    # A list such as `cat_val.txt` says which images of `val.txt` show a cat.
    splits = [name for name in by_split if "_" not in name or name.rpartition("_")[2] not in by_split]
    listing = by_split[split if split in by_split else folders.chosen_split(places[0], splits, split)]

    by_ending = defaultdict(list)
    for image in images:
        parts = image.relative_to(folder).parts
        for ending in ("/".join(parts[start:]) for start in range(len(parts))):
            by_ending[ending].append(image)
            by_ending[ending.removesuffix(image.suffix)].append(image)
    listed = []
    for number, line in folders.filled_lines(listing, encoding):
        found = by_ending.get(line.replace("\\", "/"), [])
        nearest = [image for image in found if len(image.parts) == min(len(each.parts) for each in found)]
        if len(nearest) != 1:
            raise UsageError(
                f"{listing}:{number}: {excerpt(line)} is the name of {len(nearest)} images, not of one."
            )
        listed += nearest
    if not listed:
        raise UsageError(f"{listing} lists no images.")
    return list(dict.fromkeys(listed))
