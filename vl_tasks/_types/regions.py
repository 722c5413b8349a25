"""What a parser is given and what it returns. Coordinates come out in the original image's pixels."""

from dataclasses import dataclass, field
from typing import Any

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Frame:
    """The size of the original image."""

    width: int
    height: int
    input_size: tuple[int, int] | None = field(default=None, kw_only=True)
    """The size at which the model saw it, if the model says."""

    def to_pixels(self, box: Box, across: float, down: float) -> Box:
        """A box on a scale where the image is `across` wide and `down` high."""
        x1, y1, x2, y2 = box
        return (
            x1 * self.width / across,
            y1 * self.height / down,
            x2 * self.width / across,
            y2 * self.height / down,
        )


@dataclass(frozen=True, kw_only=True)
class Region:
    """One thing that an answer points at: a box, the polygons of one instance (a quad is one), a mask or a point."""

    label: str = ""
    box: Box | None = None
    """x1, y1, x2, y2, as the model wrote it: it may be inverted or leave the image."""
    polygons: tuple[tuple[float, ...], ...] = ()
    """Each is x1, y1, x2, y2, ... with three corners or more."""
    span: tuple[int, int] | None = field(default=None, compare=False)
    """Where a box's coordinates stand in the text, for its confidence."""
    score: float | None = None
    """A detector's confidence."""
    mask: Any = None
    """A segmenter's mask: a boolean array of the image's height and width, or COCO's run lengths."""
    point: tuple[float, float] | None = None
    """x and y, as the model wrote them: the point may lie outside the image."""


@dataclass(frozen=True, kw_only=True)
class Parsed:
    """What a parser read from an answer."""

    text: str | None = None
    """The answer as text; `None` if the parser could not find one."""
    regions: tuple[Region, ...] = ()
    malformed: int = 0
    """Pieces that were meant as coordinates but could not be used."""
    is_fallback: bool = False
    """The text is the fixed answer that the parser's rule gives where it finds none."""
