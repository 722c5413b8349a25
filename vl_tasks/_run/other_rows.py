"""A task's rows that are not scored: those to train on, and its few-shot examples."""

import copy
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

from vl_tasks._base.errors import HarnessError, count_of
from vl_tasks._base.templates import template
from vl_tasks._data.data_folders import DataFolders
from vl_tasks._data.fetching import SKIP_MISSING_ADVICE
from vl_tasks._data.loading import TaskData, load_samples
from vl_tasks._spec.document import Document
from vl_tasks._spec.task import Task
from vl_tasks._types.sample import Sample

_SPARE_EXAMPLES = 1
"""For a scored row that is itself among the examples."""
_ROWS_READ_FOR_EACH = 20
"""Several rows may ask the same question, which is then one example."""


def with_other_rows(task: Task, key: Literal["train", "fewshot"], label: str) -> Task:
    """The task over the rows under that key. Without a place of their own they are another split of `dataset`."""
    spec, document = task.spec, task.document
    part = spec.train if key == "train" else spec.fewshot
    assert part is not None
    assert part.dataset is not None
    dataset, columns = part.dataset, part.columns
    if not (dataset.path or dataset.local):
        changes = {name: getattr(dataset, name) for name in (*dataset.model_fields_set, "rows")}
        dataset, columns = spec.dataset.model_copy(update=changes), spec.columns | columns
    elif "columns" not in part.model_fields_set and dataset.format == spec.dataset.format:
        columns = spec.columns
    origins = {**document.origins, **{inner: at for inner, at in document.part(key).origins.items() if inner}}
    update = {"task": f"{spec.task} ({label})", "dataset": dataset, "columns": columns, "local_layouts": ()}
    update["group_by"] = {}
    return replace(task, spec=spec.model_copy(update=update), document=Document(document.data, origins))


def load_examples(task: Task, data_folders: DataFolders, variables: Collection[str]) -> TaskData | None:
    """The first distinct rows of `fewshot.dataset`, if the task has examples. `variables` are those of its prompt."""
    fewshot = task.spec.fewshot
    if not (fewshot and fewshot.n):
        return None
    wanted = fewshot.n + _SPARE_EXAMPLES
    # With a copy of the kind, so that what it notes of the examples does not replace what it knows of the rows.
    data = load_samples(
        replace(with_other_rows(task, "fewshot", "examples"), translation=None, kind=copy.copy(task.kind)),
        data_folders,
        enough=wanted * _ROWS_READ_FOR_EACH,
        variables={*variables, *(template(fewshot.reply).variables if fewshot.reply else ())},
    )
    by_question: dict[Hashable, Sample] = {}
    for row in data.samples:
        by_question.setdefault((*row.media, *(str(row.values.get(name)) for name in sorted(variables))), row)
        if len(by_question) == wanted:
            break
    if len(by_question) < fewshot.n:
        raise task.document.error(
            ("fewshot",),
            f"{fewshot.n} examples are wanted, but {data.table.label} has "
            f"{count_of(len(by_question), 'distinct row')}.",
        )
    data.keep(list(by_question.values()))
    return data


@contextmanager
def without_advice_to_skip() -> Iterator[None]:
    """A context for fetching the examples' media. No flag skips an example, since that would change every prompt."""
    try:
        yield
    except HarnessError as error:
        error.args = (str(error).replace(SKIP_MISSING_ADVICE, ""),)
        raise
