"""Images of more than 8 bits to a pixel: floats, and whole numbers of 16 or 32 bits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from vl_tasks._errors import UsageError
from vl_tasks._progress import log

if TYPE_CHECKING:
    from PIL.Image import Image

    from vl_tasks._data.columns import Column
    from vl_tasks._data.sample import Sample

USUAL_WHITE = {"F": 255, "I": 65535}
"""By Pillow's mode, for the two modes whose files do not say which value is white."""

_OVERSHOOT = 0.25
"""Resampling and sharpening take floats somewhat past black and white."""
_ROWS_LOOKED_AT = 20
_DARK = 16
"""Out of 255. Values of 12 bits that are read as 16 stay below it."""


def is_deep(image: Image) -> bool:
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
    import numpy
    import PIL.Image

    white = white_of(image)
    values = numpy.asarray(image).clip(0, white)
    levels = (values * 255).round() if white == 1 else values // ((white + 1) // 256)
    return PIL.Image.fromarray(levels.astype(numpy.uint8))


def warn_of_dark_images(columns: Mapping[str, Column], samples: Sequence[Sample]) -> None:
    """Cameras and scanners often store 10 or 12 bits in a file of 16. Some rows, evenly spread, stand for all."""
    import numpy

    names = [name for name, each in columns.items() if each.is_image and not (each.is_target or each.is_list)]
    chosen = samples[:: max(1, len(samples) // _ROWS_LOOKED_AT)]
    images = (sample.values.get(name) for sample in chosen for name in names)
    dark = []
    for media in dict.fromkeys(each for each in images if each and each.path):
        with suppress(UsageError):  # an unreadable file is named when it is needed
            if media.is_deep and numpy.asarray(media.load()).max() < _DARK:
                dark.append(media)
    if dark:
        log.warning(
            "%s: %s uses under a sixteenth of its range of values, so a model sees it as nearly black. The same "
            "holds for %d more in the %d rows that were looked at. If the files hold 8 to 12 bits in 16, or floats "
            "on a scale of their own, scale them to the whole range.",
            *(dark[0].first_row, dark[0].path, len(dark) - 1, len(chosen)),
        )
