"""A leaderboard in each of its formats. Names are someone's text, and stay text in all of them."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator

from vl_tasks._base.terminal import output_width, print_text
from vl_tasks._results.latex import for_latex
from vl_tasks._results.leaderboard import NOTES, Cell, Leaderboard
from vl_tasks._results.page import render
from vl_tasks._results.step_plot import step_plot
from vl_tasks._results.table import fits, markdown_table, plain, print_table

_MARKDOWN_SYNTAX = re.compile(
    r"""[\\`*\[\]<>&~$]
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore, unless it is inside a word
    """,
    re.VERBOSE,
)
_LATEX_COMMANDS = r"""% Define any of these in your preamble to change the look.
% \newcommand{\vlinterval}[1]{} hides the intervals.
\providecommand{\vlbest}[1]{\textbf{#1}}%
\providecommand{\vlnear}[1]{\underline{#1}}%
\providecommand{\vlinterval}[1]{ {\scriptsize #1}}%
\providecommand{\vlnote}[1]{\par{\footnotesize #1\par}}%"""
_CSV_HEADER = "model task metric value low high rank notes step corrected_p_value"


def leaderboard_files(board: Leaderboard) -> dict[str, str]:
    """The text of each file, by its suffix. Only a leaderboard with steps has a plot."""
    plot = step_plot(board) if board.has_steps else None
    files = {
        "html": render("leaderboard.html", board=board, plot=plot),
        "md": _as_markdown(board) + "\n",
        "csv": _as_csv(board),
        "tex": _as_latex(board),
    }
    return files | ({"svg": render("step_plot.svg", plot=plot)} if plot else {})


def print_leaderboard(board: Leaderboard) -> None:
    """Prints the Markdown. On a terminal that is too narrow for it, the columns come one below the other."""
    markdown, width = _as_markdown(board), output_width()
    if width is None or fits(markdown.partition("\n\n")[0], width):
        print_text(markdown)
        return
    header = [
        "Task (metric)",
        "Model",
        *(["Step"] if board.has_steps else []),
        "Value",
        "95% interval",
        "Standing",
    ]
    print_table(header, _lines_by_column(board), numeric=header[2:])
    print_text(
        "\n".join(["", "Near best: not significantly worse, in a paired test at 5%.", *board.notes("")[1:]])
    )


def _lines_by_column(board: Leaderboard) -> Iterator[list[str]]:
    for place, (name, metric) in enumerate(board.columns):
        heading = f"{name} ({metric})"
        for row in board.rows:
            if cell := row.cells[place]:
                standing = "best" if cell.is_best else "near best" if cell.is_near_best else ""
                step = _step_cells(board, row.step)
                yield [
                    heading,
                    row.run.label,
                    *step,
                    cell.shown,
                    cell.ends,
                    f"{standing} {cell.marks}".strip(),
                ]
                heading = ""


def _step_cells(board: Leaderboard, step: int | None) -> list[str]:
    return ["" if step is None else str(step)] if board.has_steps else []


def _table(
    board: Leaderboard,
    escaped: Callable[[str], str],
    heading: Callable[[str, str], str],
    score: Callable[[Cell], str],
) -> list[list[str]]:
    table = [["Model", *(["Step"] if board.has_steps else []), *(heading(*each) for each in board.columns)]]
    for row in board.rows:
        scores = (score(cell) if cell else "" for cell in row.cells)
        table.append([escaped(row.run.label), *_step_cells(board, row.step), *scores])
    return table


def _as_markdown(board: Leaderboard) -> str:
    def score(cell: Cell) -> str:
        emphasis = "**" if cell.is_best else "_" if cell.is_near_best else ""
        return f"{emphasis}{cell.shown}{emphasis}{_for_markdown(cell.marks)} {cell.spread}".strip()

    header, *rows = _table(
        board, _for_markdown, lambda name, metric: _for_markdown(f"{name} ({metric})"), score
    )
    notes = map(_for_markdown, board.notes("in italics"))
    return "\n\n".join([markdown_table(header, rows, header[1:]), *notes])


def _as_latex(board: Leaderboard) -> str:
    def heading(name: str, metric: str) -> str:
        return rf"\shortstack[r]{{\strut {for_latex(name)}\\\strut {for_latex(metric)}}}"

    def score(cell: Cell) -> str:
        text = cell.shown
        if cell.is_best:
            text = rf"\vlbest{{{text}}}"
        elif cell.is_near_best:
            text = rf"\vlnear{{{text}}}"
        text += for_latex(cell.marks) + (cell.spread and rf"\vlinterval{{{cell.spread}}}")
        return text.replace("-", "$-$")

    table = _table(board, for_latex, heading, score)
    header, *rows = (" & ".join(row) + r" \\" for row in table)
    opening = rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"
    lines = [_LATEX_COMMANDS, opening, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}%"]
    return "\n".join([*lines, *(rf"\vlnote{{{for_latex(note)}}}%" for note in board.notes("underlined")), ""])


def _as_csv(board: Leaderboard) -> str:
    """A line for each score, on its natural scale. The byte-order mark tells a spreadsheet the encoding."""
    stream = io.StringIO()
    writer = csv.writer(stream)
    writer.writerow(_CSV_HEADER.split())
    for row in board.rows:
        for column, cell in zip(board.columns, row.cells, strict=True):
            if cell:
                names = map(_for_spreadsheet, (row.run.label, *column))
                numbers = [cell.value, *(cell.interval or ("", "")), cell.rank]
                notes = "; ".join(NOTES[mark] for mark in cell.marks)
                writer.writerow([*names, *numbers, notes, row.step, cell.corrected_p_value])
    return "\ufeff" + stream.getvalue()


def _for_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", plain(text))


def _for_spreadsheet(text: str) -> str:
    looks_like_a_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{plain(text)}" if looks_like_a_formula else plain(text)
