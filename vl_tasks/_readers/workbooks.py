"""Excel workbooks, through calamine. Every cell becomes text, as in a CSV file."""

from __future__ import annotations

import datetime
import itertools
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from xml.parsers.expat import ExpatError

from vl_tasks._base.errors import UsageError, count_of, first_few, unknown_name
from vl_tasks._base.progress import log
from vl_tasks._readers.tables import LINES_LOOKED_AT, as_rows, count_titles, filled_count
from vl_tasks._readers.workbook_checks import check_workbook
from vl_tasks._types.cells import Row

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook


def read_xlsx(path: Path, sheet: str | int | None = None, names: list[str] | None = None) -> Iterator[Row]:
    """The named sheet, or else the first visible one with a table. `names` are the columns if it has no header."""
    from python_calamine import CalamineWorkbook

    with _reporting(path):
        check_workbook(path)
        with CalamineWorkbook.from_path(path) as workbook:
            grid = _chosen_sheet(path, workbook, sheet).to_python()
    # One stray cell can add millions of empty ones.
    values = [row for row in grid if row.count("") < len(row)]
    _warn_of_dates(path, values)
    texts = ([_text_of(value) for value in row] for row in values)
    records = filter(filled_count, texts)
    opening = list(itertools.islice(records, LINES_LOOKED_AT))
    titles = 0 if names else count_titles(opening)
    yield from as_rows(
        path, itertools.chain(opening[titles:], records), names, lambda *_: _too_few_names(path)
    )


def _too_few_names(path: Path) -> UsageError:
    return UsageError(f"{path}: 'names' has to name each of the sheet's columns, and no more.")


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    from python_calamine import CalamineError

    unreadable = (CalamineError, ExpatError, zipfile.BadZipFile, zlib.error, EOFError, OSError)
    try:
        yield
    except (*unreadable, ValueError, LookupError, OverflowError, RuntimeError) as error:
        raise UsageError(f"{path} is not a readable .xlsx workbook: {str(error).rstrip('.')}.") from error
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # a failed check in Rust, whose class cannot be imported
            raise UsageError(f"{path} is not a readable .xlsx workbook: {error}.") from error
        raise


def _chosen_sheet(path: Path, workbook: CalamineWorkbook, name: str | int | None) -> CalamineSheet:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    if name is not None:
        if str(name) not in workbook.sheet_names:
            raise UsageError(f"{path}: {unknown_name('sheet', name, workbook.sheet_names)}")
        return workbook.get_sheet_by_name(str(name), load_merged_cells=False)
    visible = (
        workbook.get_sheet_by_name(each.name, load_merged_cells=False)
        for each in workbook.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    )
    tables = list(itertools.islice((each for each in visible if each.height > 1 and each.width > 1), 2))
    if len(tables) > 1:
        log.warning(
            "%s has the sheets %s, and only '%s' is read. For a dataset, name one with `options: {sheet: NAME}`.",
            *(path, first_few(workbook.sheet_names), tables[0].name),
        )
    return tables[0] if tables else workbook.get_sheet_by_index(0, load_merged_cells=False)


def _text_of(value: object) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"  # as Excel shows it, and writes it to a CSV file
    if isinstance(value, float):
        return str(value).removesuffix(".0")  # a workbook has no other type for whole numbers
    return str(value)


def _warn_of_dates(path: Path, values: Sequence[Sequence[object]]) -> None:
    kinds = (datetime.date, datetime.time, datetime.timedelta)
    if dates := [value for row in values for value in row if isinstance(value, kinds)]:
        log.warning(
            "%s: %s read in the form '%s'. Excel makes one of a typed 1/2 or "
            "3:15 too; if that is an answer, format its column as text and type it again.",
            path,
            count_of(len(dates), "cell is a date or time, and is", "cells are dates or times, and are"),
            dates[0],
        )
