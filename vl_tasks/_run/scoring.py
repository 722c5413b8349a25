"""Answers to predictions, sample lines and metric values. `run` and `score` share it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from vl_tasks._data.loading import TaskData
from vl_tasks._data.media import Media
from vl_tasks._data.sample import Sample, all_media
from vl_tasks._errors import HarnessError, UsageError, describe
from vl_tasks._files import hash_value
from vl_tasks._kinds.base import Answer, Prediction
from vl_tasks._kinds.failed import failed_prediction
from vl_tasks._metrics.base import Metric, Range
from vl_tasks._metrics.estimates import Estimate, estimate
from vl_tasks._metrics.similarity import numbered
from vl_tasks._progress import log
from vl_tasks._report.gallery import gallery
from vl_tasks._report.results import SAMPLES_VERSION, TaskResult, rows_hash
from vl_tasks._run.answer_warnings import warn_of_answers
from vl_tasks._run.column_hashes import ColumnHasher, hashes_over_rows
from vl_tasks._run.image_keys import image_keys
from vl_tasks._run.losses import warn_of_losses
from vl_tasks._run.parsing import mark_cut_off, parser_for, predict
from vl_tasks._spec.task import ChosenMetric, Task

Line = dict[str, Any]


def usable_metrics(task: Task, has_match_probability: bool) -> list[ChosenMetric]:
    """Checks what scoring needs. A default metric that lacks a match probability is only left out."""
    try:
        task.kind.check()
    except UsageError as error:
        raise task.document.error((), f"{task.name}: {error}") from error
    usable = []
    for index, chosen in enumerate(task.metrics):
        lacks_probability = chosen.metric.needs_match_probability and not has_match_probability
        if lacks_probability and not task.spec.metrics:
            continue
        try:
            if lacks_probability:
                raise UsageError("it needs a match probability, which this model does not give.")
            if chosen.metric.check:
                chosen.metric.check(*chosen.arguments)
        except UsageError as error:
            raise task.document.error(("metrics", index), f"'{chosen.name}': {error}") from error
        usable.append(chosen)
    return usable


def score_task(
    task: Task,
    data: TaskData,
    answers: Sequence[Answer],
    seed: int,
    *,
    dialect: str | None = None,
    predict_only: bool = False,
) -> TaskResult:
    samples = data.samples
    if len(answers) != len(samples):
        raise HarnessError(f"{task.name}: {len(answers)} answers for {len(samples)} samples.")
    if (context := task.kind.context(samples)) is not None:
        digest = hash_value(context)[:12]
        if any(answer.details.setdefault("context", digest) != digest for answer in answers):
            raise UsageError(
                f"{task.name}: these outputs were computed among other rows, candidates or classes, and do not hold "
                "for the present ones. Run the model again; its embeddings are in the cache."
            )
    mark_cut_off(answers)
    hasher = ColumnHasher(task)
    clusters = numbered([task.kind.cluster(sample) for sample in samples])
    lines: list[Line] = [
        _line(task, sample, answer, dialect, predict_only, hasher.hashes(sample))
        | {"cluster": cluster, "partial": data.is_partial, "format_version": SAMPLES_VERSION}
        for sample, answer, cluster in zip(samples, answers, clusters.tolist(), strict=True)
    ]
    counts = Counter(dict.fromkeys(("ties", "unparsed", "truncated"), 0))
    for line in lines:
        counts.update(line["counts"])
    if not predict_only:
        counts.update(
            task.kind.count_across_rows(*([line[key] for line in lines] for key in ("prediction", "target")))
        )
    warn_of_losses(task.name, lines, counts)
    estimates = {} if predict_only else _measure(task, lines, clusters, seed)
    for name, result in estimates.items():
        for line, value in zip(lines, result.rows or (), strict=False):
            if value is not None:
                line["scores"][name] = value
    warn_of_answers(task, lines)
    metrics = {each.name: each.metric for each in task.metrics if each.name in estimates}
    chances = {name: task.kind._chance(name, samples) or metric.chance for name, metric in metrics.items()}
    headline = next(iter(metrics), None)
    return TaskResult(
        name=task.name,
        config=task.config,
        estimates=estimates,
        metrics=metrics,
        chances={name: chance for name, chance in chances.items() if chance is not None},
        published=task.spec.published,
        overrides=task.overrides,
        blind_twin_of=task.blind_twin_of,
        gallery=lambda: gallery(
            task.spec.kind, samples, lines, headline, not headline or metrics[headline].higher_is_better
        ),
        media_hash=_media_hash(samples),
        column_hashes=hashes_over_rows(lines),
        ranges={name: ends for name, metric in metrics.items() if (ends := _range_of(task, metric))},
        image_keys=partial(image_keys, task, data),
        is_partial=data.is_partial,
        translated_into=task.translation[0] if task.translation else None,
        lines=lines,
        submission=task.kind.write_submission(samples, [line["prediction"] for line in lines]),
        original=data.original,
        counts={
            **counts,
            "skipped": data.skipped,
            **({"unreadable": data.unreadable} if data.unreadable else {}),
        },
        source=data.table.label,
        commits=data.commits,
        data_hash=rows_hash(lines),
    )


def inputs_of(task: Task, sample: Sample) -> dict[str, Any]:
    return {
        name: value.name if isinstance(value := sample[name], Media) else value
        for name, column in task.columns.items()
        if name in sample.values and not (column.is_target or column.is_shared)
    }


def target_of(task: Task, sample: Sample, answer: Answer) -> Any:
    try:
        return task.kind.target(sample, answer)
    except ValueError as error:
        raise UsageError(f"{sample.where}: {error}.") from error


def prediction_of(task: Task, sample: Sample, answer: Answer, dialect: str | None) -> Prediction:
    try:
        if failed := failed_prediction(task.kind, sample, answer):
            parser_for(task, dialect, sample, answer)  # notes the image's size, which the target may need
            return failed
        return predict(task, dialect, sample, answer)
    except (ValueError, UsageError) as error:
        raise UsageError(f"{task.name}: the output for id {sample.id}: {str(error).rstrip('.')}.") from error


def _line(
    task: Task,
    sample: Sample,
    answer: Answer,
    dialect: str | None,
    predict_only: bool,
    hashes: dict[str, str],
) -> Line:
    prediction = prediction_of(task, sample, answer, dialect)
    events = {"truncated": answer.details.get("truncated"), **prediction.counts}
    return {
        "id": sample.id,
        "inputs": inputs_of(task, sample),
        "output": answer.output,
        "prediction": prediction.value,
        "target": None if predict_only else target_of(task, sample, answer),
        "scores": {},
        "counts": {event: int(count) for event, count in events.items() if count},
        "details": answer.details | ({"column_hashes": hashes} if hashes else {}),
    }


class Measurer:
    """Computes metrics on sample lines. What several of them need is prepared once."""

    def __init__(self, task: Task, lines: Sequence[Line]) -> None:
        self._task, self._lines = task, lines
        self.predictions, self._targets = ([line[key] for line in lines] for key in ("prediction", "target"))
        self._prepared: dict[Any, tuple[Any, ...]] = {None: (self.predictions, self._targets)}

    def result(self, chosen: ChosenMetric) -> Any:
        metric = chosen.metric
        if metric.prepare and metric.prepare not in self._prepared:
            said = (
                [line["details"]["judge"] for line in self._lines] if metric.needs_judge else self.predictions
            )
            self._prepared[metric.prepare] = (metric.prepare(said, self._targets, self._task.kind.options),)
        return metric.compute(*self._prepared[metric.prepare], *chosen.arguments)


def _measure(task: Task, lines: Sequence[Line], clusters: Any, seed: int) -> dict[str, Estimate]:
    measurer, estimates = Measurer(task, lines), {}
    has_probability = all(
        isinstance(each, dict) and "match_probability" in each for each in measurer.predictions
    )
    for chosen in usable_metrics(task, has_probability):
        name = chosen.name
        try:
            estimates[name] = estimate(
                measurer.result(chosen), clusters, seed, _range_of(task, chosen.metric)
            )
        except ValueError as error:
            raise HarnessError(f"{task.name}: the metric {name} failed: {str(error).rstrip('.')}.") from error
        except (LookupError, TypeError, ArithmeticError, AttributeError) as error:
            raise HarnessError(f"{task.name}: the metric {name} failed with {describe(error)}") from error
        if estimates[name].value is None:
            log.warning(
                "%s: %s is undefined %s.", task.name, name, chosen.metric.undefined_when or "on these rows"
            )
    return estimates


def _range_of(task: Task, metric: Metric) -> Range | None:
    declared = metric.value_range
    return declared(task.kind.options) if callable(declared) else declared


def _media_hash(samples: Sequence[Sample]) -> str | None:
    """Of the files that the model was given. It reads none for this."""
    keys = [media.known_key for media in all_media(samples) if media.known_key]
    return hash_value(keys) if keys else None
