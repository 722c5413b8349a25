"""When a video's frames are shown, as its packets tell, and which of them a task samples."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from av import Packet, VideoStream
    from av.container import InputContainer

Window = tuple[float, float | None]
"""From when until when, in seconds."""

# Playlists and the like are left out: they would make FFmpeg open other files and addresses.
_CONTAINERS = "mov,mp4,m4a,3gp,3g2,mj2,avi,matroska,webm,flv,asf,mpeg,mpegts,ogg,gif"
_MISSING_SECONDS_ALLOWED = 1


@contextmanager
def opened(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    """The file and its first video stream."""
    import av

    with path.open("rb") as file, av.open(file, "r", options={"format_whitelist": _CONTAINERS}) as container:
        if not container.streams.video:
            raise ValueError("it has no video stream")
        if container.streams.video[0].codec_context is None:  # PyAV would crash the process on decoding
            raise ValueError("its codec is unknown, or its header is damaged")
        yield container, container.streams.video[0]


def packet_times(path: Path) -> list[float]:
    """The times of the frames, in order. Empty if a packet has no time."""
    with opened(path) as (container, stream):
        stamps = [stamp_of(packet) for packet in frame_packets(container, stream)]
        known = sorted(float(stamp * stream.time_base) for stamp in stamps if stamp is not None)
    return known if len(known) == len(stamps) else []


def stamp_of(packet: Packet) -> int | None:
    """When a packet's frame is shown, in the ticks of its stream."""
    return packet.pts if packet.pts is not None else packet.dts


def is_shown(packet: Packet) -> bool:
    """Whether a packet holds a frame that no edit list leaves out."""
    return bool(packet.size) and not packet.is_discard


def frame_packets(container: InputContainer, stream: VideoStream) -> Iterator[Packet]:
    """The packets of the frames from here to the file's end. Raises `ValueError` if that comes too early."""
    reached, has_times = 0.0, True
    for packet in container.demux():
        stamp = stamp_of(packet)
        if stamp is not None:  # of any stream, since the sound may outlast the picture
            reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index == stream.index:
            if packet.is_corrupt:
                raise ValueError("it is damaged or cut off")
            if is_shown(packet):
                has_times = has_times and stamp is not None
                yield packet
    promised = promised_seconds(container, stream)
    if has_times and reached < promised - _MISSING_SECONDS_ALLOWED:
        raise ValueError(f"it is cut off after {reached:.1f} of {promised:.1f} s")


def promised_seconds(container: InputContainer, stream: VideoStream) -> float:
    """The length that the header states, or 0."""
    if container.format.name == "avi":  # whose duration FFmpeg shortens to fit what is left of the file
        return float(stream.frames * stream.time_base)
    return (container.duration or 0) / 1e6


def sampled_indices(times: Sequence[float], count: int, window: Window) -> list[int]:
    """The frame on screen at the middle of each of `count` equal spans. A shorter clip repeats its last."""
    if not times:
        raise ValueError("it has no frames")
    duration = duration_of(times)
    start, end = window[0], min(duration, window[1] or duration)
    if start >= end:
        raise ValueError(f"it ends after {duration:.1f} s, before the task's window starts")

    def on_screen(time: float) -> int:
        return bisect.bisect_right(times, time + 1e-6, key=lambda each: each - times[0]) - 1

    inside = range(on_screen(start), max(on_screen(start), on_screen(end - 2e-6)) + 1)
    if len(inside) <= count:
        return [inside[min(index, len(inside) - 1)] for index in range(count)]
    return [on_screen(start + (index + 0.5) * (end - start) / count) for index in range(count)]


def duration_of(times: Sequence[float]) -> float:
    """The clip's length, with the last frame taken to last as long as the one before it."""
    last_frame = times[-1] - times[-2] if len(times) > 1 else 1
    return times[-1] - times[0] + last_frame
