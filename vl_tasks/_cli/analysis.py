"""The commands that read finished runs: `compare` and `report`."""

import fnmatch
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, TypedDict

from vl_tasks._base.errors import UsageError, did_you_mean, unknown_name
from vl_tasks._base.files import json_bytes, write_atomically
from vl_tasks._base.progress import log
from vl_tasks._results.comparison import Comparison, Contrast, Flip
from vl_tasks._results.leaderboard import Leaderboard
from vl_tasks._results.page import write_report
from vl_tasks._results.runs import Run
from vl_tasks._results.table import plain, print_table
from vl_tasks._run import settings
from vl_tasks._run.recomputing import recompute
from vl_tasks._stats.differences import holm

COMPARISON_VERSION = 1

_FLIPS_SHOWN = 5
_LEVEL = 0.05
_NUMERIC_COLUMNS = ("A", "B", "B - A", "95% interval", "p", "p, corrected", "Rows better / worse")


class _Line(TypedDict):
    """One line of the table, as `comparison.json` holds it."""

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
    rows_better: int
    rows_worse: int
    flips: list[Flip]


def compare(
    runs: Sequence[str],
    tasks: str | None = None,
    metric: str | None = None,
    ignore: str | None = None,
    seed: str = "0",
    output_path: str | None = None,
) -> None:
    """Holds each further run against the first, and prints the paired differences."""
    if len(runs) < 2:
        raise UsageError("compare needs the output folders of two runs or more.")
    first, *others = Run.open_all(runs)
    found: list[Contrast] = []
    for other in others:
        names = _common_names(first, other, tasks)
        comparison = Comparison(first, other, settings.as_seed(seed), recompute)
        found += comparison.contrasts(names, metric, settings.as_names(ignore))
    if not found and metric:
        known = {name for scored in first.record.scored.values() for name in scored.metrics}
        raise UsageError(f"--metric: {unknown_name('metric', metric, known)}")
    if not found:
        raise UsageError("The runs have no scores.")
    corrected = holm([each.difference.p_value for each in found])
    lines = [_line(first, each, p_value) for each, p_value in zip(found, corrected, strict=True)]
    _print_table(first, lines, has_several=len(others) > 1)
    for line in lines:
        _print_flips(line)
    if output_path:
        content = {"format_version": COMPARISON_VERSION, "first": first.label, "comparisons": lines}
        path = Path(output_path).expanduser()
        write_atomically(
            path if path.suffix == ".json" else path / "comparison.json", json_bytes(content, indent=2)
        )


def _common_names(first: Run, other: Run, patterns: str | None) -> list[str]:
    ours, theirs = _matching(patterns, first.record.scored), _matching(patterns, other.record.scored)
    common = [name for name in ours if name in theirs]
    if not common:
        raise UsageError(f"{first.folder} and {other.folder} have no task in common.")
    if lone := sorted(set(ours) ^ set(theirs)):
        log.warning("Only one of %s and %s has %s.", first.folder, other.folder, ", ".join(lone))
    return common


def _matching(patterns: str | None, names: Iterable[str]) -> list[str]:
    names, chosen = list(names), settings.as_names(patterns) or ["*"]
    for pattern in chosen:
        if not fnmatch.filter(names, pattern):
            raise UsageError(f"--tasks: a run has no task '{pattern}'.{did_you_mean(pattern, names)}")
    return [name for name in names if any(fnmatch.fnmatchcase(name, pattern) for pattern in chosen)]


def _line(first: Run, contrast: Contrast, corrected: float | None) -> _Line:
    name, metric, difference = contrast.name, contrast.metric, contrast.difference
    scored = first.record.scored[name]
    sign = 1 if scored.metrics[metric].higher_is_better else -1
    rows_better = sum(sign * (flip["scores"][1] - flip["scores"][0]) > 0 for flip in contrast.flips)
    verdict: Literal["better", "worse"] | None = None
    if corrected is not None and corrected < _LEVEL:
        verdict = "better" if sign * difference.value > 0 else "worse"
    values = (run.record.value(name, metric) for run in (first, contrast.other))
    return _Line(
        task=name,
        metric=metric,
        second=contrast.other.label,
        scores=[value for value in values if value is not None],
        difference=difference.value,
        interval=contrast.interval,
        p_value=difference.p_value,
        corrected_p_value=corrected,
        verdict=verdict,
        partial=scored.is_partial,
        rows_better=rows_better,
        rows_worse=len(contrast.flips) - rows_better,
        flips=contrast.flips,
    )


def _print_table(first: Run, lines: Sequence[_Line], has_several: bool) -> None:
    """With several other runs, a first column says which is B."""
    header = ["Task", "Metric", *_NUMERIC_COLUMNS, "Verdict"]
    rows = [_cells(first, line) for line in lines]
    heading = f"A is {first.label}."
    if has_several:
        header.insert(0, "B is")
        rows = [[line["second"], *row] for line, row in zip(lines, rows, strict=True)]
    else:
        heading += f" B is {lines[0]['second']}."
    print(plain(heading), end="\n\n")
    print_table(header, rows, _NUMERIC_COLUMNS)
    print("\nThe verdict is at 5%, with Holm's correction over all lines.")


def _cells(first: Run, line: _Line) -> list[str]:
    scale, interval = first.record.scored[line["task"]].metrics[line["metric"]].table_scale, line["interval"]
    if line["verdict"]:
        verdict = f"B is {line['verdict']}"
    else:
        verdict = "not tested" if line["p_value"] is None else "no clear difference"
    return [
        f"{line['task']} (partial)" if line["partial"] else line["task"],
        line["metric"],
        *(f"{scale * score:.2f}" for score in line["scores"]),
        f"{scale * line['difference']:+.2f}",
        f"{scale * interval[0]:+.1f} to {scale * interval[1]:+.1f}" if interval else "",
        *("" if p is None else f"{p:.2g}" for p in (line["p_value"], line["corrected_p_value"])),
        f"{line['rows_better']} / {line['rows_worse']}" if line["flips"] else "",
        verdict,
    ]


def _print_flips(line: _Line) -> None:
    flips = line["flips"]
    if not flips:
        return
    print("\n" + plain(f"{line['task']}: the largest of {len(flips)} changes with {line['second']}"))
    for flip in flips[:_FLIPS_SHOWN]:
        before, after = flip["scores"]
        text = f"  id {flip['id']}: {before:.3g} -> {after:.3g}  {json.dumps(flip['inputs'], ensure_ascii=False)}"
        print(plain(text[:200]))


def report(runs: Sequence[str], tasks: str | None = None, output_path: str | None = None) -> None:
    """Writes one run's report again, or a leaderboard of several runs."""
    opened = Run.open_all(runs)
    if len(opened) == 1:
        write_report(opened[0].folder, opened[0].record)
        log.info("The report is %s", opened[0].folder / "report.html")
        if not output_path:
            return
    names = dict.fromkeys(name for run in opened for name in run.record.scored)
    board = Leaderboard(opened, _matching(tasks, names) if tasks else None)
    folder = Path(output_path or "leaderboard")
    for suffix, text in board.files().items():
        write_atomically(folder.expanduser() / f"leaderboard.{suffix}", text.encode(errors="replace"))
    print(board.as_markdown())
    log.info("The leaderboard is in %s, as HTML, Markdown, CSV and LaTeX.", folder)
