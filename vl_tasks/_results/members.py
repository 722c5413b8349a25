"""What a run's files say about the members of a group: their shares in its mean, and their images."""

from __future__ import annotations

import fnmatch
import posixpath
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from vl_tasks._base.files import hash_value
from vl_tasks._data.sources import is_url
from vl_tasks._stats.groups import Images

Document = Mapping[str, Any]
Line = Mapping[str, Any]


def task_shares(document: Document, name: str) -> dict[str, float]:
    """The share of each task in a group's mean, through any groups inside it."""
    if (members := document["group_subtasks"].get(name)) is None:
        return {name: 1.0}
    is_weighted = document["configs"][name]["aggregate"] == "weighted_mean"
    weights = [document["n-samples"][member]["effective"] if is_weighted else 1 for member in members]
    shares: dict[str, float] = defaultdict(float)
    for member, weight in zip(members, weights, strict=True):
        for task, share in task_shares(document, member).items():
            shares[task] += share * weight / sum(weights)
    return shares


def cluster_of(line: Line) -> Hashable:
    """Samples files that predate `cluster` have the image's name."""
    return line.get("cluster", line["inputs"].get("image", ("row", line["id"])))


def has_image_keys(line: Line) -> bool:
    return isinstance(line.get("details", {}).get("image_keys"), list)


def images_of(document: Document, task: str, lines: Sequence[Line]) -> Images:
    """A row without an image is shared only with copies of itself."""
    # Without the files, as in `score`, one member's keys can be of contents and another's of addresses.
    had_no_files = not document["media_hashes"].get(task)
    images = []
    for line in lines:
        keys: list[Hashable] = list(map(str, line["details"]["image_keys"])) if has_image_keys(line) else []
        if had_no_files or not has_image_keys(line):
            keys += _inferred_keys(document, task, line)
        keys = keys or [hash_value([line["id"], line["inputs"], line["target"]])]
        images.append([(task, cluster_of(line)), *keys])
    return images


def _inferred_keys(document: Document, task: str, line: Line) -> list[Hashable]:
    """From the images' names: equal addresses, or equal places in equal lists of files."""
    names = [value for column, value in line["inputs"].items() if "image" in column or "video" in column]
    keys: list[Hashable] = [_address(document, task, name) for name in names if isinstance(name, str)]
    if keys and (all_files := document["media_hashes"].get(task)):
        keys.append((all_files, "cluster", cluster_of(line)))
    return keys


def _address(document: Document, task: str, name: str) -> str:
    """The record lacks the task file's folder, so that of the data file stands in for it."""
    if is_url(name):
        return name
    roots = document["configs"][task]["dataset"].get("media_root", ())
    root: Document = next((each for each in roots if fnmatch.fnmatchcase(name, each.get("match", "*"))), {})
    path = root.get("path") or root.get("local") or ""
    folder = "" if is_url(path) else posixpath.dirname(document["sources"].get(task, task))
    return posixpath.normpath(
        posixpath.join(folder, path, root.get("file", ""), root.get("member", ""), name)
    )
