"""A folder as a dataset."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from vl_harness_builtin.datasets.labelled_folders import files_under, images_among
from vl_harness_builtin.datasets.reading import IMAGE_SUFFIXES, SPLIT_NAMES, Row
from vl_harness_builtin.datasets.voc import is_voc_folder, read_voc
from vl_harness_builtin.datasets.yolo import is_yolo_folder, read_yolo
from vl_tasks.data import load_json, open_text, read_rows, read_saved_dataset
from vl_tasks.errors import UsageError, excerpt

_METADATA_FILES = ("metadata.jsonl", "metadata.csv", "metadata.parquet")


def read_folder(
    path: Path | None, name: str | None = None, split: str | None = None, wanted_columns: Collection[str] = ()
) -> Iterator[Row]:
    """The rows of a folder with a metadata file, with a dataset as `datasets` keeps it, or with plain images.

    For a task that wants `objects`, it may also be a YOLO or Pascal VOC folder.
    """
    if path is None:
        raise UsageError("the key 'path' is missing.")
    for option, value in (("name", name), ("split", split)):
        if not isinstance(value, str | None):
            raise UsageError(f"the option '{option}' is {excerpt(value)}: input should be a valid string.")
    for metadata in (path / file for file in _METADATA_FILES if (path / file).is_file()):
        yield from ({"image": row.get("file_name"), **row} for row in read_rows(metadata))
        return
    if "objects" in wanted_columns and not name and (read := _reader_of_labels(path)):
        yield from read(path, split)
        return
    files = sorted(
        file
        for file in path.rglob("*")
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    if split and images and (path / split).is_dir() and not (name or any((path / split).glob("metadata.*"))):
        yield from _image_rows(path, [image for image in images if path / split in image.parents], split)
    elif name or split or not images or any(file.suffix in (".parquet", ".arrow") for file in files):
        yield from read_saved_dataset(path, name, split)
    elif (tops := {image.relative_to(path).parts[0] for image in images}) <= SPLIT_NAMES:
        raise UsageError(f"{path} holds the splits {', '.join(sorted(tops))}. Choose one with 'split'.")
    else:
        yield from _image_rows(path, images, "")


def _reader_of_labels(path: Path) -> Callable[[Path, str | None], Iterator[Row]] | None:
    """`None` also where the rows may bring their own objects, in tables or in JSON files beside the images."""
    files = files_under(path)
    known = set(files)
    has_tables = any(file.suffix in (".parquet", ".arrow") or file.name in _METADATA_FILES for file in files)
    if has_tables or any(image.with_suffix(".json") in known for image in images_among(files)):
        return None
    is_yolo, is_voc = is_yolo_folder(path, files), is_voc_folder(files)
    if is_yolo and is_voc:
        raise UsageError(f"{path} has both YOLO and Pascal VOC labels. Set 'format' to yolo or voc.")
    if is_yolo:
        return read_yolo
    return read_voc if is_voc else None


def _image_rows(path: Path, images: list[Path], split: str) -> Iterator[Row]:
    for image in images:
        relative = image.relative_to(path)
        row: Row = {"id": relative.as_posix(), "image": relative.as_posix()}
        if len(parts := image.relative_to(path / split).parts) > 1:
            row["label"] = parts[0]
        if image.with_suffix(".txt").is_file():
            with open_text(image.with_suffix(".txt")) as stream:
                row["text"] = stream.read().strip()
        if image.with_suffix(".json").is_file():
            if not isinstance(fields := load_json(image.with_suffix(".json")), dict):
                raise UsageError(f"{image.with_suffix('.json')}: expected a JSON object.")
            row |= fields
        yield row
