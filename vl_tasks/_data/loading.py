"""Rows to samples: checked values, stable ids, and media that are fetched only when needed."""

from __future__ import annotations

import fnmatch
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from vl_tasks._data.columns import as_id, as_texts, from_json_text
from vl_tasks._data.media import SKIP_ADVICE, Media, MediaList
from vl_tasks._data.rows import ABSENT, Row, Table, look_up, missing_column, open_table
from vl_tasks._data.sample import Sample, all_media
from vl_tasks._data.sources import NotAtHand, Place, Storage, is_url
from vl_tasks._data.video import decode
from vl_tasks._errors import UsageError, excerpt, some
from vl_tasks._progress import in_parallel, log
from vl_tasks._spec.schema import Source
from vl_tasks._spec.task import Task
from vl_tasks._spec.templates import template


@dataclass
class TaskData:
    samples: list[Sample]
    original: int | None
    """The rows of the whole task. Unknown if a stream was left early and the task states no count."""
    table: Table
    skipped: int = 0
    unreadable: int = 0
    training: TaskData | None = None
    rests_on_partial_data: bool = False
    """As when all rows are scored, but some training rows were missing."""

    @property
    def is_partial(self) -> bool:
        return self.original != len(self.samples) or self.rests_on_partial_data

    def keep(self, samples: list[Sample], *, as_skipped: bool = False) -> None:
        self.skipped += len(self.samples) - len(samples) if as_skipped else 0
        self.samples = samples

    def limit_to(self, limit: float | None) -> None:
        self.keep(self.samples[: self.rows_within(limit)])

    def rows_within(self, limit: float | None) -> int:
        count = len(self.samples)
        return count if limit is None else min(count, int(limit) or math.ceil(round(limit * count, 9)))

    def fetch_media(self, samples: Sequence[Sample], *, skip_missing: bool) -> None:
        """Brings these samples' media at hand. A sample that lacks any is an error, or is dropped."""
        wanted = [media for media in all_media(samples) if media.path is None]
        first_root = self.table.media_roots[0][1]
        by_url = {media.name: media.name for media in wanted if is_url(media.name)}
        found = Place(Source(), first_root.folder, first_root.storage).fetch_each(by_url)
        for pattern, place in self.table.media_roots:
            names = [m.name for m in wanted if m.name not in found and m.name not in by_url]
            found |= place.media_files([name for name in names if fnmatch.fnmatchcase(name, pattern)])
        for media in wanted:
            media.path = found.get(media.name)
        missing = {media: None for media in wanted if media.path is None}
        if missing and not skip_missing:
            raise self._missing_media(list(missing))
        if missing:
            self.keep(self._without(missing), as_skipped=True)

    def drop_unreadable(self, label: str) -> None:
        """Decodes every file, since a cut-off one looks whole until then."""
        problems: dict[Media, str] = {}

        def try_out(media: Media) -> None:
            try:
                decode(media)
            except UsageError as error:
                problems[media] = str(error).removesuffix(SKIP_ADVICE)

        in_parallel(try_out, all_media(self.samples), f"{label}: checking media")
        for problem in sorted(problems.values()):
            log.warning("Skipped: %s", problem)
        whole = self._without(problems)
        if not whole:
            raise UsageError(f"{label}: every row has an image or video that cannot be read.")
        self.unreadable += len(self.samples) - len(whole)
        self.keep(whole)

    def _without(self, unusable: Mapping[Media, object]) -> list[Sample]:
        """A row is dropped rather than one of its candidates, which would make it easier."""
        lists = {id(each): each for sample in self.samples for each in sample.media_lists}
        broken = {key for key, each in lists.items() if not unusable.keys().isdisjoint(each)}
        return [
            sample
            for sample in self.samples
            if unusable.keys().isdisjoint(sample.media) and broken.isdisjoint(map(id, sample.media_lists))
        ]

    def _missing_media(self, missing: list[Media]) -> NotAtHand:
        first = missing[0]
        places = [
            place for pattern, place in self.table.media_roots if fnmatch.fnmatchcase(first.name, pattern)
        ]
        where = f" in {places[0].label}.{places[0].advice()}" if places and not is_url(first.name) else "."
        others = f" Also missing: {some([media.name for media in missing[1:]], 3)}." if missing[1:] else ""
        return NotAtHand(
            f"{first.first_row}: the {'video' if first.is_video else 'image'} '{first.name}' is missing{where}{others} "
            "To score only the rows whose media are at hand, pass --skip_missing."
        )


def load_samples(
    task: Task,
    storage: Storage,
    *,
    enough: int | None = None,
    until_ids: Collection[str] | None = None,
    with_targets: bool = True,
    variables: Collection[str] = (),
    survey: bool = True,
) -> TaskData:
    """Reads every row, but leaves a remote stream after `enough` rows, or once it gave all `until_ids`.

    `variables` are the names that the prompt uses.
    """
    table = open_table(task, storage, whole=enough is None and until_ids is None)
    awaited = set(until_ids or ())
    reader = _SampleReader(task, table, storage, with_targets, variables)
    samples: list[Sample] = []
    is_whole = True
    with closing(table.rows):
        for sample in reader.samples():
            samples.append(sample)
            awaited.discard(str(sample.id))
            if table.is_streamed and (len(samples) == enough or (until_ids and not awaited)):
                is_whole = False
                break

    expected, key = table.dataset.rows or task.spec.dataset.rows, (*table.key, "dataset")
    if not samples:
        left = " that pass the filter" if table.dataset.filter else ""
        raise task.document.error(key, f"{table.label} has no rows{left}.")
    try:
        if survey:
            task.kind.survey(samples, is_whole)
    except ValueError as error:
        raise task.document.error(key, f"{error}.") from error
    original = expected or (len(samples) if is_whole else None)
    if expected and len(samples) > expected:
        raise task.document.error(
            (*key, "rows"), f"{table.label} gives {len(samples):,} rows, but the task has {expected:,}."
        )
    if is_whole and expected and len(samples) < expected:
        log.warning(
            "%s: %s has only %d of the task's %d rows.", task.name, table.label, len(samples), expected
        )
    data = TaskData(samples, original, table)
    if task.translation:
        data.keep(_translated(task, samples, is_whole), as_skipped=True)
    return data


def _translated(task: Task, samples: Sequence[Sample], is_whole: bool) -> list[Sample]:
    """A row without a translation is skipped: it never stays in English."""
    assert task.translation is not None
    (language, records), translated = task.translation, []
    strangers = records.keys() - {str(sample.id) for sample in samples}
    if len(strangers) == len(records) or (strangers and is_whole and not task.spec.dataset.rows):
        raise task.document.error(
            ("translations",), f"there are no rows with the ids {some(sorted(strangers))}."
        )
    for sample in (sample for sample in samples if str(sample.id) in records):
        record, values = records[str(sample.id)], dict(sample.values)
        try:
            if record.get("original", sample["caption"]) != sample["caption"]:
                raise ValueError(
                    f"it translates {excerpt(record['original'])}, not {excerpt(sample['caption'])}"
                )
            for name in task.kind.translated_columns:
                column = task.kind.columns[name]
                values.pop(name, None)
                if name in record and column.convert:
                    values[name] = column.convert(record[name])
                elif column.required:
                    raise ValueError(f"it has no '{name}'")
        except ValueError as error:
            raise task.document.error(("translations",), f"id {sample.id} in {language}: {error}.") from error
        translated.append(Sample(sample.id, values, sample.where))
    return translated


class _SampleReader:
    def __init__(
        self, task: Task, table: Table, storage: Storage, with_targets: bool, variables: Collection[str]
    ) -> None:
        self.task, self.table, self.storage = task, table, storage
        self.columns = {n: c for n, c in task.kind.columns.items() if with_targets or not c.is_target}
        self.variables = sorted(set(variables) - {*task.kind.columns, *task.kind.prompt_variables})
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
            if name not in row:
                problem = missing_column({**row, **values}, name)
                raise self.task.document.error(("prompt",), f"{where}: {problem}")
            values[name] = row[name]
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
                return template(source).render(row)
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
        takes_texts = name in self.columns and self.columns[name].convert is as_texts
        return [cell for cell in cells if not takes_texts or (cell is not None and str(cell).strip())]

    def _media_list(self, cell: Any, where: str, is_video: bool) -> MediaList:
        if not isinstance(items := from_json_text(cell), list | tuple):
            raise ValueError(f"expected a list, not {excerpt(cell)}")
        known = self.media.get
        return MediaList(
            (type(i) is str and known(i)) or self._media(i, where, is_video) if i else None for i in items
        )

    def _media(self, cell: Any, where: str, is_video: bool) -> Media:
        if isinstance(cell, Media):
            cell.first_row = cell.first_row or where
            return cell
        name = None
        if isinstance(cell, Mapping) and cell.keys() & {"bytes", "path"}:
            name, cell = cell.get("path"), cell.get("bytes") or cell.get("path")
        if isinstance(cell, bytes):
            cell = self.storage.keep_blob(cell)
        if isinstance(cell, str) and not is_url(cell):
            cell = cell.strip().replace("\\", "/")
        if not isinstance(cell, str | Path) or not cell or "\0" in str(cell):
            raise ValueError(f"expected a file's path, URL or bytes, not {excerpt(cell)}")
        if cell not in self.media:
            path = cell if isinstance(cell, Path) else None
            self.media[cell] = Media(
                (name or path.name) if path else str(cell), path, where, is_video=is_video
            )
        return self.media[cell]
