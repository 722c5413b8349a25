"""CSV as spreadsheets and people write it. Every cell stays text."""

from __future__ import annotations

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from vl_tasks._data.text import open_text
from vl_tasks._errors import UsageError, excerpt

_DELIMITERS = ",\t;|"
_LINES_LOOKED_AT = 200
_MOST_TITLE_ROWS = 10
_NOT_A_NAME = re.compile(r"[-+\d.,\s]+|[\[({].*|.*\.(jpe?g|png)", re.DOTALL | re.IGNORECASE)


class _Layout(NamedTuple):
    """The greater of two is the better reading of a file."""

    rows_that_fit: float
    minus_titles: int
    columns: int
    delimiter: str
    has_spaces: bool


def read_csv(
    path: Path, delimiter: str | None = None, names: list[str] | None = None, encoding: str | None = None
) -> Iterator[dict[str, Any]]:
    """`names` are the columns of a file that has no header."""
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 28))
    if delimiter is not None and len(str(delimiter)) != 1:
        raise UsageError(f"the delimiter must be one character, not {excerpt(delimiter)}.")
    with open_text(path, encoding) as stream:
        opening = list(itertools.islice(stream, _LINES_LOOKED_AT))
        if opening and (stated := re.fullmatch(r'"?sep=(.)"?[\r\n]*', opening[0])):  # Excel's own hint
            delimiter, opening[0] = delimiter or stated[1], "\n"
        layout = max(
            (_layout(opening, each, names) for each in delimiter or _DELIMITERS), key=lambda each: each[:3]
        )
        reader = csv.reader(
            itertools.chain(opening, stream),
            delimiter=layout.delimiter,
            skipinitialspace=layout.has_spaces,
            strict=True,
        )
        try:
            records = itertools.islice(filter(_filled, reader), -layout.minus_titles, None)
            names = names or [name.strip() for name in next(records, [])]
            if repeated := first_repeat(name for name in names if name):
                raise UsageError(f"{path}: the column '{repeated}' is repeated.")
            used = _reach(names)
            for cells in records:
                if len(cells) < used or _reach(cells) > len(names):
                    raise UsageError(
                        f"{path}:{reader.line_num}: {len(cells)} cells for the {len(names)} columns {names}. "
                        f"A cell that holds {layout.delimiter!r} needs quotes around it."
                    )
                yield dict(zip(names, cells, strict=False))
        except csv.Error as error:
            raise UsageError(f"{path}:{reader.line_num}: not valid CSV: {error}.") from error


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip(" \t\r\n\xa0\x1a")) for cell in cells)


def _reach(cells: Sequence[str]) -> int:
    """Up to the last cell that is filled."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def _layout(lines: Sequence[str], delimiter: str, names: Sequence[str] | None) -> _Layout:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(filter(_filled, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
    titles = 0 if names else _count_titles(rows)
    header, body = (names, rows) if names else (rows[titles] if rows else [], rows[titles + 1 :])
    if _filled(header) < 2:
        return _Layout(0, 0, 0, delimiter, False)
    fitting = sum(len(row) >= _reach(header) and _reach(row) <= len(header) for row in body)
    # A space after every delimiter of the header is the file's style, and no part of its cells.
    start = delimiter.join(header[:2]).replace(delimiter, f"{delimiter} ", 1)
    has_spaces = not names and any(
        line.replace('"', "").startswith(start) for line in lines[: 3 * _MOST_TITLE_ROWS]
    )
    return _Layout(fitting / len(body) if body else 1, -titles, _filled(header), delimiter, has_spaces)


def _count_titles(rows: Sequence[Sequence[str]]) -> int:
    """The rows above the header: those with one cell, or any that are narrower than the table."""
    candidates = [at for at, row in enumerate(rows[: _MOST_TITLE_ROWS + 1]) if _filled(row) > 1]
    if not candidates:
        return 0
    reaches = Counter(map(_reach, rows[candidates[0] :]))
    usual = max(reaches, key=lambda reach: (reaches[reach], reach))
    wide = next((at for at in candidates if _reach(rows[at]) >= usual), candidates[0])
    return candidates[0] if any(_NOT_A_NAME.fullmatch(cell) for cell in rows[wide]) else wide


def first_repeat(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


@lru_cache(maxsize=1024)
def folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def with_folded_names(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """A column such as "Image File" is also `image_file`, unless that could be another one."""
    aliases = _aliases(tuple(row))
    return {**row, **{alias: row[name] for alias, name in aliases}} if aliases else row


@lru_cache(maxsize=64)
def _aliases(names: tuple[Any, ...]) -> list[tuple[str, str]]:
    pairs = [(folded(name), name) for name in names if isinstance(name, str)]
    counts = Counter(alias for alias, _ in pairs)
    return [(alias, name) for alias, name in pairs if alias != name and counts[alias] == 1]
