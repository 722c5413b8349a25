"""The hooks of the `vl_harness` entry point group."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from vl_tasks._kinds.base import Kind
    from vl_tasks._metrics.base import Metric
    from vl_tasks._model import Model
    from vl_tasks._parsers.base import Parsed

hookspec = pluggy.HookspecMarker("vl_harness")
hookimpl = pluggy.HookimplMarker("vl_harness")


@hookspec
def vl_task_folders() -> Iterable[str | Path]:
    """Folders to search, recursively, for task and group files."""


@hookspec
def vl_kinds() -> Mapping[str, type[Kind]]:
    """Kinds of task, by name."""


@hookspec
def vl_dataset_formats() -> Mapping[str, Callable[..., Iterable[Mapping[str, Any]]]]:
    """Readers by name. Each is called as `reader(path, **options)` and yields rows."""


@hookspec
def vl_parsers() -> Mapping[str, Callable[..., Parsed]]:
    """Parsers by name. Each is called as `parser(text, frame, **options)`."""


@hookspec
def vl_metrics() -> Iterable[Metric]:
    """Metrics. A name has to be unique within each kind."""


@hookspec(firstresult=True)
def vl_wrap_model(model: object, model_args: Mapping[str, Any]) -> Model | None:
    """A `Model` for an object in memory that was passed to `evaluate`, if this plugin knows its type."""
