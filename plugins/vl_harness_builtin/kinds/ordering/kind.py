"""Kinds that compare the scores of several rows. No threshold is involved."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

from vl_tasks.errors import excerpt, unknown_name
from vl_tasks.kind import (
    Answer,
    Column,
    Inference,
    Kind,
    Parse,
    Prediction,
    Setup,
    as_filled_text,
    as_number,
    as_text,
)
from vl_tasks.types import Json, Request, Sample


class _Ordering(Kind):
    protocols = ("score",)
    prompt_name = "foil"
    image_columns: Sequence[str]

    class Options(Kind.Options):
        prefix: str = ""
        likelihood: Literal["mean", "sum"] = "mean"

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        settings = self.options.model_dump(include={"likelihood"}, exclude_defaults=True)
        scores = yield [
            Request(
                "score",
                image=sample[column],
                prompt=setup.prompt(sample),
                text=self.options.prefix + sample["caption"],
                settings=settings,
            )
            for sample in samples
            for column in self.image_columns
        ]
        count = len(self.image_columns)
        rows = (scores[start : start + count] for start in range(0, len(scores), count))
        return [
            Answer(
                [each.value for each in row] if count > 1 else row[0].value, {"truncated": row[0].truncated}
            )
            for row in rows
        ]

    def prediction_on_failure(self, sample: Sample) -> Json:
        return None


class OrderedCaptions(_Ordering):
    """Do an image's captions score in the order of their three labels, as entailment, neutral, contradiction?"""

    image_columns = ("image",)
    default_metrics = ("extremes_accuracy", "pair_accuracy", "triple_accuracy")

    class Options(_Ordering.Options):
        order: tuple[str, str, str]

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "caption": Column(as_filled_text),
            "label": Column(self._level, is_target=True),
            "group": Column(as_text, required=False),
        }

    def _level(self, cell: Any) -> int:
        if as_text(cell) not in self.options.order:
            raise ValueError(unknown_name("label", cell, self.options.order).rstrip("."))
        return self.options.order.index(as_text(cell))

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        return Prediction(as_number(answer.output))

    def target(self, sample: Sample, answer: Answer) -> dict[str, Any]:
        return {"label": sample["label"], "group": sample.values.get("group", sample["image"].unique_name)}

    def count_across_rows(self, predictions: Sequence[Any], targets: Sequence[Any]) -> Mapping[str, int]:
        alike = Counter(
            (target["group"], score, target["label"]) for score, target in _scored(predictions, targets)
        )
        levels = Counter((group, score) for group, score, _ in alike)
        return {"ties": sum(count for (group, score, _), count in alike.items() if levels[group, score] > 1)}


class ImagePairs(_Ordering):
    """Does a caption score higher on the pairs of images that it is true of than on those that it is false of?"""

    image_columns = ("left_image", "right_image")
    default_metrics = ("pair_accuracy", "group_accuracy", "mean_pair_accuracy")

    @property
    def columns(self) -> Mapping[str, Column]:
        images = {name: Column(is_image=True) for name in self.image_columns}
        return {**images, "caption": Column(as_filled_text), "label": Column(_truth, is_target=True)}

    def cluster(self, sample: Sample) -> Hashable:
        return sample["caption"]

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        if not (isinstance(answer.output, list) and len(answer.output) == 2):
            raise ValueError(
                f"expected the scores of the left and the right image, not {excerpt(answer.output)}"
            )
        return Prediction(list(map(as_number, answer.output)))

    def target(self, sample: Sample, answer: Answer) -> dict[str, Any]:
        return {"label": sample["label"], "group": sample["caption"]}

    def count_across_rows(self, predictions: Sequence[Any], targets: Sequence[Any]) -> Mapping[str, int]:
        sizes = Counter((target["group"], target["label"]) for target in targets)
        groups = {target["group"] for target in targets}
        scored = _scored(predictions, targets)
        worst = {(target["group"], min(scores)) for scores, target in scored if not target["label"]}
        return {
            "groups_not_two_and_two": sum(
                (sizes[name, True], sizes[name, False]) != (2, 2) for name in groups
            ),
            "ties": sum(
                target["label"] and (target["group"], max(scores)) in worst for scores, target in scored
            ),
        }


def _scored(predictions: Sequence[Any], targets: Sequence[Any]) -> list[tuple[Any, Any]]:
    """Without the rows that the model failed on."""
    return [pair for pair in zip(predictions, targets, strict=True) if pair[0] is not None]


def _truth(cell: Any) -> bool:
    if str(cell).lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"expected true or false, not {excerpt(cell)}")
    return str(cell).lower() in ("true", "1")
