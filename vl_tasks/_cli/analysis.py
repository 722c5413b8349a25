"""The commands that read finished runs: `compare` and `report`."""

import fnmatch
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from vl_tasks._base.errors import UsageError, did_you_mean, unknown_name
from vl_tasks._base.files import json_bytes, write_atomically
from vl_tasks._base.progress import log
from vl_tasks._results.leaderboard import Leaderboard
from vl_tasks._results.page import write_report
from vl_tasks._results.runs import Run
from vl_tasks._results.table import plain, print_table
from vl_tasks._run import settings
from vl_tasks._run.comparing import Contrast, contrasts
from vl_tasks._stats.differences import holm

COMPARISON_VERSION = 1

_FLIPS_SHOWN = 5
_LEVEL = 0.05


def compare(
    runs: Sequence[str],
    tasks: str | None = None,
    metric: str | None = None,
    ignore: str | None = None,
    seed: str = "0",
    output_path: str | None = None,
) -> None:
    if len(runs) < 2:
        raise UsageError("compare needs the output folders of two runs or more.")
    first, *others = Run.open_all(runs)
    found: list[Contrast] = []
    for other in others:
        ours, theirs = (_matching(tasks, run.document["results"]) for run in (first, other))
        if not (names := [name for name in ours if name in theirs]):
            raise UsageError(f"{first.folder} and {other.folder} have no task in common.")
        if lone := sorted({*ours} ^ {*theirs}):
            log.warning("Only one of %s and %s has %s.", first.folder, other.folder, ", ".join(lone))
        found += contrasts(first, other, names, metric, settings.as_names(ignore), settings.as_seed(seed))
    if not found:
        known = {each for name in first.document["results"] for each in first.metrics(name)}
        raise UsageError(
            f"--metric: {unknown_name('metric', metric, known)}" if metric else "The runs have no scores."
        )
    corrected = holm([each.difference.p_value for each in found])
    records = [_record(first, each, p) for each, p in zip(found, corrected, strict=True)]
    _print_comparison(first, records, len(others) > 1)
    if output_path:
        content = {"format_version": COMPARISON_VERSION, "first": first.label, "comparisons": records}
        path = Path(output_path).expanduser()
        write_atomically(
            path if path.suffix == ".json" else path / "comparison.json", json_bytes(content, indent=2)
        )


def _matching(patterns: str | None, names: Iterable[str]) -> list[str]:
    names, chosen = list(names), settings.as_names(patterns) or ["*"]
    for pattern in chosen:
        if not fnmatch.filter(names, pattern):
            raise UsageError(f"--tasks: a run has no task '{pattern}'.{did_you_mean(pattern, names)}")
    return [name for name in names if any(fnmatch.fnmatchcase(name, pattern) for pattern in chosen)]


def _record(first: Run, contrast: Contrast, corrected: float | None) -> dict[str, Any]:
    name, metric, difference = contrast.name, contrast.metric, contrast.difference
    sign = 1 if first.document["higher_is_better"][name][metric] else -1
    better = sum(sign * (flip["scores"][1] - flip["scores"][0]) > 0 for flip in contrast.flips)
    is_clear = corrected is not None and corrected < _LEVEL
    return {
        "task": name,
        "metric": metric,
        "second": contrast.other.label,
        "scores": [run.value(name, metric) for run in (first, contrast.other)],
        "difference": difference.value,
        "interval": contrast.interval,
        "p_value": difference.p_value,
        "corrected_p_value": corrected,
        "verdict": ("better" if sign * difference.value > 0 else "worse") if is_clear else None,
        "partial": first.document["partial"][name],
        "rows_better": better,
        "rows_worse": len(contrast.flips) - better,
        "flips": contrast.flips,
    }


def _print_comparison(first: Run, records: Sequence[dict[str, Any]], has_several: bool) -> None:
    def cells(record: dict[str, Any]) -> list[str]:
        scale, interval = first.document["table_scales"][record["task"]][record["metric"]], record["interval"]
        verdict = record["verdict"] and f"B is {record['verdict']}"
        return [
            *[record["second"]] * has_several,
            record["task"] + " (partial)" * record["partial"],
            record["metric"],
            *(f"{scale * score:.2f}" for score in record["scores"]),
            f"{scale * record['difference']:+.2f}",
            f"{scale * interval[0]:+.1f} to {scale * interval[1]:+.1f}" if interval else "",
            *("" if p is None else f"{p:.2g}" for p in (record["p_value"], record["corrected_p_value"])),
            f"{record['rows_better']} / {record['rows_worse']}" if record["flips"] else "",
            verdict or ("not tested" if record["p_value"] is None else "no clear difference"),
        ]

    numeric = ("A", "B", "B - A", "95% interval", "p", "p, corrected", "Rows better / worse")
    print(
        plain(f"A is {first.label}." + ("" if has_several else f" B is {records[0]['second']}.")), end="\n\n"
    )
    print_table(
        [*["B is"] * has_several, "Task", "Metric", *numeric, "Verdict"], map(cells, records), numeric
    )
    print("\nThe verdict is at 5%, with Holm's correction over all lines.")
    for record in (record for record in records if record["flips"]):
        print(
            "\n"
            + plain(
                f"{record['task']}: the largest of {len(record['flips'])} changes with {record['second']}"
            )
        )
        for flip in record["flips"][:_FLIPS_SHOWN]:
            inputs = json.dumps(flip["inputs"], ensure_ascii=False)
            print(
                plain(
                    f"  id {flip['id']}: {flip['scores'][0]:.3g} -> {flip['scores'][1]:.3g}  {inputs}"[:200]
                )
            )


def report(runs: Sequence[str], tasks: str | None = None, output_path: str | None = None) -> None:
    opened = Run.open_all(runs)
    if len(opened) == 1:
        write_report(opened[0].folder, opened[0].document)
        log.info("The report is %s", opened[0].folder / "report.html")
        if not output_path:
            return
    names = dict.fromkeys(name for run in opened for name in run.document["results"])
    board, folder = (
        Leaderboard(opened, _matching(tasks, names) if tasks else None),
        Path(output_path or "leaderboard"),
    )
    for suffix, text in board.files().items():
        write_atomically(folder.expanduser() / f"leaderboard.{suffix}", text.encode(errors="replace"))
    print(board.as_markdown())
    log.info("The leaderboard is in %s, as HTML, Markdown, CSV and LaTeX.", folder)
