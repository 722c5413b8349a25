"""Images of more than 8 bits to a pixel: floats, and whole numbers of 16 or 32 bits."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image


USUAL_WHITE = {"F": 255, "I": 65535}
"""By Pillow's mode, for the two modes whose files do not say which value is white."""

_OVERSHOOT = 0.25
"""Resampling and sharpening take floats somewhat past black and white."""


def is_deep(image: Image) -> bool:
    """Whether Pillow holds it with more than 8 bits to a pixel."""
    return image.mode == "F" or image.mode.startswith("I")


def white_of(image: Image) -> int:
    """The value that stands for white: of 1 (for floats), 255 and 65535, the least that fits the image."""
    import numpy

    is_float = image.mode == "F"
    if not (is_float or (image.mode == "I" and image.format == "TIFF")):
        return 65535
    values = numpy.asarray(image)
    least, most = float(values.min()), float(values.max())
    if least == most == 0:  # black on any scale
        return USUAL_WHITE[image.mode]
    margin = _OVERSHOOT if is_float else 0
    for white in (1, 255, 65535) if is_float else (255, 65535):
        if most <= white * (1 + margin) and least >= -margin * max(most, 1):
            return white
    raise ValueError(
        f"its values run from {least:g} to {most:g}, which fits none of the scales from 0 to 1, 255 or 65535. "
        "Save it with 8 or 16 bits"
    )


def to_eight_bits(image: Image) -> Image:
    """The image in 256 shades of grey."""
    import numpy
    import PIL.Image

    white = white_of(image)
    values = numpy.asarray(image).clip(0, white)
    steps_per_level = (white + 1) // 256
    levels = (values * 255).round() if white == 1 else values // steps_per_level
    return PIL.Image.fromarray(levels.astype(numpy.uint8))
