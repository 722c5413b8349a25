"""`--blind`: the same requests, with every image or video replaced by plain grey."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

from vl_tasks._engine.adapters import relayed
from vl_tasks._engine.failures import Outcome
from vl_tasks._types.blank import BlankImage
from vl_tasks._types.media import Media
from vl_tasks._types.messages import LoadedVideo, Message
from vl_tasks._types.requests import Job, Request
from vl_tasks._types.video import Clip

T = TypeVar("T")

_FRAME_SIZE = (224, 224)


class _BlankClip(Clip):
    """One grey frame for each second."""

    def load_with_times(self) -> LoadedVideo:
        count = self.frames
        return LoadedVideo(
            frames=[self.file.load()] * count,
            indices=range(count),
            times=range(count),
            frame_count=count,
            duration=count,
        )


def blinded(job: Job[T]) -> Job[T]:
    """The same job, with every image and video in its requests made grey."""
    blank = cache(BlankImage)
    blank_clip = cache(lambda frames: _BlankClip(blank(_FRAME_SIZE), frames))

    def blanked(part: str | Media | Clip) -> str | Media | Clip:
        if isinstance(part, Clip):
            return blank_clip(part.frames)
        return blank(part.size) if isinstance(part, Media) else part

    def without_pixels(request: Request) -> Request:
        if request.messages:
            turns = [Message(turn.role, tuple(map(blanked, turn.parts))) for turn in request.messages]
            return replace(request, messages=turns)
        if request.video:
            return replace(request, video=blank_clip(request.video.frames))
        return replace(request, image=blank(request.image.size)) if request.image else request

    def ask(requests: Sequence[Request]) -> Job[list[Outcome]]:
        return (yield list(map(without_pixels, requests)))

    return relayed(job, ask)
