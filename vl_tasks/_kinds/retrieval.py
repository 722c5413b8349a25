"""Ranking images and captions against each other, from one encoding of each."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from vl_tasks._data.columns import Column, as_number, as_records, as_text, as_texts, as_whole_number
from vl_tasks._data.sample import Sample
from vl_tasks._engine.requests import Request
from vl_tasks._errors import excerpt
from vl_tasks._kinds.base import Answer, Asking, Inference, Kind, Parse, Prediction
from vl_tasks._metrics.retrieval import DIRECTIONS, SIMILARITIES
from vl_tasks._transfer.recipes import RetrievalRecipe

Pairs = Sequence[tuple[int, int]]


@dataclass(frozen=True)
class _Side:
    """All images, or all captions."""

    vectors: Any
    contents: Any
    rows: list[int]
    """The row of each item."""


class Retrieval(Kind):
    """Does each caption find its image, and each image one of its captions?"""

    protocols: Sequence[str] = ("embed",)
    directions: Sequence[str] = ("t2i", "i2t")
    default_metrics: Sequence[str] = tuple(
        f"{direction}_{name}"
        for direction in directions
        for name in ("recall@1", "recall@5", "recall@10", "median_rank", "mean_rank")
    )

    @property
    def columns(self) -> Mapping[str, Column]:
        return {"image": Column(is_image=True), "captions": Column(_captions)}

    def infer(self, samples: Sequence[Sample], asking: Asking) -> Inference:
        sides, answers = yield from self._encode(samples)
        own = list(enumerate(sides["t"].rows))
        _rank(sides, {"t2i": own, "i2t": [(image, text) for text, image in own]}, answers)
        return answers

    def _encode(
        self, samples: Sequence[Sample]
    ) -> Generator[Sequence[Request], list[Any], tuple[dict[str, _Side], list[Answer]]]:
        from vl_tasks._metrics.similarity import numbered, unit_rows

        texts = [text for sample in samples for text in sample["captions"]]
        if not texts:
            raise ValueError("none of the rows has a caption")
        rows = [row for row, sample in enumerate(samples) for _ in sample["captions"]]
        requests = [Request("embed", image=sample["image"]) for sample in samples]
        embeddings = yield requests + [Request("embed", text=text) for text in texts]
        of_images, of_texts = embeddings[: len(samples)], embeddings[len(samples) :]
        answers = [
            Answer({name: [] for name in self.directions} | {"ties": 0}, {"truncated": 0}) for _ in samples
        ]
        for row, embedding in zip(rows, of_texts, strict=True):
            answers[row].details["truncated"] += embedding.truncated
        keys = [sample["image"].key for sample in samples]
        return {
            "i": _Side(
                unit_rows([each.vector for each in of_images]), numbered(keys), list(range(len(samples)))
            ),
            "t": _Side(unit_rows([each.vector for each in of_texts]), numbered(texts), rows),
        }, answers

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        output = answer.output
        if not (
            isinstance(output, Mapping)
            and all(isinstance(output.get(name), list) for name in self.directions)
        ):
            raise ValueError(
                f"expected a list of ranks for each of {', '.join(self.directions)}, not {excerpt(output)}"
            )
        for name in self.directions:
            if len(output[name]) != (len(sample["captions"]) if name[0] == "t" else 1):
                raise ValueError(f"{name} has {len(output[name])} ranks, which is not one for each query")
            if any(rank is not None and as_whole_number(rank) < 1 for rank in output[name]):
                raise ValueError("ranks count from 1")
        prediction = {name: value for name, value in output.items() if name != "ties"}
        return Prediction(prediction, {"ties": as_whole_number(output.get("ties", 0))})

    def target(self, sample: Sample, answer: Answer) -> None:
        """The ranks already say all that the metrics need."""


def _captions(cell: Any) -> list[str]:
    return [text for text in as_texts(cell) if text.strip()]


def _rank(sides: Mapping[str, _Side], positives: Mapping[str, Pairs], answers: Sequence[Answer]) -> None:
    import numpy

    from vl_tasks._metrics.similarity import rank_positives

    for direction, pairs in positives.items():
        queries, candidates = sides[direction[0]], sides[direction[-1]]
        ranking = rank_positives(
            queries.vectors,
            candidates.vectors,
            candidates.contents,
            numpy.array(pairs, dtype=int).reshape(-1, 2),
            leave_out_self=queries is candidates,
        )
        for row, rank, tied in zip(queries.rows, ranking.ranks.tolist(), ranking.tied.tolist(), strict=True):
            answers[row].output[direction].append(rank or None)
            answers[row].output["ties"] += tied


class FineTunedRetrieval(Retrieval):
    """Retrieval after contrastive fine-tuning on the `train` rows."""

    protocols = ("trainable",)
    needs_training_rows = True

    class Options(Kind.Options):
        recipe: RetrievalRecipe = RetrievalRecipe()

    def _lessons(self, training: Sequence[Sample]) -> list[tuple[Any, Any]]:
        return [(sample["image"], sample["captions"]) for sample in training]


class RatedRetrieval(Retrieval):
    """Retrieval within and across modalities, where human ratings of pairs say what is right."""

    directions = tuple(DIRECTIONS)
    default_metrics = (
        *(f"{direction}_recall@{k}" for direction in directions for k in (1, 5, 10)),
        *(name + ending for name in SIMILARITIES for ending in ("", "_spread")),
    )

    class Options(Kind.Options):
        sits_threshold: float
        sts_threshold: float
        sis_threshold: float

    @property
    def columns(self) -> Mapping[str, Column]:
        def maybe_none(cell: Any) -> list[str]:
            return as_texts(cell) if cell else []

        return {
            "image": Column(is_image=True),
            "captions": Column(maybe_none),
            "caption_ids": Column(maybe_none),
            "ratings": Column(_ratings),
        }

    def infer(self, samples: Sequence[Sample], asking: Asking) -> Inference:
        items = _items(samples)
        sides, answers = yield from self._encode(samples)
        positives: dict[str, list[tuple[int, int]]] = {direction: [] for direction in self.directions}
        for sample, answer in zip(samples, answers, strict=True):
            answer.output.update({name: [] for name in SIMILARITIES})
            for query, other, rating in sample["ratings"]:
                if query in items and other in items:  # a partial run lacks some partners
                    (side, index), (other_side, other_index) = items[query], items[other]
                    name = "sits" if side != other_side else "sts" if side == "t" else "sis"
                    cosine = sides[side].vectors[index] @ sides[other_side].vectors[other_index]
                    answer.output[name].append([query, float(cosine), rating])
                    if rating >= getattr(self.options, f"{name}_threshold") and query != other:
                        positives[f"{side}2{other_side}"].append((index, other_index))
                        positives[f"{other_side}2{side}"].append((other_index, index))
        _rank(sides, positives, answers)
        return answers

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        prediction = super().predict(sample, answer, parse)
        for name in SIMILARITIES:
            rated = prediction.value.get(name)
            if not (
                isinstance(rated, list) and all(isinstance(each, list) and len(each) == 3 for each in rated)
            ):
                raise ValueError(
                    f"expected [QUERY, COSINE, RATING] for each pair of {name}, not {excerpt(rated)}"
                )
        return prediction


def _ratings(cell: Any) -> list[list[Any]]:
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
