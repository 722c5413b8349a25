"""An image that shows nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vl_tasks._base.files import hash_value
from vl_tasks._types.media import Media

if TYPE_CHECKING:
    from PIL.Image import Image

_GREY = (128, 128, 128)


class BlankImage(Media):
    """A plain grey image of this width and height, as `--blind` shows it. It can stand in any request.

    Give it the size of the image that it replaces, so that coordinates and the number of tokens stay as they were.
    """

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__("a blank image", known_key=hash_value(["blank", _GREY, size]))
        self.size = size

    def load(self) -> Image:
        import PIL.Image

        return PIL.Image.new("RGB", self.size, _GREY)
