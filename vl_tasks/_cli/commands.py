"""The commands `run`, `score` and `data`. Their `flags` come from argparse."""

from pathlib import Path
from typing import Any

from vl_tasks._base.errors import count_of
from vl_tasks._base.progress import in_parallel, log
from vl_tasks._registry import Registry
from vl_tasks._results.folder import new_folder_name
from vl_tasks._results.record import RunRecord
from vl_tasks._results.score_table import print_results
from vl_tasks._run import rescoring, running, settings
from vl_tasks._run.config import RunConfig
from vl_tasks._run.preparing import fetch_all
from vl_tasks._types.sample import all_media
from vl_tasks._types.video import decode


def run(model: str, output_path: str | None = None, **flags: Any) -> None:
    """Runs a model on tasks, and prints the table."""
    folder = output_path or new_folder_name(model)
    if finished := running.run(RunConfig.of(model, output_path=folder, **flags)):
        _show(finished.record, folder)


def score(predictions: str, output_path: str | None = None, **flags: Any) -> None:
    """Scores saved outputs, and prints the table."""
    folder = output_path or new_folder_name(f"score_{Path(predictions).stem}")
    _show(rescoring.score(predictions=predictions, output_path=folder, **flags).record, folder)


def _show(record: RunRecord, folder: str | Path) -> None:
    print_results(record)
    log.info("Results, samples and report.html are in %s", folder)


def data(
    tasks: str,
    task_args: str | None = None,
    limit: str | None = None,
    include_path: str | None = None,
    data_dir: str | None = None,
    cache_dir: str | None = None,
    trust_remote_code: bool = False,
) -> None:
    """Downloads the rows and media of tasks, and checks that each file can be read."""
    data_folders = settings.open_data_folders(cache_dir, data_dir, may_fetch=True)
    count = settings.as_limit(limit)
    names, overrides = settings.as_names(tasks), settings.as_arguments(task_args, "--task_args")
    _, chosen = settings.choose_tasks(
        Registry(), names, include_path, overrides, trust_remote_code=trust_remote_code
    )
    for task, loaded in fetch_all(chosen, data_folders, count):
        images = all_media(loaded.samples)
        in_parallel(decode, images, f"{task.name}: checking media")
        rows, files = count_of(len(loaded.samples), "row"), count_of(len(images), "media file")
        print(f"{task.name}: {rows} and {files} are ready")
