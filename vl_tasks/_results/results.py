"""Builds the record of a run from its scored tasks, adds the groups' means, and saves it."""

from __future__ import annotations

import platform
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from statistics import fmean

from vl_tasks._interfaces.metric import Metric, Range
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._results import side_files
from vl_tasks._results.folder import OutputFolder
from vl_tasks._results.gallery import Gallery
from vl_tasks._results.page import save_gallery, write_report
from vl_tasks._results.protocol_facts import is_unofficial
from vl_tasks._results.record import (
    GroupRecord,
    MetricRecord,
    ModelRecord,
    PublishedFigure,
    RunRecord,
    Sampling,
    ScoredRecord,
    TaskRecord,
)
from vl_tasks._results.samples import images_of
from vl_tasks._results.side_files import SideFile
from vl_tasks._results.slice_records import TaskSlices, group_slices, task_slices
from vl_tasks._spec.catalog import Group
from vl_tasks._spec.schema import Reference
from vl_tasks._stats.estimates import Estimate
from vl_tasks._stats.groups import Images, Members
from vl_tasks._types.json import Json

_PACKAGES = (
    "vl-harness",
    "torch",
    "torchvision",
    "transformers",
    "accelerate",
    "datasets",
    "pillow",
    "numpy",
)


@dataclass(kw_only=True)
class TaskResult:
    """A task as scoring hands it over. A field without a note is that of `TaskRecord` or `MetricRecord`."""

    name: str
    config: Mapping[str, Json]
    estimates: Mapping[str, Estimate]
    metrics: Mapping[str, Metric]
    is_partial: bool
    lines: Sequence[SampleLine]
    """Those of a long task lie on disk."""
    submission: object
    """The predictions in the benchmark's own format, as JSON data, or `None`."""
    original: int | None
    """How many rows the data has, if that is known."""
    counts: Mapping[str, int]
    source: str
    commits: Mapping[str, Sequence[str]]
    data_hash: str
    """The `rows_hash` of the lines."""
    media_hash: str | None
    column_hashes: Mapping[str, str]
    ranges: Mapping[str, Range]
    chances: Mapping[str, float]
    published: Sequence[Reference]
    """All that the task file lists, for any model."""
    overrides: Mapping[str, Json]
    """The keys that the user set with `--task_args` and `--gen_kwargs`."""
    gallery: Callable[[], Gallery]
    """Called only if there is a folder to save it in."""
    media: Callable[[], SideFile]
    """Where its images and videos lie. Called only then, too."""
    requests: SideFile | None = None
    """What was sent for each row, if that is known."""
    embeddings: Callable[[Path], None] | None = None
    """Writes its vectors to a file, if they are wanted."""
    slices: TaskSlices | None = None
    example_count: int = 0
    translated_into: str | None = None
    blind_twin_of: str | None = None
    sampling: Sampling | None = None


def embeddings_path(folder: Path, task: str) -> Path:
    """Where `--save_embeddings` puts a task's vectors."""
    return folder / "embeddings" / f"{task}.parquet"


class Results:
    """A run in progress. Its `record` grows task by task, and is saved after each."""

    def __init__(
        self,
        model: ModelRecord,
        config: Mapping[str, Json],
        folder: OutputFolder | None,
        groups: Mapping[str, Group],
    ) -> None:
        self.record = RunRecord(model=model, config=config, environment=_environment(), date=time.time())
        self.samples: dict[str, Sequence[SampleLine]] = {}
        self._folder, self._groups = folder, groups
        self._averaged = {
            member for group in groups.values() if group.spec.aggregate != "none" for member in group.members
        }
        self._estimates: dict[str, dict[str, Estimate]] = {}
        """Of the tasks that a group takes a mean over."""
        self._slices: dict[str, TaskSlices] = {}
        self._images: dict[str, Images] = {}
        self._overrides: dict[str, list[Mapping[str, Json]]] = {}
        """For a task its own, and for a group those of all its tasks."""
        if folder:
            folder.check(self.record)

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each task that is not run."""
        return self.record.left_out

    def leave_out(self, name: str, reason: str) -> None:
        self.left_out[name] = reason

    def note_model_loaded(self, date: float | None) -> None:
        """Keeps the first date at which weights were loaded."""
        self.record.model_loaded_date = self.record.model_loaded_date or date

    def is_averaged(self, task: str) -> bool:
        """Whether a group takes a mean over this task."""
        return task in self._averaged

    def add(
        self,
        result: TaskResult,
        *,
        computed: int = 0,
        reused: int = 0,
        facts: Mapping[str, Json] | None = None,
    ) -> None:
        """Enters a task, and saves it with its samples. `computed` and `reused` count its requests."""
        name = result.name
        self._overrides[name] = [result.overrides]
        task = _task_record(result, computed, reused, dict(facts or {}))
        self.record.scored[name] = task
        self.record.scored[name] = replace(task, metrics=self._with_published(task, result.published))
        self.samples[name] = result.lines
        if self.is_averaged(name):  # what a metric has prepared can be large, and only a group needs it again
            self._estimates[name] = {key: replace(each, rows=None) for key, each in result.estimates.items()}
            self._slices[name] = result.slices or {}
        if self._folder:
            self._folder.save_samples(self.record, name, result.lines, result.submission)
            save_gallery(self._folder.path, name, result.gallery())
            side_files.save(self._folder.path, "media", task, result.media())
            side_files.save(self._folder.path, "requests", task, result.requests)
            vectors = embeddings_path(self._folder.path, name)
            vectors.unlink(missing_ok=True)  # those of an earlier run may be of other rows
            if result.embeddings:
                result.embeddings(vectors)
        self._save()

    def finish(self) -> None:
        """Adds the groups, marks the run as complete, and writes the report."""
        for name, group in self._groups.items():
            self._add_group(name, group)
        self.record.is_complete = True
        saved = self._save()
        if self._folder:
            write_report(self._folder.path, saved)

    def _add_group(self, name: str, group: Group) -> None:
        members = [self.record.scored[member] for member in group.members if member in self.record.scored]
        if not members:
            return
        has_mean = group.spec.aggregate != "none"
        lacks_members = has_mean and len(members) < len(group.members)
        originals = [each.original_rows for each in members if each.original_rows is not None]
        is_size_known = not lacks_members and len(originals) == len(members)
        scored = GroupRecord(
            name=name,
            config=group.spec.model_dump(mode="json", exclude_defaults=True),
            metrics={},
            members=[each.name for each in members],
            rows=sum(each.rows for each in members),
            original_rows=sum(originals) if is_size_known else None,
            is_partial=lacks_members or any(each.is_partial for each in members),
            translated_into=sorted({language for each in members for language in each.translated_into}),
            blind_twin_of=group.blind_twin_of,
        )
        self._overrides[name] = [each for member in scored.members for each in self._overrides[member]]
        if has_mean:
            scored = replace(scored, metrics=self._means(scored, members))
        if scored.metrics:
            scored = replace(
                scored, slices=group_slices(self.record, scored, self._slices, self._images_of) or None
            )
        self.record.scored[name] = replace(scored, metrics=self._with_published(scored, group.spec.published))

    def _means(self, group: GroupRecord, members: Sequence[ScoredRecord]) -> dict[str, MetricRecord]:
        """The group's mean of each metric that all of its members have."""
        shared = [name for name in members[0].metrics if all(name in each.metrics for each in members)]
        if not shared:
            return {}
        shares = self.record.task_shares(group)
        tasks = Members(list(shares.values()), [self._images_of(task) for task in shares], self.record.seed)
        means = {}
        for name in shared:
            mean = tasks.mean([self._estimates[task][name] for task in shares])
            own = [each.metrics[name] for each in members]
            chances = [each.chance for each in own if each.chance is not None]
            means[name] = MetricRecord(
                value=mean.value,
                stderr=mean.stderr,
                interval=mean.interval,
                higher_is_better=own[0].higher_is_better,
                table_scale=own[0].table_scale,
                chance=fmean(chances, self.record.weights(group)) if len(chances) == len(own) else None,
            )
        return means

    def _images_of(self, task: str) -> Images:
        """Kept, so that a task in several groups is read only once."""
        if task not in self._images:
            self._images[task] = images_of(self.record.task(task), self.samples[task])
        return self._images[task]

    def _with_published(
        self, scored: ScoredRecord, references: Iterable[Reference]
    ) -> dict[str, MetricRecord]:
        """Its metrics, with the figures that they can be held against: of that checkpoint, rows and protocol."""
        metrics = dict(scored.metrics)
        checkpoint = self.record.model.checkpoint
        if checkpoint is None or scored.is_partial or scored.translated_into:
            return metrics
        if any(is_unofficial(self.record.task(task)) for task in self.record.task_shares(scored)):
            return metrics
        for reference in references:
            is_same_protocol = all(each == reference.task_args for each in self._overrides[scored.name])
            if is_same_protocol and reference.model.casefold() == checkpoint.casefold():
                for name in reference.scores.keys() & metrics.keys():
                    figure = PublishedFigure(reference.scores[name], reference.source)
                    metrics[name] = replace(metrics[name], published=figure)
        return metrics

    def _save(self) -> RunRecord:
        """Returns the record with the tasks of any earlier runs in the folder."""
        self.record.seconds = time.time() - self.record.date
        return self._folder.save_results(self.record) if self._folder else self.record


def _task_record(result: TaskResult, computed: int, reused: int, facts: Mapping[str, Json]) -> TaskRecord:
    metrics = {
        name: MetricRecord(
            value=estimate.value,
            stderr=estimate.stderr,
            interval=estimate.interval,
            higher_is_better=result.metrics[name].higher_is_better,
            table_scale=result.metrics[name].table_scale,
            value_range=result.ranges.get(name),
            chance=result.chances.get(name),
        )
        for name, estimate in result.estimates.items()
    }
    version = result.config.get("version")
    return TaskRecord(
        name=result.name,
        config=result.config,
        metrics=metrics,
        slices=None if result.slices is None else task_slices(result.slices, metrics),
        rows=len(result.lines),
        original_rows=result.original,
        is_partial=result.is_partial,
        translated_into=[result.translated_into] if result.translated_into else (),
        blind_twin_of=result.blind_twin_of,
        version=version if isinstance(version, int | str) else 0,
        example_count=result.example_count,
        rows_hash=result.data_hash,
        media_hash=result.media_hash,
        column_hashes=result.column_hashes,
        counts=result.counts,
        facts=facts,
        computed_requests=computed,
        reused_requests=reused,
        source=result.source,
        commits=result.commits,
        sampling=result.sampling,
    )


def _environment() -> dict[str, str]:
    versions = {"python": platform.python_version(), "platform": platform.platform()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
