"""A file of translations turns a task into a group with a task for each language."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vl_tasks._base.errors import UsageError, excerpt, unknown_name
from vl_tasks._readers.formats import read_rows
from vl_tasks._spec.catalog import Group, Selection
from vl_tasks._spec.schema import GroupSpec
from vl_tasks._spec.task import Task

LANGUAGE = re.compile(r"[A-Za-z][\w-]*")

Record = Mapping[str, Any]


def by_language(selection: Selection, tasks: Sequence[Task]) -> list[Task]:
    """The tasks, with one for each language in place of a translated one. Their groups are added to the selection."""
    expanded, groups = [], {}
    for task in tasks:
        if task.spec.translations is None:
            expanded.append(task)
            continue
        try:
            languages = _read(task.document.origin("translations").folder / task.spec.translations, task.name)
        except UsageError as error:
            raise task.document.error(("translations",), str(error)) from error
        names = tuple(f"{task.name}_{language}" for language in languages)
        if taken := {*names} & {*selection.tasks, *selection.groups}:
            raise task.document.error(("translations",), f"there is already a task named '{min(taken)}'.")
        for name, (language, records) in zip(names, languages.items(), strict=True):
            spec = task.spec.model_copy(update={"task": name, "published": ()})
            expanded.append(replace(task, spec=spec, translation=(language, records)))
        groups[task.name] = Group(GroupSpec(group=task.name, tasks=names, aggregate="mean"), names)
        selection.required.update(names if task.name in selection.required else ())
    selection.groups = groups | selection.groups
    return expanded


def _read(path: Path, task: str) -> dict[str, dict[str, Record]]:
    """By language and id. A file of several tasks' translations names the task in each record."""
    if not path.is_file():
        raise UsageError(f"no such file: {path}.")
    by_task: dict[str, dict[str, dict[str, Record]]] = defaultdict(lambda: defaultdict(dict))
    for number, record in enumerate(read_rows(path), 1):
        if not (
            isinstance(record, Mapping)
            and "id" in record
            and LANGUAGE.fullmatch(str(record.get("language", "")))
        ):
            raise UsageError(
                f"{path}: row {number} needs an 'id' and a 'language' such as de, not {excerpt(record)}."
            )
        own = by_task[str(record.get("task"))][record["language"]]
        if own.setdefault(str(record["id"]), record) is not record:
            raise UsageError(
                f"{path}: row {number}: the id '{record['id']}' is repeated for {record['language']}."
            )
    if len(by_task) != 1 and task not in by_task:
        raise UsageError(f"{path}: {unknown_name('task', task, by_task)}")
    return by_task.get(task) or next(iter(by_task.values()))
