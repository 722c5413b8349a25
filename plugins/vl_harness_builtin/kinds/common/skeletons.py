"""The drawn squares that the skeletons of new tasks are about."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vl_tasks.kind import Skeleton

if TYPE_CHECKING:
    from PIL.Image import Image

_COLOURS = ("red", "green", "blue", "yellow", "purple", "orange")
_TOP, _SIDE = 30, 60


@dataclass(frozen=True)
class Square:
    """One coloured square on a white background."""

    number: int

    @property
    def colour(self) -> str:
        """The name of its colour."""
        return _COLOURS[self.number]

    @property
    def other_colour(self) -> str:
        """A colour that it does not have."""
        return _COLOURS[self.number - 1]

    @property
    def name(self) -> str:
        """An expression that refers to it."""
        return f"the {self.colour} square"

    @property
    def caption(self) -> str:
        """A caption of its picture."""
        return f"a {self.colour} square on a white background"

    @property
    def box(self) -> list[int]:
        """Its x, y, width and height."""
        return [10 + 15 * self.number, _TOP, _SIDE, _SIDE]

    @property
    def outline(self) -> list[int]:
        """Its corners, as a polygon."""
        left, top, _, _ = self.box
        right, bottom = left + _SIDE, top + _SIDE
        return [left, top, right, top, right, bottom, left, bottom]

    def image(self) -> Image:
        """Its picture."""
        import PIL.Image

        image = PIL.Image.new("RGB", (160, 120), "white")
        left, top, _, _ = self.box
        image.paste(self.colour, (left, top, left + _SIDE, top + _SIDE))
        return image


SQUARES = tuple(map(Square, range(len(_COLOURS))))


def squares_task(columns: Callable[[Square], Mapping[str, object]], keys: str = "") -> Skeleton:
    """A row for each square, with its id, its image and these further columns."""
    return Skeleton(
        [{"id": each.colour, "image": each.image(), **columns(each)} for each in SQUARES], keys=keys
    )
