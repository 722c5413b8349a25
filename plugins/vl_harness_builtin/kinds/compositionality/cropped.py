"""A part of an image, which can stand in a request as a whole one does."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vl_tasks.tools import hash_value
from vl_tasks.types import Media

if TYPE_CHECKING:
    from PIL.Image import Image

Corners = tuple[int, int, int, int]


class CroppedImage(Media):
    """The pixels of a row's image from x1, y1 to x2, y2. What lies beyond the image is black, as Pillow has it."""

    def __init__(self, whole: Media, corners: Corners) -> None:
        super().__init__(whole.name, first_row=whole.first_row)
        self._whole, self._corners = whole, corners
        left, top, right, bottom = corners
        self.size = (right - left, bottom - top)

    @property
    def key(self) -> str:
        """Made anew each time, since another part may have found that the file has changed."""
        self.known_key = hash_value(["crop", self._whole.key, self._corners])
        return self.known_key

    def has_changed(self) -> bool:
        return self._whole.has_changed()

    def forget(self) -> None:
        self._whole.forget()

    def load(self) -> Image:
        return self._whole.load().crop(self._corners)
