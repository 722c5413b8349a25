"""A kind is one evaluation protocol: samples to requests, and answers to predictions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from vl_tasks._data.columns import Column
from vl_tasks._data.sample import Sample
from vl_tasks._engine.requests import Request
from vl_tasks._parsers.base import Parsed
from vl_tasks._spec import schema


@dataclass(frozen=True, kw_only=True)
class Asking:
    """How this run puts the task to its model."""

    prompt: Callable[[Sample], str | None]
    """Renders the prompt that the task and the model's dialect call for."""
    generation: Mapping[str, Any]
    """The decoding settings, for `Request.settings`."""
    until: Sequence[str] = ()
    """An answer ends before the first of these."""


@dataclass(frozen=True)
class Answer:
    """What the model said about one sample. Both fields are JSON data, saved in the samples file."""

    output: Any
    details: dict[str, Any] = field(default_factory=dict)
    """Whatever else scoring needs. A true `truncated` is counted."""


@dataclass(frozen=True)
class Prediction:
    value: Any
    """JSON data, as the metrics take it."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """Events to add up over the task, such as `{"unparsed": 1}`."""


Inference = Generator[Sequence[Request], list[Any], list[Answer]]
Parse = Callable[..., Parsed]
"""`parse(text, **options)`, for the sample at hand. Options that the parser lacks are not passed on."""


class Kind(ABC):
    protocol: ClassVar[str]
    """What a model has to offer."""
    default_prompt: ClassVar[str | None] = None
    """For when neither the task nor the model has one."""
    parses_text: ClassVar[bool] = False
    """Whether a task may name a `parser`."""
    needs_image_size: ClassVar[bool] = False
    """If so, `Answer.details["image_size"]` is filled in before `predict` and `target`."""

    class Options(schema.Options):
        """The kind's own keys in a task file."""

    def __init__(self, options: Any) -> None:
        self.options = options

    @property
    @abstractmethod
    def columns(self) -> Mapping[str, Column]: ...

    @property
    @abstractmethod
    def default_metrics(self) -> Sequence[str]:
        """The first is the headline."""

    @abstractmethod
    def infer(self, samples: Sequence[Sample], asking: Asking) -> Inference:
        """Yields a list of requests and is sent their answers, as often as needed; returns one per sample."""

    @abstractmethod
    def predict(self, answer: Answer, parse: Parse) -> Prediction:
        """Raises `ValueError` if the output is not of this kind's type. A poor answer is no error."""

    @abstractmethod
    def target(self, sample: Sample, answer: Answer) -> Any:
        """JSON data, as the metrics take it."""
