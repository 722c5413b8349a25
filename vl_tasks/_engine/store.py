"""Model outputs on disk: append-only files with one writer each, so no locks are needed.

docs/formats.md describes the layout. Every record carries a checksum, and one that fails it is simply
computed again.
"""

from __future__ import annotations

import dataclasses
import json
import mmap
import struct
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import Any

from vl_tasks._cache import can_keep
from vl_tasks._files import HashedFiles, json_bytes, write_atomically
from vl_tasks._model import Embedding, Generation, Score
from vl_tasks._parsers.base import Parsed, Region

FORMAT_VERSION = 1

_TYPE_NAMES = {Generation: "generation", Score: "score", Parsed: "regions"}
_TYPES: dict[str, Callable[..., Any]] = {
    "generation": Generation,
    "score": Score,
    "regions": lambda regions, **_: Parsed(regions=tuple(Region(**region) for region in regions)),
}
_BLOCK_HEADER = struct.Struct("<4sIII")  # magic, vectors, dimensions, CRC-32 of the body
_MAGIC = b"VLE1"
_KEY_BYTES = 32


class Store:
    """The outputs of one model. Without a folder it only remembers them for this run."""

    def __init__(
        self, folder: Path | None, description: Mapping[str, Any], model_files: HashedFiles | None = None
    ) -> None:
        self.outputs: dict[str, Any] = {}
        self.folder, self._description = folder, description
        self.model_files = model_files or HashedFiles()
        """What the model's fingerprint was taken from."""
        self._writer = uuid.uuid4().hex
        for path in sorted(folder.glob("*.jsonl")) if folder else ():
            self.outputs.update(_read_lines(path))
        for path in sorted(folder.glob("*.vectors")) if folder else ():
            self.outputs.update(_read_blocks(path))

    @classmethod
    def open(
        cls,
        cache_dir: Path,
        fingerprint: str,
        description: Mapping[str, Any],
        model_files: HashedFiles | None = None,
    ) -> Store:
        return cls(cache_dir / "outputs" / f"v{FORMAT_VERSION}" / fingerprint, description, model_files)

    def add(self, batch: Mapping[str, Any]) -> None:
        """The batch has reached the operating system on return, so it survives a kill."""
        self.outputs.update(batch)
        if not (batch and self.folder and can_keep(self.folder)):
            return
        if not (self.folder / "model.json").exists():
            write_atomically(self.folder / "model.json", json_bytes(self._description, indent=2))
        is_vectors = isinstance(next(iter(batch.values())), Embedding)
        content = _block(batch) if is_vectors else b"".join(_line(*item) for item in batch.items())
        with (self.folder / f"{self._writer}.{'vectors' if is_vectors else 'jsonl'}").open("ab") as stream:
            stream.write(content)


def _line(key: str, output: Any) -> bytes:
    fields = dataclasses.asdict(output) if isinstance(output, Parsed) else dict(vars(output))
    if not fields.get("starts_in_reasoning"):  # release 0.1 passes over a record with a field that it lacks
        fields.pop("starts_in_reasoning", None)
    record = {"key": key, "type": _TYPE_NAMES[type(output)], "output": fields}
    body = json_bytes(record)[:-1]
    return b'%s, "crc": "%08x"}\n' % (body, zlib.crc32(body))


def _read_lines(path: Path) -> Iterator[tuple[str, Any]]:
    with path.open("rb") as lines:
        for line in lines:
            body, _, ending = line.rpartition(b', "crc": ')
            if ending == b'"%08x"}\n' % zlib.crc32(body) and body:
                record = json.loads(line)
                with suppress(KeyError, TypeError):  # a type or field that a later release added
                    yield record["key"], _TYPES[record["type"]](**record["output"])


def _block(batch: Mapping[str, Embedding]) -> bytes:
    import numpy

    vectors = numpy.stack([embedding.vector for embedding in batch.values()]).astype("<f4")
    flags = numpy.array([embedding.truncated for embedding in batch.values()], dtype="<u4")
    body = "".join(batch).encode() + flags.tobytes() + vectors.tobytes()
    return _BLOCK_HEADER.pack(_MAGIC, *vectors.shape, zlib.crc32(body)) + body


def _read_blocks(path: Path) -> Iterator[tuple[str, Embedding]]:
    import numpy

    if path.stat().st_size == 0:
        return
    with path.open("rb") as stream:
        content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    offset = content.find(_MAGIC, 0)
    while 0 <= offset <= len(content) - _BLOCK_HEADER.size:
        _, count, width, checksum = _BLOCK_HEADER.unpack_from(content, offset)
        start, size = offset + _BLOCK_HEADER.size, count * (_KEY_BYTES + 4 + 4 * width)
        body = memoryview(content)[start : start + size]
        intact = 0 < len(body) == size and zlib.crc32(body) == checksum
        if intact:
            keys = numpy.frombuffer(body, f"S{_KEY_BYTES}", count)
            flags = numpy.frombuffer(body, "<u4", count, keys.nbytes)
            vectors = numpy.frombuffer(body, "<f4", -1, keys.nbytes + flags.nbytes).reshape(count, width)
            # Release 0.1 stored such vectors for a video whose frames' vectors were tiny or huge.
            has_direction = numpy.isfinite(vectors).all(1) & vectors.any(1)
            for key, flag, vector in compress(zip(keys, flags, vectors, strict=True), has_direction):
                yield key.decode(), Embedding(vector, truncated=bool(flag))
        offset = content.find(_MAGIC, start + size if intact else offset + 1)
