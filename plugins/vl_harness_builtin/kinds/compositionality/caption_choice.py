"""An image's true caption, or several, among any number of foils."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Literal

from vl_harness_builtin.kinds.common.caption_scoring import (
    CaptionScoring,
    Pairing,
    check_saved_method,
    method_refusal,
)
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.compositionality.metrics import ChoiceScores
from vl_harness_builtin.kinds.compositionality.scores import as_scores, with_keys
from vl_tasks.kind import (
    Answer,
    Column,
    Inference,
    Kind,
    Parse,
    Prediction,
    SampleLine,
    Setup,
    Skeleton,
    as_texts,
)
from vl_tasks.model import Model
from vl_tasks.types import Json, Sample

_SIDES = ("captions", "foils")


class CaptionChoice(Kind):
    """Does the model score an image's true caption, or each of several, above all its foils?"""

    protocols = ("score",)
    prompt_name = "foil"
    prediction_type = "caption_choice_scores"
    rows_are_independent = True
    default_metrics = ("accuracy",)

    class Options(CaptionScoring):
        repeated_foils: Literal["keep", "drop"] = "keep"
        """With `drop`, a foil that repeats a true caption or another foil is no rival."""

    options: Options

    @property
    def columns(self) -> Mapping[str, Column]:
        return {"image": Column(is_image=True), **dict.fromkeys(_SIDES, Column(_trimmed_texts))}

    def refusal(self, model: Model, protocol: str) -> str | None:
        return method_refusal(self.options.score_by, model)

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        rows = [
            [Pairing(sample, sample["image"], text) for side in _SIDES for text in sample[side]]
            for sample in samples
        ]
        scored = yield from self.options.score_rows(rows, setup)
        answers = []
        for sample, (scores, details) in zip(samples, scored, strict=True):
            values, true_count = [each.value for each in scores], len(sample["captions"])
            answers.append(
                Answer(ChoiceScores(captions=values[:true_count], foils=values[true_count:]), details)
            )
        return answers

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        check_saved_method(self.options.score_by, answer)
        output = with_keys(answer.output, *_SIDES)
        captions, foils = (as_scores(output[side], len(sample[side]), f"the {side}") for side in _SIDES)
        rivals = [foils[place] for place in self._rivals(sample)]
        counts = {
            "ties": min(captions) == max(rivals),
            "equal_to_foil": any(text in sample["captions"] for text in sample["foils"]),
        }
        return Prediction(ChoiceScores(captions=captions, foils=rivals), counts)

    def _rivals(self, sample: Sample) -> Sequence[int]:
        """The places of the foils that count. A row with nothing but repeats keeps them, and so ties."""
        foils = sample["foils"]
        if self.options.repeated_foils == "keep":
            return range(len(foils))
        new = [foils.index(text) for text in dict.fromkeys(foils) if text not in sample["captions"]]
        return new or range(len(foils))

    def target(self, sample: Sample, answer: Answer) -> str:
        return "captions"

    def chance_of(self, metric: str, samples: Sequence[Sample]) -> float | None:
        sizes = ((len(sample["captions"]), len(self._rivals(sample))) for sample in samples)
        if metric == "accuracy":
            return fmean(1 / math.comb(true + false, true) for true, false in sizes)
        return None

    def prediction_on_failure(self, sample: Sample) -> Json:
        return None

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        return self.options.doubts(
            max(line["prediction"]["captions"]) for line in lines if line["prediction"]
        )

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return {"scores": line["output"]}

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(
            lambda square: {
                "captions": [square.caption],
                "foils": [
                    square.caption.replace(square.colour, square.other_colour),
                    f"a white square on a {square.colour} background",
                ],
            }
        )


def _trimmed_texts(cell: object) -> list[str]:
    """Empty cells are left out, since a table gives a row with fewer foils in that way."""
    if isinstance(cell, list):
        cell = [each for each in cell if each is not None]
    return [text.strip() for text in as_texts(cell) if text.strip()]
