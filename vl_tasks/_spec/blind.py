"""`--blind` gives each task and group a twin, whose model sees no image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from vl_tasks._base.errors import UsageError
from vl_tasks._spec.catalog import Group, Selection
from vl_tasks._spec.task import Task


def with_blind_twins(selection: Selection, tasks: Sequence[Task]) -> list[Task]:
    """The tasks, each with its twin for `--blind`. The groups' twins are added to the selection."""
    names = {*(task.name for task in tasks), *selection.groups}
    if taken := names & {*map(_twin, names)}:
        raise UsageError(f"--blind: there is already a task named '{min(taken)}'.")
    selection.required |= {*map(_twin, selection.required)}
    selection.groups |= {
        _twin(name): Group(
            group.spec.model_copy(update={"published": ()}),
            tuple(map(_twin, group.members)),
            blind_twin_of=name,
        )
        for name, group in selection.groups.items()
    }
    both = []
    for task in tasks:
        spec = task.spec.model_copy(update={"task": _twin(task.name), "published": ()})
        both += [task, replace(task, spec=spec, blind_twin_of=task.name)]
    return both


def _twin(name: str) -> str:
    return f"{name}_blind"
