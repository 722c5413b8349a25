"""Turns a table's rows into samples: checked values, stable ids, and one `Media` for each file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from vl_tasks._data.cells import TextSource
from vl_tasks._data.columns import as_id, as_names, as_texts, from_json_text
from vl_tasks._data.embedded import embedded_bytes
from vl_tasks._data.media import Media, MediaList
from vl_tasks._data.rows import ABSENT, Row, Table, look_up, missing_column
from vl_tasks._data.sample import Sample
from vl_tasks._data.sources import Storage, is_url
from vl_tasks._errors import UsageError, excerpt
from vl_tasks._spec.task import Task
from vl_tasks._spec.templates import template


class SampleReader:
    def __init__(
        self,
        task: Task,
        table: Table,
        storage: Storage,
        with_targets: bool,
        variables: Collection[str],
        optional_variables: Collection[str],
    ) -> None:
        self.task, self.table, self.storage = task, table, storage
        self.columns = {n: c for n, c in task.kind.columns.items() if with_targets or not c.is_target}
        self.variables = sorted(
            {*variables, *optional_variables} - {*task.kind.columns, *task.kind.prompt_variables}
        )
        self.required_variables = set(variables)
        self.rendered = TextSource(f"{table.label}, through a template in 'columns'")
        self.files_by_name: Counter[str] = Counter()
        self.shared: dict[str, tuple[Any, Any]] = {}
        self.media: dict[str | Path, Media] = {}

    def samples(self) -> Iterator[Sample]:
        first_rows: dict[str, int] = {}
        has_ids = "id" in self.table.columns
        for position, (number, row) in enumerate(self.table.rows):
            has_ids = has_ids or (position == 0 and "id" in row)
            where = f"{self.table.label}: row {number}"
            identifier = self._converted("id", as_id, row, where) if has_ids else position
            if str(identifier) in first_rows:
                raise UsageError(
                    f"{where}: the id '{identifier}' is also that of row {first_rows[str(identifier)]}. "
                    "Name a column of unique ids in `columns: {id: ...}`."
                )
            first_rows[str(identifier)] = number
            where += f" (id {identifier})"
            yield Sample(identifier, self._values(row, where), where)

    def _values(self, row: Row, where: str) -> dict[str, Any]:
        values = {}
        for name, column in self.columns.items():
            if not column.required and self._cell(name, row, where, required=False) in (ABSENT, None, ""):
                continue
            convert = column.convert or (lambda cell: cell)
            if column.is_image or column.is_video:
                convert = partial(
                    self._media_list if column.is_list else self._media, where=where, is_video=column.is_video
                )
            values[name] = self._converted(
                name, partial(self._shared, name, convert) if column.is_shared else convert, row, where
            )
        for name in self.variables:
            if name in row:
                values[name] = row[name]
            elif name in self.required_variables:
                problem = missing_column({**row, **values}, name)
                raise self.task.document.error(("prompt",), f"{where}: {problem}")
        return values

    def _shared(self, name: str, convert: Any, cell: Any) -> Any:
        if name not in self.shared or not (cell is self.shared[name][0] or cell == self.shared[name][0]):
            self.shared[name] = cell, convert(cell)
        return self.shared[name][1]

    def _converted(self, name: str, convert: Any, row: Row, where: str) -> Any:
        try:
            return convert(self._cell(name, row, where))
        except ValueError as error:
            source = self.table.columns.get(name, name)
            raise UsageError(f"{where}: column {excerpt(source)}: {error}.") from error

    def _cell(self, name: str, row: Row, where: str, required: bool = True) -> Any:
        source, key = self.table.columns.get(name, name), (*self.table.key, "columns", name)
        if isinstance(source, str) and "{{" in source:
            try:
                return self.rendered.cell(template(source).render(row))
            except ValueError as error:
                raise self.task.document.error(key, f"{where}: {error}.") from error
        paths = [source] if isinstance(source, str) else source
        cells = [look_up(row, path) for path in paths]
        for path, cell in zip(paths, cells, strict=True):
            if cell is ABSENT and (required or name in self.table.columns):
                hint = "" if name in self.table.columns else f" Map it with `columns: {{{name}: NAME}}`."
                raise self.task.document.error(key, f"{where}: {missing_column(row, path)}{hint}")
        if isinstance(source, str):
            return cells[0]
        # Of several columns of answers or references, an empty one is an item that the row lacks.
        takes_texts = name in self.columns and self.columns[name].convert in (as_texts, as_names)
        return [cell for cell in cells if not takes_texts or (cell is not None and str(cell).strip())]

    def _media_list(self, cell: Any, where: str, is_video: bool) -> MediaList:
        if not isinstance(items := from_json_text(cell), list | tuple):
            raise ValueError(f"expected a list, not {excerpt(cell)}")
        known = self.media.get
        return MediaList(
            (isinstance(i, str) and known(i)) or self._media(i, where, is_video) if i else None for i in items
        )

    def _media(self, cell: Any, where: str, is_video: bool) -> Media:
        if isinstance(cell, Media):
            if not cell.first_row:
                cell.first_row = where
                self._count_namesakes(cell)
            return cell
        name = None
        if isinstance(cell, Mapping) and cell.keys() & {"bytes", "path"}:
            name, cell = cell.get("path"), cell.get("bytes") or cell.get("path")
        if isinstance(cell, str):
            cell = embedded_bytes(cell) or str(cell)
        if isinstance(cell, bytes) and cell:
            cell = self.storage.keep_blob(cell)
        if isinstance(cell, str) and is_url(cell):
            urlsplit(cell)  # raises `ValueError` for a malformed host
        elif isinstance(cell, str):
            cell = cell.strip().replace("\\", "/")
        if not isinstance(cell, str | Path) or not cell or "\0" in str(cell):
            raise ValueError(f"expected a file's path, URL or bytes, not {excerpt(cell)}")
        if cell not in self.media:
            path = cell if isinstance(cell, Path) else None
            self.media[cell] = Media(
                (name or path.name) if path else str(cell), path, where, is_video=is_video
            )
            self._count_namesakes(self.media[cell])
        return self.media[cell]

    def _count_namesakes(self, media: Media) -> None:
        media.namesakes = self.files_by_name[media.name]
        self.files_by_name[media.name] += 1


def columns_used(task: Task, variables: Collection[str]) -> set[str]:
    """The names of the source's columns that the task may read, with any model."""
    spec = task.spec
    paths = {"id", *variables, *(name for name in task.kind.columns if name not in spec.columns)}
    texts = list(spec.prompt.values())
    paths.update(spec.dataset.unnest)
    if spec.dataset.filter:
        paths.update(template(spec.dataset.filter, is_condition=True).variables)
    for source in spec.columns.values():
        if isinstance(source, str) and "{{" in source:
            texts.append(source)
        else:
            paths.update([source] if isinstance(source, str) else source)
    paths.update(name for text in texts for name in template(text).variables)
    return paths | {path.partition(".")[0] for path in paths}
