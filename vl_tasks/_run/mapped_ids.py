"""Joins predictions by the column that the task takes its ids from, where the file has that column too."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from vl_tasks._base.errors import UsageError
from vl_tasks._base.progress import log
from vl_tasks._base.templates import template
from vl_tasks._data.rows import look_up
from vl_tasks._interfaces.columns import as_id
from vl_tasks._spec.task import Task
from vl_tasks._types.json import Json

Record = Mapping[str, Json]


def with_ids(task: Task, rows: list[Record]) -> list[Record]:
    """Outputs that have no `id`, with the task's own column of ids in its place."""
    if any("id" in row or "output" not in row for row in rows) or not (ids := _mapped_ids(task, rows)):
        return rows
    return [{**row, "id": identifier} for identifier, row in zip(ids, rows, strict=True)]


def by_mapped_ids(
    task: Task, path: Path, records: Mapping[str, Record], row_ids: Collection[str], *, is_the_dataset: bool
) -> dict[str, Record] | None:
    """The records by that column, or `None` if their `id` holds. Raises `UsageError` if either could be meant."""
    ids = _mapped_ids(task, records.values())
    if not ids or ids == list(records) or len(set(ids)) < len(ids):
        return None
    if not is_the_dataset:
        source = task.spec.columns["id"]
        by_id, by_column = (sum(each in row_ids for each in own) for own in (records, ids))
        if by_column < by_id or not by_column:
            return None
        if by_column == by_id:
            raise UsageError(
                f"{path}: its columns 'id' and '{source}' both hold ids of {task.name}, but they disagree. "
                "Remove the one that does not name the rows."
            )
        log.warning("%s: it is joined to the rows by '%s', since 'id' does not hold their ids.", path, source)
    return {new: {**record, "id": new} for new, record in zip(ids, records.values(), strict=True)}


def advice_on_positions(task: Task, identifiers: Sequence[str]) -> str:
    """A sentence to append to a message, if the ids count the rows while the task has ids of its own."""
    source = task.spec.columns.get("id")
    counts_rows = any(identifiers == [str(start + n) for n in range(len(identifiers))] for start in (0, 1))
    if not (source and counts_rows):
        return ""
    return f" The file's ids look like positions. Write each row's '{source}' into 'id', or add that column."


def _mapped_ids(task: Task, rows: Iterable[Record]) -> list[str] | None:
    """`None` unless the task maps `id` and every row gives one."""
    source = task.spec.columns.get("id")
    if not isinstance(source, str):
        return None
    try:
        return [
            str(as_id(template(source).render(row) if "{{" in source else look_up(row, source)))
            for row in rows
        ]
    except ValueError:
        return None
