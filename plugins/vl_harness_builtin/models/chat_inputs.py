"""What the plugins that drive someone else's chat model share: its prompts, and the size of its input."""

import math
from collections.abc import Mapping
from typing import Any

from vl_harness_builtin.dialects.prompts import PROMPTS

MAX_NEW_TOKENS = 256
_QWEN_CELL = 28


def prompts_of(dialect: str) -> Mapping[str, str]:
    return PROMPTS.get(dialect, PROMPTS["default"])


def at_qwen_size(image: Any, min_pixels: int, max_pixels: int) -> Any:
    """Qwen2.5-VL writes pixels of its resized input. An image of a size that it keeps makes that size known."""
    from PIL.Image import Resampling

    cells = [max(1, round(side / _QWEN_CELL)) for side in image.size]
    area = math.prod(cells) * _QWEN_CELL**2
    if not min_pixels <= area <= max_pixels:
        bound, rounded = (max_pixels, math.floor) if area > max_pixels else (min_pixels, math.ceil)
        factor = math.sqrt(bound / math.prod(image.size))
        cells = [max(1, rounded(side * factor / _QWEN_CELL)) for side in image.size]
    return image.resize([count * _QWEN_CELL for count in cells], Resampling.BICUBIC)
