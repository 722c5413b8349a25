"""Asks a row's kind what to show of it, as the report does, long after the run.

The kind first gets a sample made from the row's line. Only if that will not do is the dataset read again.
"""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from functools import cached_property

from vl_tasks._base.errors import HarnessError, describe
from vl_tasks._base.progress import log
from vl_tasks._interfaces.kind import Kind
from vl_tasks._interfaces.rows import MODEL_ERROR, SampleLine
from vl_tasks._interfaces.views import Picture
from vl_tasks._registry import Registry
from vl_tasks._results.gallery import Example
from vl_tasks._results.page import read_gallery
from vl_tasks._results.record import TaskRecord
from vl_tasks._results.runs import Run
from vl_tasks._spec.task import Task
from vl_tasks._types.media import Media, MediaList, by_name
from vl_tasks._types.sample import Sample
from vl_tasks._viewer.files import SavedFiles
from vl_tasks._viewer.task_data import DataPlaces, TaskRows, task_of


@dataclass
class Scene:
    """What there is to show of one row."""

    sample: Sample
    pictures: Sequence[Picture]
    """A file that is gone, or has changed, has no `path`."""
    fields: Mapping[str, object]
    is_whole: bool = True
    """False if the kind failed, or asked for a column that the sample lacks."""
    are_pictures_whole: bool = True
    is_pending: bool = False
    """The dataset is still being read."""
    problems: list[str] = field(default_factory=list)

    @property
    def lacks_files(self) -> bool:
        return any(picture.media.path is None for picture in self.pictures)


class _SavedValues(Mapping[str, object]):
    """A row's inputs. It notes whether anyone asks for one of the columns that lines leave out."""

    def __init__(self, values: Mapping[str, object], unsaved: Collection[str]) -> None:
        self._values, self._unsaved, self.was_lacking = values, unsaved, False

    def __getitem__(self, column: str) -> object:
        self.was_lacking |= column in self._unsaved
        return self._values[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class Scenes:
    """Those of one task of one run."""

    def __init__(
        self, run: Run, record: TaskRecord, files: SavedFiles, registry: Registry, places: DataPlaces
    ) -> None:
        self._run, self._record, self._files, self._places = run, record, files, places
        self._lock = threading.Lock()
        self._reading: Future[TaskRows] | None = None
        self._task: Task | None = None
        self._why_no_task = ""
        try:
            self._task = task_of(run, record, self._files.header, registry)
        except Exception as error:  # a plugin's kind may raise anything
            self._why_no_task = f"Boxes, masks and points cannot be drawn: {_reason(error)}"

    @property
    def size_columns(self) -> Sequence[str]:
        return self._task.kind.size_columns if self._task else ()

    @cached_property
    def examples(self) -> Mapping[str, Example]:
        """The report's few samples by id. They have small copies of their photos."""
        saved = read_gallery(self._run.folder, self._record.name)
        return {each["id"]: each for each in (*saved["worst"], *saved["best"])} if saved else {}

    def of(self, line: SampleLine, deadline: float) -> Scene:
        """Waits for the dataset until the `deadline` on `time.monotonic`, at the longest."""
        sample = self._saved_sample(line)
        if self._task is None:
            return _without_kind(sample, line, [self._why_no_task])
        scene = _ask(self._task.kind, sample, line)
        if scene.is_whole and not scene.lacks_files:
            return scene
        reading = self._start_reading(self._task)
        if not wait([reading], max(0, deadline - time.monotonic())).done:
            return replace(scene, is_pending=True, problems=[])
        if error := reading.exception():
            return replace(scene, problems=[f"The task's data cannot be read again: {_reason(error)}"])
        return self._from_dataset(reading.result(), line) or replace(
            scene, problems=["Some rows are no longer in the task's data as they were run."]
        )

    def media_named(self, unique_name: str) -> Media:
        """Any file of the task, such as a hit of a search."""
        media = self._files.media(unique_name)
        if media.path is None and self._task:
            reading = self._start_reading(self._task)
            if (
                reading.done()
                and not reading.exception()
                and (found := reading.result().media_named(unique_name))
            ):
                return self._located(reading.result(), found)
        return media

    def _start_reading(self, task: Task) -> Future[TaskRows]:
        with self._lock:
            folders = self._places.folders(self._run, self._files.header)
            self._reading = self._reading or TaskRows.read_meanwhile(task, self._record, folders)
            return self._reading

    def _saved_sample(self, line: SampleLine) -> Sample:
        columns = self._task.columns if self._task else {}
        namesakes = self._files.header.get("namesakes", {}).get(str(line["id"]), {})
        values = dict(line["inputs"])
        for name, value in line["inputs"].items():
            names = namesakes.get(name) or (value if isinstance(value, list) else [value])
            if name in columns:
                is_media = columns[name].is_image or columns[name].is_video
            else:
                is_media = all(
                    isinstance(each, str) and each in self._files.by_name for each in names if each
                )
            if is_media and any(names):
                files = [self._files.media(each) if each else None for each in names]
                values[name] = MediaList(files) if isinstance(value, list) else files[0]
        unsaved = {name for name, column in columns.items() if column.is_target or column.is_shared}
        return Sample(line["id"], _SavedValues(values, unsaved), f"id {line['id']}")

    def _from_dataset(self, rows: TaskRows, line: SampleLine) -> Scene | None:
        """`None` if the dataset has no row with this id and these inputs."""
        if (sample := rows.sample(line["id"])) is None:
            return None
        kind = rows.task.kind
        translated = kind.translated_columns if self._record.translated_into else ()
        for name, saved in line["inputs"].items():
            now = json.loads(json.dumps(by_name(sample.values.get(name)), default=str))
            if name not in translated and now != saved:
                return None
        own = {name: line["inputs"][name] for name in translated if name in line["inputs"]}
        located = {media: self._located(rows, media) for media in sample.media}
        for name, value in sample.values.items():
            if isinstance(value, Media):
                own[name] = located[value]
            elif type(value) is MediaList:
                own[name] = MediaList(each and located[each] for each in value)
        scene = _ask(kind, replace(sample, values={**sample.values, **own}), line)
        # A kind may also picture a file of a shared list, such as a candidate.
        scene.pictures = [
            each if each.media in located.values() else replace(each, media=self._located(rows, each.media))
            for each in scene.pictures
        ]
        return scene

    def _located(self, rows: TaskRows, media: Media) -> Media:
        """A copy that lies where the run read it, or else where the dataset has it now, or nowhere."""
        copy = self._files.media(media.unique_name)
        if copy.path is None:
            try:
                rows.locate(media)
            except HarnessError as error:
                log.debug("%s is not at hand:", media.name, exc_info=error)
            if self._files.is_as_saved(media):
                return Media(copy.name, media.path, span=media.span, is_video=media.is_video)
        return copy


def _ask(kind: Kind, sample: Sample, line: SampleLine) -> Scene:
    """A fault of the kind costs that part of the scene."""
    scene = _without_kind(sample, line, [])
    is_saved = isinstance(sample.values, _SavedValues)
    try:
        # The default only takes the targets out, and a saved sample has none.
        if not (is_saved and type(kind).report_pictures is Kind.report_pictures):
            scene.pictures = list(kind.report_pictures(sample, line))
    except Exception as error:
        scene.problems.append(f"The kind's report_pictures failed: {_reason(error)}")
    scene.are_pictures_whole = not (scene.problems or _was_lacking(sample))
    try:
        if MODEL_ERROR not in line["details"]:
            scene.fields = dict(kind.report_fields(sample, line))
    except Exception as error:
        scene.problems.append(f"The kind's report_fields failed: {_reason(error)}")
    scene.is_whole = not (scene.problems or _was_lacking(sample))
    return scene


def _was_lacking(sample: Sample) -> bool:
    return isinstance(sample.values, _SavedValues) and sample.values.was_lacking


def _without_kind(sample: Sample, line: SampleLine, problems: list[str]) -> Scene:
    answer = line["output"] if line["prediction"] is None else line["prediction"]
    fields = {"answer": answer, "error": line["details"].get(MODEL_ERROR), "target": line["target"]}
    pictures = [Picture(media) for media in sample.media]
    return Scene(sample, pictures, fields, are_pictures_whole=not problems, problems=problems)


def _reason(error: BaseException) -> str:
    log.debug("The viewer leaves something out:", exc_info=error)
    return describe(error) if isinstance(error, HarnessError) else f"{type(error).__name__}: {error}."
