"""Open questions, whose answers are compared with those that people gave."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from vl_harness_builtin.kinds.common.media import MEDIA_COLUMNS, MediaOptions
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.common.text import TextKind
from vl_harness_builtin.kinds.vqa.metrics import Target, normalised, normalized_match
from vl_tasks.errors import excerpt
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
from vl_tasks.types import Sample

_NEAR_MATCHES_TO_WARN_OF = 0.05


class Vqa(TextKind):
    """Does the model's answer to a question agree with the human ones?"""

    default_metrics = ("vqa_accuracy", "exact_match")
    default_prompt = "{{ question }}\nAnswer the question using a single word or phrase."
    submission_keys = ("question_id", "answer")
    prediction_type = "answer"
    texts_column, separators = "answers", ",;|"

    class Options(MediaOptions):
        normalize_submission: bool = False

    options: Options

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            **MEDIA_COLUMNS,
            "question": Column(as_filled_text),
            "answers": Column(as_texts, is_target=True),
            "answer_type": Column(as_text, is_target=True, required=False),
            "submission_ids": Column(required=False, is_shared=True),
        }

    def target(self, sample: Sample, answer: Answer) -> Target:
        target = Target(answers=sample["answers"])
        if "answer_type" in sample.values:
            target["answer_type"] = sample["answer_type"]
        return target

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        """The answer that most people gave."""
        [(commonest, _)] = Counter(sample["answers"]).most_common(1)
        return commonest

    def write_submission(
        self, samples: Sequence[Sample], predictions: Sequence[str | None]
    ) -> list[dict[str, int | str]]:
        """VQA's result format. Its server wants every question of the test set, even for test-dev."""
        if self.options.normalize_submission:
            predictions = [normalised(text or "") for text in predictions]
        records = super().write_submission(samples, predictions)
        answered = {record["question_id"] for record in records}
        others = [each for each in samples[0].values.get("submission_ids", ()) if each not in answered]
        return records + [{"question_id": each, "answer": ""} for each in others]

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        misses = [line for line in lines if line["scores"].get("exact_match") == 0]
        matches = normalized_match(
            [line["prediction"] for line in misses], [line["target"] for line in misses]
        )
        near = [line for line, is_match in zip(misses, matches, strict=True) if is_match]
        if near and len(near) >= _NEAR_MATCHES_TO_WARN_OF * len(lines):
            yield (
                f"exact_match counts {len(near)} of {len(lines)} answers as wrong for their punctuation, articles "
                f"or way of writing numbers alone, such as {excerpt(near[0]['prediction'])}. The metric "
                f"normalized_match counts them as right, and is {100 * len(near) / len(lines):.1f} points higher."
            )

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(
            lambda square: {"question": "What colour is the square?", "answers": [square.colour] * 4}
        )
