"""An image in the form in which a request carries it."""

from __future__ import annotations

import base64
import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

_IMAGE_FORMATS: dict[str, dict[str, int]] = {"png": {"compress_level": 1}, "jpeg": {"quality": 95}}


def data_url(image: Image, image_format: str = "png") -> str:
    """The image as a data URL. PNG keeps its exact pixels."""
    stream = io.BytesIO()
    # Saving writes to the object, which other threads share.
    image.copy().save(stream, image_format, **_IMAGE_FORMATS[image_format])
    return f"data:image/{image_format};base64,{base64.b64encode(stream.getvalue()).decode()}"
