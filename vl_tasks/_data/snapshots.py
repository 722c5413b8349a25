"""The rows of a Hub dataset in the cache: JSON Lines, with embedded files as blobs.

`all.jsonl` holds a whole split, and `start.jsonl` its first rows. A snapshot that lacks columns has a hash in its
name, and a file beside it that lists them. It serves every task that needs none of those.
"""

from __future__ import annotations

import json
import math
import uuid
from collections.abc import Collection, Generator, Iterable, Iterator
from pathlib import Path

from vl_tasks._base.cache import can_keep, is_stand_in, place_to_write
from vl_tasks._base.files import atomic_writer, hash_value, json_bytes, write_atomically
from vl_tasks._data.data_folders import DataFolders
from vl_tasks._data.linked_files import LinkedFiles
from vl_tasks._readers.features import CLASS_NAME_COLUMNS
from vl_tasks._readers.tables import folded
from vl_tasks._types.cells import Row
from vl_tasks._types.json import Json

_BLOB = "__vl_blob__"
_LONGEST_SPARE_CELL = 500
"""An unused column of short cells is kept, so that putting it into a prompt costs no new download."""


class Snapshots:
    """The snapshots of one split at one commit, for a task that reads the `used` columns, or all."""

    def __init__(self, data_folders: DataFolders, identity: object, used: Collection[str] | None) -> None:
        self._data_folders, self._folder = data_folders, data_folders.cached("snapshots", identity)
        self._used = None if used is None else {folded(name) for name in (*used, *CLASS_NAME_COLUMNS)}
        self._linked = LinkedFiles(data_folders.hosts)
        self._has_passing_blobs = False
        """Whether a blob lies outside a read-only cache, where a later run would not find it."""

    def _is_used(self, column: str) -> bool:
        return self._used is None or folded(column) in self._used

    def find(self, extent: str) -> Path | None:
        """The largest snapshot that will do. `extent` is "all" or "start"."""
        folders = [self._folder] if can_keep(self._folder) else [self._folder, place_to_write(self._folder)]
        paths = [path for folder in folders for path in folder.glob(f"{extent}*.jsonl")]
        usable = [path for path in paths if not any(map(self._is_used, _columns_lacking_in(path)))]
        return max(usable, key=lambda path: path.stat().st_size, default=None)

    def read(self, path: Path) -> Iterator[Row]:
        """The rows of a snapshot."""
        shared: Row = {}
        with path.open("rb") as lines:
            for line in lines:
                yield self._thawed(line, shared)

    def saving(self, rows: Iterable[Row]) -> Generator[Row, None, None]:
        """The rows as a later run will read them. Those that the caller took are saved as it stops."""
        folder = place_to_write(self._folder)
        written, extent = folder / f".{uuid.uuid4().hex}.part", "all"
        shared: Row = {}
        lacking: set[str] = set()
        with atomic_writer(written) as snapshot:
            for row in rows:
                lacking.update(name for name in row if not self._is_used(name) and _is_bulky(row[name]))
                # The lists of class names are left out of a line if the line before had the same.
                repeated = {name for name in shared if row.get(name) == shared[name]}
                kept = {name: row[name] for name in row if name not in repeated}
                kept |= {name: _placeholder(row[name]) for name in lacking if name in row}
                line = json_bytes(self._frozen(kept)) + b"\n"
                snapshot.write(line)
                try:
                    yield self._thawed(line, shared)
                except GeneratorExit:
                    extent = "start"
                    break
        if self._has_passing_blobs and not is_stand_in(written):
            written.unlink()
            return
        name = f"{extent}-{hash_value(sorted(lacking))[:12]}" if lacking else extent
        if lacking:
            write_atomically(folder / f"{name}.lacks.json", json_bytes(sorted(lacking)))
        written.replace(folder / f"{name}.jsonl")

    def _frozen(self, value: object) -> Json:
        if isinstance(value, bytes):
            blob = self._data_folders.keep_blob(value)
            self._has_passing_blobs |= is_stand_in(blob)
            return {_BLOB: blob.name}
        if isinstance(value, dict):
            if _is_file(value) and value["bytes"] is None and "://" in (value["path"] or ""):
                name = value["path"].split("::")[0].rsplit("/", 1)[-1]
                value = {"bytes": self._linked.read(value["path"]), "path": name}
            return {key: self._frozen(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._frozen(item) for item in value]
        if isinstance(value, float):
            return value if math.isfinite(value) else None  # JSON has no NaN or infinity
        return value if value is None or isinstance(value, str | int) else str(value)

    def _thawed(self, line: bytes, shared: Row) -> Row:
        def restore(value: Row) -> Row | Path:
            return self._data_folders.blob_path(value[_BLOB]) if _BLOB in value else value

        row = json.loads(line, object_hook=restore)
        shared.update({name: row[name] for name in CLASS_NAME_COLUMNS if name in row})
        return shared | row


def _columns_lacking_in(snapshot: Path) -> list[str]:
    return json.loads(snapshot.with_suffix(".lacks.json").read_bytes()) if "-" in snapshot.stem else []


def _placeholder(cell: object) -> Json:
    """What is left of a dropped cell. It still shows that there were files, which the task may have meant to use."""
    return {"path": None} if _holds_files(cell) else None


def _is_file(value: Row) -> bool:
    return value.keys() == {"bytes", "path"}


def _is_bulky(value: object) -> bool:
    return _holds_files(value) or len(str(value)) > _LONGEST_SPARE_CELL


def _holds_files(value: object) -> bool:
    if isinstance(value, dict):
        return _is_file(value) or any(map(_holds_files, value.values()))
    if isinstance(value, list | tuple):
        return any(map(_holds_files, value))
    return isinstance(value, bytes)
