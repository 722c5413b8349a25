"""Keeps what a reader has learnt about a large file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from vl_tasks._base.cache import can_keep
from vl_tasks._base.files import file_state, json_bytes, write_atomically

T = TypeVar("T")


def cached_index(path: Path, cache_dir: Path, build: Callable[[Path], T], name: str = "index") -> T:
    """The JSON data that `build(path)` gives, kept in the cache under `name` until the file changes."""
    saved = cache_dir / "hashes" / f"{file_state(path)}.{name}.json"
    try:
        return json.loads(saved.read_bytes())
    except (OSError, ValueError):
        index = build(path)
    if can_keep(saved):
        write_atomically(saved, json_bytes(index))
    return index
