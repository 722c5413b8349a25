"""What the plugins that drive someone else's chat model share: the parts of a turn, and the size of an image."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from vl_tasks.types import Input, LoadedImage, LoadedVideo, Message

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_NEW_TOKENS = 256
QWEN_CELL = 28

Size = tuple[int, int]
Turn = Message[str | LoadedImage]


def turns_of(item: Input) -> list[Turn]:
    """Its conversation, with each video as its frames. A lone image is followed by a text, even an empty one."""
    if item.image is not None and not item.prompt:
        image = LoadedImage(item.image, key=item.image_key, preprocessed=item.preprocessed)
        return [Message("user", (image, ""))]
    return [Message(turn.role, tuple(_with_frames(turn.parts))) for turn in item.conversation]


def _with_frames(parts: Iterable[str | LoadedImage | LoadedVideo]) -> Iterator[str | LoadedImage]:
    for part in parts:
        if isinstance(part, LoadedVideo):
            yield from map(LoadedImage, part.frames)
        else:
            yield part


def question_images(turns: Sequence[Turn]) -> list[LoadedImage]:
    """The images of the user's last turn. Those of earlier turns belong to examples."""
    question = [turn for turn in turns if turn.role == "user"][-1]
    return [part for part in question.parts if isinstance(part, LoadedImage)]


def question_size(turns: Sequence[Turn], min_pixels: int, max_pixels: int) -> Size | None:
    """The resized size that an answer's coordinates refer to: that of the question's image, not an example's.

    It is `None` if the question has no image, or images of several sizes.
    """
    sizes = {qwen_size(each.image.size, min_pixels, max_pixels) for each in question_images(turns)}
    return sizes.pop() if len(sizes) == 1 else None


def at_qwen_size(image: Image, min_pixels: int, max_pixels: int) -> Image:
    """The image at a size that Qwen2.5-VL keeps. It writes pixels of its resized input, so that size must be known."""
    from PIL.Image import Resampling

    return image.resize(qwen_size(image.size, min_pixels, max_pixels), Resampling.BICUBIC)


def qwen_size(size: Size, min_pixels: int, max_pixels: int) -> Size:
    """The size to which Qwen2.5-VL resizes an image."""
    cells = [max(1, round(side / QWEN_CELL)) for side in size]
    area = math.prod(cells) * QWEN_CELL**2
    if area > max_pixels:
        factor = math.sqrt(max_pixels / math.prod(size))
        cells = [max(1, math.floor(side * factor / QWEN_CELL)) for side in size]
    elif area < min_pixels:
        factor = math.sqrt(min_pixels / math.prod(size))
        cells = [math.ceil(side * factor / QWEN_CELL) for side in size]
    return cells[0] * QWEN_CELL, cells[1] * QWEN_CELL
