"""Where fetched and embedded data lies in the cache, and what a run knows about its origin."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from vl_tasks._base.cache import is_stand_in, place_of_file
from vl_tasks._base.files import hash_value, write_atomically
from vl_tasks._data.hosts import Hosts


@dataclass(frozen=True, eq=False)
class DataFolders:
    """The cache and `--data_dir`, with what a run has learnt while reading from them."""

    cache_dir: Path
    data_dir: Path | None = None
    may_fetch: bool = True
    hosts: Hosts = field(default_factory=Hosts)
    replaced: dict[Path, Path] = field(default_factory=dict)
    """For a bad file that a read-only cache holds, the one that was fetched in its place."""
    commits: dict[str, set[str]] = field(default_factory=dict)
    """Of the Hub repositories that one task has read from."""
    row_urls: dict[str, bool] = field(default_factory=dict)
    """The URLs that one task has read its rows from, each with whether the Hub serves it."""
    late_pins: Mapping[str, str] = field(default_factory=dict)
    """The repository of each commit whose files the cache may hold under the URLs of `main`."""

    def for_one_task(self, late_pins: Mapping[str, str]) -> DataFolders:
        """A copy with a fresh record of what was read."""
        return replace(self, commits={}, row_urls={}, late_pins=late_pins)

    def holds(self, path: Path) -> bool:
        """Whether the path lies in the cache."""
        return self.cache_dir in path.parents or is_stand_in(path)

    def cached(self, section: str, identity: object) -> Path:
        """The place in the cache for whatever `identity` stands for."""
        digest = hash_value(identity)
        return self.cache_dir / "data" / "v1" / section / digest[:2] / digest

    def blob_path(self, digest: str) -> Path:
        """The file that holds the embedded bytes of that hash."""
        return place_of_file(self.cache_dir / "data" / "v1" / "blobs" / digest[:2] / digest)

    def keep_blob(self, content: bytes) -> Path:
        """Writes an embedded file to disk, once, so that memory never holds a dataset's pixels."""
        path = self.blob_path(hashlib.sha256(content).hexdigest()[:32])
        if not (path.is_file() and path.stat().st_size == len(content)):
            write_atomically(path, content)
        return path
