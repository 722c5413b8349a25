"""Open questions, whose answers are compared with those that people gave."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import field_validator

from vl_harness_builtin.kinds.common.media import MEDIA_COLUMNS, MediaOptions
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.common.text import TextKind
from vl_harness_builtin.kinds.vqa.chance import coin_score
from vl_harness_builtin.kinds.vqa.doubts import doubts
from vl_harness_builtin.kinds.vqa.metrics import Target
from vl_harness_builtin.kinds.vqa.text_rules import textvqa_form
from vl_harness_builtin.kinds.vqa.yes_no_metrics import yes_is_true
from vl_harness_builtin.parsers.vqa_form import normalised
from vl_harness_builtin.possible_answers import settings_with_answers
from vl_tasks.errors import count_of, excerpt
from vl_tasks.kind import (
    Answer,
    Column,
    SampleLine,
    Setup,
    Skeleton,
    as_filled_text,
    as_text,
    as_texts,
)
from vl_tasks.types import Json, Request, Sample

_COLUMNS = {
    **MEDIA_COLUMNS,
    "question": Column(as_filled_text, for_prompt_only=True),
    "answers": Column(as_texts, is_target=True),
    "answer_type": Column(as_text, is_target=True, required=False),
    "submission_ids": Column(required=False, is_shared=True),
}

_FEW_ROWS_IN_A_CATEGORY = 10
_ID_KEYS = {"docvqa": "questionId", "vizwiz": "image"}
_VIZWIZ_SUFFIX = ".jpg"


class Vqa(TextKind):
    """Does the model's answer to a question agree with the human ones?"""

    default_metrics = ("vqa_accuracy", "exact_match")
    default_prompt = "{{ question }}\nAnswer the question using a single word or phrase."
    submission_keys: tuple[str, str] = ("question_id", "answer")
    prediction_type = "answer"
    texts_column, separators = "answers", ",;|"

    class Options(MediaOptions):
        recorded_only_if_set: ClassVar[Sequence[str]] = (
            *MediaOptions.recorded_only_if_set,
            *("submission_format", "yes_no", "group_column", "category_column"),
        )

        normalize_submission: bool = False
        submission_format: Literal["vqa", "textvqa", "docvqa", "vizwiz"] = "vqa"
        yes_no: bool = False
        group_column: str | None = None
        category_column: str | None = None

        @field_validator("group_column", "category_column")
        @classmethod
        def _is_a_further_column(cls, name: str | None) -> str | None:
            if name in ("id", *_COLUMNS):
                raise ValueError(
                    f"'{name}' is one of the kind's own columns. Choose another name, and map it with "
                    f"`columns: {{NAME: {name}}}`"
                )
            return name

    options: Options

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        if id_key := _ID_KEYS.get(options.submission_format):
            self.submission_keys = (id_key, "answer")

    @property
    def columns(self) -> Mapping[str, Column]:
        named = filter(None, (self.options.group_column, self.options.category_column))
        columns = _COLUMNS | dict.fromkeys(named, Column(as_filled_text))
        if self.options.yes_no:
            columns["answers"] = Column(_as_yes_or_no, is_target=True)
        return columns

    def row_group(self, sample: Sample) -> str | None:
        return sample[self.options.group_column] if self.options.group_column else None

    def request_for(self, sample: Sample, setup: Setup) -> Request:
        request = super().request_for(sample, setup)
        if self.options.yes_no:
            return replace(request, settings=settings_with_answers(setup, ("Yes", "No")))
        return request

    def target(self, sample: Sample, answer: Answer) -> Target:
        options, target = self.options, Target(answers=sample["answers"])
        if "answer_type" in sample.values:
            target["answer_type"] = sample["answer_type"]
        if options.group_column:
            target["group"] = sample[options.group_column]
        if options.category_column:
            target["category"] = sample[options.category_column]
        return target

    def chance_of(self, metric: str, samples: Sequence[Sample]) -> float | None:
        if not self.options.yes_no:
            return None
        return coin_score(metric, [self.target(sample, Answer(None)) for sample in samples])

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        """The answer that most people gave."""
        [(commonest, _)] = Counter(sample["answers"]).most_common(1)
        return commonest

    def write_submission(
        self, samples: Sequence[Sample], predictions: Sequence[str | None]
    ) -> Iterator[dict[str, int | str]]:
        """The server's result format. VQA's wants every question of the test set, even for test-dev."""
        (id_key, text_key), server = self.submission_keys, self.options.submission_format
        normal_form = textvqa_form if server == "textvqa" else normalised
        all_ids = samples[0].values.get("submission_ids", ())
        unanswered = set(all_ids)
        for sample, prediction in zip(samples, predictions, strict=True):
            identifier, text = _id_for(server, sample.id), prediction or ""
            unanswered.discard(identifier)
            yield {
                id_key: identifier,
                text_key: normal_form(text) if self.options.normalize_submission else text,
            }
        yield from ({id_key: each, text_key: ""} for each in all_ids if each in unanswered)

    def read_submission(self, records: Sequence[Mapping[str, Json]]) -> list[tuple[Json, Json]] | None:
        pairs = super().read_submission(records)
        if pairs is None or self.options.submission_format != "vizwiz":
            return pairs
        return [(as_text(image).removesuffix(_VIZWIZ_SUFFIX), answer) for image, answer in pairs]

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        yield from doubts(lines, metrics)
        if any(name.startswith("category_mean:") for name in metrics):
            sizes = Counter((line["target"] or {}).get("category") for line in lines).most_common()
            (_, most), (smallest, fewest) = sizes[0], sizes[-1]
            if fewest < _FEW_ROWS_IN_A_CATEGORY < most:
                yield (
                    f"the category {smallest} has only {count_of(fewest, 'row')}, but weighs as much as any other "
                    "in the mean over categories, whose interval is then too narrow."
                )

    def report_merits(self, lines: Sequence[SampleLine], headline: str) -> Sequence[float | None] | None:
        """A headline over groups of rows does not say which rows went wrong, as `accuracy` does."""
        is_over_groups = self.options.yes_no and headline != "accuracy"
        if is_over_groups and all("accuracy" in line["scores"] for line in lines):
            return [line["scores"]["accuracy"] for line in lines]
        return None

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(
            lambda square: {"question": "What colour is the square?", "answers": [square.colour] * 4}
        )


def _as_yes_or_no(cell: object) -> list[str]:
    if yes_is_true(answers := as_texts(cell)) is None:
        raise ValueError(f"the answer has to be yes or no, not {excerpt(cell)}")
    return answers


def _id_for(server: str, identifier: int | str) -> int | str:
    if server == "vqa":
        return identifier
    if server == "vizwiz":
        return f"{identifier}{_VIZWIZ_SUFFIX}"
    # The other servers' ids are numbers, which a copy of the rows may hold as text.
    is_number = isinstance(identifier, str) and identifier.isdecimal() and str(int(identifier)) == identifier
    return int(identifier) if is_number else identifier
