"""The files beside a task's samples that only the viewer reads: where its media lie, and what was sent for each row.

Each is JSON Lines, and starts with a header. No score rests on them.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from vl_tasks._base.files import atomic_writer, hash_value, json_bytes
from vl_tasks._data.loading import TaskData
from vl_tasks._data.spooled_samples import media_of
from vl_tasks._results.record import TaskRecord
from vl_tasks._spec.task import Task
from vl_tasks._types.media import Media, MediaList
from vl_tasks._types.messages import Role

VERSION = 1
AS_IN_THE_SAMPLES = "plain"
"""The line of a row whose one request was its image and the prompt that its sample line has."""

_FILES_ON_A_LINE = 1000

Section = Literal["media", "requests"]


class SavedFile(TypedDict):
    """An image or video, and where the run read it."""

    name: str
    """Its `Media.unique_name`."""
    path: NotRequired[str]
    """It may be relative to the `working_folder` in the header of the task's media."""
    key: NotRequired[str]
    span: NotRequired[tuple[int, int]]
    is_video: NotRequired[bool]
    frames: NotRequired[int]
    """In a conversation, how many frames of a video were sent."""
    window: NotRequired[tuple[float, float | None]]


class SavedTurn(TypedDict):
    role: Role
    parts: list[str | SavedFile]


class SavedRequest(TypedDict):
    """One request about a row, and what came back."""

    turns: list[SavedTurn | int]
    """A number is a place in the header's `turns`."""
    scored_text: NotRequired[str]
    reply: NotRequired[str | float]


@dataclass(frozen=True)
class SideFile:
    """What there is to save in one of these files."""

    header: Mapping[str, object]
    lines: Iterable[object]


def saved_file(media: Media) -> SavedFile:
    """Reads nothing, so a file that the run did not hash has no key."""
    saved = SavedFile(name=media.unique_name)
    if (path := media.path_text) is not None:
        saved["path"] = path
    if media.known_key:
        saved["key"] = media.known_key
    if media.span:
        saved["span"] = media.span
    if media.is_video:
        saved["is_video"] = True
    return saved


def media_file(task: Task, data: TaskData) -> SideFile:
    """The images and videos, a list on each line, after what it takes to read the task's rows again."""
    files, folders, origin = media_of(data.samples), data.data_folders, task.document.origin
    moves = [key for key in task.document.origins if key and origin(*key).folder != origin(*key[:-1]).folder]
    header = {
        "folders": [[key, str(origin(*key).folder.absolute())] for key in [(), *moves]],
        "working_folder": str(Path.cwd()),
        "cache_dir": str(folders.cache_dir),
        "data_dir": folders.data_dir and str(folders.data_dir),
        "namesakes": dict(_namesakes(data)) if any(media.namesakes for media in files) else {},
    }
    starts = range(0, len(files), _FILES_ON_A_LINE)
    return SideFile(header, ([*map(saved_file, files[at : at + _FILES_ON_A_LINE])] for at in starts))


def _namesakes(data: TaskData) -> Iterator[tuple[str, dict[str, list[str | None]]]]:
    """By id and column, the unique names of a row's files, where the names in its line fit several."""
    for sample in data.samples:
        if not any(media.namesakes for media in sample.media):
            continue
        names: dict[str, list[str | None]] = {}
        for column, cell in sample.values.items():
            if isinstance(cell, Media):
                names[column] = [cell.unique_name]
            elif type(cell) is MediaList:
                names[column] = [media.unique_name if media else None for media in cell]
        yield str(sample.id), names


def path_of(folder: Path, section: Section, task: str) -> Path:
    return folder / section / f"{task}.jsonl"


def save(folder: Path, section: Section, task: TaskRecord, content: SideFile | None) -> None:
    """Writes the file, or without `content` removes that of an earlier run."""
    path = path_of(folder, section, task.name)
    if content is None:
        path.unlink(missing_ok=True)
        return
    with atomic_writer(path) as stream:
        stream.write(json_bytes({"format_version": VERSION, "of": _stamp(task), **content.header}) + b"\n")
        stream.writelines(json_bytes(line) + b"\n" for line in content.lines)


def header_of(folder: Path, section: Section, task: TaskRecord) -> dict[str, Any] | None:
    """`None` if there is no file that this release can read, or if a release without them has run the task since."""
    try:
        with path_of(folder, section, task.name).open("rb") as stream:
            header = json.loads(stream.readline())
        return header if header["format_version"] <= VERSION and header["of"] == _stamp(task) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _stamp(task: TaskRecord) -> str:
    return hash_value([task.config, task.rows_hash, task.media_hash, task.examples_hash])[:12]
