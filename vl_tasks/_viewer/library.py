"""The runs that are being viewed. A task is opened when it is first needed."""

from __future__ import annotations

import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from vl_tasks._base.errors import UsageError
from vl_tasks._base.files import file_state
from vl_tasks._registry import Registry
from vl_tasks._results.runs import Run
from vl_tasks._spec.schema import NAME_PATTERN
from vl_tasks._types.statistics import Indices
from vl_tasks._viewer.conversations import SentRequests
from vl_tasks._viewer.files import SavedFiles
from vl_tasks._viewer.index import SampleIndex
from vl_tasks._viewer.scenes import Scenes
from vl_tasks._viewer.task_data import DataPlaces

_TASKS_OPENED_AHEAD = 8


class OpenTask:
    """One task of one run."""

    def __init__(self, run: Run, name: str, registry: Registry, places: DataPlaces) -> None:
        if not re.fullmatch(NAME_PATTERN, name):  # it becomes a part of paths
            raise UsageError(f"{run.file} is damaged: '{name}' cannot be the name of a task.")
        self.run, self.record = run, run.record.task(name)
        self.index = SampleIndex(run.folder / "samples" / f"{name}.jsonl", self.record)
        files = SavedFiles(run.folder, self.record)
        self.scenes = Scenes(run, self.record, files, registry, places)
        self.requests = SentRequests(run.folder, self.record, files)
        self._rows_in: dict[OpenTask, Indices] = {}

    def rows_in(self, other: OpenTask) -> Indices:
        """For each row, its number in the other run, or -1."""
        if other not in self._rows_in:
            self._rows_in[other] = self.index.rows_in(other.index)
        return self._rows_in[other]


class Library:
    """Runs, as their folders were at one moment. They are numbered from 1."""

    def __init__(self, paths: Sequence[str | Path], places: DataPlaces) -> None:
        self.runs, self._places = Run.open_all(paths), places
        self._states = self._present_states()
        self.task_names = list(dict.fromkeys(task.name for run in self.runs for task in run.record.tasks))
        self._tasks: dict[tuple[int, str], OpenTask] = {}
        self._locks: dict[tuple[int, str], threading.Lock] = {}

    @cached_property
    def _registry(self) -> Registry:
        return Registry()

    def _present_states(self) -> list[str]:
        return [file_state(run.file) for run in self.runs]

    def refreshed(self) -> Library:
        """Itself, unless a run has been saved again. A folder that is gone stays as it was."""
        with suppress(OSError):
            if self._present_states() != self._states:
                return Library([run.folder for run in self.runs], self._places)
        return self

    def numbers_with(self, task: str) -> list[int]:
        """The runs that have this task."""
        names = ({each.name for each in run.record.tasks} for run in self.runs)
        return [number for number, own in enumerate(names, 1) if task in own]

    def task(self, number: int, name: str) -> OpenTask:
        with self._locks.setdefault((number, name), threading.Lock()):
            if (number, name) not in self._tasks:
                self._tasks[number, name] = OpenTask(
                    self.runs[number - 1], name, self._registry, self._places
                )
            return self._tasks[number, name]

    def open_ahead(self) -> None:
        """Opens the largest tasks before a page asks for them."""
        sizes = {task.name: task.rows for run in self.runs for task in run.record.tasks}
        for name in sorted(sizes, key=lambda name: -sizes[name])[:_TASKS_OPENED_AHEAD]:
            for number in self.numbers_with(name)[:2]:
                with suppress(UsageError):  # its page will say so
                    self.task(number, name)
