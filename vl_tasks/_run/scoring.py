"""Answers to predictions, sample lines and metric values. `run` and `score` share it."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

from vl_tasks._data.columns import as_side
from vl_tasks._data.loading import TaskData
from vl_tasks._data.media import Media
from vl_tasks._data.sample import Sample
from vl_tasks._errors import HarnessError, UsageError, excerpt, option_problem, unknown
from vl_tasks._files import hash_value
from vl_tasks._kinds.base import Answer, Prediction
from vl_tasks._metrics.estimates import Estimate, estimate, number_clusters
from vl_tasks._parsers.base import Frame, Parsed
from vl_tasks._report.results import SAMPLES_VERSION, TaskResult
from vl_tasks._spec.task import Task


def metric_names(task: Task, has_match_probability: bool) -> list[str]:
    """A default metric that needs a match probability is left out without one; a listed one is an error."""
    names = []
    for index, name in enumerate(task.spec.metrics or task.kind.default_metrics):
        if has_match_probability or not task.metric(name)[0].needs_match_probability:
            names.append(name)
        elif task.spec.metrics:
            raise task.document.error(
                ("metrics", index), f"'{name}' needs a match probability, which this model does not give."
            )
    return names


def stated_size(sample: Sample) -> list[int] | None:
    values = sample.values
    return [values["width"], values["height"]] if "width" in values and "height" in values else None


def score_task(
    task: Task, data: TaskData, answers: Sequence[Answer], seed: int, *, predict_only: bool = False
) -> TaskResult:
    samples, kind = data.samples, task.kind
    if len(answers) != len(samples):
        raise HarnessError(f"{task.name}: {len(answers)} answers for {len(samples)} samples.")
    counts = Counter(dict.fromkeys(("ties", "unparsed", "truncated"), 0))
    lines = []
    for sample, answer in zip(samples, answers, strict=True):
        prediction = _predict(task, sample, answer)
        events = {"truncated": answer.details.get("truncated"), **prediction.counts}
        happened = {event: int(count) for event, count in events.items() if count}
        counts.update(happened)
        lines.append(
            {
                "id": sample.id,
                "inputs": inputs_of(task, sample),
                "output": answer.output,
                "prediction": prediction.value,
                "target": None if predict_only else kind.target(sample, answer),
                "scores": {},
                "counts": happened,
                "details": answer.details,
                "partial": data.is_partial,
                "format_version": SAMPLES_VERSION,
            }
        )
    estimates = {} if predict_only else _measure(task, samples, lines, seed)
    for name, result in estimates.items():
        for line, value in zip(lines, result.rows or (), strict=False):
            line["scores"][name] = value
    return TaskResult(
        name=task.name,
        config=task.config,
        estimates=estimates,
        higher_is_better={name: task.metric(name)[0].higher_is_better for name in estimates},
        lines=lines,
        original=data.original,
        counts={**counts, "skipped": data.skipped},
        source=data.table.label,
        data_hash=hash_value([hash_value([line["id"], line["inputs"], line["target"]]) for line in lines]),
    )


def inputs_of(task: Task, sample: Sample) -> dict[str, Any]:
    return {
        name: value.name if isinstance(value := sample[name], Media) else value
        for name, column in task.kind.columns.items()
        if name in sample.values and not column.is_target
    }


def _predict(task: Task, sample: Sample, answer: Answer) -> Prediction:
    try:
        if task.kind.needs_image_size:
            known = stated_size(sample) or answer.details.get("image_size")
            answer.details["image_size"] = list(_size(known or sample["image"].size))
        return task.kind.predict(answer, partial(_parse, task, answer))
    except (ValueError, UsageError) as error:
        raise UsageError(f"{task.name}: the output for id {sample.id}: {str(error).rstrip('.')}.") from error


def _size(value: Any) -> tuple[int, int]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f"expected a width and a height, not {excerpt(value)}")
    return as_side(value[0]), as_side(value[1])


def _parse(task: Task, answer: Answer, text: Any, **hints: Any) -> Parsed:
    """With the task's parser, or else with the one that the answer names."""
    if not isinstance(text, str):
        raise ValueError(f"expected text, not {excerpt(text)}")
    details, parsers = answer.details, task.registry.parsers
    if task.spec.parser:
        details["parser"] = task.spec.parser.name
        details.pop("parser_options", None)
        details.update({"parser_options": task.spec.parser.options} if task.spec.parser.options else {})
    elif task.kind.needs_image_size and "parser" not in details:
        raise ValueError(f"name the convention of its coordinates with --parser: {', '.join(parsers)}")
    name, options = str(details.get("parser", "default")), details.get("parser_options") or {}
    if name not in parsers:
        raise ValueError(unknown("parser", name, parsers))
    if problem := _cached_option_problem(parsers[name], tuple(options)):
        raise ValueError(problem)
    hints = {key: value for key, value in hints.items() if key in _parameters(parsers[name])}
    seen_at = _size(details["input_size"]) if details.get("input_size") else None
    frame = Frame(*details["image_size"] if task.kind.needs_image_size else (1, 1), input_size=seen_at)
    return parsers[name](text, frame, **hints | options)


_cached_option_problem = cache(partial(option_problem, skip=2))


@cache
def _parameters(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def _measure(
    task: Task, samples: Sequence[Sample], lines: Sequence[Mapping[str, Any]], seed: int
) -> dict[str, Estimate]:
    predictions, targets = [line["prediction"] for line in lines], [line["target"] for line in lines]
    has_probability = all(isinstance(each, dict) and "match_probability" in each for each in predictions)
    clusters = number_clusters([tuple(sample.media) or sample for sample in samples])
    estimates = {}
    for name in metric_names(task, has_probability):
        try:
            estimates[name] = estimate(task.metric(name)[1](predictions, targets), clusters, seed)
        except ValueError as error:
            raise HarnessError(f"{task.name}: the metric {name} failed: {error}.") from error
    return estimates
