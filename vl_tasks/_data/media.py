"""A lazy reference to an image, and the one loader that decodes it."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vl_tasks._errors import UsageError
from vl_tasks._files import hash_file

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow hands EPS to Ghostscript, so only plain raster formats are opened.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "JPEG2000")
_ORIENTATION_TAG = 0x0112

MAX_PIXELS = 178_956_970
"""Pillow's own limit, which some libraries switch off for the whole process."""
SKIP_ADVICE = " To go on without such rows, pass --skip_unreadable."


@dataclass(eq=False)
class Media:
    """An image or video file that a row names or embeds. Rows that share one share this object."""

    name: str
    path: Path | None = None
    """Set once the file is at hand."""
    first_row: str = field(default="", repr=False)
    span: tuple[int, int] | None = None
    """Offset and size, if the image is a part of that file."""
    known_key: str | None = None
    is_video: bool = False

    @property
    def key(self) -> str:
        """A hash of the file's bytes. No `cached_property`, whose lock would make threads take turns."""
        if self.known_key is None:
            with self._reporting() as path:
                self.known_key = hash_file(path)[:32]
        return self.known_key

    @cached_property
    def size(self) -> tuple[int, int]:
        """Width and height when upright. Reads only the header."""
        with self._opened() as image:
            return (image.height, image.width) if _orientation(image) > 4 else image.size

    def load(self) -> Image:
        """Upright RGB. Transparency is laid on white, and 16 bits are scaled to 8."""
        with self._opened() as image:
            image.load()
            return upright_rgb(image)

    def thumbnail(self, side: int) -> Image:
        """Quicker than `load`, since a JPEG is decoded at a fraction of its size."""
        with self._opened() as image:
            width, height = (max(1, each * side // max(image.size)) for each in image.size)
            image.draft("RGB", (width, height))
            small = upright_rgb(image)
        small.thumbnail((side, side))
        return small

    def load_values(self) -> Any:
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
        with self._reporting() as path, PIL.Image.open(self._content(path), formats=formats) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(
                    f"its {image.width} x {image.height} pixels are over the limit of {MAX_PIXELS:,}"
                )
            yield image

    def _content(self, path: Path) -> Path | io.BytesIO:
        if self.span is None:
            return path
        with path.open("rb") as stream:
            stream.seek(self.span[0])
            return io.BytesIO(stream.read(self.span[1]))

    @contextmanager
    def _reporting(self) -> Iterator[Path]:
        assert self.path is not None, f"{self.name} was not fetched"
        try:
            yield self.path
        except MemoryError:
            raise
        except Exception as error:  # Pillow's decoders raise a dozen unrelated types
            raise UsageError(
                f"{self.first_row}: cannot read the image {self.path}: {error}.{SKIP_ADVICE}"
            ) from error


class MediaList(tuple[Media | None, ...]):
    """Told apart from other lists by its type, so that finding a sample's media walks through no texts."""


def upright_rgb(image: Image) -> Image:
    return _upright(_to_rgb(image), _orientation(image))


def _orientation(image: Image) -> int:
    try:
        orientation = image.getexif().get(_ORIENTATION_TAG, 1)
    except Exception:  # damaged EXIF data says nothing about the pixels
        return 1
    # Pillow turns a TIFF itself, and reports its size as turned.
    return int(orientation) if orientation in range(2, 9) and image.format != "TIFF" else 1


def _upright(image: Image, orientation: int) -> Image:
    from PIL.Image import Transpose

    turns = {
        2: Transpose.FLIP_LEFT_RIGHT,
        3: Transpose.ROTATE_180,
        4: Transpose.FLIP_TOP_BOTTOM,
        5: Transpose.TRANSPOSE,
        6: Transpose.ROTATE_270,
        7: Transpose.TRANSVERSE,
        8: Transpose.ROTATE_90,
    }
    upright = image.transpose(turns[orientation]) if orientation in turns else image
    upright.info = {}  # so that no later step applies the EXIF rotation again
    return upright


def _to_rgb(image: Image) -> Image:
    import numpy
    import PIL.Image

    if image.mode.startswith("I"):
        levels = numpy.asarray(image).clip(0, 65535) >> 8
        return PIL.Image.fromarray(levels.astype(numpy.uint8)).convert("RGB")
    if image.has_transparency_data:
        white = PIL.Image.new("RGBA", image.size, "white")
        return PIL.Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image.convert("RGB")
