"""What the readers of published layouts share."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from xml.etree import ElementTree

from vl_tasks.data import open_text
from vl_tasks.errors import UsageError

Row = dict[str, Any]
"""A record's raw cells, by name."""

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif"}
SPLIT_NAMES = {"train", "val", "valid", "validation", "dev", "test"}

Reader = TypeVar("Reader", bound=Callable[..., Iterator[Row]])


@contextmanager
def expecting(path: Path, what: str) -> Iterator[None]:
    """A context in which a file of another layout ends in an error that says what was expected."""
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


def reads_archives(reader: Reader) -> Reader:
    """Marks a reader that is handed an archive as it is, and not one of its members."""
    vars(reader)["reads_archives"] = True
    return reader


@contextmanager
def folder_or_zip(path: Path, inside: str = "") -> Iterator[Path | zipfile.Path]:
    """The folder itself, or the folder `inside` a zip."""
    if path.is_dir():
        yield path
    else:
        with zipfile.ZipFile(path) as archive:
            yield zipfile.Path(archive, inside)


def text_of(file: Path | zipfile.Path, encoding: str | None = None) -> str:
    """The whole text of a file, with every line ending as a line feed."""
    with open_text(file, encoding) as stream:
        return stream.read().replace("\r\n", "\n").replace("\r", "\n")
