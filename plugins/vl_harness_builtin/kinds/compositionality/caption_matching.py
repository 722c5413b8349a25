"""Two images by two captions, as in Winoground."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from vl_harness_builtin.kinds.common.caption_scoring import (
    CaptionScoring,
    Pairing,
    check_saved_method,
    method_refusal,
)
from vl_harness_builtin.kinds.common.skeletons import SQUARES
from vl_harness_builtin.kinds.compositionality.metrics import MATCHES, image_contests, text_contests
from vl_harness_builtin.kinds.compositionality.scores import with_keys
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
)
from vl_tasks.model import Model
from vl_tasks.types import Json, Sample

_IMAGES, _CAPTIONS = ("image_0", "image_1"), ("caption_0", "caption_1")


class CaptionMatching(Kind):
    """Of two images and two captions, does each image prefer its own caption, and each caption its own image?"""

    protocols = ("score",)
    prompt_name = "foil"
    prediction_type = "caption_matching_scores"
    rows_are_independent = True
    default_metrics = ("group_score", "text_score", "image_score")

    class Options(CaptionScoring):
        pass

    options: Options

    @property
    def columns(self) -> Mapping[str, Column]:
        captions = dict.fromkeys(_CAPTIONS, Column(lambda cell: as_filled_text(cell).strip()))
        return dict.fromkeys(_IMAGES, Column(is_image=True)) | captions

    def refusal(self, model: Model, protocol: str) -> str | None:
        return method_refusal(self.options.score_by, model)

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        rows = [
            [Pairing(sample, sample[image], sample[caption]) for caption in _CAPTIONS for image in _IMAGES]
            for sample in samples
        ]
        return [
            Answer({name: each.value for name, each in zip(MATCHES, scores, strict=True)}, details)
            for scores, details in (yield from self.options.score_rows(rows, setup))
        ]

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        check_saved_method(self.options.score_by, answer)
        output = with_keys(answer.output, *MATCHES)
        scores = {name: as_number(output[name]) for name in MATCHES}
        contests = (*text_contests(scores), *image_contests(scores))
        return Prediction(scores, {"ties": any(own == other for own, other in contests)})

    def target(self, sample: Sample, answer: Answer) -> list[str]:
        return ["c0_i0", "c1_i1"]

    def prediction_on_failure(self, sample: Sample) -> Json:
        return None

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        return self.options.doubts(max(line["prediction"].values()) for line in lines if line["prediction"])

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        return [Picture(sample[image], title=image) for image in _IMAGES]

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return {"scores": line["prediction"]}

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return Skeleton(
            [
                {
                    "id": f"{first.colour}_{second.colour}",
                    "image_0": first.image(),
                    "image_1": second.image(),
                    "caption_0": first.caption,
                    "caption_1": second.caption,
                }
                for first, second in zip(SQUARES[::2], SQUARES[1::2], strict=True)
            ]
        )
