"""The tables of a run's slices, as the terminal and the report show them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from vl_tasks._base.terminal import print_text
from vl_tasks._results.record import MetricRecord, RunRecord, SliceRecord
from vl_tasks._results.table import print_table

_HEADER = ("Task", "By", "Slice", "Metric", "Value", "95% interval", "Rows")
_MOST_OF_ONE_COLUMN = 40
_MOST_LINES = 100
_SHOWN_AT_EACH_END = 3


@dataclass(frozen=True)
class Breakdown:
    """The slices of one task or group by one column."""

    name: str
    column: str
    slices: Mapping[str, SliceRecord]

    @property
    def metrics(self) -> list[str]:
        """The metrics that are defined on any of them."""
        names = next(iter(self.slices.values())).metrics
        return [
            name
            for name in names
            if any(each.metrics[name].value is not None for each in self.slices.values())
        ]

    @property
    def cells(self) -> list[list[str]]:
        """For each slice its value, its number of rows, and each metric's score and interval."""
        names = self.metrics
        return [
            [label, str(each.rows), *(cell for name in names for cell in score_cells(each.metrics[name]))]
            for label, each in self.slices.items()
        ]


def breakdowns(record: RunRecord) -> list[Breakdown]:
    """All that the run has."""
    return [
        Breakdown(scored.name, column, slices)
        for scored in record.scored.values()
        for column, slices in (scored.slices or {}).items()
        if slices
    ]


def score_cells(metric: MetricRecord) -> list[str]:
    """The value and the interval, as tables write them."""
    scale = metric.table_scale
    return [
        "undefined" if metric.value is None else f"{scale * metric.value:.2f}",
        f"{scale * metric.interval[0]:.1f} to {scale * metric.interval[1]:.1f}" if metric.interval else "",
    ]


def print_slices(record: RunRecord) -> None:
    """Prints a line for each slice. Of a column with too many to read, it prints the lowest and the highest."""
    if not (found := breakdowns(record)):
        return
    short = [len(each.slices) for each in found if len(each.slices) <= _MOST_OF_ONE_COLUMN]
    most = _MOST_OF_ONE_COLUMN if sum(short) <= _MOST_LINES else 2 * _SHOWN_AT_EACH_END + 1
    rows, previous = [], None
    for each in found:
        for place, cells in enumerate(_lines(each.slices, most)):
            rows.append([each.name if each.name != previous else "", "" if place else each.column, *cells])
            previous = each.name
    print()
    print_table(_HEADER, rows, numeric=_HEADER[4:])
    print_text("\nAll slices, with every metric, are in results.json and report.html.")


def _lines(slices: Mapping[str, SliceRecord], most: int) -> Iterator[list[str]]:
    def line(label: str) -> list[str]:
        each = slices[label]
        metric = each.headline or next(iter(each.metrics))
        return [label, metric, *score_cells(each.metrics[metric]), str(each.rows)]

    if len(slices) <= most:
        yield from map(line, slices)
        return
    # Scores are ranked only within one metric: the first that any slice has.
    names = next(iter(slices.values())).metrics
    metric = next((name for name in names if any(each.headline == name for each in slices.values())), None)
    values = {
        label: each.metrics[metric].value or 0
        for label, each in slices.items()
        if metric and each.headline == metric
    }
    ranked = sorted(values, key=values.__getitem__)
    lowest, highest = ranked[:_SHOWN_AT_EACH_END], ranked[_SHOWN_AT_EACH_END:][-_SHOWN_AT_EACH_END:]
    yield from map(line, lowest)
    yield [f"... {len(slices) - len(lowest) - len(highest)} more", "", "", "", ""]
    yield from map(line, highest)
