"""Model outputs on disk: append-only files with one writer each, so no locks are needed.

docs/cache.md describes the layout. An output whose record is damaged or gone is simply computed again.
"""

from __future__ import annotations

import os
import uuid
import weakref
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from vl_tasks._base import in_use
from vl_tasks._base.cache import can_keep
from vl_tasks._base.files import HashedFiles, json_bytes, write_atomically
from vl_tasks._engine.store_files import LINES, VECTORS, block_of, line_of, outputs_at
from vl_tasks._engine.store_index import StoreIndex, warn_of_unread_file
from vl_tasks._types.answers import Embedding, Output

FORMAT_VERSION = 1

# A full file goes into the index. So these bound what a run remembers, and what the next one has to read.
OUTPUTS_IN_A_FILE = 20_000
_BYTES_IN_A_FILE = 64 << 20


@dataclass
class _OwnFile:
    """A file that this run is appending to."""

    path: Path
    offsets: dict[str, int] = field(default_factory=dict)
    """Of the record of each key."""


class OutputStore:
    """The outputs of one model. Without a folder it only remembers them for this run."""

    def __init__(
        self, folder: Path | None, description: Mapping[str, object], model_files: HashedFiles | None = None
    ) -> None:
        self.outputs: dict[str, Output] = {}
        """Those in memory: from `add`, `recall` or `borrow` until `release`, and all that are not on disk."""
        self._to_release: list[str] = []

        self.folder, self._description = folder, description
        self.model_files = model_files or HashedFiles()
        """What the model's fingerprint was taken from."""
        self._own_files: dict[str, _OwnFile] = {}
        self._index = StoreIndex(folder) if folder else None

    @classmethod
    def open(
        cls,
        cache_dir: Path,
        fingerprint: str,
        description: Mapping[str, object],
        model_files: HashedFiles | None = None,
    ) -> OutputStore:
        """The store of this model in the cache, marked as in use for as long as the object lives."""
        folder = cache_dir / "outputs" / f"v{FORMAT_VERSION}" / fingerprint
        mark = in_use.mark(cache_dir, fingerprint)
        with suppress(OSError):
            os.utime(folder)  # its last use, for `cache list`
        store = cls(folder, description, model_files)
        weakref.finalize(store, in_use.unmark, mark)
        return store

    def recall(self, keys: Iterable[str]) -> None:
        """Brings into `outputs` those of these keys that are on disk.

        Of several records of one key, that in the last file by name counts.
        """
        if not (self.folder and self._index and (wanted := {key for key in keys if key not in self.outputs})):
            return
        places = defaultdict(set, self._index.places(list(wanted)))
        for own in self._own_files.values():
            for key in own.offsets.keys() & wanted:
                places[own.path.name].add(own.offsets[key])
        found: dict[str, Output] = {}
        for name in sorted(places):
            try:
                found.update(outputs_at(self.folder / name, sorted(places[name]), wanted))
            except OSError as error:
                warn_of_unread_file(error)
        self.borrow(found)

    def borrow(self, outputs: Mapping[str, Output]) -> None:
        """Holds, until `release`, outputs that a file or another process keeps."""
        self._to_release += outputs.keys() - self.outputs.keys()
        self.outputs.update(outputs)

    def release(self) -> None:
        """Frees the memory of the outputs that can be brought back."""
        for key in self._to_release:
            self.outputs.pop(key, None)
        self._to_release.clear()

    def add(self, batch: Mapping[str, Output]) -> None:
        """Stores the answers of one batch. They have reached the operating system on return, and survive a kill."""
        self.outputs.update(batch)
        if not (batch and self.folder):
            return
        if embeddings := {key: each for key, each in batch.items() if isinstance(each, Embedding)}:
            self._append(self.folder, VECTORS, block_of(embeddings), dict.fromkeys(embeddings, 0))
        else:
            lines = list(map(line_of, batch, batch.values()))
            starts = dict(zip(batch, accumulate(map(len, lines), initial=0), strict=False))
            self._append(self.folder, LINES, b"".join(lines), starts)

    def _append(self, folder: Path, suffix: str, content: bytes, starts: Mapping[str, int]) -> None:
        """`starts` has the place of each key's record in the content. A read-only folder gets nothing."""
        if suffix not in self._own_files:
            if not can_keep(folder):
                return
            if not (folder / "model.json").exists():
                write_atomically(folder / "model.json", json_bytes(self._description, indent=2))
            self._own_files[suffix] = _OwnFile(folder / f"{uuid.uuid4().hex}{suffix}")
        own = self._own_files[suffix]
        try:
            with own.path.open("ab") as stream:
                offset = stream.tell()
                stream.write(content)
        except FileNotFoundError:  # someone has cleared the cache during the run
            del self._own_files[suffix]
            self._append(folder, suffix, content, starts)
            return
        own.offsets.update({key: offset + start for key, start in starts.items()})
        self._to_release += starts
        if self._index and (len(own.offsets) >= OUTPUTS_IN_A_FILE or offset >= _BYTES_IN_A_FILE):
            self._index.add(self._own_files.pop(suffix).path)
