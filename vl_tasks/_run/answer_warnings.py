"""Warns when a task's answers show that its figures may not mean what they seem to."""

from collections.abc import Mapping, Sequence
from typing import Any

from vl_tasks._kinds.generation import CUT_OFF
from vl_tasks._progress import log
from vl_tasks._spec.task import Task

Line = Mapping[str, Any]


def warn_of_answers(task: Task, lines: Sequence[Line]) -> None:
    """`lines` are the task's sample lines, with their scores."""
    _warn_of_cut_off(task, lines)


def _warn_of_cut_off(task: Task, lines: Sequence[Line]) -> None:
    if count := sum(CUT_OFF in line["counts"] for line in lines):
        log.warning(
            "%s: %d of %d answers were cut off inside their reasoning, and count as wrong. "
            "Raise the token limit of the run, as in --gen_kwargs max_new_tokens=8192.",
            *(task.name, count, len(lines)),
        )
