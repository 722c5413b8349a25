"""True boxes as a task declares them, and the checks of true and predicted ones."""

import math
from collections.abc import Sequence
from typing import Literal

from pydantic import PositiveFloat

from vl_tasks.kind import Answer, Kind, as_four_numbers
from vl_tasks.types import Box, Frame, Sample


class BoxOptions(Kind.Options):
    """How the rows write a box: the order of its numbers, and their scale."""

    box_format: Literal["xyxy", "xywh", "cxcywh", "yxyx"]
    box_scale: Literal["pixels"] | PositiveFloat = "pixels"


def corners_of(cell: object, box_format: str) -> Box:
    """A cell's box as x1, y1, x2, y2."""
    a, b, c, d = numbers = as_four_numbers(cell)
    box = {
        "xyxy": (a, b, c, d),
        "xywh": (a, b, a + c, b + d),
        "cxcywh": (a - c / 2, b - d / 2, a + c / 2, b + d / 2),
        "yxyx": (b, a, d, c),
    }[box_format]
    if is_inverted(box):
        raise ValueError(f"{list(numbers)} has a negative size when read as {box_format}; check box_format")
    return box


def in_pixels(box: Box, scale: Literal["pixels"] | float, image_size: Sequence[int] | None) -> Box:
    """A true box in the image's pixels. Raises `ValueError` if it cannot be meant so."""
    if image_size is None:
        if scale != "pixels" or _is_within_first_pixel(box):
            raise ValueError(
                f"{list(box)} is no box in pixels, so the image's size is needed; check box_scale"
            )
        return box
    width, height = image_size
    pixels = box if scale == "pixels" else Frame(width, height).to_pixels(box, scale, scale)
    if _is_within_first_pixel(pixels) or pixels[2] > 2 * width or pixels[3] > 2 * height:
        raise ValueError(
            f"{list(box)} is no plausible box in an image of {width} x {height}; check box_scale"
        )
    return pixels


def check_sides_are_the_images(samples: Sequence[Sample]) -> None:
    """Raises `ValueError` if `width` and `height` are those of each row's `box`. Without images, nothing else tells."""
    is_shifted = False
    for sample in samples:
        if not all(sample.values.get(name) for name in ("box", "width", "height")):
            return
        x1, y1, x2, y2 = sample["box"]
        if max(abs(x2 - x1 - sample["width"]), abs(y2 - y1 - sample["height"])) > 1:
            return
        is_shifted |= max(x1, y1) > 1
    if is_shifted:
        raise ValueError(
            "the columns 'width' and 'height' are read as the image's size, but in every row they are the box's. "
            "Rename them, or map the image's own in 'columns'"
        )


def _is_within_first_pixel(box: Box) -> bool:
    """The mark of fractions that were read as pixels."""
    return max(box) <= 1 and any(0 < value < 1 for value in box)


def is_inverted(box: Box) -> bool:
    """Whether its second corner lies before its first."""
    return box[2] < box[0] or box[3] < box[1]


def oddities(boxes: Sequence[Box], answer: Answer) -> dict[str, int]:
    """Counts of odd boxes, which are scored as written. Many mean that the parser is not the model's convention."""
    width, height = answer.details["image_size"] or (math.inf, math.inf)
    right, bottom = width + 1, height + 1
    # One quick test clears most, since a detector gives a hundred for each image.
    boxes = [
        box
        for box in boxes
        if not (-1 <= box[0] <= box[2] <= right and -1 <= box[1] <= box[3] <= bottom and box[3] > 1)
    ]
    outside = (min(box) < -1 or max(box[::2]) > right or max(box[1::2]) > bottom for box in boxes)
    return {
        "inverted": sum(map(is_inverted, boxes)),
        "out_of_range": sum(outside),
        "under_one_pixel": sum(map(_is_within_first_pixel, boxes)),
    }


def as_threshold(text: str) -> float:
    """The IoU in a metric's name, such as accuracy@0.5."""
    try:
        if 0 < float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise ValueError("the threshold must be above 0 and at most 1, as in accuracy@0.5.")
