"""Tables on standard output, in Markdown so that they can be pasted."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from rich.cells import cell_len

from vl_tasks._base.errors import escaped
from vl_tasks._base.terminal import output_width
from vl_tasks._results.narrow_table import narrow_table


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[str] = ()) -> None:
    """Prints a table in Markdown, unless a terminal is too narrow for that. `numeric` columns align to the right."""
    rows, width = list(rows), output_width()
    markdown = markdown_table(header, rows, numeric)
    if width is None or fits(markdown, width):
        print(markdown)
    else:
        print("\n".join(narrow_table(header, [[*map(plain, row)] for row in rows], numeric, width)))


def fits(text: str, width: int) -> bool:
    """Whether no line is wider than this."""
    return all(cell_len(line) <= width for line in text.split("\n"))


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
