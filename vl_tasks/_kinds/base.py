"""A kind is one evaluation protocol: samples to requests, and answers to predictions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from vl_tasks._data.columns import Column
from vl_tasks._data.sample import Sample
from vl_tasks._engine.requests import Request
from vl_tasks._errors import UsageError
from vl_tasks._model import Model
from vl_tasks._parsers.base import Parsed
from vl_tasks._spec import schema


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


@dataclass(frozen=True, kw_only=True)
class Asking:
    """How this run puts the task to its model."""

    protocol: str
    """The first of the kind's protocols that the model can serve."""
    prompt: Callable[..., str | None]
    """`prompt(sample, **variables)` renders the prompt that the task and the model's dialect call for."""
    render: Callable[..., str]
    """`render(template, sample, **variables)`, for a prompt of a later round."""
    model_prompts: Mapping[str, str]
    parser: Callable[[Sample, Answer], Parse]
    """For a round that builds on what an answer says."""
    generation: Mapping[str, Any]
    """The decoding settings, for `Request.settings`."""
    until: Sequence[str] = ()
    """An answer ends before the first of these."""
    training: Sequence[Sample] = ()
    device: str = "cpu"
    facts: dict[str, Any] = field(default_factory=dict)
    """JSON data that the kind wants in the results, such as a setting that it chose."""


class Kind(ABC):
    protocols: Sequence[str]
    """A model has to offer one of these; the first is preferred."""
    prompt_name: ClassVar[str | None] = None
    """The key of the prompt in `Model.prompts`, if not the kind's name."""
    prompt_variables: ClassVar[Sequence[str]] = ()
    """What `infer` gives the prompt beside the row's columns."""
    default_prompt: ClassVar[str | None] = None
    """For when neither the task nor the model has one."""
    parses_text: ClassVar[bool] = False
    """Whether a task may name a `parser`."""
    needs_image_size: ClassVar[bool] = False
    """If so, `Answer.details["image_size"]` is filled in before `predict` and `target`."""

    needs_training_rows: ClassVar[bool] = False
    """Whether a task has to name `train` rows."""

    translated_columns: ClassVar[Sequence[str]] = ()
    """What a file of `translations` replaces."""
    uses_images: bool = True
    """If false, no image is fetched."""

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

    def check(self) -> None:  # noqa: B027
        """Called before inference. Raises `UsageError` if something that scoring needs is absent."""

    def survey(self, samples: Sequence[Sample], is_whole: bool) -> None:  # noqa: B027
        """Sees the rows before any is dropped, though of a stream perhaps only the start. May raise `ValueError`."""

    def choose_training(self, training: Sequence[Sample], seed: int) -> list[Sample]:
        """Only these training rows' media are fetched."""
        return list(training)

    def _lessons(self, training: Sequence[Sample]) -> list[tuple[Any, Any]]:
        """What the built-in fine-tuning kinds train on."""
        raise NotImplementedError

    def refusal(self, model: Model, protocol: str) -> str | None:
        """Why the model cannot do this task although it has the protocol, if so."""
        return None

    @abstractmethod
    def infer(self, samples: Sequence[Sample], asking: Asking) -> Inference:
        """Yields a list of requests and is sent their answers, as often as needed; returns one per sample."""

    @abstractmethod
    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        """Raises `ValueError` if the output is not of this kind's type. A poor answer is no error."""

    @abstractmethod
    def target(self, sample: Sample, answer: Answer) -> Any:
        """JSON data, as the metrics take it. Raises `ValueError` if the row's annotation is faulty."""

    def context(self, samples: Sequence[Sample]) -> Any:
        """JSON data outside a row that its output rests on, as a rank does on the other candidates.

        Saved outputs are not scored again in another context.
        """
        return None

    def cluster(self, sample: Sample) -> Hashable:
        """Rows for which this is equal are not independent, and are resampled together."""
        return tuple(sample.media) or sample

    def _chance(self, metric: str, samples: Sequence[Sample]) -> float | None:
        """What random scores get, where that depends on the rows."""
        return None

    def count_across_rows(self, predictions: Sequence[Any], targets: Sequence[Any]) -> Mapping[str, int]:
        """Events that no single row shows."""
        return {}

    def write_submission(self, samples: Sequence[Sample], predictions: Sequence[Any]) -> Any:
        """The predictions in the result format of the benchmark's own tools, if there is one."""
        return None

    def read_submission(self, records: Sequence[Mapping[str, Any]]) -> Sequence[tuple[Any, Any]] | None:
        """Ids and outputs, if the records are in that format."""
        return None

    def absent_from_submission(self) -> Any:
        """The output of a row that such a file does not mention, if the format allows that."""
        return None


def objection(model: Model, protocol: str, settings: Mapping[str, Any]) -> str | None:
    try:
        model.check(protocol, None, settings)
    except UsageError as error:
        return str(error)
    return None
