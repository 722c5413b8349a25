"""A caption, its paraphrase and a foil, compared as texts alone, as in SugarCrepe++."""

from collections.abc import Hashable, Mapping, Sequence

from vl_harness_builtin.kinds.common.skeletons import SQUARES
from vl_harness_builtin.kinds.compositionality.metrics import SIMILARITIES
from vl_harness_builtin.kinds.compositionality.scores import with_keys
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
    as_text,
)
from vl_tasks.model import Model
from vl_tasks.types import Embedding, Json, Request, Sample

_TEXTS = ("caption", "paraphrase", "foil")


class Paraphrase(Kind):
    """Are a caption and its paraphrase closer to each other than either is to a foil? No image is shown."""

    protocols = ("embed",)
    uses_images = False
    prediction_type = "paraphrase_cosines"
    rows_are_independent = True
    default_metrics = ("accuracy",)

    @property
    def columns(self) -> Mapping[str, Column]:
        texts = dict.fromkeys(_TEXTS, Column(lambda cell: as_filled_text(cell).strip()))
        return texts | {"group": Column(as_text, required=False)}

    def refusal(self, model: Model, protocol: str) -> str | None:
        return None if model.takes_text else "it takes no text."

    def cluster(self, sample: Sample) -> Hashable:
        return sample.values.get("group") or sample["caption"]

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        vectors = yield [Request("embed", text=sample[text]) for sample in samples for text in _TEXTS]
        return list(map(_answer, vectors[::3], vectors[1::3], vectors[2::3]))

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        output = with_keys(answer.output, *SIMILARITIES)
        cosines = {name: as_number(output[name]) for name in SIMILARITIES}
        true, *false = cosines.values()
        is_same_text = sample["foil"] in (sample["caption"], sample["paraphrase"])
        return Prediction(cosines, {"ties": true == max(false), "equal_to_foil": is_same_text})

    def target(self, sample: Sample, answer: Answer) -> str:
        return SIMILARITIES[0]

    def prediction_on_failure(self, sample: Sample) -> Json:
        return None

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return {"cosines": line["prediction"]}

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return Skeleton(
            [
                {
                    "id": each.colour,
                    "caption": each.caption,
                    "paraphrase": f"a white background with a square that is {each.colour}",
                    "foil": f"a white square on a {each.colour} background",
                }
                for each in SQUARES
            ]
        )


def _answer(caption: Embedding, paraphrase: Embedding, foil: Embedding) -> Answer:
    cosines = caption.cosine(paraphrase), caption.cosine(foil), paraphrase.cosine(foil)
    is_cut = caption.truncated or paraphrase.truncated or foil.truncated
    return Answer(dict(zip(SIMILARITIES, cosines, strict=True)), {"truncated": is_cut})
