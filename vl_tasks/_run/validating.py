"""Makes a run's checks on a task's rows and media, with no model at work."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from vl_tasks._base.errors import UsageError
from vl_tasks._base.progress import in_parallel
from vl_tasks._data.dark_images import warn_of_dark_images
from vl_tasks._data.fetching import can_be_fetched, missing_media
from vl_tasks._data.loading import TaskData
from vl_tasks._data.sources import NotDownloaded
from vl_tasks._interfaces.model import Model
from vl_tasks._interfaces.rows import Answer
from vl_tasks._run.conversations import Conversations
from vl_tasks._run.lines import target_of
from vl_tasks._run.matching import protocol_for, setup_for
from vl_tasks._run.other_rows import without_advice_to_skip
from vl_tasks._run.parsing import stated_size
from vl_tasks._run.preparing import check_against_image
from vl_tasks._run.training import prepare_training_rows, tuning_fingerprint_of
from vl_tasks._spec.task import Task
from vl_tasks._types.media import Media
from vl_tasks._types.sample import Sample, all_media
from vl_tasks._types.video import decode


def check_data(task: Task, data: TaskData, model: Model, limit: int | None) -> list[Media]:
    """Checks a task's rows and media.

    Raises what a run would raise, and warns as it would. Returns the media that a run has yet to fetch.

    `data` is left with the rows whose media are at hand.
    """
    rows, unfetched = data.samples, []
    if task.kind.uses_images or task.kind.needs_image_size:
        unfetched = _check_media(task, data)
        warn_of_dark_images(task.kind.columns, data.samples)
    at_hand = set(data.samples)
    for sample in rows:
        _check_annotation(task, sample, has_media=sample in at_hand)
    if data.training and not unfetched:
        with suppress(NotDownloaded):  # `_check_media` tells which files a run could fetch
            prepare_training_rows(task, data, limit, 0, skip_missing=False, skip_unreadable=False)
        unfetched = _check_media(task, data.training)
    if data.examples:
        rows_of_examples = data.examples.samples
        with without_advice_to_skip():
            unfetched += _check_media(task, data.examples)
        if len(data.examples.samples) == len(rows_of_examples):
            Conversations(
                task, setup_for(task, model, 0, (), "cpu"), rows_of_examples
            )  # which writes their replies
        data.examples.keep(rows_of_examples)
    if not (data.training and unfetched):
        _check_requests(task, data, rows, model)
    return unfetched


def _check_media(task: Task, data: TaskData) -> list[Media]:
    wanted, roots = all_media(data.samples), data.table.media_roots
    data.fetch_media(data.samples, skip_missing=not data.data_folders.may_fetch)
    missing = [media for media in wanted if media.path is None]
    if lost := [media for media in missing if not can_be_fetched(media, roots)]:
        raise missing_media(lost, roots)
    in_parallel(decode, [media for media in wanted if media.path], f"{task.name}: checking media")
    return missing


def _check_annotation(task: Task, sample: Sample, *, has_media: bool) -> None:
    with_target = not task.spec.predict_only
    if not task.kind.needs_image_size:
        if with_target and (has_media or not _has_media_target(task)):
            target_of(task, sample, Answer(None, {}))
    elif has_media:
        check_against_image(task, sample, with_target=with_target)
    elif with_target and (size := stated_size(task, sample)) and not _has_media_target(task):
        target_of(task, sample, Answer(None, {"image_size": size}))


def target_needs_media(task: Task) -> bool:
    """Whether a row's target can be made only with its files at hand."""
    return task.kind.needs_image_size or _has_media_target(task)


def _has_media_target(task: Task) -> bool:
    return any(column.is_target and column.is_image for column in task.kind.columns.values())


def _check_requests(task: Task, data: TaskData, rows: Sequence[Sample], model: Model) -> None:
    """A kind renders its prompts, and makes its last checks, as it writes its first requests."""
    protocol = protocol_for(task, model) or task.kind.protocols[0]
    if protocol == "trainable":
        tuning_fingerprint_of(task, data)
    setup = setup_for(task, model, 0, data.training.samples if data.training else (), "cpu")
    try:
        next(task.kind.infer(rows, replace(setup, protocol=protocol)), None)
    except ValueError as error:
        raise UsageError(f"{task.name}: {error}.") from error
