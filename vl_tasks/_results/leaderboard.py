"""Several runs side by side. Names are someone's text, and stay text in every format."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from vl_tasks._base.errors import UsageError
from vl_tasks._results.page import render
from vl_tasks._results.runs import Run
from vl_tasks._results.table import markdown_table, plain

_NOTES = {
    "*": "partial: not comparable with published figures",
    "†": "other rows or another protocol than the column's first run, so not ranked",
}
_LATEX = {
    **{each: f"\\{each}" for each in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "†": r"\dag{}"},
    **{"[": "{[}", "*": "{*}"},  # which the end of the line before would take as its argument
}


@dataclass
class Cell:
    value: float
    interval: Sequence[float] | None
    scale: float
    marks: str
    rank: int | None = None

    @property
    def shown(self) -> str:
        return f"{self.scale * self.value:.1f}"

    @property
    def spread(self) -> str:
        return (
            f"({self.scale * self.interval[0]:.1f} to {self.scale * self.interval[1]:.1f})"
            if self.interval
            else ""
        )


class Leaderboard:
    """A column for each task or group, on its headline metric. Runs are sorted by their mean rank."""

    def __init__(self, runs: Sequence[Run], names: Sequence[str] | None) -> None:
        chosen = names or dict.fromkeys(name for run in runs for name in _outermost(run))
        self.columns = [
            (name, metrics[0])
            for name in chosen
            if (metrics := [m for run in runs for m in run.metrics(name) if run.value(name, m) is not None])
        ]
        if not self.columns:
            raise UsageError("The runs have no scores.")
        rows = list(zip(*(_column(runs, *column) for column in self.columns), strict=True))

        def mean_rank(cells: Sequence[Cell | None]) -> float:
            return fmean(cell.rank if cell and cell.rank else len(runs) for cell in cells)

        self.rows = sorted(zip(runs, rows, strict=True), key=lambda pair: mean_rank(pair[1]))
        marks = "".join(cell.marks for cells in rows for cell in cells if cell)
        self.notes = ["Headline metrics, with 95% intervals. The best of a column is in bold."]
        self.notes += [f"{mark} {text}." for mark, text in _NOTES.items() if mark in marks]

    def files(self) -> dict[str, str]:
        return {
            "html": render("leaderboard.html", board=self),
            "md": self.as_markdown() + "\n",
            "csv": self.as_csv(),
            "tex": self.as_latex(),
        }

    def _table(self, escaped: Callable[[str], str], bold: str) -> list[list[str]]:
        def text(cell: Cell | None) -> str:
            if cell is None:
                return ""
            value = bold % cell.shown if cell.rank == 1 else cell.shown
            return f"{value}{escaped(cell.marks)} {cell.spread}".strip()

        header = ["Model", *(escaped(f"{name} ({metric})") for name, metric in self.columns)]
        return [header, *([escaped(run.label), *map(text, cells)] for run, cells in self.rows)]

    def as_markdown(self) -> str:
        header, *rows = self._table(_for_markdown, "**%s**")
        return "\n\n".join([markdown_table(header, rows, header[1:]), *map(_for_markdown, self.notes)])

    def as_latex(self) -> str:
        header, *rows = (" & ".join(row) + r" \\" for row in self._table(_for_latex, r"\textbf{%s}"))
        opening = rf"\begin{{tabular}}{{l{'r' * len(self.columns)}}}"
        table = [opening, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
        return "\n".join([*table, *(rf"\par {_for_latex(note)}" for note in self.notes), ""])

    def as_csv(self) -> str:
        """A line for each score, on its natural scale. The byte-order mark tells a spreadsheet the encoding."""
        stream = io.StringIO()
        writer = csv.writer(stream)
        writer.writerow(["model", "task", "metric", "value", "low", "high", "rank", "notes"])
        for run, cells in self.rows:
            for column, cell in zip(self.columns, cells, strict=True):
                if cell:
                    notes = "; ".join(_NOTES[mark] for mark in cell.marks)
                    numbers = [cell.value, *(cell.interval or ("", "")), cell.rank]
                    writer.writerow([*map(_for_spreadsheet, (run.label, *column)), *numbers, notes])
        return "\ufeff" + stream.getvalue()


def _outermost(run: Run) -> Iterator[str]:
    """A group stands for its members if it has a score of its own."""
    covered = {
        member for name in run.document["groups"] if run.metrics(name) for member in run.members(name) or ()
    }
    return (
        name for name in run.document["results"] if name not in covered and name not in run.document["blind"]
    )


def _column(runs: Sequence[Run], name: str, metric: str) -> list[Cell | None]:
    having = [run for run in runs if run.value(name, metric) is not None]
    cells: dict[Run, Cell] = {}
    # A whole run sets the standard, if there is one.
    standard = min(having, key=lambda run: run.document["partial"][name], default=runs[0])
    for run in having:
        document = run.document
        marks = "*" * document["partial"][name] + "†" * any(standard.differences(run, name))
        value, scale = document["results"][name][f"{metric},none"], document["table_scales"][name][metric]
        cells[run] = Cell(value, document["intervals"][name][metric], scale, marks)
    ranked = [cell for cell in cells.values() if "†" not in cell.marks]
    for cell in ranked:
        sign = 1 if standard.document["higher_is_better"][name][metric] else -1
        cell.rank = 1 + sum(sign * other.value > sign * cell.value for other in ranked)
    return [cells.get(run) for run in runs]


def _for_markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", plain(text))


def _for_latex(text: str) -> str:
    return "".join(_LATEX.get(each, each) for each in plain(text))


def _for_spreadsheet(text: str) -> str:
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + plain(text)
