"""The commands that read finished runs: `compare` and `report`."""

import fnmatch
from collections.abc import Iterable, Sequence
from pathlib import Path

from vl_tasks._base.errors import UsageError, did_you_mean, unknown_name
from vl_tasks._base.files import json_bytes, write_atomically
from vl_tasks._base.progress import log
from vl_tasks._results.common_rows import on_common_rows
from vl_tasks._results.comparison import Comparison, Contrast
from vl_tasks._results.comparison_table import Line, SliceLine, print_comparison, slice_lines, task_lines
from vl_tasks._results.leaderboard import Leaderboard
from vl_tasks._results.page import write_report
from vl_tasks._results.runs import Run
from vl_tasks._results.slice_comparison import SliceComparison, SliceContrast
from vl_tasks._run import settings
from vl_tasks._run.recomputing import recompute

COMPARISON_VERSION = 1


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
    found_in_slices: list[SliceContrast] = []
    for other in others:
        names = _common_names(first, other, tasks)
        pair = on_common_rows(first, other, names, metric, recompute)
        comparison = Comparison(*pair, settings.as_seed(seed), recompute)
        found += comparison.contrasts(names, metric, settings.as_names(ignore))
        by_slice = SliceComparison(comparison)
        found_in_slices += [each for name in names for each in by_slice.contrasts(name, metric)]
    if not found and metric:
        known = {name for scored in first.record.scored.values() for name in scored.metrics}
        raise UsageError(f"--metric: {unknown_name('metric', metric, known)}")
    if not found:
        raise UsageError("The runs have no scores.")
    lines, slices = task_lines(first, found), slice_lines(first, found_in_slices)
    print_comparison(first, lines, slices, has_several=len(others) > 1)
    if output_path:
        _save_comparison(Path(output_path).expanduser(), [first, *others], lines, slices)


def _save_comparison(
    path: Path, runs: Sequence[Run], lines: Sequence[Line], slices: Sequence[SliceLine]
) -> None:
    """A path without the suffix of either form is a folder, and gets both."""
    is_file = path.suffix in (".json", ".html")
    for file in [path] if is_file else [path / "comparison.json", path / "comparison.html"]:
        if file.suffix == ".html":
            from vl_tasks._viewer.comparison_page import comparison_page

            write_atomically(file, comparison_page([run.folder for run in runs], lines, slices))
            log.info("The page of this comparison is %s", file)
        else:
            content = {"format_version": COMPARISON_VERSION, "first": runs[0].label, "comparisons": lines}
            write_atomically(file, json_bytes(content | ({"slices": slices} if slices else {}), indent=2))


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
