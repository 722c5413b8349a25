"""Turns a table's rows into samples: checked values, stable ids, and one `Media` for each file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from vl_tasks._base.errors import UsageError, excerpt
from vl_tasks._base.progress import log
from vl_tasks._base.templates import template
from vl_tasks._data.alternatives import Alternatives
from vl_tasks._data.embedded import embedded_bytes
from vl_tasks._data.rows import ABSENT, Row, Table, look_up, missing_column
from vl_tasks._data.slice_labels import SliceLabels
from vl_tasks._data.sources import DataFolders, is_url
from vl_tasks._data.unasked_columns import IncompleteValues
from vl_tasks._interfaces.columns import Column, as_id, as_names, as_texts, from_json_text
from vl_tasks._readers.tables import folded
from vl_tasks._spec.task import Task
from vl_tasks._types.cells import TextSource
from vl_tasks._types.media import Media, MediaList, SharedMediaList
from vl_tasks._types.sample import Sample

T = TypeVar("T")


class SampleReader:
    """Reads the samples of one task from one table."""

    def __init__(
        self,
        task: Task,
        table: Table,
        data_folders: DataFolders,
        with_targets: bool,
        variables: Collection[str],
        optional_variables: Collection[str],
        dispensable: Collection[str] = (),
    ) -> None:
        """A row may lack the `dispensable` columns, even if the kind requires them or the task maps them."""
        self.task, self.table, self.data_folders = task, table, data_folders
        self.columns = {n: c for n, c in task.kind.columns.items() if with_targets or not c.is_target}
        for name in _sides_of_something_else(task, table):
            self.columns.pop(name, None)
        self.variables = sorted(
            {*variables, *optional_variables} - {*task.kind.columns, *task.kind.prompt_variables}
        )
        self.required_variables = set(variables)
        self.rendered = TextSource(f"{table.label}, through a template in 'columns'")
        self.files_by_name: Counter[str] = Counter()
        self.shared: dict[str, tuple[object, object]] = {}
        self.media: dict[str | Path, Media] = {}
        self.has_groups = False
        """Whether any row so far is in a `Kind.row_group`."""
        self.slice_labels = SliceLabels(task, table) if task.spec.group_by else None
        self._alternatives = Alternatives(
            task, table, self.columns, {*variables, *optional_variables}, dispensable
        )
        self._dispensable = {
            name for name in dispensable if name in table.columns or self.columns[name].required
        }
        self._has_warned_of_no_media = False
        self._converters = {name: self._converter(name, column) for name, column in self.columns.items()}
        self._where = ""
        """The row that is being read."""

    def samples(self) -> Iterator[Sample]:
        first_rows: dict[str, int] = {}
        has_ids = "id" in self.table.columns
        for position, (number, row) in enumerate(self.table.rows):
            has_ids = has_ids or (position == 0 and "id" in row)
            where = f"{self.table.label}: row {number}"
            identifier: int | str = position
            if has_ids:
                identifier = self._converted("id", as_id, self._cell("id", row, where), where)
                if str(identifier) in first_rows:
                    raise UsageError(
                        f"{where}: the id '{identifier}' is also that of row {first_rows[str(identifier)]}. "
                        "Name a column of unique ids in `columns: {id: ...}`."
                    )
                first_rows[str(identifier)] = number
            self._where = f"{where} (id {identifier})"
            if self.slice_labels:
                self.slice_labels.add(identifier, row, self._where)
            sample = Sample(identifier, self._values(row, self._where), self._where)
            self.has_groups = self.has_groups or self.task.kind.row_group(sample) is not None
            yield sample
        # The reader's converters refer to it, so it outlives its use until the garbage collector comes.
        self.media.clear()
        self.files_by_name.clear()

    def _converter(self, name: str, column: Column) -> Callable[[object], object]:
        convert: Callable[[object], object] = column.convert or (lambda cell: cell)
        if column.is_list and (column.is_image or column.is_video):
            convert = partial(self._media_list, column=column)
        elif column.is_image or column.is_video:
            convert = partial(self._media, is_video=column.is_video)
        return partial(self._shared, name, convert) if column.is_shared else convert

    def _values(self, row: Row, where: str) -> dict[str, object]:
        values, lacking = {}, {}
        passed_over = self._alternatives.passed_over(row, where)
        for name, column in self.columns.items():
            if name in passed_over:
                if name in self._alternatives.variables and name in row:
                    values[name] = row[name]
                continue
            if name not in self._dispensable:
                cell = self._cell(name, row, where, column.required)
            elif (cell := self._cell_if_any(name, row, where)) is ABSENT:
                lacking[name] = self.table.columns.get(name, name)
                continue
            is_empty = (
                _is_empty(cell) if column.one_of else cell is None or (isinstance(cell, str) and not cell)
            )
            if column.required or not (cell is ABSENT or is_empty):
                values[name] = self._converted(name, self._converters[name], cell, where)
        for name in self.variables:
            if name in row:
                values[name] = row[name]
            elif name in self.required_variables:
                problem = missing_column({**row, **values}, name)
                raise self.task.document.error(("prompt",), f"{where}: {problem}")
        return IncompleteValues(values, lacking, where) if lacking else values

    def _cell_if_any(self, name: str, row: Row, where: str) -> object:
        """The cell of a dispensable column, or `ABSENT`."""
        source, column = self.table.columns.get(name, name), self.columns[name]
        is_media = column.is_image or column.is_video
        if isinstance(source, list):
            cells = [look_up(row, path) for path in source]
            if is_media and any(cell is not ABSENT for cell in cells):
                return [None if cell is ABSENT else cell for cell in cells]
            is_absent = any(cell is ABSENT for cell in cells)
        elif "{{" in source:
            is_absent = not template(source).variables <= row.keys() and not _renders(source, row)
        else:
            is_absent = look_up(row, source) is ABSENT
        if not is_absent:
            cell = self._cell(name, row, where)
            is_blank = cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())
            return ABSENT if is_blank and column.required else cell
        if is_media and not self._has_warned_of_no_media:
            self._has_warned_of_no_media = True
            log.warning(
                "%s has no column %s. The scores need none, but their intervals take rows that share an image "
                "or a video for independent.",
                *(where, excerpt(source)),
            )
        return ABSENT

    def _shared(self, name: str, convert: Callable[[object], object], cell: object) -> object:
        if name not in self.shared or not (cell is self.shared[name][0] or cell == self.shared[name][0]):
            self.shared[name] = cell, convert(cell)
        return self.shared[name][1]

    def _converted(self, name: str, convert: Callable[[object], T], cell: object, where: str) -> T:
        try:
            return convert(cell)
        except ValueError as error:
            source = self.table.columns.get(name, name)
            raise UsageError(f"{where}: column {excerpt(source)}: {error}.") from error

    def _cell(self, name: str, row: Row, where: str, required: bool = True) -> object:
        source = self.table.columns.get(name, name)
        if name not in self.table.columns:  # the usual case, which needs no search
            if name in row:
                return row[name]
            if not required and "." not in name and folded(name) not in row:
                return ABSENT
        key = (*self.table.key, "columns", name)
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
                if name == "id":
                    hint += (
                        " Remove that with `columns: {id: null}` to use the column 'id', or else positions."
                    )
                raise self.task.document.error(key, f"{where}: {missing_column(row, path)}{hint}")
        if isinstance(source, str):
            return cells[0]
        # Of several columns of answers or references, an empty one is an item that the row lacks.
        takes_texts = name in self.columns and self.columns[name].convert in (as_texts, as_names)
        return [cell for cell in cells if not takes_texts or (cell is not None and str(cell).strip())]

    def _media_list(self, cell: object, column: Column) -> MediaList:
        items = from_json_text(cell)
        if not isinstance(items, list | tuple):
            if column.is_shared:
                raise ValueError(f"expected a list, not {excerpt(cell)}")
            items = [items]
        found: list[Media | None] = []
        for item in items:
            if isinstance(item, str) and item in self.media:
                found.append(self.media[item])
            elif _is_empty(item):
                found.append(None)
            else:
                found.append(self._media(item, column.is_video))
        return SharedMediaList(found) if column.is_shared or column.is_target else MediaList(found)

    def _media(self, cell: Any, is_video: bool) -> Media:
        if type(cell) is str and cell in self.media:
            return self.media[cell]
        where = self._where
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
            cell = self.data_folders.keep_blob(cell)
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


def _sides_of_something_else(task: Task, table: Table) -> set[str]:
    """The size columns that a mapping such as `box: [x, y, width, height]` takes, and that are not the image's."""
    listed = {
        folded(path) for source in table.columns.values() if isinstance(source, list) for path in source
    }
    optional = {name for name, column in task.kind.columns.items() if not column.required}
    unmapped = set(task.kind.size_columns) - table.columns.keys()
    return listed & optional & unmapped


def _renders(source: str, row: Row) -> bool:
    """A template may provide for an absent column itself, as with the filter `default`."""
    try:
        template(source).render(row)
    except ValueError:
        return False
    return True


def _is_empty(cell: object) -> bool:
    """pandas writes NaN for an empty cell."""
    return not cell or cell != cell or (isinstance(cell, str) and cell.isspace())


def columns_used(task: Task, variables: Collection[str]) -> set[str]:
    """The names of the source's columns that the task may read, with any model."""
    spec = task.spec
    paths = {"id", *variables, *(name for name in task.kind.columns if name not in spec.columns)}
    texts = list(spec.prompt.values())
    paths.update(spec.dataset.unnest)
    if spec.dataset.filter:
        paths.update(template(spec.dataset.filter, is_condition=True).variables)
    for source in (*spec.columns.values(), *spec.group_by.values()):
        if isinstance(source, str) and "{{" in source:
            texts.append(source)
        else:
            paths.update([source] if isinstance(source, str) else source)
    paths.update(name for text in texts for name in template(text).variables)
    return paths | {path.partition(".")[0] for path in paths}
