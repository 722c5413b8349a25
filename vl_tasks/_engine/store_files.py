"""The records of a store's two kinds of file: lines of JSON, and blocks of vectors.

docs/cache.md describes them. Every record carries a checksum, and one that fails it is passed over.
"""

from __future__ import annotations

import dataclasses
import json
import os
import struct
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import compress
from json.encoder import encode_basestring
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy
from numpy.lib.stride_tricks import sliding_window_view

from vl_tasks._base.files import json_bytes
from vl_tasks._types.answers import Embedding, Generation, Output, Score
from vl_tasks._types.regions import Parsed, Region

LINES, VECTORS = ".jsonl", ".vectors"
KEY_BYTES = 32

_TYPE_NAMES = {Generation: "generation", Score: "score", Parsed: "regions"}
_TYPES: dict[str, Callable[..., Output]] = {
    "generation": Generation,
    "score": Score,
    "regions": lambda regions, **_: Parsed(regions=tuple(Region(**region) for region in regions)),
}
_PLAIN_GENERATION = (
    '{"key": "%s", "type": "generation", '
    '"output": {"text": %s, "truncated": false, "input_size": null, "token_logprobs": null}'
)
_BLOCK_HEADER = struct.Struct("<4sIII")  # magic, vectors, dimensions, CRC-32 of the body
_MAGIC = b"VLE1"
_KEY_START = len('{"key": "')
_SEARCH_BYTES = 1 << 16
_SCAN_BYTES = 1 << 20

FoundKeys = tuple[bytes, list[int]]
"""Keys that stand in a row, and the offset of each one's record."""


def line_of(key: str, output: Output) -> bytes:
    """The record of an output that is no vector."""
    if type(output) is Generation and _is_only_text(output):
        # The same bytes as below, in a fifth of the time.
        body = (_PLAIN_GENERATION % (key, encode_basestring(output.text))).encode("utf-8", "backslashreplace")
    else:
        body = json_bytes({"key": key, "type": _TYPE_NAMES[type(output)], "output": _fields_of(output)})[:-1]
    return b'%s, "crc": "%08x"}\n' % (body, zlib.crc32(body))


def _fields_of(output: Output) -> dict[str, Any]:
    """Release 0.1 passes over a record with a field that it lacks, so such a field is left out unless it is set."""
    fields = dataclasses.asdict(output) if isinstance(output, Parsed) else dict(vars(output))
    if not fields.get("starts_in_reasoning"):
        fields.pop("starts_in_reasoning", None)
    for region in fields.get("regions", ()):
        if region["point"] is None:
            del region["point"]
    return fields


def _is_only_text(output: Generation) -> bool:
    is_marked = output.truncated or output.starts_in_reasoning
    return not is_marked and output.input_size is None and output.token_logprobs is None


def block_of(batch: Mapping[str, Embedding]) -> bytes:
    """The record of a batch of vectors."""
    vectors = numpy.stack([embedding.vector for embedding in batch.values()]).astype("<f4")
    flags = numpy.array([embedding.truncated for embedding in batch.values()], dtype="<u4")
    body = "".join(batch).encode() + flags.tobytes() + vectors.tobytes()
    return _BLOCK_HEADER.pack(_MAGIC, *vectors.shape, zlib.crc32(body)) + body


def keys_in(path: Path) -> Iterator[FoundKeys]:
    """The keys that the file may hold outputs for. A record's checksum is tested only when it is read."""
    with path.open("rb") as stream:
        yield from _keys_of_blocks(stream) if path.suffix == VECTORS else _keys_of_lines(stream)


def outputs_at(path: Path, offsets: Iterable[int], wanted: Container[str]) -> Iterator[tuple[str, Output]]:
    """The wanted outputs in the intact records at these offsets."""
    read = _vectors_at if path.suffix == VECTORS else _line_at
    with path.open("rb") as stream:
        for offset in offsets:
            yield from read(stream, offset, wanted)


def _keys_of_lines(lines: BinaryIO) -> Iterator[FoundKeys]:
    """A line starts with its key, so none is parsed."""
    offset = 0
    while content := lines.read(_SCAN_BYTES) + lines.readline():
        codes = numpy.frombuffer(content, numpy.uint8)
        starts = numpy.append(0, numpy.flatnonzero(codes == ord("\n")) + 1)
        starts = starts[starts + _KEY_START + KEY_BYTES < len(codes)]
        if len(starts):
            keys = sliding_window_view(codes, KEY_BYTES)[starts + _KEY_START]
            yield keys.tobytes(), (offset + starts).tolist()
        offset += len(content)


def _line_at(lines: BinaryIO, offset: int, wanted: Container[str]) -> Iterator[tuple[str, Output]]:
    lines.seek(offset)
    line = lines.readline()
    body, _, ending = line.rpartition(b', "crc": ')
    if body and ending == b'"%08x"}\n' % zlib.crc32(body):
        record = json.loads(line.decode())
        with suppress(KeyError, TypeError):  # a type or field that a later release added
            if record["key"] in wanted:
                yield record["key"], _TYPES[record["type"]](**record["output"])


def _keys_of_blocks(stream: BinaryIO) -> Iterator[FoundKeys]:
    """Skips the vectors. After a block that does not end where the next one starts, that one is searched for."""
    file_size = os.fstat(stream.fileno()).st_size
    offset: int | None = 0
    while offset is not None and offset < file_size:
        if header := _header_at(stream, offset, file_size):
            keys = stream.read(header.vectors * KEY_BYTES)
            yield keys, [offset] * (len(keys) // KEY_BYTES)
            end = stream.seek(offset + _BLOCK_HEADER.size + header.body_size)
            if stream.read(len(_MAGIC)) in (_MAGIC, b""):
                offset = end
                continue
        offset = _next_magic(stream, offset + 1)


class _Header(NamedTuple):
    vectors: int
    body_size: int
    checksum: int


def _header_at(stream: BinaryIO, offset: int, file_size: int) -> _Header | None:
    """That of a block which starts here, and fits in the file. The stream then stands at its body."""
    stream.seek(offset)
    content = stream.read(_BLOCK_HEADER.size)
    if len(content) < _BLOCK_HEADER.size:
        return None
    magic, count, width, checksum = _BLOCK_HEADER.unpack(content)
    size = count * (KEY_BYTES + 4 + 4 * width)
    if magic != _MAGIC or not 0 < size <= file_size - offset - len(content):
        return None
    return _Header(count, size, checksum)


def _next_magic(stream: BinaryIO, offset: int) -> int | None:
    while True:
        stream.seek(offset)
        stretch = stream.read(_SEARCH_BYTES + len(_MAGIC))
        if (found := stretch.find(_MAGIC)) >= 0:
            return offset + found
        if len(stretch) <= _SEARCH_BYTES:
            return None
        offset += _SEARCH_BYTES


def _vectors_at(stream: BinaryIO, offset: int, wanted: Container[str]) -> Iterator[tuple[str, Output]]:
    header = _header_at(stream, offset, os.fstat(stream.fileno()).st_size)
    if header is None or zlib.crc32(body := stream.read(header.body_size)) != header.checksum:
        return
    count = header.vectors
    starts = range(0, count * KEY_BYTES, KEY_BYTES)
    keys = [body[start : start + KEY_BYTES].decode(errors="replace") for start in starts]
    rows = [row for row, key in enumerate(keys) if key in wanted]
    flags = numpy.frombuffer(body, "<u4", count, count * KEY_BYTES)
    vectors = numpy.frombuffer(body, "<f4", -1, count * (KEY_BYTES + 4)).reshape(count, -1)[rows]
    vectors.flags.writeable = False
    # Release 0.1 stored such vectors for a video whose frames' vectors were tiny or huge.
    has_direction = numpy.isfinite(vectors).all(1) & vectors.any(1)
    for row, vector in compress(zip(rows, vectors, strict=True), has_direction):
        yield keys[row], Embedding(vector, truncated=bool(flags[row]))
