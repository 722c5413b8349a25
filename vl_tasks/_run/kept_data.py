"""The data of tasks, kept from one model to the next by a suite or a sweep."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from dataclasses import replace

from vl_tasks._data.loading import TaskData
from vl_tasks._spec.task import Task


class KeptData:
    """The outcome of each step that prepares a task, under all that the model has decided about that step."""

    def __init__(self) -> None:
        self._outcomes: dict[Hashable, TaskData] = {}

    def get(self, key: Hashable, prepare: Callable[[], TaskData]) -> TaskData:
        """A copy that the caller may cut down. It shares the rows, and the paths and hashes of their media."""
        if key not in self._outcomes:
            self._outcomes[key] = prepare()
        return _copy(self._outcomes[key])


def rows_key(task: Task, variables: Collection[str]) -> Hashable:
    """Two prompts need the same rows unless one names a column that is read only for its sake."""
    if task.example_count:  # the prompt's variables tell examples apart
        return task.name, frozenset(variables)
    always_read = {name for name, column in task.columns.items() if not column.one_of}
    return task.name, frozenset(variables).difference(always_read, task.kind.prompt_variables)


def _copy(data: TaskData) -> TaskData:
    return replace(
        data,
        training=_copy(data.training) if data.training else None,
        examples=_copy(data.examples) if data.examples else None,
    )
