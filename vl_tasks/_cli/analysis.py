"""The commands that read finished runs: `compare` and `report`."""

from collections.abc import Sequence
from pathlib import Path

from vl_tasks._analysis.comparing import compare_runs, matching
from vl_tasks._base.errors import UsageError, count_of
from vl_tasks._base.files import write_atomically
from vl_tasks._base.progress import log
from vl_tasks._results.comparison_table import print_comparison
from vl_tasks._results.leaderboard import Leaderboard
from vl_tasks._results.leaderboard_formats import leaderboard_files, print_leaderboard
from vl_tasks._results.page import write_report
from vl_tasks._results.runs import Run
from vl_tasks._run import settings
from vl_tasks._run.recomputing import recompute


def compare(
    runs: Sequence[str],
    tasks: str | None = None,
    metric: str | None = None,
    ignore: str | None = None,
    seed: str = "0",
    output_path: str | None = None,
) -> None:
    """Holds each further run against the first, and prints the paired differences."""
    compared = compare_runs(runs, tasks, metric, ignore, seed)
    print_comparison(compared.runs[0], compared.lines, compared.slices, has_several=len(runs) > 2)
    if output_path:
        compared.save(output_path)


def report(
    runs: Sequence[str],
    tasks: str | None = None,
    metric: Sequence[str] = (),
    labels: Sequence[str] = (),
    keep_order: bool = False,
    seed: str = "0",
    output_path: str | None = None,
) -> None:
    """Writes one run's report again, or a leaderboard of several runs."""
    opened = Run.open_all(runs)
    if labels:
        _label(opened, labels)
    if len(opened) == 1:
        write_report(opened[0].folder, opened[0].record)
        log.info("The report is %s", opened[0].folder / "report.html")
        if not (output_path or tasks or metric or labels):
            return
    names = dict.fromkeys(name for run in opened for name in run.record.scored)
    board = Leaderboard(
        opened,
        matching(tasks, names) if tasks else None,
        list(dict.fromkeys(settings.as_names(",".join(metric)))),
        recompute,
        seed=settings.as_seed(seed),
        keep_order=keep_order,
    )
    folder = Path(output_path or "leaderboard").expanduser()
    if folder.is_file():
        raise UsageError(f"--output_path: {folder} is a file. A leaderboard is a folder of several.")
    plot = folder / "leaderboard.svg"
    plot.unlink(missing_ok=True)  # it would show the runs of an earlier leaderboard
    for suffix, text in leaderboard_files(board).items():
        write_atomically(folder / f"leaderboard.{suffix}", text.encode(errors="replace"))
    print_leaderboard(board)
    log.info("The leaderboard is in %s, as HTML, Markdown, CSV and LaTeX.", folder)
    if board.has_steps:
        log.info("The plot of score against step is %s", plot)


def _label(runs: Sequence[Run], given: Sequence[str]) -> None:
    """With one flag for each run, a label may hold commas."""
    labels = [each.strip() for each in (given if len(given) == len(runs) else ",".join(given).split(","))]
    if len(labels) != len(runs) or not all(labels):
        count = sum(map(bool, labels))
        raise UsageError(
            f"--labels: expected one for each of the {count_of(len(runs), 'run')}, not {count}. "
            "If a label has a comma, repeat the flag for each run."
        )
    for run, label in zip(runs, labels, strict=True):
        if labels.count(label) > 1:
            raise UsageError(f"--labels: '{label}' is given to more than one run.")
        run.label = label
