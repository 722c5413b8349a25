"""Retrieval by human ratings of pairs, as in Crisscrossed Captions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate

from vl_harness_builtin.kinds.retrieval.kind import Retrieval
from vl_harness_builtin.kinds.retrieval.metrics import SIMILARITIES
from vl_harness_builtin.kinds.retrieval.sides import rank_sides
from vl_tasks.errors import excerpt
from vl_tasks.kind import (
    Answer,
    Column,
    Inference,
    Kind,
    Parse,
    Prediction,
    Setup,
    Skeleton,
    as_names,
    as_number,
    as_records,
    as_text,
    as_texts,
)
from vl_tasks.types import Sample

_SIMILARITY_OF = {"t2t": "sts", "i2i": "sis", "t2i": "sits", "i2t": "sits"}


class RatedRetrieval(Retrieval):
    """Retrieval within and across modalities, where human ratings of pairs say what is right."""

    directions = ("t2i", "i2t", "t2t", "i2i")
    default_metrics = (
        *(f"{direction}_recall@{k}" for direction in directions for k in (1, 5, 10)),
        *(name + ending for name in SIMILARITIES for ending in ("", "_spread")),
    )

    class Options(Kind.Options):
        sits_threshold: float
        sts_threshold: float
        sis_threshold: float

    options: Options

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "captions": Column(lambda cell: as_texts(cell) if cell else []),
            "caption_ids": Column(lambda cell: as_names(cell) if cell else []),
            "ratings": Column(_ratings),
        }

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        items = _items(samples)
        sides, answers = yield from self.encode(samples)
        positives: dict[str, list[tuple[int, int]]] = {direction: [] for direction in self.directions}
        for sample, answer in zip(samples, answers, strict=True):
            answer.output.update({name: [] for name in SIMILARITIES})
            for query, other, rating in sample["ratings"]:
                if query in items and other in items:  # a partial run lacks some partners
                    (side, index), (other_side, other_index) = items[query], items[other]
                    name = _SIMILARITY_OF[f"{side}2{other_side}"]
                    cosine = sides[side].vectors[index] @ sides[other_side].vectors[other_index]
                    answer.output[name].append([query, float(cosine), rating])
                    if rating >= getattr(self.options, f"{name}_threshold") and query != other:
                        positives[f"{side}2{other_side}"].append((index, other_index))
                        positives[f"{other_side}2{side}"].append((other_index, index))
        rank_sides(sides, positives, answers)
        return answers

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        prediction = super().predict(sample, answer, parse)
        for name in SIMILARITIES:
            rated = answer.output.get(name)
            if not (
                isinstance(rated, list) and all(isinstance(each, list) and len(each) == 3 for each in rated)
            ):
                raise ValueError(
                    f"expected [QUERY, COSINE, RATING] for each pair of {name}, not {excerpt(rated)}"
                )
        return prediction

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return None


def _ratings(cell: object) -> list[list[str | float]]:
    records = as_records(cell, "query", "other", "rating")
    return [[as_text(each["query"]), as_text(each["other"]), as_number(each["rating"])] for each in records]


def _items(samples: Sequence[Sample]) -> dict[str, tuple[str, int]]:
    """The side and position of each id: a row's own for its image, and its `caption_ids`."""
    items = {str(sample.id): ("i", row) for row, sample in enumerate(samples)}
    starts = accumulate((len(sample["captions"]) for sample in samples), initial=0)
    for sample, start in zip(samples, starts, strict=False):
        ids = sample["caption_ids"]
        if len(set(ids)) != len(sample["captions"]) or not items.keys().isdisjoint(ids):
            raise ValueError(f"{sample.where}: each caption needs an id that no other caption or row has")
        items |= {name: ("t", start + offset) for offset, name in enumerate(ids)}
    return items
