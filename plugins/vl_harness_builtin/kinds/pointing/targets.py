"""The geometry of what a point has to hit: a box as x1, y1, x2, y2 in pixels, or a mask."""

from collections.abc import Iterable, Sequence

from vl_tasks import masks
from vl_tasks.masks import Mask
from vl_tasks.types import Box, Region

Point = Sequence[float]
Target = list[float] | Mask

_DECIMALS = 6


def rounded(pixels: Iterable[float]) -> list[float]:
    """Without the error of scaling, which would move an edge past a point that lies on it."""
    return [round(each, _DECIMALS) for each in pixels]


def centre_of(box: Box) -> tuple[float, float]:
    """The middle of a box."""
    x1, y1, x2, y2 = box
    return (x1 + x2) / 2, (y1 + y2) / 2


def contains(target: Target, point: Point) -> bool:
    """Whether the point lies in the box, edges included, or in a pixel of the mask."""
    x, y = point
    if isinstance(target, dict):
        height, width = target["size"]
        return 0 <= x < width and 0 <= y < height and bool(masks.to_array(target)[int(y), int(x)])
    x1, y1, x2, y2 = target
    return x1 <= x <= x2 and y1 <= y <= y2


def share_of_image(target: Target, size: Sequence[float]) -> float:
    """How much of an image of this width and height the target covers."""
    width, height = size
    if isinstance(target, dict):
        return masks.area(target) / (width * height)
    x1, y1, x2, y2 = target
    return max(0, min(x2, width) - max(x1, 0)) * max(0, min(y2, height) - max(y1, 0)) / (width * height)


def right_answer(target: Target) -> Region:
    """A point on the target, and a box with that centre for a dialect that has no points."""
    if not isinstance(target, dict):
        x1, y1, x2, y2 = target
        return Region(point=centre_of((x1, y1, x2, y2)), box=(x1, y1, x2, y2))
    if not masks.area(target):
        raise ValueError("its mask is empty")
    x, y = _inner_point(target)
    rows, columns = masks.to_array(target).nonzero()
    across = float(min(x - columns.min(), columns.max() + 1 - x))
    down = float(min(y - rows.min(), rows.max() + 1 - y))
    return Region(point=(x, y), box=(x - across, y - down, x + across, y + down))


def _inner_point(mask: Mask) -> tuple[float, float]:
    """The centre of a pixel that lies deepest in the mask, so that rounding does not take it out."""
    import numpy

    inner = numpy.pad(masks.to_array(mask), 1)
    while True:
        peeled = inner[1:-1, 1:-1] & inner[:-2, 1:-1] & inner[2:, 1:-1] & inner[1:-1, :-2] & inner[1:-1, 2:]
        if not peeled.any():
            break
        inner = numpy.pad(peeled, 1)
    pixels = numpy.argwhere(inner[1:-1, 1:-1])
    row, column = pixels[len(pixels) // 2].tolist()
    return column + 0.5, row + 0.5
