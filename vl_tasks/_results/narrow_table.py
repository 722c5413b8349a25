"""A table that is too wide for the terminal, laid out so that no name or number is broken."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len

from vl_tasks._base.terminal import wrapped

_GAP = "  "
_INDENT = "    "
_NARROWEST_PROSE = 24

Row = Sequence[str]


def narrow_table(header: Row, rows: Sequence[Row], numeric: Collection[str], width: int) -> list[str]:
    """The lines of the first layout that fits. A table has names, then any numbers, and then perhaps prose."""
    is_number = [name in numeric for name in header]
    name_count = is_number.index(True) if any(is_number) else len(header) - 1
    layouts = [_line_for_line(header, rows, is_number, width)]
    layouts += [_with_headings(header, rows, is_number, count, width) for count in range(1, name_count + 1)]
    for lines in map(list, layouts):
        if lines and max(map(cell_len, lines)) <= width:
            return lines
    return list(_as_records(header, rows, width))


def _widths(header: Row, rows: Sequence[Row]) -> list[int]:
    """A column's name may take several lines, and a cell only one."""
    return [max(map(cell_len, [*name.split(), *cells])) for name, *cells in zip(header, *rows, strict=True)]


def _aligned(cells: Row, widths: Sequence[int], is_number: Sequence[bool]) -> str:
    padded = []
    for cell, width, to_the_right in zip(cells, widths, is_number, strict=True):
        padding = " " * (width - cell_len(cell))
        padded.append(padding + cell if to_the_right else cell + padding)
    return _GAP.join(padded).rstrip()


def _folded(cells: Row, widths: Sequence[int], is_number: Sequence[bool]) -> Iterator[str]:
    for line in zip_longest(*map(wrapped, cells, widths), fillvalue=""):
        yield _aligned(line, widths, is_number)


def _line_for_line(header: Row, rows: Sequence[Row], is_number: Sequence[bool], width: int) -> Iterator[str]:
    """Only prose is wrapped. Nothing if too little room is left for the last column."""
    *widths, longest = _widths(header, rows)
    room = width - sum(each + len(_GAP) for each in widths)
    if room < (longest if is_number[-1] else min(longest, _NARROWEST_PROSE)):
        return
    widths.append(min(room, longest))
    yield from _folded(header, widths, is_number)
    yield _GAP.join("-" * each for each in widths)
    for row in rows:
        yield from _folded(row, widths, is_number)


def _with_headings(
    header: Row, rows: Sequence[Row], is_number: Sequence[bool], count: int, width: int
) -> Iterator[str]:
    """The first `count` cells of a row and its prose get a line of their own, above its other cells."""
    has_prose = not is_number[-1]
    rest = slice(count, -1 if has_prose else None)
    if not any(is_number) and header[rest]:  # names alone read better in one heading
        return
    widths = _widths(header, rows)[rest]

    def heading(row: Row) -> list[str]:
        names, prose = _GAP.join(filter(None, row[:count])), row[-1] if has_prose else ""
        if prose and any(is_number):
            return wrapped(f"{names}: {prose}" if names else _GAP + prose, width, _INDENT)
        lines = [*wrapped(names, width, _GAP), *wrapped(_INDENT + prose, width, _INDENT)]
        return list(filter(None, lines))

    yield from heading(header)
    yield from (_INDENT + line for line in _folded(header[rest], widths, is_number[rest]))
    yield "-" * width
    for row in rows:
        yield from heading(row)
        if any(row[rest]):
            yield _INDENT + _aligned(row[rest], widths, is_number[rest])


def _as_records(header: Row, rows: Sequence[Row], width: int) -> Iterator[str]:
    for number, row in enumerate(rows):
        if number:
            yield ""
        for name, cell in zip(header, row, strict=True):
            if cell:
                yield from wrapped(f"{name}: {cell.strip()}", width, _GAP)
