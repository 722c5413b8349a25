"""The table of frame times in the header of an MP4 or MOV file (ISO/IEC 14496-12, `stts` and `ctts`).

FFmpeg reads it too, but PyAV hands it out only packet by packet.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray

_Span = tuple[int, int]


def listed_stamps(path: Path, track: int, count: int) -> NDArray[numpy.int64] | None:
    """When each of a track's `count` samples is shown, in stored order and before any edit list.

    None if the header does not list just so many, as in a fragmented file.
    """
    import numpy

    with path.open("rb") as file:
        tracks = list(_boxes(file, (0, path.stat().st_size), b"moov", b"trak"))
        if not count or track >= len(tracks):
            return None
        durations, offsets = (_runs(file, tracks[track], name) for name in (b"stts", b"ctts"))
    if durations[:, 0].sum() != count or offsets[:, 0].sum() not in (0, count):
        return None
    if (durations[:, 0] < 0).any() or (offsets[:, 0] < 0).any():
        return None
    lengths = numpy.repeat(durations[:, 1], durations[:, 0])
    stamps: NDArray[numpy.int64] = numpy.cumsum(lengths) - lengths
    return stamps + numpy.repeat(offsets[:, 1], offsets[:, 0]) if offsets[:, 0].any() else stamps


def _runs(file: BinaryIO, track: _Span, name: bytes) -> NDArray[numpy.int64]:
    """A table's pairs of a number of samples and their value."""
    import numpy

    start, end = next(_boxes(file, track, b"mdia", b"minf", b"stbl", name), (0, 0))
    file.seek(start)
    entries = file.read(end - start)[8:]  # after the version, the flags and their number
    return numpy.frombuffer(entries, ">i4", len(entries) // 8 * 2).astype(numpy.int64).reshape(-1, 2)


def _boxes(file: BinaryIO, span: _Span, name: bytes, *inner: bytes) -> Iterator[_Span]:
    """The contents of the boxes at this path of names."""
    position, end = span
    while position + 16 <= end:
        file.seek(position)
        size, found, long_size = struct.unpack(">I4sQ", file.read(16))
        header = 16 if size == 1 else 8
        size = long_size if size == 1 else size or end - position
        if size < header:
            return
        content = position + header, min(position + size, end)
        if found == name:
            yield from _boxes(file, content, *inner) if inner else [content]
        position += size
