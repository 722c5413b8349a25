"""Takes frames from a long video by seeking, so that only the stretches before them are read and decoded.

The times of all frames are first predicted: from the table of an MP4 file, or else from a constant rate. The
packets at both ends and around each wanted frame then have to bear that out, and so do the decoded frames.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy
from av import FFmpegError
from numpy.typing import NDArray

from vl_tasks._types.mp4_times import listed_stamps
from vl_tasks._types.video_times import (
    Window,
    frame_packets,
    is_shown,
    opened,
    promised_seconds,
    sampled_indices,
)

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream
    from av.container import InputContainer
    from PIL.Image import Image

LONGEST_DECODED_WHOLE = 90
"""In seconds. Seeking spares a short clip little, and a full pass finds damage anywhere in it."""

_INDEXED_CONTAINERS = ("mov", "matroska", "avi")
_INTRA = 1
_MOST_FRAMES = 1 << 22
_AFTER_ANY_END = 10**13
"""In microseconds."""
_REORDERING = 16
"""No frame is stored further than this from its place on screen."""
_NEIGHBOURS = 2
"""A predicted time may be a tick off, so the sampled frame may turn out to be the one beside it."""
_AVI_DELAY = 6
"""A decoder gives a frame at most so many packets late."""

Sampled = tuple[list[float], list[int], dict[int, "Image"]]
"""The times of all frames, the sampled indices, and the picture of each."""


class _Unexpected(Exception):
    """The file is not as predicted, or cannot be read from the middle."""


def sample_by_seeking(
    path: Path, count: int, window: Window, convert: Callable[[VideoFrame], Image]
) -> Sampled | None:
    """What a full pass would give, or None if it takes one. That pass also names any fault of the file."""
    with suppress(_Unexpected, FFmpegError, ValueError), opened(path) as (container, stream):
        is_long = promised_seconds(container, stream) > LONGEST_DECODED_WHOLE
        if is_long and container.format.name.startswith(_INDEXED_CONTAINERS):
            return _Seeker(path, container, stream).sample(count, window, convert)
    return None


def _stands_alone(frame: VideoFrame) -> bool:
    """A stream that refreshes its picture strip by strip also has keyframes, which rest on earlier frames."""
    return frame.key_frame and frame.pict_type == _INTRA


class _Seeker:
    """One open video. A stamp is a frame's time in the stream's ticks."""

    def __init__(self, path: Path, container: InputContainer, stream: VideoStream) -> None:
        self._path, self._container, self._stream = path, container, stream
        self._is_avi = container.format.name == "avi"
        self._stamps: NDArray[numpy.int64] = numpy.zeros(0, numpy.int64)
        self._tolerance = 0
        self._keyframes: set[int] = set()

    def sample(self, count: int, window: Window, convert: Callable[[VideoFrame], Image]) -> Sampled:
        try:
            self._predict()
            times, wanted = self._choose(count, window)
        except _Unexpected:
            if self._is_avi:
                raise
            self._read_every_stamp()
            times, wanted = self._choose(count, window)
        by_keyframe = defaultdict(list)
        for index in sorted(set(wanted)):
            by_keyframe[self._keyframe_before(index)].append(index)
        decode = self._decode_by_count if self._is_avi else self._decode_by_stamp
        found = (pair for keyframe, indices in by_keyframe.items() for pair in decode(keyframe, indices))
        return times, wanted, {index: convert(frame) for index, frame in found}

    def _stamp(self, packet: Packet) -> int:
        """AVI stores no time of showing, but only each packet's place in the file."""
        stamp = packet.dts if self._is_avi else packet.pts
        if stamp is None:
            raise _Unexpected
        return stamp

    def _predict(self) -> None:
        head, first_stored = self._head()
        self._container.seek(_AFTER_ANY_END)
        tail = sorted(map(self._stamp, frame_packets(self._container, self._stream)))
        if not (head and tail):
            raise _Unexpected
        listed = None
        if self._container.format.name.startswith("mov") and self._stream.frames < _MOST_FRAMES:
            listed = listed_stamps(self._path, self._stream.index, self._stream.frames)
        if listed is None:
            self._predict_a_constant_rate(head[0], tail[-1])
        else:
            shifted = numpy.sort(listed - listed[0] + first_stored, kind="stable")
            self._stamps = shifted[(head[0] <= shifted) & (shifted <= tail[-1])]
        self._confirm(0, head[:_REORDERING])
        self._confirm(len(self._stamps) - 1, tail[-1:])
        self._confirm_around(len(self._stamps) - 1)

    def _head(self) -> tuple[list[int], int]:
        """The first stamps on screen, and that of the first packet, which an edit list may leave out."""
        packets = self._container.demux(self._stream)
        first = next(packets)
        first_stored = self._stamp(first)
        self._keyframes.add(first_stored)
        # It may name the encoder, whose known faults the decoder then makes up for in all later frames.
        first.decode()
        shown = itertools.islice(filter(is_shown, itertools.chain([first], packets)), 2 * _REORDERING)
        return sorted(map(self._stamp, shown)), first_stored

    def _predict_a_constant_rate(self, first: int, last: int) -> None:
        if not self._stream.guessed_rate:
            raise _Unexpected
        step = 1 / (self._stream.guessed_rate * self._stream.time_base)
        steps = (last - first) / step
        if abs(steps - round(steps)) > 0.25 or not 0 < steps < _MOST_FRAMES:
            raise _Unexpected
        self._stamps = numpy.linspace(first, last, round(steps) + 1).round().astype(numpy.int64)
        self._tolerance = 1 if step > 4 else 0  # Matroska rounds to milliseconds

    def _read_every_stamp(self) -> None:
        with opened(self._path) as (container, stream):
            stamps = sorted(map(self._stamp, frame_packets(container, stream)))
        self._stamps, self._tolerance = numpy.array(stamps, numpy.int64), 0
        if len(set(stamps)) < max(len(stamps), 1):
            raise _Unexpected

    def _choose(self, count: int, window: Window) -> tuple[list[float], list[int]]:
        """The times, and the sampled indices, once the packets around those have been seen."""
        guessed = set(sampled_indices(self._times(), count, window))
        for index in sorted(guessed):
            self._confirm_around(index)
        times = self._times()
        wanted = sampled_indices(times, count, window)
        for index in set(wanted) - guessed:
            self._confirm_around(index)
        return times, wanted

    def _times(self) -> list[float]:
        tick = self._stream.time_base
        times: list[float] = (self._stamps * tick.numerator / tick.denominator).tolist()
        return times

    def _confirm_around(self, index: int) -> None:
        """Reads the packets from a keyframe before this frame until after it."""
        start = max(index - (_REORDERING if self._is_avi else _NEIGHBOURS), 0)
        end = min(index + _NEIGHBOURS, len(self._stamps) - 1)
        last, seen, beyond = self._stamps[end] + self._tolerance, [], 0
        packets = self._packets_from(int(self._stamps[start]))
        first = next(packets)
        for packet in itertools.chain([first], packets):
            stamp = self._stamp(packet)
            if packet.is_keyframe:
                self._keyframes.add(stamp)
            if is_shown(packet) and self._stamp(first) <= stamp <= last:
                seen.append(stamp)
            beyond += stamp > last
            if beyond > _REORDERING:
                break
        if len(seen) <= end - start:
            raise _Unexpected
        self._confirm(end + 1 - len(seen), sorted(seen))

    def _confirm(self, start: int, seen: Sequence[int]) -> None:
        """Puts the stamps that were seen in the place of those predicted from this index on."""
        predicted = self._stamps[start : start + len(seen)]
        if start < 0 or len(predicted) != len(seen) or abs(predicted - seen).max() > self._tolerance:
            raise _Unexpected
        predicted[:] = seen

    def _packets_from(self, stamp: int) -> Iterator[Packet]:
        """The packets from a keyframe that is shown no later than this. An index may list it by when it is decoded."""
        index = int(numpy.searchsorted(self._stamps, stamp))
        for back in (0, _REORDERING, _REORDERING**2):
            self._container.seek(min(stamp, int(self._stamps[max(index - back, 0)])), stream=self._stream)
            packets = (packet for packet in self._container.demux(self._stream) if packet.size)
            first = next(packets, None)
            if first is not None and first.is_keyframe and self._stamp(first) <= stamp:
                break
        else:
            raise _Unexpected
        for packet in itertools.chain([first], packets):
            if packet.is_corrupt:
                raise _Unexpected
            yield packet

    def _keyframe_before(self, index: int) -> int:
        """In AVI, the frames that follow a keyframe may be shown before it, and need the one before."""
        latest = self._stamps[max(index - _REORDERING, 0) if self._is_avi else index]
        return max(stamp for stamp in self._keyframes if stamp <= latest)

    def _packets_at(self, keyframe: int) -> Iterator[Packet]:
        return itertools.dropwhile(
            lambda packet: not (packet.is_keyframe and self._stamp(packet) == keyframe),
            self._packets_from(keyframe),
        )

    def _decode_by_stamp(self, keyframe: int, indices: Sequence[int]) -> Iterator[tuple[int, VideoFrame]]:
        """Those frames, provided that every frame from the keyframe on comes out whole and in its turn."""
        index = int(numpy.searchsorted(self._stamps, keyframe))
        for packet in itertools.chain(self._packets_at(keyframe), [None]):
            for frame in self._stream.codec_context.decode(packet):
                if frame.pts is not None and frame.pts < keyframe:
                    continue  # of an open group of pictures: it rests on frames that were not decoded
                if frame.pts != self._stamps[index] or frame.is_corrupt:
                    raise _Unexpected
                if frame.pts == keyframe and not _stands_alone(frame):
                    raise _Unexpected
                if index in indices:
                    yield index, frame
                if index == indices[-1]:
                    return
                index += 1
        raise _Unexpected

    def _decode_by_count(self, keyframe: int, indices: Sequence[int]) -> Iterator[tuple[int, VideoFrame]]:
        """Those frames of an AVI file, one frame to a packet.

        The decoder drops an unknown number of frames at the start of an open group of pictures. So a first pass
        empties it a little after the keyframe, and counts back from there.
        """
        start, decoder = int(numpy.searchsorted(self._stamps, keyframe)), self._stream.codec_context
        opening = [*itertools.islice(self._packets_at(keyframe), _REORDERING), None]
        alone = [_stands_alone(frame) for packet in opening for frame in decoder.decode(packet)]
        index = start + len(opening) - 1 - len(alone)
        if not (any(alone) and start <= index <= indices[0]):
            raise _Unexpected
        for fed, packet in enumerate(itertools.chain(self._packets_at(keyframe), [None]), start):
            for frame in decoder.decode(packet):
                if frame.is_corrupt or fed - index > _AVI_DELAY:
                    raise _Unexpected
                if index in indices:
                    yield index, frame
                if index == indices[-1]:
                    return
                index += 1
        raise _Unexpected
