"""The checks of a task's keys against one another, its kind and the plugins."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from vl_tasks._base.errors import option_problem, unknown_name
from vl_tasks._base.templates import template
from vl_tasks._registry import Registry
from vl_tasks._spec.document import Document, Key
from vl_tasks._spec.schema import Columns, Dataset, TaskSpec
from vl_tasks._types.regions import Frame

if TYPE_CHECKING:
    from vl_tasks._interfaces.kind import Kind


class TaskParts(NamedTuple):
    """What a task is made of."""

    spec: TaskSpec
    kind: Kind
    document: Document
    registry: Registry


def check_task(task: TaskParts) -> None:
    """Raises `UsageError` with the file, the line and the key of the first fault."""
    spec, document = task.spec, task.document
    _check_layout(task, (), spec.dataset, spec.columns)
    for index, layout in enumerate(spec.local_layouts):
        _check_layout(task, ("local_layouts", index), layout.dataset, layout.columns)
    if task.kind.needs_training_rows:
        if spec.train is None:
            raise document.error((), "the key 'train' is missing, as in `train: {dataset: {split: train}}`.")
        _check_layout(task, ("train",), spec.train.dataset, spec.train.columns)
    _check_examples(task)
    _check_prompts(task)
    _check_parser(task)
    is_from_a_flag = document.origin("grader").label.startswith("--")  # which may be meant for other tasks
    if spec.grader and not (task.kind.protocol_has_grader or is_from_a_flag):
        raise document.error(("grader",), "the task's protocol has no grader, so none would be asked.")
    for name, source in spec.group_by.items():
        if "{{" in source:
            _check_template(task, ("group_by", name), source)


def _check_template(task: TaskParts, key: Key, source: str, is_condition: bool = False) -> None:
    try:
        template(source, is_condition=is_condition)
    except ValueError as error:
        raise task.document.error(key, f"{error}.") from error


def _check_layout(task: TaskParts, key: Key, dataset: Dataset, columns: Columns) -> None:
    error, formats = task.document.error, task.registry.formats
    if (
        dataset.format is None
        and not (dataset.path or dataset.local)
        and key not in (("train",), ("fewshot",))
    ):
        raise error((*key, "dataset"), "the key 'path' is missing.")
    if dataset.format is not None and dataset.format not in formats:
        raise error((*key, "dataset", "format"), unknown_name("format", dataset.format, formats))
    if dataset.filter is not None:
        _check_template(task, (*key, "dataset", "filter"), dataset.filter, is_condition=True)
    known = ["id", *task.kind.columns]
    for name, source in columns.items():
        if name not in known:
            raise error((*key, "columns", name), unknown_name(f"{task.spec.kind} column", name, known))
        if isinstance(source, str) and "{{" in source:
            _check_template(task, (*key, "columns", name), source)


def _check_examples(task: TaskParts) -> None:
    fewshot = task.spec.fewshot
    if not (fewshot and fewshot.n):
        return
    if fewshot.dataset is None:
        raise task.document.error(
            ("fewshot",),
            f"{task.spec.task} names no rows to take examples from. Give them as in "
            "`fewshot: {n: 2, dataset: train.jsonl}`, or `dataset: {split: train}`.",
        )
    _check_layout(task, ("fewshot",), fewshot.dataset, fewshot.columns)
    if fewshot.reply is not None:
        _check_template(task, ("fewshot", "reply"), fewshot.reply)


def _check_prompts(task: TaskParts) -> None:
    targets = {name for name, column in task.kind.columns.items() if column.is_target}
    targets |= {source for name in targets for source in _whole_sources(task.spec.columns.get(name, []))}
    for dialect, source in task.spec.prompt.items():
        if dialect not in task.registry.parsers:
            raise task.document.error(
                ("prompt", dialect), unknown_name("dialect", dialect, task.registry.parsers)
            )
        _check_template(task, ("prompt", dialect), source)
        if single := set(re.findall(r"(?<!\{)\{(\w+)\}", source)) & {*task.kind.columns}:
            raise task.document.error(
                ("prompt", dialect), f"write {{{{ {min(single)} }}}}, with double braces."
            )
        if leaked := targets & template(source).variables:
            raise task.document.error(
                ("prompt", dialect), f"'{min(leaked)}' would show the model its target."
            )


def _whole_sources(mapping: str | list[str]) -> list[str]:
    """The columns that a mapping takes as they are. Of one that a template computes with, a prompt may show more."""
    if not isinstance(mapping, str):
        return mapping
    bare = re.fullmatch(r"\s*\{\{\s*(\w+)\s*\}\}\s*", mapping)
    return [bare[1] if bare else mapping]


def _check_parser(task: TaskParts) -> None:
    choice, parsers = task.spec.parser, task.registry.seen_from(task.document.origin("parser").folder).parsers
    if choice is None:
        return
    if choice.name not in parsers:
        raise task.document.error(("parser",), unknown_name("parser", choice.name, parsers))
    if problem := option_problem(parsers[choice.name], choice.options, skip=2):
        raise task.document.error(("parser", "options"), problem)
    try:
        parsers[choice.name]("", Frame(1, 1, input_size=(1, 1)), **choice.options)
    except ValueError as error:
        raise task.document.error(("parser", "options"), f"{str(error).rstrip('.')}.") from error
