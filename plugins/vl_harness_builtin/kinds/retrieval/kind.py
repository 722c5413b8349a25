"""Ranking images and captions against each other, from one encoding of each."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean
from typing import Any

from vl_harness_builtin.kinds.common.media import VideoOptions
from vl_harness_builtin.kinds.common.rows import warn_of_repeats
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.fine_tuning.recipes import RetrievalRecipe
from vl_harness_builtin.kinds.fine_tuning.tuned import TrainingPair, TunedModel, tuning_fingerprint
from vl_harness_builtin.kinds.ranking.metrics import chance_of_a_hit
from vl_harness_builtin.kinds.retrieval.metrics import SIMILARITIES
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
    Training,
    as_names,
    as_number,
    as_records,
    as_text,
    as_texts,
    as_whole_number,
)
from vl_tasks.model import Model
from vl_tasks.types import Json, Request, Sample

Pairs = Sequence[tuple[int, int]]

TOP_HITS = 3
ROWS_ARE_CANDIDATES = "each row is also a candidate for the others, which would be easier without it"
_ROWS_WITH_TOP_HITS = 50


@dataclass(frozen=True)
class _Side:
    """All images, or all captions."""

    vectors: Any
    contents: Any
    rows: list[int]
    """The row of each item."""
    labels: list[dict[str, str]]
    """Each item's `text`, or the name of its `file`."""


class Retrieval(Kind):
    """Does each caption find its image or video, and each of those one of its captions?"""

    protocols: Sequence[str] = ("embed",)
    directions: Sequence[str] = ("t2i", "i2t")
    medium = "image"

    class Options(VideoOptions):
        pass

    @property
    def default_metrics(self) -> Sequence[str]:
        cutoffs = (1, 5, 10, 50) if self.medium == "video" else (1, 5, 10)
        names = (*(f"recall@{k}" for k in cutoffs), "median_rank", "mean_rank")
        return [f"{direction}_{name}" for direction in self.directions for name in names]

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True, required=False),
            "video": Column(is_video=True, required=False),
            "captions": Column(_captions),
        }

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        if "video" in samples[0].values:
            self.medium, self.directions = "video", ("t2v", "v2t")
        for sample in samples:
            if sample.values.keys() & {"image", "video"} != {self.medium}:
                raise ValueError(
                    f"{sample.where}: expected the column 'image' in every row, or else 'video'. "
                    "Map it with `columns: {image: NAME}`"
                )
        warn_of_repeats(samples, self.medium)

    def refusal(self, model: Model, protocol: str) -> str | None:
        return None if model.takes_text else "it takes no text."

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        sides, answers = yield from self._encode(samples)
        own = list(enumerate(sides["t"].rows))
        _rank(sides, dict(zip(self.directions, (own, [pair[::-1] for pair in own]), strict=True)), answers)
        return answers

    def context(self, samples: Sequence[Sample]) -> Any:
        rows = [
            [sample[self.medium].name, sample["captions"], sample.values.get("ratings")] for sample in samples
        ]
        return [rows, self.options.model_dump(exclude={"recipe"})]

    def _encode(
        self, samples: Sequence[Sample]
    ) -> Generator[Sequence[Request], list[Any], tuple[dict[str, _Side], list[Answer]]]:
        from vl_tasks.metric import numbered, unit_rows

        texts = [text for sample in samples for text in sample["captions"]]
        if not texts:
            raise ValueError("none of the rows has a caption")
        rows = [row for row, sample in enumerate(samples) for _ in sample["captions"]]
        files = [sample[self.medium] for sample in samples]
        requests = [
            Request("embed", video=self.options.clip(file)) if file.is_video else Request("embed", image=file)
            for file in files
        ]
        embeddings = yield requests + [Request("embed", text=text) for text in texts]
        of_images, of_texts = embeddings[: len(samples)], embeddings[len(samples) :]
        answers = [
            Answer({name: [] for name in self.directions} | {"ties": 0}, {"truncated": 0}) for _ in samples
        ]
        for row, embedding in zip(rows, of_texts, strict=True):
            answers[row].details["truncated"] += embedding.truncated
        keys = [file.key for file in files]
        visual = unit_rows([each.vector for each in of_images]), numbered(keys), list(range(len(samples)))
        textual = unit_rows([each.vector for each in of_texts]), numbered(texts), rows
        return {
            self.medium[0]: _Side(*visual, [{"file": file.unique_name} for file in files]),
            "t": _Side(*textual, [{"text": text} for text in texts]),
        }, answers

    def chance_of(self, metric: str, samples: Sequence[Sample]) -> float | None:
        direction, _, cutoff = metric.partition("_recall@")
        if not cutoff.isdecimal() or len(self.directions) > 2:
            return None
        if direction[0] == "t":
            return chance_of_a_hit(1, len(samples), int(cutoff))
        counts = [len(sample["captions"]) for sample in samples]
        total = sum(counts)
        return fmean(chance_of_a_hit(count, total, int(cutoff)) for count in counts)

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

    def prediction_on_failure(self, sample: Sample) -> Json:
        raise ValueError(ROWS_ARE_CANDIDATES)

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return {"ranks": line["prediction"]}

    def report_merits(self, lines: Sequence[SampleLine], headline: str) -> Sequence[float | None] | None:
        direction = headline.partition("_")[0]
        if direction not in self.directions:
            return None
        worst_ranks = (max(filter(None, line["prediction"][direction]), default=0) for line in lines)
        return [-rank if rank else None for rank in worst_ranks]

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(lambda square: {"captions": [square.caption]})


def _captions(cell: Any) -> list[str]:
    return [text for text in as_texts(cell) if text.strip()]


def _rank(sides: Mapping[str, _Side], positives: Mapping[str, Pairs], answers: Sequence[Answer]) -> None:
    import numpy

    from vl_harness_builtin.kinds.common.similarity import rank_positives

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
        _note_top_hits(queries, candidates, ranking.ranks, answers)


def _note_top_hits(queries: _Side, candidates: _Side, ranks: Any, answers: Sequence[Answer]) -> None:
    """For the report, and only of the worst rows: of all it would double the cost of ranking."""
    worst: dict[int, int] = {}
    for query in (-ranks).argsort(kind="stable").tolist():
        if ranks[query] <= 1 or len(worst) == _ROWS_WITH_TOP_HITS:
            break
        worst.setdefault(queries.rows[query], query)
    for row, query in worst.items():
        order = (
            (-(candidates.vectors @ queries.vectors[query])).argsort(kind="stable")[: TOP_HITS + 1].tolist()
        )
        hits = [candidates.labels[each] for each in order if queries is not candidates or each != query]
        search = {"query": queries.labels[query].get("text", "the picture"), "hits": hits[:TOP_HITS]}
        answers[row].details.setdefault("top_hits", []).append(search)


class FineTunedRetrieval(Retrieval):
    """Retrieval after contrastive fine-tuning on the `train` rows."""

    protocols = ("trainable",)
    needs_training_rows = True

    class Options(Kind.Options):
        recipe: RetrievalRecipe = RetrievalRecipe()

    @property
    def columns(self) -> Mapping[str, Column]:
        return {"image": Column(is_image=True), "captions": Column(_captions)}

    def _training_pairs(self, training: Sequence[Sample]) -> list[TrainingPair]:
        return [(sample["image"], sample["captions"]) for sample in training]

    def tuning_fingerprint(self, training: Sequence[Sample]) -> Mapping[str, Json]:
        return tuning_fingerprint(self.options.recipe, self._training_pairs(training))

    def tuned_model(self, base: Model, training: Training) -> Model:
        return TunedModel(base, self.options.recipe, self._training_pairs(training.samples), training)

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return None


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

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return None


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
