"""The only files that the server gives out: copies of the images that it has put on a page."""

from __future__ import annotations

import io
import math
from contextlib import suppress

from PIL import Image

from vl_tasks._base.errors import UsageError
from vl_tasks._base.files import file_state, hash_value
from vl_tasks._types.media import Media
from vl_tasks._types.video import Clip

PREFIX = "/photo/"
_FRAMES_OF_A_VIDEO = 4
_MOST_FRAMES = 64


class Photos:
    """An address names a photo by a token, and never by a path. What is sent is always encoded anew."""

    def __init__(self) -> None:
        self._offered: dict[str, tuple[Media | Clip, int]] = {}

    def offer(self, source: Media | Clip, side: int) -> str | None:
        """The address of a copy whose longer side is at most `side`. `None` if the file is not at hand."""
        if isinstance(source, Media) and source.is_video:
            source = Clip(source, _FRAMES_OF_A_VIDEO)
        media, frames = (
            (source.file, [source.frames, source.window]) if isinstance(source, Clip) else (source, [])
        )
        with suppress(OSError):
            if media.path is not None:
                token = hash_value([file_state(media.path), media.span, frames, side])
                self._offered[token] = source, side
                return PREFIX + token
        return None

    def jpeg(self, address: str, quality: int = 92) -> bytes | None:
        """`None` if no page has had this address, or if the file cannot be read."""
        source, side = self._offered.get(address.removeprefix(PREFIX), (None, 0))
        if source is None:
            return None
        try:
            image = _frames_in_a_grid(source, side) if isinstance(source, Clip) else source.thumbnail(side)
        except UsageError:
            return None
        stream = io.BytesIO()
        image.save(stream, "jpeg", quality=quality)
        return stream.getvalue()


def _frames_in_a_grid(clip: Clip, side: int) -> Image.Image:
    frames = Clip(clip.file, min(clip.frames, _MOST_FRAMES), clip.window).load()
    across = math.ceil(math.sqrt(len(frames)))
    small = [frame.copy() for frame in frames]
    for frame in small:
        frame.thumbnail((side // across, side // across))
    width, height = small[0].size
    grid = Image.new("RGB", (across * width, math.ceil(len(small) / across) * height), "grey")
    for place, frame in enumerate(small):
        grid.paste(frame, (place % across * width, place // across * height))
    return grid
