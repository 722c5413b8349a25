"""A caption against its foil, by the model's score for each."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence

from vl_harness_builtin.kinds.common.caption_scoring import (
    CaptionScoring,
    Pairing,
    check_saved_method,
    method_refusal,
)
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
from vl_tasks.model import Model
from vl_tasks.types import Json, Media, Sample, Score

_TEXTS = ("caption", "foil")


class Foil(Kind):
    """Does the model score an image's caption above a slightly altered one?"""

    protocols = ("score",)
    prediction_type = "foil_scores"
    rows_are_independent = True
    translated_columns = _TEXTS
    default_metrics: Sequence[str] = ("pairwise_accuracy", "auroc", "accuracy", "p_c", "p_f", "min_pc_pf")

    class Options(CaptionScoring):
        pass

    options: Options

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.derives_match_probability = options.score_by == "vqascore"

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "caption": Column(as_filled_text),
            "foil": Column(as_filled_text),
        }

    def refusal(self, model: Model, protocol: str) -> str | None:
        return method_refusal(self.options.score_by, model)

    def shown_image(self, sample: Sample) -> Media:
        """What the model sees of the row's image."""
        image: Media = sample["image"]
        return image

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        rows = [
            [Pairing(sample, image, sample[text]) for text in _TEXTS]
            for sample, image in zip(samples, map(self.shown_image, samples), strict=True)
        ]
        scored = yield from self.options.score_rows(rows, setup)
        return [Answer(_output(*scores), details) for scores, details in scored]

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        check_saved_method(self.options.score_by, answer)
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

    def target(self, sample: Sample, answer: Answer) -> str | None:
        return "caption"

    def prediction_on_failure(self, sample: Sample) -> Json:
        highest = sys.float_info.max
        return {"caption": -highest, "foil": highest, "match_probability": {"caption": 0.0, "foil": 1.0}}

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        return self.options.doubts(line["prediction"]["caption"] for line in lines)

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return {"scores": {text: line["prediction"][text] for text in _TEXTS}}

    def export_refusal(self) -> str | None:
        if self.options.score_by != "model":
            return f"it scores by {self.options.score_by}, and a host would give each text's own likelihood."
        return None

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(
            lambda square: {
                "caption": square.caption,
                "foil": square.caption.replace(square.colour, square.other_colour),
            }
        )


def _output(caption: Score, foil: Score) -> FoilScores:
    output = FoilScores(caption=caption.value, foil=foil.value)
    if caption.match_probability is not None and foil.match_probability is not None:
        output["match_probability"] = {"caption": caption.match_probability, "foil": foil.match_probability}
    return output


def _pair(value: object) -> dict[str, float]:
    if isinstance(value, str) and value.lstrip().startswith(("[", "(")):
        value = as_numbers(value)
    if isinstance(value, list) and len(value) == 2:
        value = dict(zip(_TEXTS, value, strict=True))
    if not (isinstance(value, Mapping) and value.keys() >= set(_TEXTS)):
        raise ValueError(f'expected {{"caption": SCORE, "foil": SCORE}}, not {excerpt(value)}')
    return {text: as_number(value[text]) for text in _TEXTS}
