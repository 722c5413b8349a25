"""What the readers of labelling tools' folders share: finding files, splits, and lists of classes."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from vl_harness_builtin.datasets.reading import IMAGE_SUFFIXES, SPLIT_NAMES, text_of
from vl_tasks.errors import UsageError, by_count, count_of, excerpt, first_few, log, unknown_name

_CLASS_FILES = ("classes.txt", "classes.names", "obj.names", "_darknet.labels", "labelmap.txt")
_YEAR = re.compile(r"(?:19|20)[0-9]{2}$")
_CVAT_FOLDER = re.compile(r"obj_(.+)_data")
_LABEL_MAP_COLOUR = re.compile(r":[\d,\s]*:[^:]*:[^:]*$")


def check_arguments(path: Path | None, split: object) -> Path:
    """The path, once it is known to be given."""
    if path is None:
        raise UsageError("the key 'path' is missing.")
    if not isinstance(split, str | None):
        raise UsageError(f"the option 'split' is {excerpt(split)}: input should be a valid string.")
    return path


def files_under(folder: Path) -> list[Path]:
    """All files but hidden ones, in the order of their paths. Linked folders are followed, each once."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and os.path.realpath(Path(parent, name)) not in seen
        ]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


def images_among(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]


def name_from(folder: Path, file: Path) -> str:
    """A file as a row names it."""
    return Path(os.path.relpath(file, folder)).as_posix()


def filled_lines(file: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    """The lines that are neither blank nor comments, each with its number."""
    for number, line in enumerate(text_of(file, encoding).split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            yield number, line.strip()


def chosen_split(where: Path, splits: Collection[str], split: str | None) -> str:
    """The one that is asked for, or else the only one. Tools differ in their word for validation."""
    if split is None:
        if len(splits) > 1:
            raise UsageError(
                f"{where} holds the splits {first_few(sorted(splits), 8)}. Choose one with 'split'."
            )
        return next(iter(splits))
    if split in splits:
        return split
    alike = [name for name in splits if _folded_split(name) == _folded_split(split)]
    if len(alike) != 1:
        raise UsageError(f"{where}: {unknown_name('split', split, sorted(splits))}")
    return alike[0]


def _folded_split(name: str) -> str:
    return "val" if name.lower() in ("valid", "validation") else name.lower()


def files_of_split(folder: Path, files: Sequence[Path], split: str | None) -> Sequence[Path]:
    """Those that lie in the split's folder, as in `test/images`, `images/val2017` or CVAT's `obj_test_data`."""
    known = {*SPLIT_NAMES, _folded_split(split or "")}
    by_split: dict[str, list[Path]] = {}
    for file in files:
        names = (_CVAT_FOLDER.sub(r"\1", part) for part in file.relative_to(folder).parts[:-1])
        if own := next((name for name in names if known & {name.lower(), _YEAR.sub("", name.lower())}), None):
            by_split.setdefault(own, []).append(file)
    if split is None and len(by_split) < 2:
        return files
    if not by_split:
        raise UsageError(f"{folder} has no splits. Leave out 'split' to read all of it.")
    return by_split[chosen_split(folder, by_split, split)]


def class_files(files: Iterable[Path]) -> list[Path]:
    """The lists of classes among these files."""
    return [file for file in files if file.name.lower() in _CLASS_FILES]


def listed_classes(files: Sequence[Path], encoding: str | None) -> list[str] | None:
    """The names that these lists agree on, or `None` if there is no list."""
    lists = {tuple(_classes_in(file, encoding)): file for file in files}
    if len(lists) > 1:
        first, second, *_ = lists.values()
        raise UsageError(
            f"{first} and {second} list different classes. Name the right ones in `options: {{classes: [...]}}`."
        )
    return next(map(list, lists), None)


def _classes_in(file: Path, encoding: str | None) -> list[str]:
    if file.name.lower() == "labelmap.txt":  # CVAT's, which adds a colour to each name, and a background
        names = [_LABEL_MAP_COLOUR.sub("", line) for _, line in filled_lines(file, encoding)]
        return [name for name in names if name != "background"]
    names = [line.strip() for line in text_of(file, encoding).rstrip().split("\n")]
    if "" in names:
        raise UsageError(
            f"{file}:{names.index('') + 1}: the line is empty, so the classes' numbers are in doubt. "
            "Give it a name, or remove it."
        )
    return names


def given_classes(classes: object) -> list[str]:
    """The option `classes`, checked."""
    if not (isinstance(classes, list) and classes and all(isinstance(name, str) for name in classes)):
        raise UsageError(
            f"the option 'classes' is {excerpt(classes)}: expected a list of names, each as text."
        )
    return classes


def warn_of_unlabelled(folder: Path, unlabelled: Sequence[Path], total: int) -> None:
    """Tools write no file for an image without objects, and none for one that nobody has looked at."""
    if unlabelled:
        log.warning(
            "%s: %d of the %s %s no label file, and %s as having no objects: %s.",
            *(folder, len(unlabelled), count_of(total, "image")),
            *by_count(len(unlabelled), ("has", "counts"), ("have", "count")),
            first_few([name_from(folder, each) for each in unlabelled]),
        )
