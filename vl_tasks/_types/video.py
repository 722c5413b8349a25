"""Samples frames from a clip with PyAV. Only the sampled frames are ever kept."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from vl_tasks._base.errors import UsageError
from vl_tasks._base.files import hash_value
from vl_tasks._types.media import SKIP_ADVICE, Media
from vl_tasks._types.messages import LoadedVideo

if TYPE_CHECKING:
    from av import VideoCodecContext, VideoFrame, VideoStream
    from av.container import InputContainer
    from PIL.Image import Image

# Playlists and the like are left out: they would make FFmpeg open other files and addresses.
_CONTAINERS = "mov,mp4,m4a,3gp,3g2,mj2,avi,matroska,webm,flv,asf,mpeg,mpegts,ogg,gif"
_MISSING_SECONDS_ALLOWED = 1
# FFmpeg's numbers for BT.709, FCC, SMPTE 240M and the two forms of BT.2020. Any other is read as BT.601.
_OTHER_MATRICES = (1, 4, 7, 9, 10)
_BT709, _BT601 = 1, 5
_FULL_RANGE = 2


@dataclass(frozen=True, eq=False)
class Clip:
    """A number of frames from a video file, between two times in seconds."""

    file: Media
    frames: int
    window: tuple[float, float | None] = (0, None)

    @property
    def name(self) -> str:
        """The file's name, as the row has it."""
        return self.file.name

    @property
    def unique_name(self) -> str:
        """A name that tells the file from the task's others."""
        return self.file.unique_name

    @property
    def key(self) -> str:
        """A hash of the file's bytes and of the frames that are asked for."""
        start, end = self.window
        parts = [self.file.key, self.frames, float(start), end and float(end)]
        if self.file.path is not None:
            with self._reporting() as path:
                # A cache may hold outputs for such a clip in the colours of BT.601.
                if _file_has_own_colours(path, self.file.key):
                    parts.append("own colours")
        return hash_value(parts)

    def load(self) -> list[Image]:
        """The sampled frames, upright and in RGB."""
        return list(self.load_with_times().frames)

    def load_with_times(self) -> LoadedVideo:
        """The sampled frames, with their places in the file."""
        with self._reporting() as path:
            return self._decode(path)

    @contextmanager
    def _reporting(self) -> Iterator[Path]:
        assert self.file.path is not None
        try:
            yield self.file.path
        except Exception as error:  # PyAV raises a type for each of FFmpeg's error codes
            raise UsageError(
                f"{self.file.first_row}: cannot read the video {self.file.path}: {error}.{SKIP_ADVICE}"
            ) from error

    def _decode(self, path: Path) -> LoadedVideo:
        # The packets give every frame's time without decoding; a header's frame count is often absent or wrong.
        times = _packet_times(path)
        wanted = sampled_indices(times, self.frames, self.window) if times else []
        may_stop_early = bool(wanted) and self.window[1] is not None
        kept, decoded = _frames_at(path, wanted, stop_early=may_stop_early)
        stopped_early = may_stop_early and len(decoded) > wanted[-1]
        if not stopped_early and not (times and len(decoded) == len(times)):
            times = sorted(decoded)
            wanted = sampled_indices(times, self.frames, self.window)
            kept, _ = _frames_at(path, wanted, stop_early=True)
        return LoadedVideo(
            frames=[kept[index] for index in wanted],
            indices=wanted,
            times=[times[index] - times[0] for index in wanted],
            frame_count=len(times),
            duration=_duration(times),
        )


def decode(media: Media) -> None:
    """Raises `UsageError` unless the whole image or video can be read."""
    (Clip(media, frames=1) if media.is_video else media).load()


def sampled_indices(times: Sequence[float], count: int, window: tuple[float, float | None]) -> list[int]:
    """The frame on screen at the middle of each of `count` equal spans. A shorter clip repeats its last."""
    if not times:
        raise ValueError("it has no frames")
    times = [time - times[0] for time in times]
    duration = _duration(times)
    start, end = window[0], min(duration, window[1] or duration)
    if start >= end:
        raise ValueError(f"it ends after {duration:.1f} s, before the task's window starts")

    def on_screen(time: float) -> int:
        return bisect.bisect_right(times, time + 1e-6) - 1

    inside = range(on_screen(start), max(on_screen(start), on_screen(end - 2e-6)) + 1)
    if len(inside) <= count:
        return [inside[min(index, len(inside) - 1)] for index in range(count)]
    return [on_screen(start + (index + 0.5) * (end - start) / count) for index in range(count)]


def _duration(times: Sequence[float]) -> float:
    """The clip's length, with the last frame taken to last as long as the one before it."""
    last_frame = times[-1] - times[-2] if len(times) > 1 else 1
    return times[-1] - times[0] + last_frame


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    import av

    with path.open("rb") as file, av.open(file, "r", options={"format_whitelist": _CONTAINERS}) as container:
        if not container.streams.video:
            raise ValueError("it has no video stream")
        if container.streams.video[0].codec_context is None:  # PyAV would crash the process on decoding
            raise ValueError("its codec is unknown, or its header is damaged")
        yield container, container.streams.video[0]


def _packet_times(path: Path) -> list[float]:
    """The times of the frames, in order. Empty if a packet has no time."""
    times: list[float | None] = []
    reached = 0.0
    with _opened(path) as (container, stream):
        for packet in container.demux():
            stamp = packet.pts if packet.pts is not None else packet.dts
            if stamp is not None:  # of any stream, since the sound may outlast the picture
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index == stream.index:
                if packet.is_corrupt:
                    raise ValueError("it is damaged or cut off")
                if packet.size and not packet.is_discard:
                    times.append(None if stamp is None else float(stamp * stream.time_base))
        promised = (container.duration or 0) / 1e6
        if container.format.name == "avi":  # whose duration FFmpeg shortens to fit what is left of the file
            promised = float(stream.frames * stream.time_base)
    known = sorted(time for time in times if time is not None)
    if len(known) < len(times):
        return []
    if reached < promised - _MISSING_SECONDS_ALLOWED:
        raise ValueError(f"it is cut off after {reached:.1f} of {promised:.1f} s")
    return known


def _frames_at(path: Path, wanted: Sequence[int], stop_early: bool) -> tuple[dict[int, Image], list[float]]:
    """The upright frames of those indices, and the times of all that were decoded."""
    kept, times, indices = {}, [], set(wanted)
    with _opened(path) as (container, stream):
        for index, frame in enumerate(container.decode(stream)):
            times.append(float(index / (stream.guessed_rate or 25)) if frame.time is None else frame.time)
            if index in indices:
                kept[index] = _to_image(frame).rotate(frame.rotation, expand=True)
            if stop_early and index == wanted[-1]:
                break
    return kept, times


@cache
def _file_has_own_colours(path: Path, key: str) -> bool:
    """The file's `key` only tells the memo when the file has changed."""
    with _opened(path) as (_, stream):
        return _has_own_colours(stream.codec_context)


def _has_own_colours(video: VideoFrame | VideoCodecContext) -> bool:
    """Whether a frame or decoder is tagged with a matrix or range that its pixel format does not imply."""
    pixel_format = video.format.name if video.format else ""
    if not pixel_format.startswith(("yuv", "nv", "uyvy", "yuyv")):
        return False
    is_full = video.color_range == _FULL_RANGE and not pixel_format.startswith("yuvj")
    return is_full or video.colorspace in _OTHER_MATRICES


def _to_image(frame: VideoFrame) -> Image:
    if not _has_own_colours(frame):
        return frame.to_image()
    matrix = frame.colorspace if frame.colorspace in _OTHER_MATRICES else _BT601
    # PyAV 15 heeds the tags only where the two sides differ. RGB has no matrix, so any other one will do.
    return frame.to_image(
        src_colorspace=matrix,
        dst_colorspace=_BT709 if matrix == _BT601 else _BT601,
        src_color_range=frame.color_range,
        dst_color_range=_FULL_RANGE,
    )
