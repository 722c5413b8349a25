"""`--blind`: the same requests, with every image or video replaced by plain grey."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from vl_tasks._data.media import Media
from vl_tasks._data.video import Clip
from vl_tasks._engine.adapters import Job, relayed
from vl_tasks._engine.requests import Request
from vl_tasks._files import hash_value

if TYPE_CHECKING:
    from PIL.Image import Image

T = TypeVar("T")

_GREY = (128, 128, 128)
_FRAME_SIZE = (224, 224)


class _Blank(Media):
    """It keeps the original's size, so that coordinates and the number of tokens stay as they were."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__("a blank image", known_key=hash_value(["blank", _GREY, size]))
        self.size = size

    def load(self) -> Image:
        import PIL.Image

        return PIL.Image.new("RGB", self.size, _GREY)


class _BlankClip(Clip):
    def load(self) -> list[Image]:
        return [self.file.load()] * self.frames


def blinded(job: Job[T]) -> Job[T]:
    blank = cache(_Blank)
    blank_clip = cache(lambda frames: _BlankClip(blank(_FRAME_SIZE), frames))

    def without_pixels(request: Request) -> Request:
        if request.video:
            return replace(request, video=blank_clip(request.video.frames))
        return replace(request, image=blank(request.image.size)) if request.image else request

    def ask(requests: Sequence[Request]) -> Job[list[Any]]:
        return (yield list(map(without_pixels, requests)))

    return relayed(job, ask)
