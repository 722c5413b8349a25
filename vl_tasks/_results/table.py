"""Tables on standard output, in Markdown so that they can be pasted."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Sequence

from vl_tasks._base.errors import escaped


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[str] = ()) -> None:
    """Prints a table, folded to the width of a terminal. The `numeric` columns are aligned to the right."""
    if not sys.stdout.isatty():
        print(markdown_table(header, rows, numeric))
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table, console = Table(box=box.MARKDOWN), Console()
    for name in header:
        table.add_column(Text(_cell(name)), justify="right" if name in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(cell)) for cell in row))
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line for line in captured.get().splitlines() if line.strip()))


def markdown_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[str] = ()
) -> str:
    """A table with padded columns. The `numeric` ones are aligned to the right."""
    cells = [[_cell(text) for text in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.rjust if name in numeric else str.ljust for name in header]

    def line(row: Sequence[str]) -> str:
        padded = (pad(cell, width) for cell, width, pad in zip(row, widths, pads, strict=True))
        return f"| {' | '.join(padded)} |"

    rule = "|".join("-" * (width + 2) for width in widths)
    return "\n".join([line(cells[0]), f"|{rule}|", *map(line, cells[1:])])


def plain(text: str) -> str:
    """The text on one line, with the control characters that a terminal would obey escaped."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else " " for each in escaped(text))


def _cell(text: str) -> str:
    return plain(text).replace("|", "\\|")
