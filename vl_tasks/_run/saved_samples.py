"""Random samples in `score`: saved answers that are one, and `--sample` on the answers to a whole task."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

from vl_tasks._base.errors import UsageError, count_of
from vl_tasks._base.progress import log
from vl_tasks._data.loading import TaskData
from vl_tasks._interfaces.rows import Answer, SampleMark
from vl_tasks._readers.formats import format_of, read_jsonl
from vl_tasks._results.record import Sampling, as_mapping
from vl_tasks._results.results import TaskResult
from vl_tasks._run.lines import context_hash
from vl_tasks._run.sampling import NotSampled, TaskSample, as_sampled, check_sampling, for_a_sample
from vl_tasks._spec.task import Task


class SavedRows(NamedTuple):
    """What is scored."""

    task: Task
    data: TaskData
    answers: Sequence[Answer]
    finished: Callable[[TaskResult], TaskResult]
    """Marks the result as sampled, if it is."""


def saved_rows(
    task: Task, path: Path, data: TaskData, answers: Sequence[Answer], size: int | None, seed: int
) -> SavedRows:
    """The rows and answers that were joined from `path`, or a sample of `size` of them. May raise `NotSampled`."""
    is_scored = not task.spec.predict_only
    if size is not None:
        if data.is_partial:
            raise NotSampled(f"--sample draws from all rows, and {path} answers only some. Leave it out.")
        sample = TaskSample(task, data, seed, size, is_scored=is_scored)
        drawn = [answers[row] for row in sample.rows]
        whole_context = context_hash(task, data.samples)
        for answer in drawn:
            # Its kind promises that an answer given among all rows also holds in a sample.
            if answer.details.get("context") == whole_context:
                answer.details.pop("context", None)
        return SavedRows(sample.task, sample.data(), drawn, sample.finished)
    if mark := _saved_mark(path):
        if mark["rows"] == len(data.samples):
            check_sampling(task, data, is_scored=is_scored)
            data.skipped = mark["skipped"]  # `--skip_missing` has also counted the rows that were not drawn
            sampling = Sampling(mark["seed"], mark["size"], mark["drawn_from"], mark["precision"])
            return SavedRows(for_a_sample(task), data, answers, partial(as_sampled, task, sampling=sampling))
        log.warning(
            "%s: %s scored, and the sample had %d, so this counts as no random sample.",
            *(path, count_of(len(data.samples), "row is", "rows are"), mark["rows"]),
        )
    return SavedRows(task, data, answers, lambda result: result)


def _saved_mark(path: Path) -> SampleMark | None:
    """How the lines of a samples file were drawn, as its first line says."""
    if format_of(path) != "jsonl":
        return None
    with closing(read_jsonl(path)) as lines:
        first = as_mapping(next(lines, None))
    if "format_version" not in first or "sampled" not in first:
        return None
    mark = as_mapping(first["sampled"])
    has_counts = all(
        isinstance(mark.get(key), int) for key in ("seed", "size", "drawn_from", "rows", "skipped")
    )
    if not (has_counts and isinstance(mark.get("precision", ""), float | int | None)):
        raise UsageError(f"{path}: row 1: 'sampled' is not as vl-harness writes it.")
    return cast("SampleMark", mark)
