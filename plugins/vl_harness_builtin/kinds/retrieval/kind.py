"""Ranking images and captions against each other, from one encoding of each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import fmean

from vl_harness_builtin.kinds.common.media import VideoOptions
from vl_harness_builtin.kinds.common.ranks import ROWS_ARE_CANDIDATES, chance_of_a_hit
from vl_harness_builtin.kinds.common.rows import warn_of_repeats
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.fine_tuning.recipes import RetrievalRecipe, TrainingPair
from vl_harness_builtin.kinds.fine_tuning.tuned import TunedModel, tuning_fingerprint
from vl_harness_builtin.kinds.retrieval.sides import Side, rank_sides
from vl_tasks.errors import count_of, excerpt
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
    as_texts,
    as_whole_number,
)
from vl_tasks.metric import numbered, unit_rows
from vl_tasks.model import Model
from vl_tasks.types import Job, Json, Request, Sample


class Retrieval(Kind):
    """Does each caption find its image or video, and each of those one of its captions?"""

    protocols: Sequence[str] = ("embed",)
    directions: Sequence[str] = ("t2i", "i2t")
    medium = "image"

    class Options(VideoOptions):
        pass

    options: Kind.Options
    """A subclass that takes no videos has none of their keys."""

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

    def random_sample_refusal(self, samples: Sequence[Sample]) -> str | None:
        return "its rows are each other's candidates, and recall among fewer candidates is higher."

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        sides, answers = yield from self.encode(samples)
        from_text, to_text = self.directions
        pairs = list(enumerate(sides["t"].rows))
        rank_sides(sides, {from_text: pairs, to_text: [pair[::-1] for pair in pairs]}, answers)
        return answers

    def context(self, samples: Sequence[Sample]) -> Json:
        rows = [
            [sample[self.medium].name, sample["captions"], sample.values.get("ratings")] for sample in samples
        ]
        return [rows, self.options.model_dump(exclude={"recipe"})]

    def encode(self, samples: Sequence[Sample]) -> Job[tuple[dict[str, Side], list[Answer]]]:
        """The embedded sides by their letters in `directions`, and an answer without ranks for each row."""
        texts = [text for sample in samples for text in sample["captions"]]
        if not texts:
            raise ValueError("none of the rows has a caption")
        rows = [row for row, sample in enumerate(samples) for _ in sample["captions"]]
        files = [sample[self.medium] for sample in samples]
        if self.medium == "video" and isinstance(self.options, VideoOptions):
            requests = [Request("embed", video=self.options.clip(file)) for file in files]
        else:
            requests = [Request("embed", image=file) for file in files]
        embeddings = yield requests + [Request("embed", text=text) for text in texts]
        of_images, of_texts = embeddings[: len(samples)], embeddings[len(samples) :]
        answers = [
            Answer({name: [] for name in self.directions} | {"ties": 0}, {"truncated": 0}) for _ in samples
        ]
        for row, embedding in zip(rows, of_texts, strict=True):
            answers[row].details["truncated"] += embedding.truncated
        visual = Side(
            vectors=unit_rows([each.vector for each in of_images]),
            contents=numbered(file.key for file in files),
            rows=list(range(len(samples))),
            labels=[{"file": file.unique_name} for file in files],
        )
        textual = Side(
            vectors=unit_rows([each.vector for each in of_texts]),
            contents=numbered(texts),
            rows=rows,
            labels=[{"text": text} for text in texts],
        )
        return {self.medium[0]: visual, "t": textual}, answers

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
                raise ValueError(
                    f"{name} has {count_of(len(output[name]), 'rank')}, which is not one for each query"
                )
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


def _captions(cell: object) -> list[str]:
    return [text for text in as_texts(cell) if text.strip()]


class FineTunedRetrieval(Retrieval):
    """Retrieval after contrastive fine-tuning on the `train` rows."""

    protocols = ("trainable",)
    needs_training_rows = True

    class Options(Kind.Options):
        recipe: RetrievalRecipe = RetrievalRecipe()

    options: Options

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
