"""`compare`: each further run against the first."""

from __future__ import annotations

import fnmatch
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vl_tasks._base.errors import UsageError, did_you_mean, unknown_name
from vl_tasks._base.files import json_bytes, write_atomically
from vl_tasks._base.progress import log
from vl_tasks._results.common_rows import on_common_rows
from vl_tasks._results.comparison import Comparison, Contrast
from vl_tasks._results.comparison_table import Line, SliceLine, slice_lines, task_lines
from vl_tasks._results.runs import Run
from vl_tasks._results.slice_comparison import SliceComparison, SliceContrast
from vl_tasks._run import settings
from vl_tasks._run.recomputing import recompute
from vl_tasks._run.settings import Names, PathLike

COMPARISON_VERSION = 1


@dataclass(frozen=True)
class Compared:
    """The runs, and how the others differ from the first."""

    runs: Sequence[Run]
    lines: Sequence[Line]
    slices: Sequence[SliceLine]

    def as_json(self) -> bytes:
        content = {
            "format_version": COMPARISON_VERSION,
            "first": self.runs[0].label,
            "comparisons": self.lines,
        }
        return json_bytes(content | ({"slices": self.slices} if self.slices else {}), indent=2)

    def save(self, output_path: PathLike) -> None:
        """A path without the suffix of either form is a folder, and gets both."""
        path = Path(output_path).expanduser()
        is_file = path.suffix in (".json", ".html")
        for file in [path] if is_file else [path / "comparison.json", path / "comparison.html"]:
            if file.suffix == ".html":
                from vl_tasks._viewer.comparison_page import comparison_page

                write_atomically(
                    file, comparison_page([run.folder for run in self.runs], self.lines, self.slices)
                )
                log.info("The page of this comparison is %s", file)
            else:
                write_atomically(file, self.as_json())


def compare(
    *runs: PathLike | Iterable[PathLike],
    tasks: Names | None = None,
    metric: str | None = None,
    ignore: Names | None = None,
    seed: int | str = 0,
    output_path: PathLike | None = None,
) -> dict[str, Any]:
    """Tests whether runs differ from the first one. The keywords are the flags of `vl-harness compare`.

    The runs are output folders, or what `load_run` returns, one by one or in a list. Returns what
    `comparison.json` holds. Nothing is written without an `output_path`.
    """
    paths = [path for run in runs for path in ([run] if isinstance(run, str | os.PathLike) else run)]
    if any(isinstance(run, dict) for run in runs):
        raise UsageError("compare takes output folders. Give `evaluate` an output_path, and pass that.")
    compared = compare_runs(paths, tasks, metric, ignore, seed)
    if output_path:
        compared.save(output_path)
    return json.loads(compared.as_json())


def compare_runs(
    paths: Sequence[PathLike], tasks: Names | None, metric: str | None, ignore: Names | None, seed: int | str
) -> Compared:
    """The paired differences on the tasks and groups that each run shares with the first."""
    if len(paths) < 2:
        raise UsageError("compare needs the output folders of two runs or more.")
    first, *others = Run.open_all([Path(path) for path in paths])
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
        chosen = (first.record.scored[name] for name in matching(tasks, first.record.scored))
        known = {name for scored in chosen for name in scored.metrics}
        if metric in known:
            raise UsageError(f"--metric: no task has a value of '{metric}' in both runs.")
        raise UsageError(f"--metric: {unknown_name('metric', metric, known)}")
    if not found:
        raise UsageError("The runs have no scores.")
    return Compared([first, *others], task_lines(first, found), slice_lines(first, found_in_slices))


def _common_names(first: Run, other: Run, patterns: Names | None) -> list[str]:
    ours, theirs = matching(patterns, first.record.scored), matching(patterns, other.record.scored)
    common = [name for name in first.record.scored if name in ours and name in theirs]
    if not common:
        raise UsageError(f"{first.folder} and {other.folder} have no task in common.")
    if lone := sorted(set(ours) ^ set(theirs)):
        log.warning("Only one of %s and %s has %s.", first.folder, other.folder, ", ".join(lone))
    return common


def matching(patterns: Names | None, names: Iterable[str]) -> list[str]:
    """The names that `--tasks` chooses, in its order."""
    names, chosen = list(names), []
    for pattern in settings.as_names(patterns) or ["*"]:
        matches = [name for name in names if fnmatch.fnmatchcase(name, pattern)]
        if not matches:
            raise UsageError(f"--tasks: a run has no task '{pattern}'.{did_you_mean(pattern, names)}")
        chosen += matches
    return list(dict.fromkeys(chosen))
