"""Where everything lies in the plot of score against step. `templates/step_plot.svg` draws it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from vl_tasks._results.leaderboard import NOTES, UNRANKED, UNTESTED, Cell, Leaderboard, Row
from vl_tasks._results.table import plain

# Okabe and Ito's colours, which colour-blind readers can tell apart, without the yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("none", "10 3", "10 3 2 3")
_BASELINE_DASHES = "3 3"
_PANEL_WIDTH, _PANEL_HEIGHT = 460, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 430, 48, 252
_LINE_HEIGHT, _LETTER_WIDTH = 18, 7.5
_TICKS = 5


@dataclass(frozen=True)
class _Axis:
    """Has round ticks, and reaches from the first to the last."""

    ticks: Sequence[float]
    start: float
    end: float

    @classmethod
    def over(cls, values: Sequence[float], start: float, end: float, finest: float) -> _Axis:
        low, high = min(values), max(values)
        rough = max((high - low) / _TICKS, finest)
        unit = 10.0 ** math.floor(math.log10(rough))
        gap = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough)
        first = math.floor(low / gap + 1e-9)
        last = max(math.ceil(high / gap - 1e-9), first + 1)
        return cls([number * gap for number in range(first, last + 1)], start, end)

    def place(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 2)

    @property
    def labels(self) -> list[tuple[float, str]]:
        return [(self.place(tick), f"{tick:,.12g}") for tick in self.ticks]


@dataclass(frozen=True)
class _Style:
    """Of a training, or of a model without a step."""

    name: str
    colour: str
    dashes: str


@dataclass(frozen=True)
class _Point:
    x: float | None
    """`None` for a model without a step, which is drawn across the panel."""
    y: float
    ends: tuple[float, float] | None
    is_ranked: bool
    description: str


@dataclass(frozen=True)
class _Panel:
    left: int
    top: int
    name: str
    metric: str
    x: _Axis
    y: _Axis
    lines: Sequence[tuple[_Style, Sequence[_Point]]]


@dataclass(frozen=True)
class StepPlot:
    """A panel for each column of a leaderboard, and a legend below them."""

    panels: Sequence[_Panel]
    legend: Sequence[tuple[int, _Style]]
    notes: Sequence[tuple[int, str]]
    """Each with its height, as in the legend."""
    width: int
    height: int


def step_plot(board: Leaderboard) -> StepPlot:
    """For a leaderboard in which some run has a step."""
    rows_by_name: dict[str, list[Row]] = {}
    for row in board.rows:
        rows_by_name.setdefault(row.series or row.run.label, []).append(row)
    lines = {}
    for number, (name, rows) in enumerate(rows_by_name.items()):
        turn, colour = divmod(number, len(_COLOURS))
        dashes = _DASHES[turn % len(_DASHES)] if rows[0].series else _BASELINE_DASHES
        lines[_Style(plain(name), _COLOURS[colour], dashes)] = sorted(rows, key=lambda row: row.step or 0)
    x = _Axis.over([row.step for row in board.rows if row.step is not None], _LEFT, _RIGHT, finest=1)
    panels = [_panel(board, place, lines, x) for place in range(len(board.columns))]

    marks = "".join(cell.marks for row in board.rows for cell in row.cells if cell)
    notes = ["Bars and bands are 95% intervals."]
    notes += [
        f"{mark} {text}." for mark, text in NOTES.items() if mark in marks and mark not in UNRANKED + UNTESTED
    ]
    if UNRANKED in marks:
        notes.append("Hollow points and faint lines: other rows or another protocol.")
    top = panels[-1].top + _PANEL_HEIGHT + _LINE_HEIGHT
    heights = range(top, top + _LINE_HEIGHT * (len(lines) + len(notes)), _LINE_HEIGHT)
    longest = max(len(text) for text in (*notes, *(style.name for style in lines)))
    return StepPlot(
        panels=panels,
        legend=list(zip(heights, lines, strict=False)),
        notes=list(zip(heights[len(lines) :], notes, strict=True)),
        width=max(min(len(panels), 2) * _PANEL_WIDTH, round(_LEFT + _LETTER_WIDTH * longest)),
        height=heights.stop,
    )


def _panel(board: Leaderboard, place: int, lines: dict[_Style, list[Row]], x: _Axis) -> _Panel:
    cells = [cell for row in board.rows if (cell := row.cells[place])]
    values = [cell.scale * value for cell in cells for value in (cell.value, *(cell.interval or ()))]
    y = _Axis.over(values, _BOTTOM, _TOP, finest=0.01)

    def point(row: Row, cell: Cell) -> _Point:
        ends = cell.interval and (
            y.place(cell.scale * cell.interval[0]),
            y.place(cell.scale * cell.interval[1]),
        )
        return _Point(
            x=None if row.step is None else x.place(row.step),
            y=y.place(cell.scale * cell.value),
            ends=ends,
            is_ranked=cell.rank is not None,
            description=plain(f"{row.run.label}: {cell.shown}{cell.marks} {cell.spread}"),
        )

    name, metric = board.columns[place]
    marks = [
        mark
        for mark in NOTES
        if mark not in UNRANKED + UNTESTED and any(mark in cell.marks for cell in cells)
    ]
    down, across = divmod(place, 2)
    return _Panel(
        left=across * _PANEL_WIDTH,
        top=down * _PANEL_HEIGHT,
        name=plain(name),
        metric=plain(f"{metric} {''.join(marks)}".strip()),
        x=x,
        y=y,
        lines=[
            (style, [point(row, cell) for row in rows if (cell := row.cells[place])])
            for style, rows in lines.items()
        ],
    )
