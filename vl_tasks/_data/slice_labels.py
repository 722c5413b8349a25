"""Reads which slices each row is in, for a task's `group_by`."""

from __future__ import annotations

from collections.abc import Mapping

from vl_tasks._base.errors import excerpt
from vl_tasks._base.progress import log
from vl_tasks._base.templates import template
from vl_tasks._data.rows import ABSENT, Row, Table, look_up, missing_column
from vl_tasks._interfaces.columns import as_text, from_json_text
from vl_tasks._spec.task import Task
from vl_tasks._types.cells import Cell
from vl_tasks._types.media import Media

EMPTY = "(empty)"
"""The slice of the rows whose cell is empty."""

MOST_VALUES = 1000

_LONGEST_LABEL = 500

Labels = tuple[str, ...]
"""The slices of one column that a row is in."""


class SliceLabels:
    """The labels of a task's rows. They lie beside the samples, so no kind, prompt or hash sees them."""

    def __init__(self, task: Task, table: Table) -> None:
        self._task_name = task.name
        self._columns = [_Column(name, source, table) for name, source in task.spec.group_by.items()]
        self._by_id: dict[int | str, tuple[Labels, ...]] = {}
        self._distinct: dict[tuple[Labels, ...], tuple[Labels, ...]] = {}

    def add(self, identifier: int | str, row: Row, where: str) -> None:
        labels = tuple(column.labels(row, where) for column in self._columns)
        self._by_id[identifier] = self._distinct.setdefault(labels, labels)

    def finish(self) -> None:
        """Says which columns give no slices, or doubtful ones, once the rows are read."""
        for column in self._columns:
            if problem := column.problem:
                log.warning("%s: the slices by '%s' are left out: %s", self._task_name, column.name, problem)
            elif twins := column.differing_in_case():
                log.warning(
                    "%s: %s and %s are separate slices of '%s', although they differ only in letter case.",
                    *(self._task_name, *map(excerpt, twins), column.name),
                )

    def of(self, identifier: int | str) -> dict[str, list[str]]:
        """A row's labels, in each column that gives slices."""
        pairs = zip(self._columns, self._by_id[identifier], strict=True)
        return {column.name: list(labels) for column, labels in pairs if not column.problem}


class _Column:
    """One entry of `group_by`. A fault in it costs its slices, and never the task's own scores."""

    def __init__(self, name: str, source: str, table: Table) -> None:
        self.name, self._source, self._table = name, source, table
        self._values: set[str] = set()
        self._fault: str | None = None
        self._absence: str | None = None
        """What the first row without the column says of it."""
        self._is_present = self._is_filled = False

    @property
    def problem(self) -> str | None:
        """Why it gives no slices, if so."""
        if self._fault or self._is_filled:
            return self._fault
        return (
            f"it is empty in every row read from {self._table.label}." if self._is_present else self._absence
        )

    def differing_in_case(self) -> tuple[str, str] | None:
        """Two of its labels that are probably one, typed in two ways."""
        first_spellings: dict[str, str] = {}
        for label in sorted(self._values):
            if (first := first_spellings.setdefault(label.casefold(), label)) != label:
                return first, label
        return None

    def labels(self, row: Row, where: str) -> Labels:
        if self._fault:
            return ()
        try:
            labels = _labels_of(self._cell(row))
        except ValueError as error:
            self._fault = f"{where}: {error}."
            return ()
        self._values.update(labels)
        self._is_filled = self._is_filled or bool(labels)
        if len(self._values) > MOST_VALUES:
            self._fault = (
                f"it has more than {MOST_VALUES:,} distinct values. Put them into fewer classes with a "
                'template, as in `group_by: {size: "{{ width // 100 }}"}`.'
            )
        return labels or (EMPTY,)

    def _cell(self, row: Row) -> object:
        source = self._source
        if "{{" not in source and look_up(row, source) is ABSENT:
            mapped = self._table.columns.get(source)  # the kind's name for a column of the source
            source = mapped if isinstance(mapped, str) else source
        if "{{" in source:
            return self._rendered(source, row)
        if (cell := look_up(row, source)) is ABSENT:
            self._note_absence(row, source)
            return None
        self._is_present = True
        return cell

    def _rendered(self, source: str, row: Row) -> str | None:
        compiled = template(source)
        try:
            text = compiled.render(row)
        except ValueError:
            if absent := compiled.variables - row.keys():
                self._note_absence(row, min(absent))
                return None
            if not any(_is_blank(row[name]) for name in compiled.variables):
                raise
            text = ""
        self._is_present = True
        spells_a_null = text in ("None", "nan") and any(
            _is_blank(row.get(name)) for name in compiled.variables
        )
        return None if spells_a_null else text

    def _note_absence(self, row: Row, path: str) -> None:
        self._absence = self._absence or f"{self._table.label}: {missing_column(row, path)}"


def _labels_of(cell: object) -> Labels:
    """The distinct texts that a cell stands for. Raises `ValueError` if it is no value to group by."""
    items = from_json_text(cell)
    # A format that has lists would have used one for numbers, so there the text `[0, 10]` names a range.
    is_list = isinstance(items, list) and (
        isinstance(cell, Cell) or all(isinstance(each, str) for each in items)
    )
    if not is_list:
        items = cell
    listed = items if isinstance(items, list | tuple) else [items]
    return tuple(dict.fromkeys(_label(item) for item in listed if not _is_blank(item)))


def _label(item: object) -> str:
    if isinstance(item, bool):
        return str(item).lower()
    if isinstance(item, Mapping | list | tuple | bytes | Media):
        raise ValueError(f"{excerpt(item)} is no text or number. Name a part of it, as in COLUMN.KEY")
    text = as_text(item) if isinstance(item, float) else str(item).strip()
    if len(text) > _LONGEST_LABEL:
        raise ValueError(f"{excerpt(text)} is too long to name a slice")
    return text


def _is_blank(cell: object) -> bool:
    """pandas writes NaN for an empty cell."""
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float) and cell != cell)
