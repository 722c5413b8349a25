"""Small copies of photos and masks, as data URIs."""

from __future__ import annotations

import base64
import colorsys
import io
from collections.abc import Mapping
from typing import Any

from PIL import Image

from vl_tasks._base.errors import UsageError
from vl_tasks._types import masks as rle
from vl_tasks._types.media import Media
from vl_tasks._types.video import Clip

LARGE, SMALL = 320, 110
TRUE_COLOUR, PREDICTED_COLOUR = (0, 200, 255), (255, 120, 0)


def picture(media: Media | None, side: int = LARGE) -> dict[str, Any] | None:
    """`None` if the run did not need the file, since a report is no reason to fetch or fail."""
    if media is None or media.path is None:
        return None
    try:
        image = Clip(media, 1, (0, 1)).load()[0] if media.is_video else media.thumbnail(side)
        size = image.size if media.is_video else media.size
    except UsageError:
        return None
    image.thumbnail((side, side))
    return {"uri": _uri(image, "jpeg", quality=70), "size": size, "name": media.name[:200]}


def overlay(masks: Mapping[tuple[int, int, int], list[rle.Mask]]) -> str | None:
    """Each colour's masks, on a transparent ground."""
    canvas = None
    for colour, own in masks.items():
        if own:
            shape = Image.fromarray(rle.to_array(rle.union(own)))
            shape.thumbnail((LARGE, LARGE), Image.Resampling.NEAREST)
            canvas = canvas or Image.new("RGBA", shape.size)
            canvas.paste(colour, mask=shape)
    return _uri(canvas, "png") if canvas else None


def class_colour(index: int) -> tuple[int, int, int]:
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(index * 0.618 % 1, 0.8, 1))
    return red, green, blue


def _uri(image: Image.Image, format: str, **options: Any) -> str:
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return f"data:image/{format};base64,{base64.b64encode(stream.getvalue()).decode()}"
