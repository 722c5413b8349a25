"""Reads samples files that predate `cluster` or `image_keys`, from the names of their inputs.

The column names here are part of that old format. Nothing else in the results guesses from a column's name.
"""

from __future__ import annotations

import fnmatch
import posixpath
from collections.abc import Hashable, Mapping

from vl_tasks._data.sources import is_url
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._results.record import TaskRecord, as_list, as_mapping, as_text
from vl_tasks._types.json import Json


def cluster_of(line: SampleLine) -> Hashable:
    """The image's name, or else the row itself."""
    return line["inputs"].get("image", ("row", line["id"]))


def image_keys(task: TaskRecord, line: SampleLine, cluster: Hashable) -> list[Hashable]:
    """Keys that are equal for equal addresses, and for equal places in equal lists of files."""
    names = [value for column, value in line["inputs"].items() if "image" in column or "video" in column]
    keys: list[Hashable] = [_address(task, name) for name in names if isinstance(name, str)]
    if keys and task.media_hash:
        keys.append((task.media_hash, "cluster", cluster))
    return keys


def _address(task: TaskRecord, name: str) -> str:
    """Where an image lay. The record lacks the task file's folder, so that of the data file stands in for it."""
    if is_url(name):
        return name
    root = _media_root(task, name)
    path = as_text(root.get("path")) or as_text(root.get("local")) or ""
    folder = "" if is_url(path) else posixpath.dirname(task.source)
    file, member = as_text(root.get("file")) or "", as_text(root.get("member")) or ""
    return posixpath.normpath(posixpath.join(folder, path, file, member, name))


def _media_root(task: TaskRecord, name: str) -> Mapping[str, Json]:
    dataset = as_mapping(task.config.get("dataset"))
    for root in map(as_mapping, as_list(dataset.get("media_root"))):
        if fnmatch.fnmatchcase(name, as_text(root.get("match")) or "*"):
            return root
    return {}
