"""A kind is one evaluation protocol: samples to requests, and answers to predictions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

from vl_tasks._base import options as _options
from vl_tasks._interfaces.columns import Column, as_four_numbers, from_json_text
from vl_tasks._interfaces.model import Model
from vl_tasks._interfaces.rows import Answer, Inference, Parse, Prediction, SampleLine
from vl_tasks._interfaces.setup import Setup, Training
from vl_tasks._interfaces.views import Picture, Skeleton
from vl_tasks._types.json import Json
from vl_tasks._types.reasoning import without_reasoning
from vl_tasks._types.requests import Job
from vl_tasks._types.sample import Sample


class Kind(ABC):
    """An evaluation protocol: which columns a row has, what the model is asked, and what is read from its answer.

    A subclass gives `protocols`, `columns`, `default_metrics`, `infer`, `predict` and `target`. The rest has defaults.
    """

    protocols: Sequence[str]
    """A model has to offer one of these; the first is preferred."""
    prompt_name: ClassVar[str | None] = None
    """The key of the prompt in `Model.prompts`, if not the kind's name."""
    fallback_prompt_names: ClassVar[Sequence[str]] = ()
    """Further keys, tried in order, for a model or a dialect that has no prompt for the kind itself."""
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
    """What a file of `translations` replaces. A translation keeps the first as its `original`."""
    uses_images: bool = True
    """If false, no image is fetched."""

    image_column: ClassVar[str] = "image"
    """The image that coordinates refer to."""
    size_columns: ClassVar[tuple[str, str]] = ("width", "height")
    """Optional columns that state that image's size, so that saved answers can be scored without it."""
    scores_without_image_size: bool = False
    """If so, `score` takes outputs in pixels whose images are missing. `details["image_size"]` is then `None`."""
    prediction_type: str | None = None
    """Names the form of its predictions and targets. Every `Metric` for that type then applies to the kind."""
    rows_are_independent: bool = False
    """If so, `infer` may get a chunk of the rows at a time, and a `Sample` may be a copy: do not change or keep one."""
    derives_match_probability: bool = False
    """If so, its predictions have a `match_probability` although the model's scores have none."""

    class Options(_options.Options):
        """The kind's own keys in a task file."""

    def __init__(self, options: Any) -> None:
        self.options = options

    @property
    @abstractmethod
    def columns(self) -> Mapping[str, Column]:
        """What a row holds, by name."""

    @property
    @abstractmethod
    def default_metrics(self) -> Sequence[str]:
        """The metrics of a task that names none. The first is the headline."""

    def check(self) -> None:  # noqa: B027
        """Called before inference. Raises `UsageError` if something that scoring needs is absent."""

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        """Sees the rows before any is dropped, though of a stream perhaps only the start. May raise `ValueError`."""
        self.survey(samples, is_whole)

    def survey(self, samples: Sequence[Sample], is_whole: bool) -> None:  # noqa: B027
        """Another name under which to define `inspect_rows`."""

    def choose_training(self, training: Sequence[Sample], seed: int) -> list[Sample]:
        """The training rows to use. Only their media are fetched."""
        return list(training)

    def tuning_fingerprint(self, training: Sequence[Sample]) -> Mapping[str, Json]:
        """For the protocol `trainable`: all that decides the tuned weights, beside the base model and the seed.

        Raises `ValueError` if a training row is faulty.
        """
        raise NotImplementedError

    def tuned_model(self, base: Model, training: Training) -> Model:
        """For the protocol `trainable`: the model that answers `infer`. It trains in `load`, if that is called."""
        raise NotImplementedError

    def refusal(self, model: Model, protocol: str) -> str | None:
        """Why the model cannot do this task although it has the protocol, if so."""
        return None

    @abstractmethod
    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        """Yields a list of requests and is sent their answers, as often as needed; returns one per sample."""

    @abstractmethod
    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        """Raises `ValueError` if the output is not of this kind's type. A poor answer is no error."""

    @abstractmethod
    def target(self, sample: Sample, answer: Answer) -> object:
        """JSON data, as the metrics take it. Raises `ValueError` if the row's annotation is faulty."""

    def context(self, samples: Sequence[Sample]) -> object:
        """JSON data outside a row that its output rests on, as a rank does on the other candidates.

        Saved outputs are not scored again in another context.
        """
        return None

    def cluster(self, sample: Sample) -> Hashable:
        """Rows for which this is equal are not independent, and are resampled together."""
        return tuple(sample.media) or sample

    def row_group(self, sample: Sample) -> Hashable | None:
        """Equal for rows that only count together, such as a question's rotations. `None` for a row on its own.

        `--limit`, `--sample` and skipping keep or drop such rows as one, and they are resampled together.
        It may be called before `inspect_rows`, and on rows without their targets.
        """
        return None

    def random_sample_refusal(self, samples: Sequence[Sample]) -> str | None:
        """Why `--sample` cannot run only some of these rows, as a sentence, or else `None`.

        `None` promises that a row's answer is the same whichever other clusters and row groups are run.
        """
        if self.needs_training_rows:
            return "it trains on all its training rows, less the images that any scored row has."
        if not self.rows_are_independent:
            return "its kind does not say that a row's answer is the same without the other rows."
        return None

    def chance_of(self, metric: str, samples: Sequence[Sample]) -> float | None:
        """The chance level: what random answers score on these rows. Otherwise `Metric.chance` is shown."""
        return None

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        """The right answer to a row, as the model should write it, for `fewshot`. May raise `ValueError`."""
        raise ValueError("this kind does not write the answer of an example")

    def prediction_on_failure(self, sample: Sample) -> Json:
        """A prediction that every metric finds wrong, for a row that the model failed on.

        Raises `ValueError` with the reason if there is none, so that `--count_failures` cannot apply.
        """
        raise ValueError("the harness does not know what a wrong answer of this kind is")

    def judge_model(self) -> str | None:
        """The `PLUGIN:NAME` of the model that its metrics with `needs_judge` rest on."""
        return getattr(self.options, "judge", None)

    def judge_predictions(
        self, samples: Sequence[Sample], predictions: Sequence[Any], metrics: Collection[str]
    ) -> Job[Sequence[Mapping[str, float]]]:
        """Asks the judge as `infer` asks the model, and returns its figures for each row."""
        raise NotImplementedError

    @property
    def protocol_has_grader(self) -> bool:
        """Whether the task's protocol has a language model read or judge answers. It may depend on the options."""
        return False

    def grader_prompt_for(self, sample: Sample, response: str, by_rule: Prediction) -> str | None:
        """What the grader is asked about a response, or `None` if the protocol does not ask about this one.

        `response` is the model's text without its reasoning, and `by_rule` is what `predict` made of it.
        """
        return None

    def read_grader_reply(self, sample: Sample, reply: str, by_rule: Prediction) -> Prediction | None:
        """The prediction, with its counts, that replaces `by_rule`. `None` if the reply cannot be read."""
        raise NotImplementedError

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        """Sentences on what in these scored rows makes the figures doubtful. Of a task in chunks it sees the first."""
        return ()

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        """What the report shows of a row. By default that is its images and videos that are no target."""
        targets = [sample.values.get(name) for name, column in self.columns.items() if column.is_target]
        return [Picture(media) for media in sample.media if media not in targets]

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        """What the report says of a row's outcome, after its inputs. A `None` is left out."""
        answer = line["prediction"]
        if answer is None:
            answer = line["output"]
            if isinstance(answer, str):  # long reasoning would push the answer out of the excerpt
                answer = without_reasoning(answer) or answer
        return {"answer": answer, "target": line["target"]}

    def report_merits(self, lines: Sequence[SampleLine], headline: str) -> Sequence[float | None] | None:
        """How well each row went, to find the worst and the best. With `None`, the rows' own scores decide."""
        return None

    def export_refusal(self) -> str | None:
        """Why another harness cannot run this task, or else `None`.

        `None` promises that `infer` has one round, and that a row's output is the text of its one `generate`
        request or the list of its `score` requests' values.
        """
        return "its kind does not say that one round of requests gives its outputs."

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        """The task that `vl-harness new task` writes for this kind."""
        return None

    def read_saved_output(self, value: Json, *, is_table_cell: bool) -> Json:
        """An output in a user's file of predictions, in the form that `infer` would have given it."""
        if not is_table_cell:
            return value
        if not self.parses_text:
            return from_json_text(value)
        if self.needs_image_size:
            with suppress(ValueError):  # still text, since only a parser can say what the numbers' scale is
                return "[" + ", ".join(f"{number:.10f}" for number in as_four_numbers(value)) + "]"
        return value

    def names_of_metric_parts(self, samples: Sequence[Sample]) -> Mapping[str, str]:
        """Distinct names for the keys of the parts of a `PartMeans`. Any other part is listed by its key."""
        return {}

    def count_across_rows(self, predictions: Sequence[Any], targets: Sequence[Any]) -> Mapping[str, int]:
        """Counts of events that no single row shows."""
        return {}

    def write_submission(self, samples: Sequence[Sample], predictions: Sequence[Any]) -> object:
        """The predictions in the result format of the benchmark's own tools, if there is one.

        A long list of records may be given as an iterator, which is read once, when the file is written.
        """
        return None

    def read_submission(self, records: Sequence[Mapping[str, Any]]) -> Sequence[tuple[object, object]] | None:
        """Ids and outputs, if the records are in that format."""
        return None

    def absent_from_submission(self) -> object:
        """The output of a row that such a file does not mention, if the format allows that."""
        return None
