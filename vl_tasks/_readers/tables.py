"""CSV as spreadsheets and people write it. Every cell stays text."""

from __future__ import annotations

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from vl_tasks._base.errors import UsageError, count_of, excerpt
from vl_tasks._readers.text import open_text
from vl_tasks._types.cells import Row, TextSource

_DELIMITERS = ",\t;|"
LINES_LOOKED_AT = 200
_MOST_TITLE_ROWS = 10
_NOT_A_NAME = re.compile(r"[-+\d.,\s]+|[\[({].*|.*\.(jpe?g|png)", re.DOTALL | re.IGNORECASE)
_QUOTE_ADVICE = (
    "A cell that starts with a quote needs quotes around it, and its own doubled. For a dataset, "
    "`options: {quotes: false}` keeps all quotes as text, and `quotes: true` lets them enclose any lines."
)


class _Layout(NamedTuple):
    """One way to read a file's opening lines."""

    delimiter: str
    has_spaces: bool = False
    """Whether a space after each delimiter is the file's style, and no part of its cells."""
    titles: int = 0
    columns: int = 0
    share_that_fits: float = 0
    """Of the rows below the header."""

    @property
    def merit(self) -> tuple[float, int, int]:
        return self.share_that_fits, -self.titles, self.columns


class StrayQuote(UsageError):
    """A quote opens a cell that runs on over lines which look like rows of their own."""


def read_csv(
    path: Path,
    delimiter: str | None = None,
    names: list[str] | None = None,
    encoding: str | None = None,
    quotes: bool | None = None,
) -> Iterator[Row]:
    """The rows of a CSV file. `names` are its columns if it has no header; `quotes`, whether they enclose cells."""
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 28))
    if delimiter is not None and not (isinstance(delimiter, str) and re.fullmatch(r'[^"\r\n]', delimiter)):
        raise UsageError(f"the delimiter must be one character, not {excerpt(delimiter)}.")
    with open_text(path, encoding) as stream:
        opening = list(itertools.islice(stream, LINES_LOOKED_AT))
        if opening and (stated := re.fullmatch(r'"?sep=([^"\r\n])"?[\r\n]*', opening[0])):  # Excel's own hint
            delimiter, opening[0] = delimiter or stated[1], "\n"
        # `csv.Sniffer` is misled by titles, lists in cells and decimal commas, as test_csv_dialects.py shows.
        layouts = (_layout(opening, each, names, quotes) for each in delimiter or _DELIMITERS)
        layout = max(layouts, key=lambda each: each.merit)
        reader = _Reader(path, itertools.chain(opening, stream), layout, quotes)
        records = itertools.islice(filter(filled_count, reader), layout.titles, None)
        yield from as_rows(path, records, names, reader.misfit)


def as_rows(
    path: Path,
    records: Iterator[list[str]],
    names: Sequence[str] | None,
    misfit: Callable[[Sequence[str], Sequence[str]], UsageError],
) -> Iterator[Row]:
    """Records as rows, by `names` or else by the first record. `misfit` makes the error for one of another width."""
    names = names or [name.strip() for name in next(records, [])]
    if repeated := first_repeat(name for name in names if name):
        raise UsageError(f"{path}: the column '{repeated}' is repeated.")
    used, source = _width(names), TextSource(str(path))
    for cells in records:
        if len(cells) < used or _width(cells) > len(names):
            raise misfit(cells, names)
        yield dict(zip(names, map(source.cell, cells), strict=False))


class _Reader:
    """The records of a CSV file, with the lines that the latest was made of."""

    def __init__(self, path: Path, lines: Iterable[str], layout: _Layout, quotes: bool | None) -> None:
        self._path, self._layout, self._quotes = path, layout, quotes
        self._lines: list[str] = []
        self._records = csv.reader(
            self._remembered(lines),
            delimiter=layout.delimiter,
            skipinitialspace=layout.has_spaces,
            quoting=_quoting(quotes),
            strict=True,
        )

    def _remembered(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            self._lines.append(line)
            yield line

    @property
    def _place(self) -> str:
        return f"{self._path}:{self._records.line_num - len(self._lines) + 1}"

    def __iter__(self) -> Iterator[list[str]]:
        try:
            for cells in self._records:
                if len(self._lines) > 1 and self._quotes is None and self._lines_look_like_rows():
                    raise StrayQuote(
                        f"{self._place}: a quote opens a cell that ends in line {self._records.line_num}, but each "
                        f"of these lines looks like a row. {_QUOTE_ADVICE}"
                    )
                yield cells
                self._lines.clear()
        except csv.Error as error:
            raise UsageError(f"{self._place}: not valid CSV: {error}. {_QUOTE_ADVICE}") from error

    def _lines_look_like_rows(self) -> bool:
        """Prose can have as many commas as a row, so there a column of numbers or file names has to show too."""
        lines = self._lines[:LINES_LOOKED_AT]
        rows = [line.strip("\r\n").split(self._layout.delimiter) for line in lines if line.strip()]
        if len(rows) < 2 or not all(len(row) == len(rows[0]) and filled_count(row) > 1 for row in rows):
            return False
        columns = zip(*rows, strict=True)
        return self._layout.delimiter == "\t" or any(all(map(_is_number_or_file, each)) for each in columns)

    def misfit(self, cells: Sequence[str], names: Sequence[str]) -> UsageError:
        advice = f"A cell that holds {self._layout.delimiter!r} needs quotes around it."
        return UsageError(
            f"{self._place}: {count_of(len(cells), 'cell')} for the {count_of(len(names), 'column')} {names}. "
            + (_QUOTE_ADVICE if len(self._lines) > 1 else advice)
        )


def _quoting(quotes: bool | None) -> Literal[0, 3]:
    return csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL


def _is_number_or_file(cell: str) -> bool:
    return bool(re.search(r"(\d|\.(jpe?g|png|webp|tiff?|mp4))$", cell.strip(), re.IGNORECASE))


def filled_count(cells: Sequence[str]) -> int:
    """How many of the cells are not blank."""
    return sum(bool(cell.strip(" \t\r\n\xa0\x1a")) for cell in cells)


def _width(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is filled."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def _layout(
    lines: Sequence[str], delimiter: str, names: Sequence[str] | None, quotes: bool | None
) -> _Layout:
    rows: list[list[str]] = []
    reader = csv.reader(
        lines, delimiter=delimiter, skipinitialspace=delimiter != " ", quoting=_quoting(quotes)
    )
    with suppress(csv.Error):
        rows.extend(filter(filled_count, reader))
    if names:
        titles, header, body = 0, names, rows
    else:
        titles = count_titles(rows)
        header, body = rows[titles] if rows else [], rows[titles + 1 :]
    if filled_count(header) < 2:
        return _Layout(delimiter)
    fitting = sum(len(row) >= _width(header) and _width(row) <= len(header) for row in body)
    has_spaces = not names and _has_spaces(lines, header, delimiter)
    return _Layout(delimiter, has_spaces, titles, filled_count(header), fitting / len(body) if body else 1)


def _has_spaces(lines: Sequence[str], header: Sequence[str], delimiter: str) -> bool:
    """Whether the header's line has a space after its first delimiter."""
    start = f"{header[0]}{delimiter} {header[1]}"
    return any(line.replace('"', "").startswith(start) for line in lines[: 3 * _MOST_TITLE_ROWS])


def count_titles(rows: Sequence[Sequence[str]]) -> int:
    """How many rows lie above the header: those with one cell, or any that are narrower than the table."""
    candidates = [at for at, row in enumerate(rows[: _MOST_TITLE_ROWS + 1]) if filled_count(row) > 1]
    if not candidates:
        return 0
    widths = Counter(map(_width, rows[candidates[0] :]))
    usual = max(widths, key=lambda width: (widths[width], width))
    wide = next((at for at in candidates if _width(rows[at]) >= usual), candidates[0])
    return candidates[0] if any(_NOT_A_NAME.fullmatch(cell) for cell in rows[wide]) else wide


def first_repeat(names: Iterable[str]) -> str | None:
    """The first name that occurs twice, if any does."""
    return next((name for name, count in Counter(names).items() if count > 1), None)


@lru_cache(maxsize=1024)
def folded(name: str) -> str:
    """A column's name in lower case, with `_` between its words."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def with_folded_names(row: Mapping[str, object]) -> Mapping[str, object]:
    """The row with a column such as "Image File" also as `image_file`, unless that could be another one."""
    aliases = _aliases(tuple(row))
    return {**row, **{alias: row[name] for alias, name in aliases}} if aliases else row


@lru_cache(maxsize=64)
def _aliases(names: tuple[object, ...]) -> list[tuple[str, str]]:
    pairs = [(folded(name), name) for name in names if isinstance(name, str)]
    counts = Counter(alias for alias, _ in pairs)
    return [(alias, name) for alias, name in pairs if alias != name and counts[alias] == 1]
