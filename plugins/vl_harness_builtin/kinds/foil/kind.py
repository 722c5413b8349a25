"""A caption against its foil, by the model's score for each."""

import sys
from collections.abc import Mapping, Sequence
from typing import Literal

from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.foil.metrics import FoilScores
from vl_tasks.errors import excerpt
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
    as_filled_text,
    as_number,
    as_numbers,
)
from vl_tasks.types import Json, Request, Sample, Score

_TEXTS = ("caption", "foil")


class Foil(Kind):
    """Does the model score an image's caption above a slightly altered one?"""

    protocols = ("score",)
    prediction_type = "foil_scores"
    rows_are_independent = True
    translated_columns = _TEXTS
    default_metrics = ("pairwise_accuracy", "auroc", "accuracy", "p_c", "p_f", "min_pc_pf")

    class Options(Kind.Options):
        likelihood: Literal["mean", "sum", "valse_paper"] = "mean"

    options: Options

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "caption": Column(as_filled_text),
            "foil": Column(as_filled_text),
        }

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        settings = self.options.model_dump(exclude_defaults=True)
        prompts = [setup.prompt(sample) for sample in samples]
        scores = yield [
            Request("score", image=sample["image"], prompt=prompt, text=sample[text], settings=settings)
            for sample, prompt in zip(samples, prompts, strict=True)
            for text in _TEXTS
        ]
        return [_answer(*row) for row in zip(scores[::2], scores[1::2], prompts, strict=True)]

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        pair = _pair(answer.output)
        scores = FoilScores(caption=pair["caption"], foil=pair["foil"])
        if isinstance(answer.output, Mapping) and "match_probability" in answer.output:
            scores["match_probability"] = _pair(answer.output["match_probability"])
            if not all(0 <= probability <= 1 for probability in scores["match_probability"].values()):
                raise ValueError("a match probability must be between 0 and 1")
        is_same_text = sample["caption"].strip() == sample["foil"].strip()
        return Prediction(
            scores, {"ties": scores["caption"] == scores["foil"], "equal_to_foil": is_same_text}
        )

    def target(self, sample: Sample, answer: Answer) -> str:
        return "caption"

    def prediction_on_failure(self, sample: Sample) -> Json:
        highest = sys.float_info.max
        return {"caption": -highest, "foil": highest, "match_probability": {"caption": 0.0, "foil": 1.0}}

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return {"scores": {text: line["prediction"][text] for text in _TEXTS}}

    def export_refusal(self) -> str | None:
        return None

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(
            lambda square: {
                "caption": square.caption,
                "foil": square.caption.replace(square.colour, square.other_colour),
            }
        )


def _answer(caption: Score, foil: Score, prompt: str | None) -> Answer:
    output = FoilScores(caption=caption.value, foil=foil.value)
    if caption.match_probability is not None and foil.match_probability is not None:
        output["match_probability"] = {"caption": caption.match_probability, "foil": foil.match_probability}
    return Answer(output, {"prompt": prompt, "truncated": caption.truncated or foil.truncated})


def _pair(value: object) -> dict[str, float]:
    if isinstance(value, str) and value.lstrip().startswith(("[", "(")):
        value = as_numbers(value)
    if isinstance(value, list) and len(value) == 2:
        value = dict(zip(_TEXTS, value, strict=True))
    if not (isinstance(value, Mapping) and value.keys() >= set(_TEXTS)):
        raise ValueError(f'expected {{"caption": SCORE, "foil": SCORE}}, not {excerpt(value)}')
    return {text: as_number(value[text]) for text in _TEXTS}
