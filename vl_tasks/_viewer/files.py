"""The images and videos of a stored task. A file is used only if it is still the one that the model got."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from vl_tasks._base.errors import UsageError
from vl_tasks._results import side_files
from vl_tasks._results.record import TaskRecord
from vl_tasks._results.side_files import SavedFile
from vl_tasks._types.media import Media


class SavedFiles:
    """What `media/TASK.jsonl` says. A run without that file has none."""

    def __init__(self, folder: Path, task: TaskRecord) -> None:
        self._path = side_files.path_of(folder, "media", task.name)
        self.header = side_files.header_of(folder, "media", task) or {}
        self.by_name = self._read()

    def _read(self) -> Mapping[str, SavedFile]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            if self.header:
                lines = self._path.read_bytes().splitlines()[1:]
                return {each["name"]: each for line in lines for each in json.loads(line)}
        return {}

    def media(self, unique_name: str) -> Media:
        """It has a `path` only if the file is at hand."""
        return self.at_hand(self.by_name.get(unique_name) or SavedFile(name=unique_name))

    def is_as_saved(self, media: Media) -> bool:
        """Whether a file from elsewhere has the content that the run noted, if it noted any."""
        saved = self.by_name.get(media.unique_name)
        return _has_key(media, saved.get("key") if saved else None)

    def at_hand(self, saved: SavedFile) -> Media:
        """The file, with a `path` only if it is there and unchanged."""
        path, span = saved.get("path"), saved.get("span")
        media = Media(
            saved["name"],
            Path(self.header.get("working_folder", ""), path) if path else None,
            span=(span[0], span[1]) if span else None,
            is_video=saved.get("is_video", False),
        )
        if not _has_key(media, saved.get("key")):
            media.path = None
        return media


def _has_key(media: Media, key: str | None) -> bool:
    """A video takes too long to hash, and the key of a part of a shard is its reader's to choose."""
    try:
        if media.path is None or not media.path.is_file():
            return False
        return key is None or media.is_video or media.span is not None or Media("", media.path).key == key
    except (OSError, UsageError):
        return False
