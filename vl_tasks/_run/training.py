"""The training rows of a transfer task. None of them may be a row that is scored."""

from __future__ import annotations

from collections.abc import Mapping

from vl_tasks._base.errors import count_of
from vl_tasks._base.progress import in_parallel, log
from vl_tasks._data.loading import TaskData, load_samples
from vl_tasks._data.sources import DataFolders, NotDownloaded
from vl_tasks._run.other_rows import with_other_rows
from vl_tasks._run.settings import rows_needed
from vl_tasks._spec.task import Task
from vl_tasks._types.json import Json
from vl_tasks._types.sample import Sample, all_media


def load_training_rows(task: Task, data_folders: DataFolders, limit: float | None) -> TaskData:
    """The rows that the task's `train` names."""
    return load_samples(
        with_other_rows(task, "train", "training rows"),
        data_folders,
        enough=rows_needed(limit),
        inspect_rows=False,
    )


def prepare_training_rows(
    task: Task, data: TaskData, limit: float | None, seed: int, skip_missing: bool, skip_unreadable: bool
) -> None:
    """Chooses the training rows, fetches their media, and drops those whose image is also scored."""
    training = data.training
    assert training is not None
    if skip_missing:
        training.fetch_media(training.samples, skip_missing=True)
        if not training.samples:
            raise NotDownloaded("none of its training images is at hand.")
    chosen = _choose(task, data, limit, seed)
    training.keep(chosen)
    training.fetch_media(chosen, skip_missing=False, skip_unreadable=skip_unreadable)
    if skip_unreadable:
        training.drop_unreadable(task.name)
        chosen = list(training.samples)
        data.rests_on_partial_data |= bool(training.unreadable)

    images = all_media([*chosen, *data.samples])
    in_parallel(lambda media: media.key, images, f"{task.name}: hashing images")
    scored = {media.key for sample in data.samples for media in sample.media}
    training.keep([sample for sample in chosen if scored.isdisjoint(media.key for media in sample.media)])
    if not training.samples:
        raise task.document.error(
            ("train",), "all of its images are among those to be scored. Name another split."
        )
    if dropped := len(chosen) - len(training.samples):
        log.warning(
            "%s: %s not trained on.",
            task.name,
            count_of(
                dropped,
                "training image is also a test image, and is",
                "training images are also test images, and are",
            ),
        )


def _choose(task: Task, data: TaskData, limit: float | None, seed: int) -> list[Sample]:
    training = data.training
    assert training is not None
    # Spread out, since training files are often sorted by class.
    rows, count = training.samples, training.rows_within(limit)
    training.keep([rows[index * len(rows) // count] for index in range(count)])
    data.rests_on_partial_data = training.is_partial
    try:
        return task.kind.choose_training(training.samples, seed)
    except ValueError as error:
        raise task.document.error(("train",), f"{error}.") from error


def fetch_training_media(task: Task, data: TaskData, limit: float | None, seed: int) -> None:
    """Fetches what can be had for a task that cannot be run now, so that a run with `--skip_missing` finds it."""
    if data.training:
        data.training.fetch_media(_choose(task, data, limit, seed), skip_missing=True)


def tuning_fingerprint_of(task: Task, data: TaskData) -> Mapping[str, Json]:
    """What decides the task's tuned weights. A faulty training row is an error that names it."""
    assert data.training is not None
    try:
        return task.kind.tuning_fingerprint(data.training.samples)
    except ValueError as error:
        raise task.document.error(("train",), f"{error}.") from error
