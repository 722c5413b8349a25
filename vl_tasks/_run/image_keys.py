"""Keys that tell which images the tasks of a group have in common. A name alone cannot."""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from vl_tasks._base.files import hash_value
from vl_tasks._base.progress import in_parallel
from vl_tasks._data.loading import TaskData
from vl_tasks._data.sources import Location, is_url
from vl_tasks._spec.task import Task
from vl_tasks._types.media import Media
from vl_tasks._types.sample import Sample

_KEY_LENGTH = 16


def image_keys(task: Task, data: TaskData, samples: Sequence[Sample]) -> list[list[str]]:
    """A key for each image and video of these rows: a hash of the file, or of its address if it is not at hand."""
    targets = [name for name, column in task.columns.items() if column.is_target]
    by_row = [
        [media for media in sample.media if not any(media is sample.values.get(name) for name in targets)]
        for sample in samples
    ]
    distinct = list(dict.fromkeys(media for own in by_row for media in own))
    absent = [media.name for media in distinct if media.path is None and not is_url(media.name)]
    paths, addresses = _look_for(absent, data.table.media_roots)
    at_hand = [media for media in distinct if media.path is not None or media.name in paths]
    keys = {media: hash_value(addresses.get(media.name, media.name)) for media in {*distinct} - {*at_hand}}

    def identify(media: Media) -> None:
        if media.path is not None:
            # Through a copy, so that only the files that a model got have a known key.
            keys[media] = media.known_key or _key_of(media, media.path)
        else:
            keys[media] = _key_of(media, paths[media.name])

    in_parallel(identify, at_hand, f"{task.name}: hashing images")
    return [[keys[media][:_KEY_LENGTH] for media in own] for own in by_row]


def _key_of(media: Media, path: Path) -> str:
    return Media(media.name, path, media.first_row, is_video=media.is_video).key


def _look_for(
    names: Sequence[str], roots: Sequence[tuple[str, Location]]
) -> tuple[Mapping[str, Path], Mapping[str, str]]:
    """The files that lie in a local folder, and where each name would be fetched from."""
    paths: dict[str, Path] = {}
    addresses: dict[str, str] = {}
    for pattern, place in roots:
        served = [name for name in names if name not in paths and fnmatch.fnmatchcase(name, pattern)]
        paths |= {name: path for name, path in zip(served, place.loose_files(served), strict=True) if path}
        source = place.source
        local = (place.folder / (source.path or source.local or "") / (source.file or "")).resolve()
        root = place.url or place.hub_id or local
        for name in served:
            addresses.setdefault(name, os.path.normpath(f"{root}/{source.member or ''}/{name}"))
    return paths, addresses
