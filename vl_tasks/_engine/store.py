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
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import compress
from pathlib import Path

from vl_tasks._base.cache import can_keep
from vl_tasks._base.files import HashedFiles, json_bytes, write_atomically
from vl_tasks._types.answers import Embedding, Generation, Output, Score
from vl_tasks._types.regions import Parsed, Region

FORMAT_VERSION = 1

_TYPE_NAMES = {Generation: "generation", Score: "score", Parsed: "regions"}
_TYPES: dict[str, Callable[..., Output]] = {
    "generation": Generation,
    "score": Score,
    "regions": lambda regions, **_: Parsed(regions=tuple(Region(**region) for region in regions)),
}
_BLOCK_HEADER = struct.Struct("<4sIII")  # magic, vectors, dimensions, CRC-32 of the body
_MAGIC = b"VLE1"
_KEY_BYTES = 32
_KEY_START = len('{"key": "')


class OutputStore:
    """The outputs of one model. Without a folder it only remembers them for this run."""

    def __init__(
        self, folder: Path | None, description: Mapping[str, object], model_files: HashedFiles | None = None
    ) -> None:
        self.outputs: dict[str, Output] = {}
        """Those in memory: all vectors, and the others from `add` or `recall` until `release`."""
        self._lines: dict[str, tuple[Path, int]] = {}
        """The file and the offset of each output that is a line on disk."""
        self._to_release: list[str] = []

        self.folder, self._description = folder, description
        self.model_files = model_files or HashedFiles()
        """What the model's fingerprint was taken from."""
        self._writer = uuid.uuid4().hex
        self._own_files: dict[str, Path] = {}
        for path in sorted(folder.glob("*.jsonl")) if folder else ():
            self._lines.update((key, (path, offset)) for key, offset in _intact_lines(path))
        for path in sorted(folder.glob("*.vectors")) if folder else ():
            self.outputs.update(_read_blocks(path))

    @classmethod
    def open(
        cls,
        cache_dir: Path,
        fingerprint: str,
        description: Mapping[str, object],
        model_files: HashedFiles | None = None,
    ) -> OutputStore:
        return cls(cache_dir / "outputs" / f"v{FORMAT_VERSION}" / fingerprint, description, model_files)

    def recall(self, keys: Iterable[str]) -> None:
        """Brings into `outputs` those of these keys that are on disk."""
        offsets_by_file = defaultdict(list)
        for key in keys:
            if key in self._lines and key not in self.outputs:
                path, offset = self._lines[key]
                offsets_by_file[path].append(offset)
        for path, offsets in offsets_by_file.items():
            with suppress(
                FileNotFoundError
            ):  # someone has cleared the cache since, so they are computed again
                found = dict(_outputs_at(path, sorted(offsets)))
                self.outputs.update(found)
                self._to_release += found

    def release(self) -> None:
        """Frees the memory of the outputs that `recall` can bring back."""
        for key in self._to_release:
            self.outputs.pop(key, None)
        self._to_release.clear()

    def add(self, batch: Mapping[str, Output]) -> None:
        """Stores the answers of one batch. They have reached the operating system on return, and survive a kill."""
        self.outputs.update(batch)
        if not (batch and self.folder):
            return
        if embeddings := {key: each for key, each in batch.items() if isinstance(each, Embedding)}:
            self._append(self.folder, "vectors", _block(embeddings))
            return
        lines = [_line(key, output) for key, output in batch.items()]
        if place := self._append(self.folder, "jsonl", b"".join(lines)):
            path, offset = place
            for key, line in zip(batch, lines, strict=True):
                self._lines[key] = path, offset
                offset += len(line)
            self._to_release += batch

    def _append(self, folder: Path, suffix: str, content: bytes) -> tuple[Path, int] | None:
        """Returns the file and the offset that it was written to, or `None` if the folder is read-only."""
        if suffix not in self._own_files:
            if not can_keep(folder):
                return None
            if not (folder / "model.json").exists():
                write_atomically(folder / "model.json", json_bytes(self._description, indent=2))
            self._own_files[suffix] = folder / f"{self._writer}.{suffix}"
        try:
            with self._own_files[suffix].open("ab") as stream:
                offset = stream.tell()
                stream.write(content)
        except FileNotFoundError:  # someone has cleared the cache during the run
            del self._own_files[suffix]
            return self._append(folder, suffix, content)
        return self._own_files[suffix], offset


def _line(key: str, output: Output) -> bytes:
    fields = dataclasses.asdict(output) if isinstance(output, Parsed) else dict(vars(output))
    if not fields.get("starts_in_reasoning"):  # release 0.1 passes over a record with a field that it lacks
        fields.pop("starts_in_reasoning", None)
    record = {"key": key, "type": _TYPE_NAMES[type(output)], "output": fields}
    body = json_bytes(record)[:-1]
    return b'%s, "crc": "%08x"}\n' % (body, zlib.crc32(body))


def _is_intact(line: bytes) -> bool:
    body, _, ending = line.rpartition(b', "crc": ')
    return bool(body) and ending == b'"%08x"}\n' % zlib.crc32(body)


def _intact_lines(path: Path) -> Iterator[tuple[str, int]]:
    """The key and the offset of each. A line starts with its key, so none is parsed."""
    offset = 0
    with path.open("rb") as lines:
        for line in lines:
            if _is_intact(line):
                yield line[_KEY_START : _KEY_START + _KEY_BYTES].decode(errors="replace"), offset
            offset += len(line)


def _outputs_at(path: Path, offsets: Iterable[int]) -> Iterator[tuple[str, Output]]:
    with path.open("rb") as lines:
        for offset in offsets:
            lines.seek(offset)
            if _is_intact(line := lines.readline()):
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
