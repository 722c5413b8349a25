"""A stored run's task, made again from its record, and its rows, read again without any download."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from vl_tasks._base.errors import UsageError
from vl_tasks._base.files import default_cache_dir
from vl_tasks._base.templates import template
from vl_tasks._data.data_folders import DataFolders
from vl_tasks._data.fetching import fetch_media
from vl_tasks._data.loading import load_samples
from vl_tasks._data.spooled_samples import media_of
from vl_tasks._registry import Registry
from vl_tasks._results.record import TaskRecord, as_list, as_mapping, as_text
from vl_tasks._results.runs import Run
from vl_tasks._spec.document import Document, Origin
from vl_tasks._spec.schema import TaskSpec, validate
from vl_tasks._spec.task import Task
from vl_tasks._types.media import Media
from vl_tasks._types.sample import Sample

Header = Mapping[str, Any]
"""Of the task's file under `media/`. It is empty for a run that has none."""

# The other general keys say how the model was asked and scored, and may name files, scripts or plugins.
_KEYS_OF_THE_DATA = (
    "task",
    "kind",
    "dataset",
    "columns",
    "local_layouts",
)


@dataclass(frozen=True)
class DataPlaces:
    """`--data_dir` and `--cache_dir`, for data that has moved since the run."""

    data_dir: Path | None = None
    cache_dir: Path | None = None

    def folders(self, run: Run, header: Header) -> DataFolders:
        data_dir = self.data_dir or header.get("data_dir") or as_text(run.record.config.get("data_dir"))
        recorded = Path(header["cache_dir"]) if "cache_dir" in header else None
        cache_dir = self.cache_dir or (recorded if recorded and recorded.is_dir() else default_cache_dir())
        return DataFolders(cache_dir.absolute(), Path(data_dir) if data_dir else None, may_fetch=False)


def task_of(run: Run, record: TaskRecord, header: Header, registry: Registry) -> Task:
    """Raises `UsageError` if its kind is not installed, or no longer takes its options."""
    folders = {tuple(key): Path(folder) for key, folder in header.get("folders", ())}
    if not folders or not folders[()].is_dir():
        folders = {(): _likely_folder(run, record)}
    origins = {key: Origin(str(run.file), folder) for key, folder in folders.items()}
    name, kinds = (
        str(record.config["kind"]),
        registry.seen_from(Document({}, origins).origin("kind").folder).kinds,
    )
    if name not in kinds:
        raise UsageError(f"the kind '{name}' is not installed.")
    options = {key: value for key, value in record.config.items() if key in kinds[name].Options.model_fields}
    keys = {key: value for key, value in record.config.items() if key in _KEYS_OF_THE_DATA}
    document = Document(keys, origins)
    kind = kinds[name](validate(kinds[name].Options, Document(options, origins)))
    return Task(validate(TaskSpec, document), kind, document, registry, trust_remote_code=False)


def _likely_folder(run: Run, record: TaskRecord) -> Path:
    """That of the task's file. A record has paths from where the run was started, mostly above its output."""
    starts = [*run.folder.absolute().parents, Path.cwd()]
    written = as_text(as_mapping(record.config.get("dataset")).get("path")) or ""
    source = Path(record.source)
    ending = Path(written).parts
    if ending and source.parts[-len(ending) :] == ending:
        for start in starts:
            if (start / source).exists():
                return start.joinpath(*source.parts[: -len(ending)])
    return next(_folders_of_task_files(run, starts), Path.cwd())


def _folders_of_task_files(run: Run, starts: list[Path]) -> Iterator[Path]:
    for name in map(str, as_list(run.record.config.get("tasks"))):
        yield from ((start / name).parent for start in starts if (start / name).is_file())


class TaskRows:
    """The rows of a task's dataset as it is now."""

    def __init__(self, task: Task, record: TaskRecord, folders: DataFolders) -> None:
        prompts = (str(source) for source in as_mapping(record.config.get("prompt")).values())
        self.task, self._lock = task, threading.Lock()
        self._data = load_samples(
            task,
            folders,
            with_targets=bool(record.metrics),
            optional_variables={name for source in prompts for name in template(source).variables},
            in_chunks=task.kind.rows_are_independent,
        )
        self._positions = {str(sample.id): row for row, sample in enumerate(self._data.samples)}

    @classmethod
    def read_meanwhile(cls, task: Task, record: TaskRecord, folders: DataFolders) -> Future[TaskRows]:
        """In a thread that does not keep the process from ending, as an executor's would."""
        future: Future[TaskRows] = Future()

        def read() -> None:
            try:
                future.set_result(cls(task, record, folders))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=read, daemon=True).start()
        return future

    def sample(self, identifier: int | str) -> Sample | None:
        with self._lock:
            position = self._positions.get(str(identifier))
            return None if position is None else self._data.samples[position]

    def media_named(self, unique_name: str) -> Media | None:
        with self._lock:
            return self._media.get(unique_name)

    @cached_property
    def _media(self) -> dict[str, Media]:
        return {media.unique_name: media for media in media_of(self._data.samples)}

    def locate(self, media: Media) -> None:
        """Sets the file's path, if it is on this machine."""
        with self._lock:
            if media.path is None:
                fetch_media([media], self._data.table.media_roots)
