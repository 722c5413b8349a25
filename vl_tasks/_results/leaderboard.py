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
from vl_tasks._results.protocol_facts import is_unofficial
from vl_tasks._results.record import Interval, RunRecord
from vl_tasks._results.runs import Run
from vl_tasks._results.table import markdown_table, plain

_PARTIAL, _UNRANKED, _UNOFFICIAL, _SAMPLED = "*", "†", "‡", "§"
_NOTES = {
    _PARTIAL: "partial: not comparable with published figures",
    _SAMPLED: "sampled: an estimate from random rows, not the benchmark's figure",
    _UNRANKED: "other rows or another protocol than the column's first run, so not ranked",
    _UNOFFICIAL: "not the official figure: answers that the protocol gives to a grader were scored without one",
}
_MARKDOWN_SYNTAX = re.compile(
    r"""[\\`*\[\]<>&~$]
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore, unless it is inside a word
    """,
    re.VERBOSE,
)
_LATEX = {
    **{each: f"\\{each}" for each in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "†": r"\dag{}", "‡": r"\ddag{}"},
    "§": r"\S{}",
    **{"[": "{[}", "*": "{*}"},  # which the end of the line before would take as its argument
}


@dataclass
class Cell:
    """One run's score in one column."""

    value: float
    interval: Interval | None
    scale: float
    marks: str
    """The signs of the notes that apply."""
    rank: int | None = None

    @property
    def shown(self) -> str:
        return f"{self.scale * self.value:.1f}"

    @property
    def spread(self) -> str:
        if self.interval is None:
            return ""
        low, high = self.interval
        return f"({self.scale * low:.1f} to {self.scale * high:.1f})"


class Leaderboard:
    """A column for each task or group, on its headline metric. Runs are sorted by their mean rank."""

    def __init__(self, runs: Sequence[Run], names: Sequence[str] | None) -> None:
        chosen = names or dict.fromkeys(name for run in runs for name in _outermost(run.record))
        self.columns = [(name, metric) for name in chosen if (metric := _first_defined_metric(runs, name))]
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
        """The text of the leaderboard in each format, by the file's suffix."""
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


def _outermost(record: RunRecord) -> Iterator[str]:
    """The names that get a column. A group stands for its members if it has a score of its own."""
    covered = {member for group in record.groups if group.metrics for member in group.members}
    return (name for name, each in record.scored.items() if name not in covered and not each.blind_twin_of)


def _first_defined_metric(runs: Sequence[Run], name: str) -> str | None:
    for run in runs:
        if name in run.record.scored:
            for metric, score in run.record.scored[name].metrics.items():
                if score.value is not None:
                    return metric
    return None


def _column(runs: Sequence[Run], name: str, metric: str) -> list[Cell | None]:
    """Each run's cell. The first whole run, or else the first, sets the rows and protocol that are ranked."""
    values = {run: value for run in runs if (value := run.record.value(name, metric)) is not None}
    standard = min(values, key=lambda run: run.record.scored[name].is_partial)
    cells: dict[Run, Cell] = {}
    for run, value in values.items():
        scored = run.record.scored[name]
        marks = _SAMPLED if run.record.is_sampled(scored) else ""
        if run.record.is_partial_apart_from_sampling(scored):
            marks += _PARTIAL
        if any(is_unofficial(run.record.task(task)) for task in run.record.task_shares(scored)):
            marks += _UNOFFICIAL
        if any(standard.differences(run, name)):
            marks += _UNRANKED
        cells[run] = Cell(value, scored.metrics[metric].interval, scored.metrics[metric].table_scale, marks)
    ranked = [cell for cell in cells.values() if _UNRANKED not in cell.marks]
    sign = 1 if standard.record.scored[name].metrics[metric].higher_is_better else -1
    for cell in ranked:
        cell.rank = 1 + sum(sign * other.value > sign * cell.value for other in ranked)
    return [cells.get(run) for run in runs]


def _for_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", plain(text))


def _for_latex(text: str) -> str:
    return "".join(_LATEX.get(each, each) for each in plain(text))


def _for_spreadsheet(text: str) -> str:
    looks_like_a_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{plain(text)}" if looks_like_a_formula else plain(text)
