"""What lies in a cache folder, as items that can be shown and deleted. It follows no link."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vl_tasks._base import in_use
from vl_tasks._engine.store import FORMAT_VERSION

PARTS = {
    "data": "downloads, images from archives and tables, and rows of Hub datasets",
    "tuned": "checkpoints of fine-tunings",
    "hashes": "hashes of large files, and indices of shards",
}
DELETING = re.compile(r"\.[0-9a-f]{32}\.deleting")
"""The name that a folder gets before it is deleted."""

_FINGERPRINT = re.compile(r"[0-9a-f]{32}")
_HASHED_NAME = re.compile(r"[0-9a-f]{32}(\..*)?")
_NAME_IN_A_STORE = re.compile(r"[0-9a-f]{32}\.(jsonl|vectors|v\d+\.index)|model\.json")
_FIRST_DIGITS = re.compile(r"[0-9a-f]{2}")
_LITTER = re.compile(r"\..*\.tmp|\.nfs[0-9a-f]+|\.DS_Store|\._.*")
"""Unfinished files, and what file systems and file managers leave anywhere."""
_LONGEST_DESCRIPTION = 100


@dataclass(frozen=True)
class Item:
    """One model's outputs, a part of the cache, or something else that lies there."""

    name: str
    description: str
    paths: Sequence[Path]

    def size_and_date(self) -> tuple[int, float]:
        """Its bytes, and the time of the latest change in it."""
        size, date, waiting = 0, 0.0, [str(path) for path in self.paths]
        while waiting:
            path = waiting.pop()
            with suppress(OSError):  # another user's, or just deleted
                stat = os.lstat(path)
                date = max(date, stat.st_mtime)
                if _is_folder(path):
                    waiting += [entry.path for entry in os.scandir(path)]
                else:
                    size += stat.st_size
        return size, date


class CacheContents:
    """A cache folder's items. Only a folder with the harness's own layout counts as the harness's."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._strangers: dict[Path, Path] = {}
        """For a folder that would otherwise be the harness's, the first thing in it that is not."""
        stores = self._inside("outputs", f"v{FORMAT_VERSION}")
        sections, tuned = self._inside("data", "v1"), self._inside("tuned")
        self.half_deleted = [
            path
            for path in (*stores, *sections, *tuned, *self._inside())
            if DELETING.fullmatch(path.name) and _is_folder(path)
        ]
        self.models = [
            Item(path.name, _model_in(path), [path])
            for path in stores
            if _FINGERPRINT.fullmatch(path.name) and self._is_own(path, _NAME_IN_A_STORE)
        ]
        own = {
            "data": [path for path in sections if self._is_own(path, _FIRST_DIGITS, _HASHED_NAME)],
            "tuned": [path for path in tuned if path.name == "v1" and self._is_own(path, _HASHED_NAME)],
            "hashes": [path for path in [root / "hashes"] if self._is_own(path, _HASHED_NAME)],
        }
        self.parts = [Item(name, PARTS[name], paths) for name, paths in own.items() if paths]
        known = {path for item in (*self.models, *self.parts) for path in item.paths}
        self.others = list(self._others(root, known | {root / in_use.FOLDER}))

    def _is_own(self, folder: Path, *levels: re.Pattern[str]) -> bool:
        """Whether it is a folder with only such names, level by level."""
        if folder in self.half_deleted or not _is_folder(folder):
            return False
        if stranger := next(_strangers_in(folder, levels), None):
            self._strangers[folder] = stranger
        return stranger is None

    def _inside(self, *names: str) -> list[Path]:
        steps = [self._root.joinpath(*names[: depth + 1]) for depth in range(len(names))]
        return _children(self._root.joinpath(*names)) if all(map(_is_folder, steps)) else []

    def _others(self, folder: Path, known: set[Path]) -> Iterator[Item]:
        for path in _children(folder):
            name = path.relative_to(self._root).as_posix()
            if path in known:
                continue
            if path.is_symlink():
                yield Item(name, "a link, which prune neither follows nor deletes", [path])
            elif path in self.half_deleted:
                yield Item(name, "half deleted; the next prune finishes that", [path])
            elif path in self._strangers:
                stranger = self._strangers[path].relative_to(path).as_posix()
                yield Item(name, f"never pruned, since {stranger} in it is not the cache's", [path])
            elif name in ("outputs", "data", "tuned", f"outputs/v{FORMAT_VERSION}", "data/v1"):
                yield from self._others(path, known)
            else:
                yield Item(name, "unknown to this release, and never pruned", [path])


def _is_folder(path: str | Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)  # noqa: PTH112, PTH114


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def _strangers_in(folder: Path, levels: Sequence[re.Pattern[str]]) -> Iterator[Path]:
    names, *deeper = levels
    for path in _children(folder):
        if not names.fullmatch(path.name):
            if not _LITTER.fullmatch(path.name):
                yield path
        elif deeper and _is_folder(path):
            yield from _strangers_in(path, deeper)
        elif deeper:
            yield path


def _model_in(folder: Path) -> str:
    """The model's name or, for a folder from before names were kept, its plugin and settings."""
    path = folder / "model.json"
    try:
        record = {} if path.is_symlink() else json.loads(path.read_bytes())
        settings = (record.get("settings") or {}).items()
        words = record.get("name") or " ".join([record.get("plugin", ""), *(f"{k}={v}" for k, v in settings)])
        if "tuned_from" in record:
            words = f"tuned from {record['tuned_from'][:12]} {words}"
        return words.strip()[:_LONGEST_DESCRIPTION] or "unknown"
    except (OSError, ValueError, AttributeError, TypeError):
        return "unknown"
