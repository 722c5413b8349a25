"""Keeps old caches and task files working with sources that a plugin first released without a `revision`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from vl_tasks._readers.formats import load_json
from vl_tasks._spec.schema import Source
from vl_tasks._spec.task import Task

S = TypeVar("S", bound=Source)


def late_pins(task: Task) -> dict[str, str]:
    """The repository of each commit that a plugin lists in `pinned_later.json`, in its folder of tasks."""
    files = [folder / "pinned_later.json" for folder in task.registry.task_folders]
    return {commit: name for file in files if file.is_file() for commit, name in load_json(file).items()}


def without_stray_pins(task: Task, pins: Mapping[str, str]) -> Task:
    """The task without such a commit where it inherited one by `include`, but names another `path`."""
    dataset = task.spec.dataset
    roots = tuple(_without_stray_pin(root, pins) for root in dataset.media_root)
    own = _without_stray_pin(dataset, pins).model_copy(update={"media_root": roots})
    if (own.revision, roots) == (dataset.revision, dataset.media_root):
        return task
    return replace(task, spec=task.spec.model_copy(update={"dataset": own}))


def _without_stray_pin(source: S, pins: Mapping[str, str]) -> S:
    if source.revision and source.revision in pins and pins[source.revision] != source.path:
        return source.model_copy(update={"revision": None})
    return source
