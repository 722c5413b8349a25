"""Questions whose answer is an option, a number or a list, and is taken from the response by a grader."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from string import ascii_uppercase

from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.math.reading import AnswerForm
from vl_harness_builtin.possible_answers import settings_with_answers
from vl_tasks.errors import by_count, count_of, excerpt
from vl_tasks.kind import (
    Answer,
    Column,
    GenerationKind,
    Parse,
    Prediction,
    SampleLine,
    Setup,
    Skeleton,
    as_filled_text,
    as_text,
    as_whole_number,
    from_json_text,
)
from vl_tasks.types import Json, Request, Sample

_WORDY_REPLIES_TO_WARN_OF = 0.05
_FORMS = {
    "text": "the letter of an option",
    "integer": "a whole number",
    "float": "a decimal number",
    "list": "a Python list, as in [4, 9]",
}
_GRADER_PROMPT = """\
Below are a problem and someone's response to it. Copy out the final answer that the response gives. \
Do not solve the problem, and do not correct the response.

For example, if the response ends "so the rope is 17 metres long", write: 17
If it ends "which makes the second option, (B) a rhombus, the right one", write: B

=== Problem ===
{query}

=== Response ===
{response}

=== Your task ===
Write the response's final answer as {form}, with no unit and no other word. If it gives none, write: N/A"""


def _as_choices(value: object) -> list[str]:
    items = from_json_text(value)
    if not isinstance(items, list | tuple) or len(items) > len(ascii_uppercase):
        raise ValueError(f"expected a list of at most {len(ascii_uppercase)} options, not {excerpt(value)}")
    return [as_text(item) for item in items]


def _as_answer(value: object) -> str:
    """A decimal keeps its `.0`, since answers are compared as text."""
    return str(value) if isinstance(value, float | list) and value == value else as_filled_text(value)


def _as_answer_type(value: object) -> str:
    if not isinstance(value, str) or value not in _FORMS:
        raise ValueError(f"expected one of {', '.join(_FORMS)}, not {excerpt(value)}")
    return str(value)


def _as_precision(value: object) -> int | None:
    """pandas writes NaN for an empty cell."""
    return None if value != value else as_whole_number(value)


class MathAnswer(GenerationKind):
    """Is the option, number or list that a worked response arrives at the right one? MathVista's protocol."""

    default_metrics = ("accuracy",)
    default_prompt = "{{ query }}"
    rows_are_independent = True

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "query": Column(as_filled_text, for_prompt_only=True),
            "choices": Column(_as_choices, required=False),
            "answer_type": Column(_as_answer_type),
            "precision": Column(_as_precision, required=False),
            "answer": Column(_as_answer, is_target=True),
        }

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        for sample in samples:
            try:
                _form_of(sample)
                if "answer" in sample.values:
                    _right_answer(sample)
            except ValueError as error:
                raise ValueError(f"{sample.where}: {error}") from error

    def request_for(self, sample: Sample, setup: Setup) -> Request:
        settings = settings_with_answers(setup, _form_of(sample).guesses)
        return Request("generate", image=sample["image"], prompt=setup.prompt(sample), settings=settings)

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        form, response = _form_of(sample), (parse(answer.output, text_only=True).text or "").strip()
        extracted = form.bare_answer(response)
        if extracted is None:
            extracted = form.stated_answer(response)
        # Only a response that is itself empty goes to the nearest option.
        is_lost = not response and (answer.output.strip() or answer.details.get("cut_off_in_reasoning"))
        if extracted is None or is_lost:
            return Prediction(None, {"unparsed": 1})
        return form.normalised(extracted)

    def target(self, sample: Sample, answer: Answer) -> str:
        return _right_answer(sample)

    @property
    def protocol_has_grader(self) -> bool:
        return True

    def grader_prompt_for(self, sample: Sample, response: str, by_rule: Prediction) -> str | None:
        form = _form_of(sample)
        if form.bare_answer(response.strip()) is not None:
            return None
        options = (f"({letter}) {each}" for letter, each in zip(ascii_uppercase, form.choices, strict=False))
        query = sample.values.get("query") or "\n".join(["(The question is not at hand.)", *options])
        return _GRADER_PROMPT.format(query=query, response=response, form=_FORMS[form.answer_type])

    def read_grader_reply(self, sample: Sample, reply: str, by_rule: Prediction) -> Prediction | None:
        return _form_of(sample).normalised(reply) if reply else None

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        graded = [line for line in lines if line["counts"].get("graded")]
        wordy = [line for line in graded if _has_wordy_verdict(line)]
        if len(wordy) > _WORDY_REPLIES_TO_WARN_OF * len(graded):
            yield (
                f"{len(wordy)} of the grader's {count_of(len(graded), 'reply', 'replies')} "
                f"{by_count(len(wordy), 'is a sentence', 'are sentences')} instead of a bare answer, such as "
                f"{excerpt(wordy[0]['details']['grader']['reply'])}. They count as wrong or go to the nearest "
                "option, so the score says little. Use a stronger grader."
            )

    def chance_of(self, metric: str, samples: Sequence[Sample]) -> float | None:
        """A guess at a number is taken to be wrong, as in the paper."""
        if metric != "accuracy":
            return None
        return fmean(_chance(sample) for sample in samples)

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        answer, choices = _right_answer(sample), _form_of(sample).choices
        return ascii_uppercase[choices.index(answer)] if choices else answer

    def prediction_on_failure(self, sample: Sample) -> Json:
        return None

    def read_saved_output(self, value: Json, *, is_table_cell: bool) -> Json:
        """The output as text, also if the file has it as a number."""
        return as_text(value) if type(value) in (int, float) and value == value else value

    def export_refusal(self) -> str | None:
        return "its protocol has a grader read the answers, and the other harness would not ask it."

    def write_submission(
        self, samples: Sequence[Sample], predictions: Sequence[str | None]
    ) -> dict[str, str]:
        """The leaderboard's template: each id with its normalised answer."""
        return {str(sample.id): text or "" for sample, text in zip(samples, predictions, strict=True)}

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        query = "How many squares are there? Answer with a whole number."
        return squares_task(lambda _: {"query": query, "answer_type": "integer", "answer": "1"})


def _form_of(sample: Sample) -> AnswerForm:
    form = AnswerForm(
        sample.values.get("choices") or (), sample["answer_type"], sample.values.get("precision")
    )
    if bool(form.choices) != (form.answer_type == "text"):
        raise ValueError("a row has 'choices' if its 'answer_type' is text, and none otherwise")
    if form.answer_type == "float" and form.precision is None:
        raise ValueError("an answer of the type float needs a 'precision', the number of its decimal places")
    return form


def _right_answer(sample: Sample) -> str:
    """Raises `ValueError` for a choice that no response could match."""
    form, answer = _form_of(sample), sample["answer"]
    if form.choices and answer not in form.choices:
        raise ValueError(f"the answer {excerpt(answer)} is not the text of one of its choices")
    if form.answer_type in ("integer", "float"):
        # A table may have written 3 as 3.0, or 2.5 as 2.50.
        written = form.normalised(answer).value
        if isinstance(written, str) and float(written) == float(answer):
            return written
    return answer


def _has_wordy_verdict(line: SampleLine) -> bool:
    """A grader that only repeats a model's refusal is not at fault."""
    reply = line["details"]["grader"]["reply"].strip()
    is_lost = line["counts"].get("unparsed") or line["counts"].get("nearest_option")
    return bool(is_lost) and len(reply.split()) > 3 and reply not in line["output"]


def _chance(sample: Sample) -> float:
    choices = _form_of(sample).choices
    return choices.count(sample["answer"]) / len(choices) if choices else 0
