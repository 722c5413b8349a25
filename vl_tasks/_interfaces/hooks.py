"""The hooks of the `vl_harness` entry point group."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from vl_tasks._interfaces.dialect import Dialect
    from vl_tasks._interfaces.exporter import Exporter
    from vl_tasks._interfaces.kind import Kind
    from vl_tasks._interfaces.metric import Metric
    from vl_tasks._interfaces.model import Model
    from vl_tasks._interfaces.tracker import Tracker
    from vl_tasks._types.regions import Parsed

hookspec = pluggy.HookspecMarker("vl_harness")
hookimpl = pluggy.HookimplMarker("vl_harness")


@hookspec
def vl_task_folders() -> Iterable[str | Path]:
    """Folders to search, recursively, for task and group files."""


@hookspec
def vl_kinds() -> Mapping[str, type[Kind]]:
    """Kinds of task, by name."""


@hookspec
def vl_dataset_formats() -> Mapping[str, Callable[..., Iterable[Mapping[str, object]]]]:
    """Readers by name. Each is called as `reader(path, **options)` and yields rows."""


@hookspec
def vl_parsers() -> Mapping[str, Callable[..., Parsed]]:
    """Parsers by name. Each is called as `parser(text, frame, **options)`."""


@hookspec
def vl_dialects() -> Mapping[str, Dialect]:
    """Dialects by name. They share their names with the parsers: a parser is a dialect without prompts."""


@hookspec
def vl_model_families() -> Mapping[str, object]:
    """Families of checkpoints by name, for a model plugin that serves many. It takes those of its own class."""


@hookspec
def vl_metrics() -> Iterable[Metric]:
    """Metrics. A name has to be unique within each kind."""


@hookspec
def vl_exporters() -> Mapping[str, Exporter]:
    """Writers of other harnesses' task files, by the name that `export --to` takes."""


@hookspec
def vl_trackers() -> Mapping[str, Callable[..., Tracker]]:
    """Experiment trackers, by the name that `--tracker` takes. Each is called with the user's options."""


@hookspec(firstresult=True)
def vl_wrap_model(
    model: object, model_args: Mapping[str, Any], model_families: Mapping[str, object]
) -> Model | None:
    """A `Model` for an object in memory that was passed to `evaluate` or a `Suite`, if its type is known."""
