"""A lazy reference to an image, and the one loader that decodes it."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from vl_tasks._base.cache import opened_cache
from vl_tasks._base.errors import UsageError
from vl_tasks._base.files import hash_stream, hash_value, remembered_hash
from vl_tasks._types import depth

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray
    from PIL.Image import Image

# Pillow hands EPS to Ghostscript, so only plain raster formats are opened.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "JPEG2000")
_ORIENTATION_TAG = 0x0112
_TIFF_AND_PFM_STARTS = (b"II", b"MM", b"Pf")

_SMALL_IMAGE = 1 << 16
_LARGE_READ = 1 << 24
_LARGE_VIDEO = 1 << 22
MAX_PIXELS = 178_956_970
"""Pillow's own limit, which some libraries switch off for the whole process."""
SKIP_ADVICE = " To go on without such rows, pass --skip_unreadable."


class _PathKeptAsText:
    """A field that gives a `Path`. A path is mostly a task's folder and the file's name, and then takes no memory."""

    def __get__(self, media: Media | None, owner: type | None = None) -> Path | None:
        text = None if media is None else media.path_text
        return None if text is None else Path(text)

    def __set__(self, media: Media, path: Path | None) -> None:
        text = None if path is None else os.fspath(path)
        if text is not None and text.endswith(media.name):
            media._path_start, media._path_end = sys.intern(text.removesuffix(media.name)), media.name
        else:
            media._path_start, media._path_end = text, ""


@dataclass(eq=False)
class Media:
    """An image or video file that a row names or embeds. Rows that share one share this object."""

    name: str
    path: _PathKeptAsText = _PathKeptAsText()
    """Set once the file is at hand."""
    first_row: str = field(default="", repr=False)
    span: tuple[int, int] | None = None
    """Offset and size, if the image is a part of that file."""
    known_key: str | None = None
    is_video: bool = False
    namesakes: int = 0
    """How many other files in earlier rows have this name, as embedded images often do."""
    holds_labels: bool = field(default=False, init=False)
    """A label map's numbers are no colours, so they need fit no scale."""
    _hashed_state: int | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self._path_start: str | None
        self._path_end: str
        path = self.known_key and self.path_text
        # Set for every object alike, or each would get a dictionary of its own when it is hashed.
        self._hashed_state = _state_of(os.stat(path)) if path else None  # noqa: PTH116

    @property
    def path_text(self) -> str | None:
        """`path` as text, which is quicker to get."""
        return None if self._path_start is None else self._path_start + self._path_end

    @property
    def unique_name(self) -> str:
        """A name that tells it from the task's other files. For the first file of a name, it is that name."""
        return f"{self.name} #{self.namesakes + 1}" if self.namesakes else self.name

    @property
    def key(self) -> str:
        """A hash of the file's bytes. No `cached_property`, whose lock would make threads take turns."""
        if self.known_key is None:
            with self._reporting() as path, io.FileIO(path) as stream:
                stat = os.fstat(stream.fileno())
                self._hashed_state = _state_of(stat)
                may_be_rescaled = stream.read(2) in _TIFF_AND_PFM_STARTS
                stream.seek(0)
                digest = self._hash(stream, stat.st_size)[:32]
            white = self._unusual_white() if may_be_rescaled and not self.holds_labels else None
            self.known_key = hash_value([digest, white]) if white else digest
        return self.known_key

    def _hash(self, stream: io.FileIO, size: int) -> str:
        """A task's videos can be a hundred gigabytes, so their hashes are kept from run to run."""
        if self.is_video and (cache := opened_cache()):
            return remembered_hash(Path(str(stream.name)), cache / "hashes", _LARGE_VIDEO)
        return hash_stream(stream, size)

    def has_changed(self) -> bool:
        """Whether the file was written to or replaced after its key was taken."""
        if self._hashed_state is None:
            return False
        with self._reporting() as path:
            return _state_of(os.stat(path)) != self._hashed_state  # noqa: PTH116

    def forget(self) -> None:
        """Drops the key and the size, so that they are read from the file again."""
        if self.span:
            raise UsageError(f"{self.path} changed during the run. Run the command again.")
        self.known_key = None
        vars(self).pop("size", None)

    def _unusual_white(self) -> int | None:
        """The value of white, if not the usual one. A cache may hold outputs for these bytes on the usual scale."""
        with self._opened() as image:
            usual = depth.USUAL_WHITE.get(image.mode)
            if usual is None:
                return None
            white = depth.white_of(image)
        return None if white == usual else white

    @property
    def is_deep(self) -> bool:
        """Whether it has more than 8 bits to a channel. Reads only the header."""
        with self._opened() as image:
            # Pillow cuts colours of 16 bits to 8 itself, and names them only to its decoder.
            return depth.is_deep(image) or ";16" in str(getattr(image, "tile", "")[:1])

    @cached_property
    def size(self) -> tuple[int, int]:
        """Width and height when upright. Reads only the header."""
        with self._opened() as image:
            return (image.height, image.width) if _orientation(image) > 4 else image.size

    def load(self) -> Image:
        """The image, upright and in RGB. Transparency is laid on white, and deeper values are scaled to 8 bits."""
        with self._opened() as image:
            image.load()
            return upright_rgb(image.convert("L") if self.holds_labels else image)

    def thumbnail(self, side: int) -> Image:
        """A small copy. It is quicker than `load`, since a JPEG is decoded at a fraction of its size."""
        with self._opened() as image:
            width, height = (max(1, each * side // max(image.size)) for each in image.size)
            image.draft("RGB", (width, height))
            small = upright_rgb(image)
        small.thumbnail((side, side))
        return small

    def load_values(self) -> NDArray[numpy.int64]:
        """The stored numbers of a label map, which colour conversion would destroy."""
        import numpy

        with self._opened() as image:
            if len(image.getbands()) > 1:
                raise ValueError(f"a label map must have one channel, not {image.mode}")
            return numpy.asarray(_upright(image.copy(), _orientation(image)), dtype=numpy.int64)

    @contextmanager
    def _opened(self) -> Iterator[Image]:
        import PIL.Image

        PIL.Image.init()
        formats = [name for name in _FORMATS if name in PIL.Image.OPEN]
        with (
            self._reporting() as path,
            self._content(path) as stream,
            PIL.Image.open(stream, formats=formats) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(
                    f"its {image.width} x {image.height} pixels are over the limit of {MAX_PIXELS:,}"
                )
            yield image

    def _content(self, path: str) -> BinaryIO:
        if self.span is None:
            file = io.FileIO(path)
            is_small = os.fstat(file.fileno()).st_size <= _SMALL_IMAGE
            return _SmallFile(file) if is_small else _BoundedReader(file)
        with Path(path).open("rb") as stream:
            stream.seek(self.span[0])
            return io.BytesIO(stream.read(self.span[1]))

    @contextmanager
    def _reporting(self) -> Iterator[str]:
        path = self.path_text
        assert path is not None, f"{self.name} was not fetched"
        try:
            yield path
        except MemoryError:
            raise
        except Exception as error:  # Pillow's decoders raise a dozen unrelated types
            raise UsageError(
                f"{self.first_row}: cannot read the image {self.path}: {error}.{SKIP_ADVICE}"
            ) from error


class _BoundedReader(io.BufferedReader):
    """A reader that sets aside no more than the file holds. A damaged PNG can make Pillow ask for gigabytes."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > _LARGE_READ:
            size = min(size, os.fstat(self.fileno()).st_size)
        return super().read(size)

    def __repr__(self) -> str:
        return repr(str(self.name))  # for Pillow's messages


class _SmallFile(io.BytesIO):
    """A file that is read at once. Pillow takes a header in dozens of reads, which outweigh a small image."""

    def __init__(self, file: io.FileIO) -> None:
        self._path = str(file.name)
        with file:
            super().__init__(file.readall())

    def __repr__(self) -> str:
        return repr(self._path)  # for Pillow's messages


class MediaList(tuple[Media | None, ...]):
    """A row's list of images or videos. Its own type spares a search for media from walking through texts."""


class SharedMediaList(MediaList):
    """A list that many rows may share, such as their candidates. It is no part of any one row's own media."""


def _state_of(stat: os.stat_result) -> int:
    return hash((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino))


def upright_rgb(image: Image) -> Image:
    """An RGB copy of the image, turned as its EXIF data says."""
    return _upright(_to_rgb(image), _orientation(image))


def _orientation(image: Image) -> int:
    try:
        orientation = image.getexif().get(_ORIENTATION_TAG, 1)
    except Exception:  # damaged EXIF data says nothing about the pixels
        return 1
    # Pillow turns a TIFF itself, and reports its size as turned.
    return int(orientation) if orientation in range(2, 9) and image.format != "TIFF" else 1


def _upright(copy: Image, orientation: int) -> Image:
    """Turns a converted copy, which has lost its EXIF data or may hold some that Pillow cannot write again."""
    copy.info = {}  # also so that no later step turns it again
    if orientation > 1:
        from PIL import ImageOps

        copy.getexif()[_ORIENTATION_TAG] = orientation
        ImageOps.exif_transpose(copy, in_place=True)
    return copy


def _to_rgb(image: Image) -> Image:
    import PIL.Image

    if depth.is_deep(image):
        return depth.to_eight_bits(image).convert("RGB")
    if image.has_transparency_data:
        white = PIL.Image.new("RGBA", image.size, "white")
        return PIL.Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image.convert("RGB")


def by_name(value: object) -> object:
    """A value as prompts and samples files have it: an image or video, or each in a row's own list, as its name."""
    if isinstance(value, Media):
        return value.name
    if type(value) is MediaList:
        return [each.name if each else None for each in value]
    return value
