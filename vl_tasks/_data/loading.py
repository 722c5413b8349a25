"""A task's samples, whose media are fetched only when needed."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from vl_tasks._base.errors import UsageError, excerpt, first_few
from vl_tasks._base.progress import in_parallel, log
from vl_tasks._data import spooled_samples
from vl_tasks._data.fetching import fetch_media, missing_media, not_fetched
from vl_tasks._data.pins import late_pins, without_stray_pins
from vl_tasks._data.refetching import fetching_bad_files_again
from vl_tasks._data.row_groups import GroupOf, rows_within_limit, usable_rows
from vl_tasks._data.rows import Table, open_table
from vl_tasks._data.sample_reader import SampleReader, columns_used
from vl_tasks._data.slice_labels import SliceLabels
from vl_tasks._data.sources import DataFolders, NotDownloaded, RestNotDownloaded
from vl_tasks._data.spooled_samples import SpooledSamples, media_of, selected
from vl_tasks._spec.task import Task
from vl_tasks._types.media import SKIP_ADVICE, Media
from vl_tasks._types.sample import Sample
from vl_tasks._types.video import decode


@dataclass
class TaskData:
    """The rows of a task that a run has, and where they came from."""

    samples: Sequence[Sample]
    original: int | None
    """The rows of the whole task. Unknown if a stream was left early and the task states no count."""
    table: Table
    data_folders: DataFolders
    group_of: GroupOf | None = None
    """`None` if no row is in a group, which spares most tasks a pass over their rows."""
    slice_labels: SliceLabels | None = None
    skipped: int = 0
    unreadable: int = 0
    training: TaskData | None = None
    examples: TaskData | None = None
    """The rows for `fewshot`."""
    rests_on_partial_data: bool = False
    """As when all rows are scored, but some training rows were missing."""
    is_source_whole: bool = True
    """False if a stream was left early, or only some shards are at hand."""

    @property
    def is_partial(self) -> bool:
        """Whether its scores fall short of the whole task's."""
        return self.original != len(self.samples) or self.rests_on_partial_data

    @property
    def commits(self) -> dict[str, list[str]]:
        """For each Hub repository that rows or media came from, the commits that are known."""
        found: dict[str, set[str]] = {}
        for part in filter(None, (self, self.training, self.examples)):
            for name, commits in part.data_folders.commits.items():
                found.setdefault(name, set()).update(commits)
        return {name: sorted(found[name]) for name in sorted(found)}

    def chunks(self) -> list[Sequence[int]]:
        """The positions of the rows that are run together."""
        return (
            self.samples.chunks() if isinstance(self.samples, SpooledSamples) else [range(len(self.samples))]
        )

    def keep(self, samples: Sequence[Sample], *, as_skipped: bool = False) -> None:
        """Goes on with these samples only."""
        if as_skipped:
            self.skipped += len(self.samples) - len(samples)
        self.samples = samples

    def limit_to(self, limit: float | None) -> None:
        """Keeps the first rows, as `--limit` asks, and the rest of their groups."""
        if limit is not None and self.group_of:
            self.keep(selected(self.samples, rows_within_limit(self.group_of, self.samples, limit)))
        elif limit is not None:
            self.keep(selected(self.samples, range(self.rows_within(limit))))

    def usable(self, is_usable: Callable[[Sample], bool]) -> Sequence[Sample]:
        """The rows that pass. One that does not takes its group with it, which would otherwise be easier."""
        return selected(self.samples, usable_rows(self.group_of, self.samples, is_usable))

    def rows_within(self, limit: float | None) -> int:
        """How many rows a limit leaves. One below 1 is a share of them."""
        count = len(self.samples)
        if limit is None:
            return count
        if limit < 1:
            return math.ceil(round(limit * count, 9))
        return min(count, int(limit))

    def fetch_media(
        self, samples: Sequence[Sample], *, skip_missing: bool, skip_unreadable: bool = False
    ) -> None:
        """Fetches all that can be had of these samples' media. A sample that lacks any is an error, or is dropped."""
        needed, roots = media_of(samples), self.table.media_roots
        failures = fetch_media([media for media in needed if media.path is None], roots)
        damaged = {media: str(each.error) for media, each in failures.items() if each.is_unreadable}
        if skip_unreadable and damaged:
            self._drop(damaged, self.table.label)
            failures = {media: each for media, each in failures.items() if media not in damaged}
            needed = [media for media in needed if media not in damaged]
        missing = [media for media in needed if media.path_text is None]
        if missing and skip_missing:
            self.keep(self._without(dict.fromkeys(missing)), as_skipped=True)
        elif unasked := [media for media in missing if media not in failures]:
            raise missing_media(unasked, roots)
        elif missing:
            raise not_fetched(failures, len(needed), self.data_folders)

    def drop_unreadable(self, label: str) -> None:
        """Leaves out the rows whose media do not decode. A cut-off file looks whole until then."""
        problems: dict[Media, str] = {}

        def try_out(media: Media) -> None:
            try:
                decode(media)
            except UsageError as error:
                problems[media] = str(error).removesuffix(SKIP_ADVICE)

        in_parallel(try_out, media_of(self.samples), f"{label}: checking media")
        self._drop(problems, label)

    def _drop(self, problems: Mapping[Media, str], label: str) -> None:
        for problem in sorted(problems.values()):
            log.warning("Skipped: %s", problem)
        whole = self._without(problems)
        if not whole:
            raise UsageError(f"{label}: every row has an image or video that cannot be read.")
        self.unreadable += len(self.samples) - len(whole)
        self.keep(whole)

    def _without(self, unusable: Mapping[Media, object]) -> Sequence[Sample]:
        """The rows that need none of these media. Dropping only a candidate would make its row easier."""
        lists = {id(each): each for sample in self.samples for each in sample.media_lists}
        broken = {key for key, each in lists.items() if not unusable.keys().isdisjoint(each)}

        def is_whole(sample: Sample) -> bool:
            return unusable.keys().isdisjoint(sample.media) and broken.isdisjoint(map(id, sample.media_lists))

        return self.usable(is_whole)


def load_samples(
    task: Task,
    data_folders: DataFolders,
    *,
    enough: int | None = None,
    until_ids: Collection[str] | None = None,
    with_targets: bool = True,
    variables: Collection[str] = (),
    optional_variables: Collection[str] = (),
    inspect_rows: bool = True,
    in_chunks: bool = False,
    whole_groups: bool = False,
    dispensable: Collection[str] = (),
) -> TaskData:
    """Reads every row, but leaves a remote stream after `enough` rows, or once it gave all `until_ids`.

    `variables` are the names that the prompt uses. A row need not have the `optional_variables`.
    With `in_chunks`, a long task's samples are kept on disk. With `whole_groups`, a stream whose first rows are
    in groups is read to its end, since any later row may belong to them. Rows may lack the `dispensable` columns.
    """
    data_folders = data_folders.for_one_task(late_pins(task))
    whole = enough is None and until_ids is None
    used = columns_used(task, [*variables, *optional_variables])

    def load() -> TaskData:
        table = open_table(
            without_stray_pins(task, data_folders.late_pins), data_folders, whole=whole, used=used
        )
        reader = SampleReader(
            task, table, data_folders, with_targets, variables, optional_variables, dispensable
        )
        samples, is_whole = _take(reader, enough, until_ids, in_chunks, whole_groups)
        group_of = task.kind.row_group if reader.has_groups else None
        data = TaskData(samples, None, table, data_folders, group_of, reader.slice_labels)
        if whole_groups and not is_whole and reader.has_groups:
            raise NotDownloaded(
                f"only a part of {table.label} is at hand, and the rest may hold rows that count together with these."
            )
        return _checked(task, data, is_whole, inspect_rows)

    return fetching_bad_files_again(load, data_folders)


def _take(
    reader: SampleReader,
    enough: int | None,
    until_ids: Collection[str] | None,
    in_chunks: bool,
    whole_groups: bool,
) -> tuple[Sequence[Sample], bool]:
    """The samples, and whether they are all that the source has."""
    table, awaited = reader.table, set(until_ids or ())
    samples: list[Sample] | SpooledSamples = []
    may_stop = table.is_streamed
    with closing(table.rows):
        try:
            for sample in reader.samples():
                if in_chunks and isinstance(samples, list) and len(samples) == spooled_samples.CHUNK_ROWS:
                    samples = SpooledSamples(reader.columns, samples)
                samples.append(sample)
                if awaited:
                    awaited.discard(str(sample.id))
                if may_stop and (len(samples) == enough or (until_ids and not awaited)):
                    may_stop = not (whole_groups and reader.has_groups)
                    if may_stop:
                        return samples, False
        except NotDownloaded:
            if not samples or reader.data_folders.may_fetch:
                raise
            return samples, False  # the later shards have not been fetched
        except RestNotDownloaded:
            if not samples:
                raise NotDownloaded(
                    f"none of the task's rows is in the part of {table.label} that is at hand."
                ) from None
            return samples, False
    return samples, True


def _checked(task: Task, data: TaskData, is_whole: bool, inspect_rows: bool) -> TaskData:
    samples, table = data.samples, data.table
    expected, key = table.dataset.rows or task.spec.dataset.rows, (*table.key, "dataset")
    if not samples:
        left = " that pass the filter" if table.dataset.filter else ""
        raise task.document.error(key, f"{table.label} has no rows{left}.")
    try:
        if inspect_rows:
            task.kind.inspect_rows(samples, is_whole)
    except ValueError as error:
        raise task.document.error(key, f"{error}.") from error
    data.is_source_whole = is_whole
    data.original = expected or (len(samples) if is_whole else None)
    if expected and (len(samples) > expected or (is_whole and len(samples) < expected)):
        _report_row_count(task, data, expected)
    if data.slice_labels:
        data.slice_labels.finish()
    if task.translation:
        translated = {sample.id: sample for sample in _translated(task, samples, is_whole)}
        kept = data.usable(lambda sample: sample.id in translated)
        data.keep([translated[sample.id] for sample in kept], as_skipped=True)
    return data


def _report_row_count(task: Task, data: TaskData, expected: int) -> None:
    """Too many rows are an error, unless a user has put a source of their own into an installed task."""
    table, count, key = data.table, len(data.samples), (*data.table.key, "dataset")

    def is_installed(name: str) -> bool:
        folder = task.document.origin(*key, name).folder
        return any(folder.is_relative_to(each.absolute()) for each in task.registry.task_folders)

    is_other_source = is_installed("rows") and not is_installed("path")
    advice = " If these rows are all that you mean to score, set `rows: null` in 'dataset'."
    if count < expected:
        problem = f"{table.label} has only {count} of the task's {expected} rows."
        log.warning("%s: %s%s", task.name, problem, advice if is_other_source else "")
        return
    problem = f"{table.label} gives {count:,} rows, but the task has {expected:,}."
    if not is_other_source:
        raise task.document.error((*key, "rows"), problem)
    log.warning("%s: %s The result is marked as partial.%s", task.name, problem, advice)
    data.original = None


def _translated(task: Task, samples: Sequence[Sample], is_whole: bool) -> list[Sample]:
    """The rows in the task's language. One without a translation is skipped: it never stays in English."""
    assert task.translation is not None
    language, records = task.translation
    translated = []
    unknown_ids = records.keys() - {str(sample.id) for sample in samples}
    if len(unknown_ids) == len(records) or (unknown_ids and is_whole and not task.spec.dataset.rows):
        raise task.document.error(
            ("translations",), f"there are no rows with the ids {first_few(sorted(unknown_ids))}."
        )
    for sample in (sample for sample in samples if str(sample.id) in records):
        record, values = records[str(sample.id)], dict(sample.values)
        try:
            original = sample[task.kind.translated_columns[0]]
            if record.get("original", original) != original:
                raise ValueError(f"it translates {excerpt(record['original'])}, not {excerpt(original)}")
            for name in task.kind.translated_columns:
                column = task.kind.columns[name]
                values.pop(name, None)
                if name in record and column.convert:
                    values[name] = column.convert(record[name])
                elif column.required:
                    raise ValueError(f"it has no '{name}'")
        except ValueError as error:
            raise task.document.error(("translations",), f"id {sample.id} in {language}: {error}.") from error
        translated.append(Sample(sample.id, values, sample.where))
    return translated
