"""Chooses among columns of media that stand for one another, such as one image, several, or a video."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from vl_tasks._base.errors import UsageError
from vl_tasks._base.progress import log
from vl_tasks._data.embedded import embedded_bytes
from vl_tasks._data.rows import ABSENT, Row, Table, look_up
from vl_tasks._interfaces.columns import Column
from vl_tasks._spec.task import Task
from vl_tasks._types.media import Media

# At the end of a file's name, a URL, or a list of them that is written as text.
_MEDIA_NAME = re.compile(
    r"""\.(jpe?g|png|webp|bmp|gif|tiff?|avif|mp4|avi|mov|mkv|webm)(\?\S+)?['"\]\s]*$""", re.IGNORECASE
)
_LONGEST_NAME = 2000


class Alternatives:
    """The sets that `Column.one_of` names. A row may have none of a set, but not because a column is misnamed."""

    def __init__(
        self,
        task: Task,
        table: Table,
        columns: Mapping[str, Column],
        variables: Collection[str],
        dispensable: Collection[str],
    ) -> None:
        self._dispensable = dispensable
        self._task, self._table, self.variables = task, table, variables
        self._sets: dict[str, list[str]] = defaultdict(list)
        for name, column in columns.items():
            if column.one_of:
                self._sets[column.one_of].append(name)
        self._unmapped: set[str] = set()
        for label, names in list(self._sets.items()):
            if mapped := [name for name in names if name in table.columns]:
                self._unmapped |= {*names} - {*mapped}
                self._sets[label] = mapped
        self._has_warned = False
        # What a row passes over that has only the first column of each set, as most rows do.
        open_sets = [names for names in self._sets.values() if names[0] not in table.columns]
        self._firsts = [names[0] for names in open_sets]
        self._others = {name for names in open_sets for name in names[1:]}
        self._usual = self._unmapped | self._others

    def passed_over(self, row: Row, where: str) -> set[str]:
        """The columns that this row does not use."""
        if self._usual and self._is_usual(row):
            return self._usual
        unused = self._unmapped
        for names in self._sets.values():
            if names[0] in self._table.columns:
                continue  # the task has chosen, and its kind sees all that it maps
            cells = [look_up(row, name) for name in names]
            filled = [name for name, cell in zip(names, cells, strict=True) if cell is not ABSENT and cell]
            if len(filled) > 1:
                self._warn_of_two(filled, row, where)
            elif names[0] not in self._dispensable and all(cell is ABSENT for cell in cells):
                self._refuse_misnamed_media(names, row, where)
            unused = unused | {*names} - {*filled[:1]}
        return unused

    def _is_usual(self, row: Row) -> bool:
        return self._others.isdisjoint(row) and all(map(row.get, self._firsts))

    def _warn_of_two(self, filled: list[str], row: Row, where: str) -> None:
        if not self._has_warned and _looks_like_media(look_up(row, filled[1])):
            self._has_warned = True
            first, second = filled[:2]
            log.warning(
                "%s has both '%s' and '%s', and only the first is shown. For the other, set `columns: {%s: %s}`.",
                *(where, first, second, second, second),
            )

    def _refuse_misnamed_media(self, names: list[str], row: Row, where: str) -> None:
        for name, cell in row.items():
            if name != "id" and name not in self._task.columns and _looks_like_media(cell):
                raise self._error(names, name, where)

    def _error(self, names: list[str], other: str, where: str) -> UsageError:
        return self._task.document.error(
            (*self._table.key, "columns"),
            f"{where}: unknown column '{names[0]}', though '{other}' seems to hold images or videos. Map it with "
            f"`columns: {{{names[0]}: {other}}}`, or ask without them by `columns: {{{names[0]}: []}}`.",
        )


def _looks_like_media(cell: object) -> bool:
    if isinstance(cell, list | tuple):
        return any(map(_looks_like_media, cell))
    if isinstance(cell, Mapping):
        return bool(cell.keys() & {"bytes", "path"}) or any(map(_looks_like_media, cell.values()))
    if not isinstance(cell, str):
        return isinstance(cell, Media | bytes)
    if len(cell) <= _LONGEST_NAME and _MEDIA_NAME.search(cell):
        return True
    try:
        return bool(embedded_bytes(cell))
    except ValueError:  # damaged, but meant as an image
        return True
