"""The lines of `compare`, as `comparison.json` holds them and as the terminal shows them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple, NotRequired, TypedDict

from vl_tasks._base.errors import by_count, count_of
from vl_tasks._base.terminal import print_text
from vl_tasks._results.comparison import Contrast, Flip
from vl_tasks._results.runs import Run
from vl_tasks._results.slice_comparison import SliceContrast
from vl_tasks._results.table import plain, print_table
from vl_tasks._stats.differences import holm

_FLIPS_SHOWN = 5
_SLICES_SHOWN = 12
SIGNIFICANCE_LEVEL = 0.05
_FIGURES = ("A", "B", "B - A", "95% interval", "p", "p, corrected")


class _Tested(TypedDict):
    task: str
    metric: str
    second: str
    scores: list[float]
    difference: float
    interval: tuple[float, float] | None
    p_value: float | None
    corrected_p_value: float | None
    verdict: Literal["better", "worse"] | None
    partial: bool
    sampled_rows: NotRequired[int]
    """How many random rows of the whole task or group both runs have, if either is sampled."""


class Line(_Tested):
    """The difference on a whole task or group."""

    rows_better: int
    rows_worse: int
    flips: list[Flip]


class SliceLine(_Tested):
    """The difference within a slice."""

    column: str
    value: str
    rows: int


def task_lines(first: Run, contrasts: Sequence[Contrast]) -> list[Line]:
    """The lines, with Holm's correction over them all."""
    lines = []
    for each, corrected in zip(contrasts, holm([each.difference.p_value for each in contrasts]), strict=True):
        values = (run.record.value(each.name, each.metric) for run in (each.first, each.other))
        tested = _tested(first, each, [value for value in values if value is not None], corrected)
        better = sum(_sign(first, each) * (flip["scores"][1] - flip["scores"][0]) > 0 for flip in each.flips)
        lines.append(
            Line(**tested, rows_better=better, rows_worse=len(each.flips) - better, flips=each.flips)
        )
    return lines


def slice_lines(first: Run, contrasts: Sequence[SliceContrast]) -> list[SliceLine]:
    """The slices are corrected as a family of their own, so that they change no verdict on a whole task."""
    corrected = holm([each.contrast.difference.p_value for each in contrasts])
    return [
        SliceLine(
            **_tested(first, each.contrast, list(each.scores), p_value),
            column=each.key[0],
            value=each.key[1],
            rows=each.rows,
        )
        for each, p_value in zip(contrasts, corrected, strict=True)
    ]


def _sign(first: Run, contrast: Contrast) -> int:
    return 1 if first.record.scored[contrast.name].metrics[contrast.metric].higher_is_better else -1


def _tested(first: Run, contrast: Contrast, scores: list[float], corrected: float | None) -> _Tested:
    difference = contrast.difference
    verdict: Literal["better", "worse"] | None = None
    if corrected is not None and corrected < SIGNIFICANCE_LEVEL:
        verdict = "better" if _sign(first, contrast) * difference.value > 0 else "worse"
    record = contrast.first.record
    tested = _Tested(
        task=contrast.name,
        metric=contrast.metric,
        second=contrast.other.label,
        scores=scores,
        difference=difference.value,
        interval=contrast.interval,
        p_value=difference.p_value,
        corrected_p_value=corrected,
        verdict=verdict,
        partial=record.scored[contrast.name].is_partial,
    )
    if record.is_sampled(record.scored[contrast.name]):
        tested["sampled_rows"] = record.scored[contrast.name].rows
    return tested


class Table(NamedTuple):
    """Cells as the terminal and the page show them."""

    header: list[str]
    rows: list[list[str]]
    numeric: list[str]


def task_table(first: Run, lines: Sequence[Line], has_several: bool) -> Table:
    """`has_several` is for several other runs."""
    rows = []
    for line in lines:
        flipped = f"{line['rows_better']} / {line['rows_worse']}" if line["flips"] else ""
        rows.append([_name(line), line["metric"], *_figures(first, line), flipped, _verdict(line)])
    return _table(["Task", "Metric", *_FIGURES, "Rows better / worse", "Verdict"], rows, lines, has_several)


def slice_table(first: Run, slices: Sequence[SliceLine], has_several: bool) -> Table:
    """As `task_table`, for slices."""
    rows = [
        [
            _name(line),
            f"{line['column']}: {line['value']}",
            line["metric"],
            *_figures(first, line),
            str(line["rows"]),
            _verdict(line),
        ]
        for line in slices
    ]
    return _table(["Task", "Slice", "Metric", *_FIGURES, "Rows", "Verdict"], rows, slices, has_several)


def _table(header: list[str], rows: list[list[str]], lines: Sequence[_Tested], has_several: bool) -> Table:
    """With several other runs, a first column says which is B."""
    numeric = header[header.index("A") : -1]
    if has_several:
        header = ["B is", *header]
        rows = [[line["second"], *row] for line, row in zip(lines, rows, strict=True)]
    return Table(header, rows, numeric)


def print_comparison(
    first: Run, lines: Sequence[Line], slices: Sequence[SliceLine], has_several: bool
) -> None:
    """Prints the tasks, their slices, and the rows that changed most. `has_several` is for several other runs."""
    heading = f"A is {first.label}." + ("" if has_several else f" B is {lines[0]['second']}.")
    print_text(plain(heading) + "\n")
    print_table(*task_table(first, lines, has_several))
    print_text("\nThe verdict is at 5%, with Holm's correction over all lines.")
    if any("sampled_rows" in line for line in lines):
        print_text("On a sampled line, A and B are the scores on the rows that both runs have.")
    if slices:
        _print_slices(first, slices, has_several)
    for line in lines:
        _print_flips(line)


def _print_slices(first: Run, slices: Sequence[SliceLine], has_several: bool) -> None:
    shown, clear = slices, sum(line["verdict"] is not None for line in slices)
    total, differ = count_of(len(slices), "slice"), by_count(clear, "differs", "differ")
    note = f"{clear} of {total} {differ} clearly, with Holm's correction over the slices alone."
    if len(slices) > _SLICES_SHOWN:
        shown = sorted(slices, key=lambda line: 2 if line["p_value"] is None else line["p_value"])[
            :_SLICES_SHOWN
        ]
        note += f" These are the {len(shown)} with the lowest p; --output_path gets them all."
    print()
    print_table(*slice_table(first, shown, has_several))
    print_text(f"\n{note}")


def _name(line: _Tested) -> str:
    if "sampled_rows" in line:
        return f"{line['task']} (sampled, {count_of(line['sampled_rows'], 'row')})"
    return f"{line['task']} (partial)" if line["partial"] else line["task"]


def _figures(first: Run, line: _Tested) -> list[str]:
    scale, interval = first.record.scored[line["task"]].metrics[line["metric"]].table_scale, line["interval"]
    return [
        *(f"{scale * score:.2f}" for score in line["scores"]),
        f"{scale * line['difference']:+.2f}",
        f"{scale * interval[0]:+.1f} to {scale * interval[1]:+.1f}" if interval else "",
        *("" if p is None else f"{p:.2g}" for p in (line["p_value"], line["corrected_p_value"])),
    ]


def _verdict(line: _Tested) -> str:
    if line["verdict"]:
        return f"B is {line['verdict']}"
    return "not tested" if line["p_value"] is None else "no clear difference"


def _print_flips(line: Line) -> None:
    flips = line["flips"]
    if not flips:
        return
    print_text(
        "\n" + plain(f"{line['task']}: the largest of {count_of(len(flips), 'change')} with {line['second']}")
    )
    for flip in flips[:_FLIPS_SHOWN]:
        before, after = flip["scores"]
        text = f"  id {flip['id']}: {before:.3g} -> {after:.3g}  {json.dumps(flip['inputs'], ensure_ascii=False)}"
        print_text(plain(text[:200]))
