"""The answer and the prediction of a row that the model failed on."""

from vl_tasks._interfaces.kind import Kind
from vl_tasks._interfaces.rows import MODEL_ERROR, Answer, Prediction
from vl_tasks._types.sample import Sample


def failed_answer(reason: str) -> Answer:
    """What stands for the answer to a row that the model failed on."""
    return Answer(None, {MODEL_ERROR: reason})


def has_failed(answer: Answer) -> bool:
    """Whether this is such an answer."""
    return answer.output is None and MODEL_ERROR in answer.details


def failed_prediction(kind: Kind, sample: Sample, answer: Answer) -> Prediction | None:
    """The kind's wrong prediction if the model failed on this row, and else `None`."""
    if not has_failed(answer) or why_row_may_not_fail(kind, sample):
        return None
    return Prediction(kind.prediction_on_failure(sample), {"failed": 1})


def why_row_may_not_fail(kind: Kind, sample: Sample) -> str | None:
    """The reason, if a failure on this row cannot be scored as a wrong answer."""
    try:
        kind.prediction_on_failure(sample)
    except ValueError as reason:
        return str(reason)
    return None
