"""From a sample and its answer to its line in the samples file."""

from __future__ import annotations

from collections.abc import Sequence

from vl_tasks._base.errors import UsageError
from vl_tasks._base.files import hash_value
from vl_tasks._interfaces.rows import Answer, Prediction, SampleLine
from vl_tasks._run.failed_answers import failed_prediction
from vl_tasks._run.parsing import parser_for, predict
from vl_tasks._spec.task import Task
from vl_tasks._types.media import by_name
from vl_tasks._types.sample import Sample


def inputs_of(task: Task, sample: Sample) -> dict[str, object]:
    """The row's own columns that are no target, with files as their names."""
    return {
        name: by_name(sample[name])
        for name, column in task.columns.items()
        if name in sample.values and not (column.is_target or column.is_shared)
    }


def target_of(task: Task, sample: Sample, answer: Answer) -> object:
    """The kind's target. A faulty annotation is an error that names the row."""
    try:
        return task.kind.target(sample, answer)
    except ValueError as error:
        raise UsageError(f"{sample.where}: {error}.") from error


def prediction_of(task: Task, sample: Sample, answer: Answer, dialect: str | None) -> Prediction:
    """The kind's prediction. An output of the wrong type is an error that names the row."""
    try:
        if failed := failed_prediction(task.kind, sample, answer):
            parser_for(task, dialect, sample, answer)  # notes the image's size, which the target may need
            return failed
        return predict(task, dialect, sample, answer)
    except (ValueError, UsageError) as error:
        raise UsageError(f"{task.name}: the output for id {sample.id}: {str(error).rstrip('.')}.") from error


def unscored_line(
    task: Task, sample: Sample, answer: Answer, dialect: str | None, with_target: bool
) -> SampleLine:
    """The line of one row, with its scores still empty."""
    prediction = prediction_of(task, sample, answer, dialect)
    events = {"truncated": answer.details.get("truncated"), **prediction.counts}
    return {
        "id": sample.id,
        "inputs": inputs_of(task, sample),
        "output": answer.output,
        "prediction": prediction.value,
        "target": target_of(task, sample, answer) if with_target else None,
        "scores": {},
        "counts": {event: int(count) for event, count in events.items() if count},
        "details": dict(answer.details),
    }


def context_hash(task: Task, samples: Sequence[Sample]) -> str | None:
    """Names what these rows' answers depend on besides each row, such as the list of classes."""
    context = task.kind.context(samples)
    return None if context is None else hash_value(context)[:12]
