"""What writes our tasks in the terms of another harness, and what it is told of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vl_tasks._types.requests import Settings


@dataclass(frozen=True, kw_only=True)
class ExportedTask:
    """A task whose rows are written, and which still needs the other harness's own task file."""

    name: str
    """The name to give it there. The name of each file that is written for it has to start with this."""
    version: int | str
    is_partial: bool
    rows: Path
    """A Parquet file. A row has an `id`, a `prompt`, and for `score` the texts to score as `choices`."""
    protocol: str
    """`generate` or `score`."""
    uses_images: bool
    has_prompt: bool
    settings: Settings
    """The settings of its requests."""
    until: Sequence[str]
    """An answer ends before the first of these."""
    metrics: Mapping[str, bool]
    """Whether higher is better, by the name of each metric."""
    functions: str
    """The module for the harness to call. `images(row)` gives a row's images, `process_results(row, answers)` an
    item for each metric, and `aggregate(items)` the metric's value."""


@dataclass(frozen=True, kw_only=True)
class ExportedGroup:
    """A group of exported tasks and groups."""

    name: str
    members: Sequence[str]
    averaged_metrics: Sequence[str]
    """The metrics whose mean over the members is the group's score."""
    is_weighted: bool
    """Whether a member counts by its number of rows."""


class Exporter(ABC):
    """Writes the task files of one other harness, for `vl-harness export --to NAME`."""

    image_marker: str = ""
    """What that harness wants before a prompt, in the place of its image."""

    @abstractmethod
    def write_task(self, task: ExportedTask, folder: Path) -> None:
        """Writes the task's file."""

    @abstractmethod
    def write_group(self, group: ExportedGroup, folder: Path) -> None:
        """Writes the group's file."""

    @abstractmethod
    def read_score(self, answer: object) -> float:
        """The score in what that harness's model answered for one choice. Higher is a better match."""

    @abstractmethod
    def log_usage(self, tasks: Sequence[ExportedTask], folder: Path) -> None:
        """Tells the user how to run the finished export. The names of the tasks are printed after it."""
