"""Answers to sample lines and metric values, a chunk of rows at a time. `run` and `score` share it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Literal

import numpy
from numpy.typing import NDArray

from vl_tasks._base.errors import HarnessError, UsageError, count_of
from vl_tasks._base.files import hash_items
from vl_tasks._base.progress import log
from vl_tasks._base.spool import LazyList, Mapped, Spool
from vl_tasks._data.loading import TaskData
from vl_tasks._data.row_groups import group_numbers
from vl_tasks._data.spooled_samples import SpooledSamples, media_of
from vl_tasks._interfaces.kind import Kind
from vl_tasks._interfaces.rows import Answer, SampleLine
from vl_tasks._results.gallery import gallery
from vl_tasks._results.results import TaskResult
from vl_tasks._results.samples import SAMPLES_VERSION, row_hash
from vl_tasks._results.side_files import media_file
from vl_tasks._run.answer_warnings import warn_of_answers, warn_of_losses
from vl_tasks._run.column_hashes import ColumnHasher
from vl_tasks._run.image_keys import image_keys
from vl_tasks._run.lines import context_hash, unscored_line
from vl_tasks._run.measuring import Measurer, naming_the_metric, range_of, usable_metrics
from vl_tasks._run.parsing import mark_cut_off
from vl_tasks._run.part_slicing import PartSlicer
from vl_tasks._run.slicing import Slicer
from vl_tasks._spec.task import ChosenMetric, Task
from vl_tasks._stats.estimates import Estimate, estimate
from vl_tasks._stats.slices import merged_clusters
from vl_tasks._types.arrays import numbered
from vl_tasks._types.sample import Sample


def score_task(
    task: Task,
    data: TaskData,
    answers: Sequence[Answer],
    seed: int,
    *,
    predict_only: bool = False,
    with_image_keys: bool = False,
) -> TaskResult:
    """Scores all of a task's saved answers at once."""
    scorer = Scorer(
        task, data, seed, dialect=None, predict_only=predict_only, with_image_keys=with_image_keys
    )
    scorer.add(range(len(data.samples)), data.samples, answers)
    return scorer.result()


class Scorer:
    """Takes a task's answers in chunks. With more than one, the lines wait on disk for their scores."""

    def __init__(
        self,
        task: Task,
        data: TaskData,
        seed: int,
        *,
        dialect: str | None,
        predict_only: bool,
        with_image_keys: bool,
    ) -> None:
        """`with_image_keys` is for the member of a group, whose interval rests on the images that members share."""
        self._task, self._data, self._seed, self._dialect = task, data, seed, dialect
        self._predict_only, self._with_image_keys = predict_only, with_image_keys
        self._size, self._is_partial = len(data.samples), data.is_partial
        self._hasher = ColumnHasher(task)
        self._slicer = Slicer(task, seed) if data.slice_labels else None
        self._part_slicer = PartSlicer(task, seed)
        self._lines: list[SampleLine] | Spool[SampleLine] = []
        self._text_predictions: Spool[object] | None = None
        self._first_chunk: Sequence[int] = ()
        self._counts = Counter(dict.fromkeys(("ties", "unparsed", "truncated"), 0))
        self._row_hashes = bytearray(16 * self._size)
        self._column_hashes: dict[str, list[str | None]] = defaultdict(lambda: [None] * self._size)
        self._has_match_probability = True
        self._opens_reasoning = False
        self._row_scores: dict[str, list[float | None] | None] = {}
        """Of the metrics that are computed chunk by chunk. `None` if one is undefined."""

    @cached_property
    def _groups(self) -> NDArray[numpy.intp] | None:
        group_of = self._data.group_of
        return group_numbers(group_of, self._data.samples) if group_of else None

    @cached_property
    def _clusters(self) -> NDArray[numpy.intp]:
        kind, samples = self._task.kind, self._data.samples
        if isinstance(samples, SpooledSamples) and type(kind).cluster is Kind.cluster:
            clusters = numbered(media or row for row, media in enumerate(samples.own_media()))
        else:
            clusters = numbered(map(kind.cluster, samples))
        return clusters if self._groups is None else merged_clusters(clusters, self._groups)

    @cached_property
    def _context(self) -> str | None:
        return context_hash(self._task, self._data.samples)

    def add(self, rows: Sequence[int], samples: Sequence[Sample], answers: Sequence[Answer]) -> None:
        """Takes the answers to the samples at these positions."""
        task = self._task
        if len(answers) != len(samples):
            raise HarnessError(
                f"{task.name}: {count_of(len(answers), 'answer')} for {count_of(len(samples), 'sample')}."
            )
        self._check_context(answers)
        self._opens_reasoning = mark_cut_off(answers, self._opens_reasoning)
        lines = list(map(self._line, rows, samples, answers))
        if self._with_image_keys:
            self._add_image_keys(samples, lines)
        self._first_chunk = self._first_chunk or rows
        if len(rows) == self._size:
            self._lines = lines
            return
        if not isinstance(self._lines, Spool):
            self._lines = Spool(self._size)
            self._text_predictions = Spool(self._size)
        for row, line in zip(rows, lines, strict=True):
            self._lines.put(row, line)
        self._keep_text_predictions(rows, lines)
        if not self._predict_only:
            self._score_rows(rows, lines)

    def _keep_text_predictions(self, rows: Sequence[int], lines: Sequence[SampleLine]) -> None:
        """Texts are also kept apart, which spares a submission file one reading of all lines."""
        if not all(isinstance(line["prediction"], str | None) for line in lines):
            self._text_predictions = None
        elif self._text_predictions:
            for row, line in zip(rows, lines, strict=True):
                self._text_predictions.put(row, line["prediction"])

    def _check_context(self, answers: Sequence[Answer]) -> None:
        digest = self._context
        if digest and any(answer.details.setdefault("context", digest) != digest for answer in answers):
            raise UsageError(
                f"{self._task.name}: these outputs were computed among other rows, candidates or classes, and do not "
                "hold for the present ones. Run the model again; its embeddings are in the cache."
            )

    def _line(self, row: int, sample: Sample, answer: Answer) -> SampleLine:
        line = unscored_line(self._task, sample, answer, self._dialect, not self._predict_only)
        if hashes := self._hasher.hashes(sample):
            line["details"]["column_hashes"] = hashes
            for name, digest in hashes.items():
                self._column_hashes[name][row] = digest
        if self._slicer and self._data.slice_labels:
            line["slices"] = self._data.slice_labels.of(sample.id)
            self._slicer.add_row(row, line["slices"])
        line["cluster"] = self._clusters.item(row)
        line["partial"] = self._is_partial
        line["format_version"] = SAMPLES_VERSION
        for event, count in line["counts"].items():
            self._counts[event] += count
        self._row_hashes[16 * row : 16 * (row + 1)] = bytes.fromhex(row_hash(line))
        if not (isinstance(line["prediction"], dict) and "match_probability" in line["prediction"]):
            self._has_match_probability = False
        return line

    def _add_image_keys(self, samples: Sequence[Sample], lines: Sequence[SampleLine]) -> None:
        """Answers that are scored again bring the keys of the images that they were given."""
        lacking = [
            row for row, line in enumerate(lines) if not isinstance(line["details"].get("image_keys"), list)
        ]
        found = image_keys(self._task, self._data, [samples[row] for row in lacking])
        for row, keys in zip(lacking, found, strict=True):
            lines[row]["details"]["image_keys"] = keys

    def _score_rows(self, rows: Sequence[int], lines: Sequence[SampleLine]) -> None:
        measurer = Measurer(self._task, lines)
        for chosen in self._metrics():
            if not chosen.metric.rows_are_independent:
                continue
            if chosen.name not in self._row_scores:
                self._row_scores[chosen.name] = [None] * self._size
            with naming_the_metric(self._task, chosen.name):
                own, scores = measurer.result(chosen), self._row_scores[chosen.name]
                if own is None or scores is None:
                    self._row_scores[chosen.name] = None
                    continue
                for row, score in zip(rows, own, strict=True):
                    scores[row] = score

    def _metrics(self) -> list[ChosenMetric]:
        return [] if self._predict_only else usable_metrics(self._task, self._has_match_probability)

    def _estimates(self) -> dict[str, Estimate]:
        task, measurer, estimates = self._task, Measurer(self._task, self._lines), {}
        for chosen in self._metrics():
            name = chosen.name
            with naming_the_metric(task, name):
                result = self._row_scores.pop(name) if name in self._row_scores else measurer.result(chosen)
                estimates[name] = estimate(result, self._clusters, self._seed, range_of(task, chosen.metric))
            if self._slicer:
                self._slicer.add_metric(chosen, result, estimates[name])
            self._part_slicer.add_metric(chosen, result)
            if estimates[name].value is None:
                log.warning(
                    "%s: %s is undefined %s.",
                    task.name,
                    name,
                    chosen.metric.undefined_when or "on these rows",
                )
        return estimates

    def result(self) -> TaskResult:
        """Called once, when every row has its answer."""
        task, data, samples, counts = self._task, self._data, self._data.samples, self._counts
        predictions = self._text_predictions or _column(self._lines, "prediction")
        if not self._predict_only:
            counts.update(task.kind.count_across_rows(predictions, _column(self._lines, "target")))
        warn_of_losses(task.name, self._size, counts)
        data_hash = hash_items(_in_hex(self._row_hashes))
        self._row_hashes.clear()  # before the estimates, which take the most memory
        estimates = self._estimates()
        scored = _ScoredLines(self._lines, estimates)
        lines = scored if isinstance(self._lines, Spool) else list(scored)
        warn_of_answers(task, [lines[row] for row in self._first_chunk], self._size)
        metrics = {each.name: each.metric for each in task.metrics if each.name in estimates}
        chances = {name: task.kind.chance_of(name, samples) for name in metrics}
        chances = {name: metrics[name].chance if own is None else own for name, own in chances.items()}
        counts["skipped"] = data.skipped
        if data.unreadable:
            counts["unreadable"] = data.unreadable
        slices = self._slicer.slices(self._lines, self._clusters, self._groups) if self._slicer else None
        return TaskResult(
            name=task.name,
            config=task.config,
            estimates=estimates,
            slices=self._part_slicer.added_to(slices, samples, self._clusters),
            metrics=metrics,
            chances={name: chance for name, chance in chances.items() if chance is not None},
            published=task.spec.published,
            overrides=task.overrides,
            blind_twin_of=task.blind_twin_of,
            gallery=partial(gallery, task, samples, lines, estimates),
            media=partial(media_file, task, data),
            media_hash=_media_hash(samples),
            column_hashes={
                name: hash_items(self._column_hashes[name]) for name in sorted(self._column_hashes)
            },
            ranges={name: ends for name, metric in metrics.items() if (ends := range_of(task, metric))},
            is_partial=data.is_partial,
            example_count=task.example_count,
            translated_into=task.translation[0] if task.translation else None,
            lines=lines,
            submission=task.kind.write_submission(samples, predictions),
            original=data.original,
            counts=dict(counts),
            source=data.table.label,
            commits=data.commits,
            data_hash=data_hash,
        )


class _ScoredLines(LazyList[SampleLine]):
    """The lines, each with its own score in every metric that has one."""

    def __init__(self, lines: Sequence[SampleLine], estimates: Mapping[str, Estimate]) -> None:
        self._length = len(lines)
        self._line_at = lines.item if isinstance(lines, Spool) else lines.__getitem__
        self._scores = {name: each.rows for name, each in estimates.items() if each.rows is not None}

    def __len__(self) -> int:
        return self._length

    def item(self, position: int) -> SampleLine:
        line = self._line_at(position)
        for name, scores in self._scores.items():
            if not math.isnan(score := scores.item(position)):
                line["scores"][name] = score
        return line


def _column(lines: Sequence[SampleLine], key: Literal["prediction", "target"]) -> Sequence[object]:
    """Lines on disk are read only if the kind looks at them."""
    return (
        Mapped(lambda line: line[key], lines) if isinstance(lines, Spool) else [line[key] for line in lines]
    )


def _in_hex(hashes: bytearray) -> Iterator[str]:
    return (hashes[start : start + 16].hex() for start in range(0, len(hashes), 16))


def _media_hash(samples: Sequence[Sample]) -> str | None:
    """A hash of the files that the model was given. It reads none for this."""
    keys = [media.known_key for media in media_of(samples) if media.known_key]
    return hash_items(keys) if keys else None
