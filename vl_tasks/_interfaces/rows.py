"""What becomes of a sample: its answer, its prediction, and its line in the samples file."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict

from vl_tasks._types.regions import Parsed
from vl_tasks._types.requests import Job

CUT_OFF = "cut_off_in_reasoning"
"""The count of answers that end inside their reasoning, and the detail that marks one whose text has no tag."""

MODEL_ERROR = "model_error"
"""The detail that holds the type of error on a row that the model failed on."""

REPLY_START = "reply_start"
"""The detail that holds the begun reply, which the output continues."""


@dataclass(frozen=True)
class Answer:
    """What the model said about one sample. Both fields are JSON data, saved in the samples file."""

    output: Any
    details: dict[str, Any] = field(default_factory=dict)
    """Whatever else scoring needs. A true `truncated` is counted."""


@dataclass(frozen=True)
class Prediction:
    """What a kind reads from an answer."""

    value: object
    """JSON data, as the metrics take it."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """Events to add up over the task, such as `{"unparsed": 1}`."""


Inference = Job[list[Answer]]


Parse = Callable[..., Parsed]
"""`parse(text, **options)`, for the sample at hand. Options that the parser lacks are not passed on.

With `is_later_round=True` the text answers a later round, so it does not continue the task's `reply_start`.
"""


class SampleMark(TypedDict):
    """How the random sample that a line belongs to was drawn."""

    seed: int
    size: int
    drawn_from: int
    precision: float | None
    rows: int
    """How many lines it has, so that a part of them does not pass for it."""
    skipped: int
    """How many more rows were drawn, and then left out for a missing or damaged file."""


class SampleLine(TypedDict):
    """One scored row, as the samples file holds it. The kind decides what its output, prediction and target are."""

    id: int | str
    inputs: dict[str, Any]
    output: Any
    prediction: Any
    target: Any
    scores: dict[str, float]
    counts: dict[str, int]
    details: dict[str, Any]
    slices: NotRequired[dict[str, list[str]]]
    cluster: NotRequired[int]
    partial: NotRequired[bool]
    sampled: NotRequired[SampleMark]
    format_version: NotRequired[int]
