"""Questions with options, of which one is right."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from string import ascii_uppercase

from vl_harness_builtin.kinds.common.media import MEDIA_COLUMNS
from vl_harness_builtin.kinds.common.skeletons import Square, squares_task
from vl_harness_builtin.kinds.multiple_choice import asking, grading, reading
from vl_harness_builtin.kinds.multiple_choice.chance import chance_level
from vl_harness_builtin.kinds.multiple_choice.choices import as_answer, as_choices
from vl_harness_builtin.kinds.multiple_choice.metrics import Predictions, Target
from vl_harness_builtin.kinds.multiple_choice.misreadings import misreading_warnings
from vl_harness_builtin.kinds.multiple_choice.options import ChoiceOptions
from vl_harness_builtin.kinds.multiple_choice.submissions import submission_of
from vl_tasks.errors import log
from vl_tasks.kind import (
    Answer,
    Column,
    GenerationKind,
    Inference,
    Parse,
    Prediction,
    SampleLine,
    Setup,
    Skeleton,
    as_filled_text,
    as_text,
)
from vl_tasks.model import Model
from vl_tasks.types import Json, Request, Sample

_ASKING_FOR_A_LETTER = (
    "{{ question }}\n{% if choices %}{{ lettered_choices }}\n{% endif %}"
    "{% if letters %}Answer with the option's letter from the given choices directly."
    "{% else %}Answer the question using a single word or phrase.{% endif %}"
)


class MultipleChoice(GenerationKind):
    """Does the model choose the right option, by naming its letter or by finding it likeliest?"""

    # A model that can only score is matched too, so that its refusal can name the key to set.
    protocols: Sequence[str] = ("generate", "score")
    prediction_type = "choice"
    rows_are_independent = True
    default_prompt = _ASKING_FOR_A_LETTER
    prompt_variables = ("letters", "lettered_choices")

    Options = ChoiceOptions
    options: ChoiceOptions

    _rotates_options = False

    def __init__(self, options: ChoiceOptions) -> None:
        super().__init__(options)
        if options.method == "likelihood":
            self.protocols = ("score",)
            self.default_prompt = "{{ question }}"  # type: ignore[misc]

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            **MEDIA_COLUMNS,
            "question": Column(as_filled_text, required=False, for_prompt_only=True),
            # With `letters`, saved answers can be read without the options.
            "choices": Column(as_choices, required=False, for_prompt_only=bool(self.options.letters)),
            "answer": Column(as_answer, is_target=True),
            "category": Column(required=False),
            "rotation_of": Column(as_text, required=False),
        }

    @property
    def default_metrics(self) -> Sequence[str]:
        return ("accuracy", "first_rotation_accuracy") if self.options.circular else ("accuracy",)

    def refusal(self, model: Model, protocol: str) -> str | None:
        if protocol == "score" and self.options.method == "generate":
            return "it writes no text. To choose by the options' scores, set `method: likelihood`."
        is_matcher = model.gives_match_probability and "generate" not in model.protocols
        if protocol == "score" and is_matcher and not self.options.choice_text:
            return (
                "it matches an image with one text, and would not see the question. "
                'Set `choice_text: "{{ question }} {{ choice }}"`.'
            )
        return None

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        """Finds a faulty row before the model is asked."""
        for sample in samples:
            with _naming(sample):
                self._check_row(sample)

    def _check_row(self, sample: Sample) -> None:
        options, letters = self.options, self.options.choices_of(sample).letters
        self._rotates_options |= options.rotations_of(sample) > 1
        if options.method == "likelihood" and not letters:
            raise ValueError("an open question has no options to score by likelihood")
        if options.method == "generate" and letters and letters[-1] not in list(ascii_uppercase):
            raise ValueError("it has more options than there are letters. Set `method: likelihood`")
        if "answer" in sample.values and letters and (right := options.right_answer(sample)) not in letters:
            log.warning(
                "%s: its answer %s is none of its options, so it counts as wrong.", sample.where, right
            )

    def row_group(self, sample: Sample) -> Hashable | None:
        return self.options.rotated_question(sample)

    def request_for(self, sample: Sample, setup: Setup) -> Request:
        with _naming(sample):
            return asking.question_request(sample, setup, self.options)

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        rows = []
        for sample in samples:
            with _naming(sample):
                rows.append(asking.rotations(sample, setup, self.options))
        if self.options.method == "likelihood":
            return (yield from self._score_options(rows, setup))
        answers = iter((yield from super().infer([each for row in rows for each in row], setup)))
        return [_joined(list(islice(answers, len(row)))) for row in rows]

    def _score_options(self, rows: Sequence[Sequence[Sample]], setup: Setup) -> Inference:
        requests = []
        for row in rows:
            with _naming(row[0]):
                requests.append(
                    [one for each in row for one in asking.option_requests(each, setup, self.options)]
                )
        scores = iter((yield [request for own in requests for request in own]))
        answers = []
        for own in requests:
            found = list(islice(scores, len(own)))
            prompt = own[0].messages[-1].text if own[0].messages else own[0].prompt
            details = {"prompt": prompt, "truncated": any(score.truncated for score in found)}
            answers.append(Answer([score.value for score in found], details))
        return answers

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        choices, count = self.options.choices_of(sample), self.options.rotations_of(sample)
        if self.options.method == "likelihood":
            size = len(choices.letters)
            scores = reading.as_scores(answer.output, count * size)
            found = [
                reading.read_scores(scores[at : at + size], choices) for at in range(0, len(scores), size)
            ]
        else:
            texts = [answer.output] if count == 1 else reading.as_rotated_texts(answer.output, count)
            found = [
                reading.read_text(text, choices.rotated(steps), parse) for steps, text in enumerate(texts)
            ]
        return found[0] if count == 1 else reading.over_rotations(found, choices)

    @property
    def protocol_has_grader(self) -> bool:
        return self.options.asks_grader

    def grader_prompt_for(self, sample: Sample, response: str, by_rule: Prediction) -> str | None:
        choices = self.options.choices_of(sample)
        if by_rule.value is not None or not choices.letters:
            return None
        return grading.matching_prompt(sample.values.get("question"), choices, response)

    def read_grader_reply(self, sample: Sample, reply: str, by_rule: Prediction) -> Prediction | None:
        return grading.read_reply(reply, self.options.choices_of(sample))

    def target(self, sample: Sample, answer: Answer) -> Target:
        options, target = self.options, Target(answer=self.options.right_answer(sample))
        letters = options.choices_of(sample).letters
        if target["answer"] in letters:
            # A protocol with a grader also draws the grader's "none of them".
            target["guesses"] = len(letters) + options.asks_grader
        elif options.open_match and not letters:
            target["open_match"] = options.open_match
        if "category" in sample.values:
            target["category"] = str(sample["category"])
        if (question := self.row_group(sample)) is not None:
            target["rotation_of"] = str(question)
        return target

    def chance_of(self, metric: str, samples: Sequence[Sample]) -> float | None:
        return chance_level(metric, samples, self.options)

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        """The right letter, or by likelihood the text that is scored for the right option."""
        right = self.options.right_answer(sample)
        if not isinstance(right, str):
            return right[0]
        if self.options.method == "generate":
            return right
        position = self.options.choices_of(sample).letters.index(right)
        return asking.option_requests(sample, setup, self.options)[position].text or ""

    def prediction_on_failure(self, sample: Sample) -> Json:
        return reading.NO_OPTION if self.options.choices_of(sample).letters else None

    def read_saved_output(self, value: Json, *, is_table_cell: bool) -> Json:
        """The JSON number 2.0 is the answer 2."""
        return as_text(value) if type(value) in (int, float) and value == value else value

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        return misreading_warnings(lines, self.options.letters)

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        """The chosen and the right option with their texts, or the output if it chose none."""
        choices = self.options.choices_of(sample)
        fields = super().report_fields(sample, {**line, "prediction": line["prediction"] or None})
        right = line["target"] and line["target"]["answer"]
        return {"answer": choices.described(fields["answer"]), "target": choices.described(right)}

    def write_submission(self, samples: Sequence[Sample], predictions: Predictions) -> object:
        return submission_of(samples, predictions, self.options)

    def export_refusal(self) -> str | None:
        if self._rotates_options:
            return "it asks each row in several rotations, and an exported row has one prompt."
        return None

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(_colour_question)


@contextmanager
def _naming(sample: Sample) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{sample.where}: {error}") from error


def _joined(answers: Sequence[Answer]) -> Answer:
    """One answer for all rotations of a row. A text that is all reasoning gets the tag that shows it."""
    if len(answers) == 1:
        return answers[0]
    texts = [
        "<think>" + each.output if each.details.get("cut_off_in_reasoning") else each.output
        for each in answers
    ]
    truncated = any(each.details["truncated"] for each in answers)
    return Answer(texts, {"prompt": answers[0].details["prompt"], "truncated": truncated})


def _colour_question(square: Square) -> Mapping[str, object]:
    choices = sorted([square.colour, square.other_colour, "black"])
    return {
        "question": "What colour is the square?",
        "choices": choices,
        "answer": ascii_uppercase[choices.index(square.colour)],
    }
