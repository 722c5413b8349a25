"""Kinds that compare the scores of several rows. No threshold is involved."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Literal

from vl_harness_builtin.kinds.common.skeletons import SQUARES
from vl_harness_builtin.kinds.ordering.metrics import Target
from vl_tasks.errors import excerpt, unknown_name
from vl_tasks.kind import (
    Answer,
    Column,
    Inference,
    Kind,
    Parse,
    Prediction,
    Setup,
    Skeleton,
    as_filled_text,
    as_number,
    as_text,
)
from vl_tasks.types import Json, Request, Sample


class _Ordering(Kind):
    """A kind that scores a row's caption with each of its images."""

    protocols = ("score",)
    prompt_name = "foil"
    rows_are_independent = True
    image_columns: Sequence[str]

    class Options(Kind.Options):
        prefix: str = ""
        likelihood: Literal["mean", "sum"] = "mean"

    options: Options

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

    options: Options

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "caption": Column(as_filled_text),
            "label": Column(self._level, is_target=True),
            "group": Column(as_text, required=False),
        }

    def _level(self, cell: object) -> int:
        if as_text(cell) not in self.options.order:
            raise ValueError(unknown_name("label", cell, self.options.order).rstrip("."))
        return self.options.order.index(as_text(cell))

    def random_sample_refusal(self, samples: Sequence[Sample]) -> str | None:
        pairs = {(each["group"], each["image"]) for each in samples if "group" in each.values}
        if len(pairs) > len({group for group, _ in pairs}):
            return "a group has several images, and a sample of the images would part it."
        return None

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        return Prediction(as_number(answer.output))

    def target(self, sample: Sample, answer: Answer) -> Target:
        return {"label": sample["label"], "group": sample.values.get("group", sample["image"].unique_name)}

    def count_across_rows(
        self, predictions: Sequence[float | None], targets: Sequence[Target]
    ) -> Mapping[str, int]:
        labels_by_score = defaultdict(list)
        for score, target in zip(predictions, targets, strict=True):
            if score is not None:
                labels_by_score[target["group"], score].append(target["label"])
        return {"ties": sum(len(labels) for labels in labels_by_score.values() if len(set(labels)) > 1)}

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        rows = []
        for each in SQUARES:
            captions = {"right": each.name, "vague": "a shape", "wrong": f"the {each.other_colour} square"}
            shared = {"image": each.image(), "group": each.colour}
            for label, caption in captions.items():
                rows.append({"id": f"{each.colour}_{label}", **shared, "caption": caption, "label": label})
        return Skeleton(
            rows, keys="order: [right, vague, wrong]   # the labels, from the best to the worst\n"
        )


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

    def target(self, sample: Sample, answer: Answer) -> Target:
        return {"label": sample["label"], "group": sample["caption"]}

    def count_across_rows(
        self, predictions: Sequence[list[float] | None], targets: Sequence[Target]
    ) -> Mapping[str, int]:
        sizes = Counter((target["group"], target["label"]) for target in targets)
        groups = {group for group, _ in sizes}
        best_of_true, worst_of_false = [], set()
        for scores, target in zip(predictions, targets, strict=True):
            if scores is None:
                continue
            if target["label"]:
                best_of_true.append((target["group"], max(scores)))
            else:
                worst_of_false.add((target["group"], min(scores)))
        return {
            "groups_not_two_and_two": sum(
                (sizes[name, True], sizes[name, False]) != (2, 2) for name in groups
            ),
            "ties": sum(each in worst_of_false for each in best_of_true),
        }

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        caption = f"one of the two squares is {SQUARES[0].colour}"
        pairs = [(0, 1), (2, 0), (1, 2), (3, 4)]
        return Skeleton(
            [
                {
                    "id": f"pair_{left}_{right}",
                    "left_image": SQUARES[left].image(),
                    "right_image": SQUARES[right].image(),
                    "caption": caption,
                    "label": 0 in (left, right),
                }
                for left, right in pairs
            ]
        )


def _truth(cell: object) -> bool:
    if str(cell).lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"expected true or false, not {excerpt(cell)}")
    return str(cell).lower() in ("true", "1")
