"""Where fetched and embedded data lies in the cache, and what a run knows about its origin."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from vl_tasks._base.cache import is_stand_in, place_of_file
from vl_tasks._base.files import hash_value, write_atomically
from vl_tasks._data.hosts import Hosts

if TYPE_CHECKING:
    from vl_tasks._data.downloads import Download


@dataclass(frozen=True, eq=False)
class DataFolders:
    cache_dir: Path
    data_dir: Path | None = None
    may_fetch: bool = True
    hosts: Hosts = field(default_factory=Hosts)
    replaced: dict[Path, Path] = field(default_factory=dict)
    """For a bad file that a read-only cache holds, the one that was fetched in its place."""
    commits: dict[str, set[str]] = field(default_factory=dict)
    """Of the Hub repositories that one task has read from."""
    row_files: list[Download] = field(default_factory=list)
    """The downloads that one task has read its rows from."""

    def for_one_task(self) -> DataFolders:
        return replace(self, commits={}, row_files=[])

    def holds(self, path: Path) -> bool:
        return self.cache_dir in path.parents or is_stand_in(path)

    def cached(self, section: str, identity: object) -> Path:
        digest = hash_value(identity)
        return self.cache_dir / "data" / "v1" / section / digest[:2] / digest

    def blob_path(self, digest: str) -> Path:
        return place_of_file(self.cache_dir / "data" / "v1" / "blobs" / digest[:2] / digest)

    def keep_blob(self, content: bytes) -> Path:
        """Embedded images go to disk, once each, so that memory never holds a dataset's pixels."""
        path = self.blob_path(hashlib.sha256(content).hexdigest()[:32])
        if not (path.is_file() and path.stat().st_size == len(content)):
            write_atomically(path, content)
        return path
