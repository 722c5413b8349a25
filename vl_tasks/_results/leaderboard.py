"""Several runs side by side: their scores, their ranks, and which are not significantly below the best."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

from vl_tasks._base.errors import HarnessError, UsageError, describe, first_few, unknown_name
from vl_tasks._base.progress import log
from vl_tasks._results.common_rows import on_common_rows
from vl_tasks._results.comparison import Comparison, Recompute
from vl_tasks._results.comparison_table import SIGNIFICANCE_LEVEL
from vl_tasks._results.protocol_facts import is_unofficial
from vl_tasks._results.record import Interval, RunRecord
from vl_tasks._results.runs import Run
from vl_tasks._results.steps import series_of, step_of
from vl_tasks._stats.differences import holm

PARTIAL, UNRANKED, UNOFFICIAL, SAMPLED, UNTESTED = "*", "†", "‡", "§", "¶"
NOTES = {
    PARTIAL: "partial: not comparable with published figures",
    SAMPLED: "sampled: an estimate from random rows, not the benchmark's figure",
    UNRANKED: "other rows or another protocol than the column's first run, so not ranked",
    UNOFFICIAL: "not the official figure: answers that the protocol gives to a grader were scored without one",
    UNTESTED: "could not be tested against the best",
}

_MOST_DECIMALS = 6

Column = tuple[str, str]
"""A task or group, and a metric."""


@dataclass
class Cell:
    """One run's score in one column."""

    value: float
    interval: Interval | None
    scale: float
    marks: str
    """The signs of the notes that apply."""
    decimals: int = 1
    rank: int | None = None
    is_best: bool = False
    corrected_p_value: float | None = None
    """Of its paired difference from the best."""

    @property
    def is_near_best(self) -> bool:
        """Whether it is below the best, but not significantly."""
        return self.corrected_p_value is not None and self.corrected_p_value >= SIGNIFICANCE_LEVEL

    @property
    def shown(self) -> str:
        return f"{self.scale * self.value:.{self.decimals}f}"

    @property
    def ends(self) -> str:
        if self.interval is None:
            return ""
        low, high = self.interval
        return f"{self.scale * low:.{self.decimals}f} to {self.scale * high:.{self.decimals}f}"

    @property
    def spread(self) -> str:
        return self.ends and f"({self.ends})"


@dataclass(frozen=True)
class Row:
    """A run, and its cell in each column."""

    run: Run
    cells: Sequence[Cell | None]
    step: int | None
    series: str | None
    """The training that it is a checkpoint of."""


class Leaderboard:
    """A column for each task or group and metric. Runs are sorted by their step, or else by their mean rank."""

    def __init__(
        self,
        runs: Sequence[Run],
        names: Sequence[str] | None,
        metrics: Sequence[str],
        recompute: Recompute,
        *,
        seed: int = 0,
        keep_order: bool = False,
    ) -> None:
        self.columns = _columns(runs, names, metrics)
        by_column = [_cells(runs, column, recompute) for column in self.columns]
        for column, cells in zip(self.columns, by_column, strict=True):
            _test_against_best(cells, column, seed, recompute)
        series = series_of(runs)
        rows = [Row(run, [own.get(run) for own in by_column], step_of(run), series.get(run)) for run in runs]
        self.rows = rows if keep_order else _in_order(rows)
        self.has_steps = bool(series)

    def notes(self, near_best: str) -> list[str]:
        """What stands under the table. `near_best` says how the format marks those scores, such as "underlined"."""
        cells = [cell for row in self.rows for cell in row.cells if cell]
        legend = "Scores, with 95% intervals. The best of a column is in bold."
        if any(cell.corrected_p_value is not None for cell in cells):
            legend += (
                f" A score that is not significantly worse is {near_best}"
                " (paired test at 5%, with Holm's correction within the column)."
            )
        marks = "".join(cell.marks for cell in cells)
        return [legend, *(f"{mark} {text}." for mark, text in NOTES.items() if mark in marks)]


def _in_order(rows: Sequence[Row]) -> list[Row]:
    trainings = list(dict.fromkeys(row.series for row in rows))
    checkpoints = [row for row in rows if row.step is not None]
    others = [row for row in rows if row.step is None]
    checkpoints.sort(key=lambda row: (trainings.index(row.series), row.step))
    others.sort(key=lambda row: fmean(cell.rank if cell and cell.rank else len(rows) for cell in row.cells))
    return checkpoints + others


def _columns(runs: Sequence[Run], names: Sequence[str] | None, metrics: Sequence[str]) -> list[Column]:
    chosen = names or dict.fromkeys(name for run in runs for name in _outermost(run.record, metrics))
    defined = {name: _defined_metrics(runs, name) for name in chosen}
    if not metrics:
        columns = [(name, own[0]) for name, own in defined.items() if own]
        if not columns:
            raise UsageError("The runs have no scores.")
        return columns
    known = {metric for own in defined.values() for metric in own}
    for metric in metrics:
        if metric not in known:
            raise UsageError(f"--metric: {unknown_name('metric', metric, known)}")
    if lacking := [name for name, own in defined.items() if own and set(own).isdisjoint(metrics)]:
        log.warning("Left out, for lack of %s: %s.", " or ".join(metrics), first_few(lacking))
    return [(name, metric) for name, own in defined.items() for metric in metrics if metric in own]


def _outermost(record: RunRecord, metrics: Sequence[str]) -> Iterator[str]:
    """The names that get a column. A group stands for its members if it has their scores."""
    covered = set()
    for group in record.groups:
        for member in group.members if group.metrics else ():
            if all(each in group.metrics for each in metrics if each in record.scored[member].metrics):
                covered.add(member)
    return (name for name, each in record.scored.items() if name not in covered and not each.blind_twin_of)


def _defined_metrics(runs: Sequence[Run], name: str) -> list[str]:
    scored = [run.record.scored[name] for run in runs if name in run.record.scored]
    return [metric for each in scored for metric, score in each.metrics.items() if score.value is not None]


def _cells(runs: Sequence[Run], column: Column, recompute: Recompute) -> dict[Run, Cell]:
    """The first whole run, or else the first, sets the rows and protocol that are ranked."""
    name, metric = column
    values = {run: value for run in runs if (value := run.record.value(name, metric)) is not None}
    standard = min(values, key=lambda run: run.record.scored[name].is_partial)
    decimals = _decimals(standard.record.scored[name].metrics[metric].table_scale, values.values())
    cells: dict[Run, Cell] = {}
    for run, value in values.items():
        scored = run.record.scored[name]
        marks = SAMPLED if run.record.is_sampled(scored) else ""
        if run.record.is_partial_apart_from_sampling(scored):
            marks += PARTIAL
        if any(is_unofficial(run.record.task(task)) for task in run.record.task_shares(scored)):
            marks += UNOFFICIAL
        if not _are_alike(standard, run, column, recompute):
            marks += UNRANKED
        score = scored.metrics[metric]
        cells[run] = Cell(value, score.interval, score.table_scale, marks, decimals)
    ranked = [cell for cell in cells.values() if UNRANKED not in cell.marks]
    sign = 1 if standard.record.scored[name].metrics[metric].higher_is_better else -1
    for cell in ranked:
        cell.rank = 1 + sum(sign * other.value > sign * cell.value for other in ranked)
        # A score that none of the others can be held against has beaten none of them.
        cell.is_best = cell.rank == 1 and (len(ranked) > 1 or len(cells) == 1)
    return cells


def _decimals(scale: float, values: Iterable[float]) -> int:
    """One, as in papers. A column of small numbers on their own scale, such as errors, gets three digits."""
    largest = max(map(abs, values))
    if scale != 1 or not 0 < largest < 10:
        return 1
    return min(_MOST_DECIMALS, 2 - math.floor(math.log10(largest)))


def _are_alike(first: Run, other: Run, column: Column, recompute: Recompute) -> bool:
    try:
        first, other = _paired(first, other, column, recompute)
    except (HarnessError, OSError):
        return False
    return not any(first.differences(other, column[0]))


def _paired(first: Run, other: Run, column: Column, recompute: Recompute) -> tuple[Run, Run]:
    """`--precision` gives each model a sample of its own size. Such runs are paired on the rows that both have."""
    name, metric = column
    samplings = (
        run.record.task(task).sampling
        for run in (first, other)
        for task in run.record.task_shares(run.record.scored[name])
    )
    if any(each and each.precision for each in samplings) and any(first.differences(other, name)):
        return on_common_rows(first, other, [name], metric, recompute)
    return first, other


def _test_against_best(cells: dict[Run, Cell], column: Column, seed: int, recompute: Recompute) -> None:
    """As `compare` does, with the first of the best runs as A."""
    below = [run for run, cell in cells.items() if cell.rank and cell.rank > 1]
    if not below:
        return
    name, metric = column
    best = copy.copy(next(run for run, cell in cells.items() if cell.rank == 1))
    with suppress(HarnessError, OSError):  # each comparison then reports it
        tasks = best.record.task_shares(best.record.scored[name])
        best.kept_lines = {task: best.lines(task) for task in tasks}  # so that they are read once
    p_values: list[float | None] = []
    for run in below:
        try:
            pair = _paired(best, run, column, recompute)
            [contrast] = Comparison(*pair, seed, recompute).contrasts([name], metric, ())
            p_values.append(contrast.difference.p_value)
        except (HarnessError, OSError) as error:
            reason = describe(error).partition("\nChoose other tasks")[0]  # advice on the flags of `compare`
            log.warning("%s: %s is not tested against the best. %s", name, run.label, reason)
            p_values.append(None)
    for run, corrected in zip(below, holm(p_values), strict=True):
        cells[run].corrected_p_value = corrected
        if corrected is None:
            cells[run].marks += UNTESTED
