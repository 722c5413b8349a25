"""Samples frames from a clip with PyAV. Only the sampled frames are ever kept."""

from __future__ import annotations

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
from vl_tasks._types.video_times import Window, duration_of, opened, packet_times, sampled_indices

if TYPE_CHECKING:
    from av import VideoCodecContext, VideoFrame
    from PIL.Image import Image

    from vl_tasks._types.video_seeking import Sampled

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
        from vl_tasks._types.video_seeking import sample_by_seeking

        sampled = sample_by_seeking(path, self.frames, self.window, _upright)
        times, wanted, kept = sampled or _sample_in_a_full_pass(path, self.frames, self.window)
        return LoadedVideo(
            frames=[kept[index] for index in wanted],
            indices=wanted,
            times=[times[index] - times[0] for index in wanted],
            frame_count=len(times),
            duration=duration_of(times),
        )


def decode(media: Media, *, every_frame: bool = True) -> None:
    """Raises `UsageError` unless the image or video can be read. A long video is sampled, unless `every_frame`."""
    if not media.is_video:
        media.load()
        return
    clip = Clip(media, frames=1)
    with clip._reporting() as path:
        if every_frame:
            _sample_in_a_full_pass(path, clip.frames, clip.window)
        else:
            clip._decode(path)


def _sample_in_a_full_pass(path: Path, count: int, window: Window) -> Sampled:
    # The packets give every frame's time without decoding; a header's frame count is often absent or wrong.
    times = packet_times(path)
    wanted = sampled_indices(times, count, window) if times else []
    may_stop_early = bool(wanted) and window[1] is not None
    kept, decoded = _frames_at(path, wanted, stop_early=may_stop_early)
    stopped_early = may_stop_early and len(decoded) > wanted[-1]
    if not stopped_early and not (times and len(decoded) == len(times)):
        times = sorted(decoded)
        wanted = sampled_indices(times, count, window)
        kept, _ = _frames_at(path, wanted, stop_early=True)
    return times, wanted, kept


def _frames_at(path: Path, wanted: Sequence[int], stop_early: bool) -> tuple[dict[int, Image], list[float]]:
    """The upright frames of those indices, and the times of all that were decoded."""
    kept, times, indices = {}, [], set(wanted)
    with opened(path) as (container, stream):
        for index, frame in enumerate(container.decode(stream)):
            times.append(float(index / (stream.guessed_rate or 25)) if frame.time is None else frame.time)
            if index in indices:
                kept[index] = _upright(frame)
            if stop_early and index == wanted[-1]:
                break
    return kept, times


@cache
def _file_has_own_colours(path: Path, key: str) -> bool:
    """The file's `key` only tells the memo when the file has changed."""
    with opened(path) as (_, stream):
        return _has_own_colours(stream.codec_context)


def _has_own_colours(video: VideoFrame | VideoCodecContext) -> bool:
    """Whether a frame or decoder is tagged with a matrix or range that its pixel format does not imply."""
    pixel_format = video.format.name if video.format else ""
    if not pixel_format.startswith(("yuv", "nv", "uyvy", "yuyv")):
        return False
    is_full = video.color_range == _FULL_RANGE and not pixel_format.startswith("yuvj")
    return is_full or video.colorspace in _OTHER_MATRICES


def _upright(frame: VideoFrame) -> Image:
    return _to_image(frame).rotate(frame.rotation, expand=True)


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
