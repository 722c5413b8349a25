"""Two questions about each of two images, answered in words or by the likelihood of each answer."""

import re
from collections.abc import Iterator, Mapping, Sequence

from vl_harness_builtin.kinds.common.caption_scoring import (
    Method,
    answer_request,
    check_saved_method,
    mark,
    method_refusal,
    note_method,
    scores_by,
)
from vl_harness_builtin.kinds.common.skeletons import SQUARES
from vl_harness_builtin.possible_answers import settings_with_answers
from vl_tasks.errors import excerpt, unknown_name
from vl_tasks.kind import (
    Answer,
    Column,
    Inference,
    Kind,
    Parse,
    Picture,
    Prediction,
    SampleLine,
    Setup,
    Skeleton,
    as_filled_text,
    as_number,
    as_text,
    as_texts,
)
from vl_tasks.model import Model
from vl_tasks.tools import without_reasoning
from vl_tasks.types import Json, Media, Request, Sample

_IMAGES, _QUESTIONS = ("image_0", "image_1"), ("question_0", "question_1")
_CHOICES = {"yes_no": ("Yes", "No"), "multiple_choice": ("A", "B")}
_INSTRUCTIONS = {
    "yes_no": "Please answer Yes or No.",
    "multiple_choice": "Please output the letter corresponding to the correct option.",
}


class NaturalBench(Kind):
    """Does the model answer two questions on two images, where each has the other answer on the other image?"""

    protocols: Sequence[str] = ("generate",)
    prompt_name = "vqa"
    prompt_variables = ("question", "instruction")
    default_prompt = "{{ question }} {{ instruction }}"
    prediction_type = "naturalbench_answers"
    rows_are_independent = True
    default_metrics = ("group_accuracy", "question_accuracy", "image_accuracy", "accuracy")

    class Options(Kind.Options):
        score_by: Method = "model"

    options: Options

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        if options.score_by != "model":
            self.protocols = ("score",)

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            **dict.fromkeys(_IMAGES, Column(is_image=True)),
            **dict.fromkeys(_QUESTIONS, Column(as_filled_text)),
            "question_type": Column(_question_type),
            "answers": Column(_four_answers, is_target=True),
        }

    def refusal(self, model: Model, protocol: str) -> str | None:
        return method_refusal(self.options.score_by, model)

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        asked = [each for sample in samples for each in _questions(sample, setup)]
        if self.options.score_by == "model":
            answers = yield from _written(asked, setup)
        else:
            answers = yield from _scored(asked, setup, self.options.score_by)
        rows = (answers[start : start + 4] for start in range(0, len(answers), 4))
        return [
            Answer(
                [each.output for each in row],
                {
                    "prompt": row[0].details["prompt"],
                    "truncated": any(each.details["truncated"] for each in row),
                    **mark(self.options.score_by),
                },
            )
            for row in rows
        ]

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        check_saved_method(self.options.score_by, answer)
        if not (isinstance(answer.output, list) and len(answer.output) == 4):
            raise ValueError(f"expected a list of four answers, not {excerpt(answer.output)}")
        choices = _CHOICES[sample["question_type"]]
        read, event = (first_named, "unparsed") if self.options.score_by == "model" else (_likelier, "ties")
        said = [read(each, choices) for each in answer.output]
        return Prediction(list(said), {event: said.count(None)})

    def target(self, sample: Sample, answer: Answer) -> list[str]:
        if not set(sample["answers"]) <= set(choices := _CHOICES[sample["question_type"]]):
            raise ValueError(
                f"its answers have to be {' or '.join(choices)}, not {excerpt(sample['answers'])}"
            )
        return sample["answers"]

    def prediction_on_failure(self, sample: Sample) -> Json:
        return [None] * 4

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        return [Picture(sample[image], title=image) for image in _IMAGES]

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return {"output": line["output"], "answer": line["prediction"], "target": line["target"]}

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return Skeleton(
            [
                {
                    "id": f"{first.colour}_{second.colour}",
                    "image_0": first.image(),
                    "image_1": second.image(),
                    "question_0": f"Is the square {first.colour}?",
                    "question_1": f"Is the square {second.colour}?",
                    "question_type": "yes_no",
                    "answers": ["Yes", "No", "No", "Yes"],
                }
                for first, second in zip(SQUARES[::2], SQUARES[1::2], strict=True)
            ]
        )


_Question = tuple[Media, str, Sequence[str]]
"""An image, the prompt, and the two possible answers."""


def _questions(sample: Sample, setup: Setup) -> Iterator[_Question]:
    question_type = sample["question_type"]
    for question in _QUESTIONS:
        prompt = setup.prompt(sample, question=sample[question], instruction=_INSTRUCTIONS[question_type])
        for image in _IMAGES:
            yield sample[image], prompt or "", _CHOICES[question_type]


def _written(asked: Sequence[_Question], setup: Setup) -> Inference:
    requests = [
        Request("generate", image=image, prompt=prompt, settings=settings_with_answers(setup, choices))
        for image, prompt, choices in asked
    ]
    generations = yield requests
    return [
        Answer(each.tagged_text, {"prompt": request.prompt, "truncated": each.truncated})
        if each.is_all_reasoning
        else setup.answer(request, each)
        for request, each in zip(requests, generations, strict=True)
    ]


def _scored(asked: Sequence[_Question], setup: Setup, method: Method) -> Inference:
    note_method(method, setup)
    requests = [
        answer_request(image, prompt, choice, setup, {})
        for image, prompt, choices in asked
        for choice in choices
    ]
    scores = yield from scores_by(method, requests)
    return [
        Answer([first.value, second.value], {"prompt": prompt, "truncated": first.truncated})
        for (_, prompt, _), first, second in zip(asked, scores[::2], scores[1::2], strict=True)
    ]


def first_named(output: object, choices: Sequence[str]) -> str | None:
    """The authors' rule: the choice that comes first as a whole word, in any case. So the article "a" is A."""
    text = "" if output is None else without_reasoning(as_text(output)) or ""
    found = re.search(rf"\b(?:({choices[0]})|({choices[1]}))\b", text, re.IGNORECASE)
    return found and choices[0 if found[1] else 1]


def _likelier(output: object, choices: Sequence[str]) -> str | None:
    if not (isinstance(output, list) and len(output) == 2):
        raise ValueError(f"expected the scores of {' and '.join(choices)}, not {excerpt(output)}")
    first, second = map(as_number, output)
    return None if first == second else choices[second > first]


def _question_type(cell: object) -> str:
    if (name := as_text(cell)) not in _CHOICES:
        raise ValueError(unknown_name("question type", name, _CHOICES).rstrip("."))
    return name


def _four_answers(cell: object) -> list[str]:
    if len(answers := as_texts(cell)) != 4:
        raise ValueError(f"expected four answers, not {excerpt(cell)}")
    return [each.strip().capitalize() for each in answers]
