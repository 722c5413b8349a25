"""One file of a store's index: where the records of some of its files lie, sorted by a hash of their keys.

It is written once and never changed. docs/cache.md describes the layout.
"""

from __future__ import annotations

import json
import os
import struct
import weakref
import zlib
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy
from numpy.typing import NDArray

ENTRY = numpy.dtype([("hash", "<u8"), ("file", "<u4"), ("offset", "<u8")])
Entries = NDArray[numpy.void]
Hashes = NDArray[numpy.uint64]
Stamp = tuple[int, int]
"""A file's size and the second of its last change."""

_MAGIC = b"VLI1"
# The magic, the bits of a bucket's number, the entries, the bytes of the table, and its CRC-32.
_FOOTER = struct.Struct("<4sIQQI")
_BUCKET = numpy.dtype([("end", "<u8"), ("crc", "<u4")])
_ENTRIES_IN_A_BUCKET = 64
_MULTIPLIERS = numpy.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xFF51AFD7ED558CCD, 0xD6E8FEB86659FD93], numpy.uint64
)


class DamagedIndex(Exception):
    """A file of the index fails a checksum, or can no longer be read."""

    def __init__(self, file: IndexFile) -> None:
        self.file = file


def hashes_of(keys: bytes | bytearray) -> Hashes:
    """64 bits for each of these keys, which stand in a row with 32 bytes each."""
    return numpy.frombuffer(keys, "<u8").reshape(-1, len(_MULTIPLIERS)) @ _MULTIPLIERS


def leading_bits(hashes: Hashes, bits: int) -> NDArray[numpy.int64]:
    """The number that each hash starts with."""
    return (hashes >> numpy.uint64(32)).astype(numpy.int64) >> (32 - bits)


def write_index(
    stream: BinaryIO, stamps: Mapping[str, Stamp], parts: Iterable[Entries], part_bits: int, count: int
) -> None:
    """Writes about `count` entries. The n-th of the `parts` has those whose first `part_bits` bits are n."""
    bits = max(part_bits, (count // _ENTRIES_IN_A_BUCKET).bit_length())
    step, written = 1 << (bits - part_bits), 0
    buckets = numpy.zeros(1 << bits, _BUCKET)
    for first, part in zip(range(0, len(buckets), step), parts, strict=True):
        entries = part.take(part["hash"].argsort(kind="stable"))
        ends = leading_bits(entries["hash"], bits).searchsorted(numpy.arange(first, first + step), "right")
        content = entries.view(numpy.uint8).data
        stretches = pairwise([0, *(ends * ENTRY.itemsize).tolist()])
        buckets["crc"][first : first + step] = [zlib.crc32(content[start:end]) for start, end in stretches]
        buckets["end"][first : first + step] = written + ends
        stream.write(content)
        written += len(entries)
    table = buckets.tobytes() + json.dumps(stamps).encode()
    stream.write(table + _FOOTER.pack(_MAGIC, bits, written, len(table), zlib.crc32(table)))


class IndexFile:
    """An open file of the index. A look-up reads, and checks, only the buckets of its keys."""

    def __init__(self, stream: BinaryIO, path: Path | None) -> None:
        """Without a `path` it lies in memory. The stream stays open, since another run may delete the file."""
        self._stream, self.path = stream, path
        self.close = weakref.finalize(self, stream.close)
        size = stream.seek(0, os.SEEK_END)
        magic, self._bits, self.count, table_size, checksum = _FOOTER.unpack(
            self._read(size - _FOOTER.size, _FOOTER.size)
        )
        if magic != _MAGIC or self.count * ENTRY.itemsize + table_size + _FOOTER.size != size:
            raise DamagedIndex(self)
        table = self._read(self.count * ENTRY.itemsize, table_size)
        try:
            if zlib.crc32(table) != checksum or self._bits > 32:
                raise DamagedIndex(self)
            buckets = numpy.frombuffer(table, _BUCKET, 1 << self._bits)
            stamps = json.loads(table[buckets.nbytes :])
        except ValueError as error:
            raise DamagedIndex(self) from error
        self._starts = numpy.append(0, buckets["end"].astype(numpy.int64)) * ENTRY.itemsize
        self._checksums = buckets["crc"].copy()
        self.stamps: dict[str, Stamp] = {name: (size, time) for name, (size, time) in stamps.items()}
        """Of the files that it covers, as they were when it was made. An entry's `file` counts these."""
        self.served = set(self.stamps)
        """The names of those that it is asked about."""

    def find(self, hashes: Hashes) -> Entries:
        """All entries with one of these hashes, which are sorted and distinct."""
        entries = self._buckets(numpy.unique(leading_bits(hashes, self._bits)))
        found = numpy.ascontiguousarray(entries["hash"])
        firsts, ends = found.searchsorted(hashes), found.searchsorted(hashes, "right")
        counts = ends - firsts
        return entries.take(numpy.repeat(ends - counts.cumsum(), counts) + numpy.arange(counts.sum()))

    def part(self, number: int, bits: int) -> Entries:
        """The entries whose first `bits` bits are this number."""
        first, last = (number << self._bits) >> bits, (((number + 1) << self._bits) - 1) >> bits
        entries = self._buckets(numpy.arange(first, last + 1))
        return entries.compress(leading_bits(entries["hash"], bits) == number)

    def _buckets(self, numbers: NDArray[numpy.int64]) -> Entries:
        starts = self._starts[numbers]
        contents = list(map(self._read, starts.tolist(), (self._starts[numbers + 1] - starts).tolist()))
        if list(map(zlib.crc32, contents)) != self._checksums[numbers].tolist():
            raise DamagedIndex(self)
        return numpy.frombuffer(b"".join(contents), ENTRY)

    def _read(self, start: int, size: int) -> bytes:
        try:
            self._stream.seek(start)
            content = self._stream.read(size)
        except (OSError, ValueError) as error:
            raise DamagedIndex(self) from error
        if len(content) != size:
            raise DamagedIndex(self)
        return content
