"""Captions with human ratings, each scored by the model or by a baseline metric."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from vl_harness_builtin.kinds.captioning.metrics import sentence_scores
from vl_harness_builtin.kinds.common.clipscore import ClipScoreOptions, clamping_warnings
from vl_harness_builtin.kinds.common.skeletons import squares_task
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
    as_number,
    as_numbers,
    as_text,
    as_texts,
)
from vl_tasks.model import PROTOCOLS, Model
from vl_tasks.types import Json, Request, Sample

_NAMES = ("spearman", "kendall_b", "kendall_c")


class Correlation(Kind):
    """How well does a caption metric agree with human ratings? The metric is the model, or a baseline."""

    protocols: Sequence[str] = ("embed", "score")
    prompt_name = "foil"
    prediction_type = "rated_score"
    translated_columns = ("caption", "references")

    class Options(ClipScoreOptions):
        scorer: Literal["model", "refclipscore", "cider", "bleu1", "bleu4", "rouge_l"] = "model"
        likelihood: Literal["mean", "sum"] = "mean"

    options: Options

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._is_baseline = options.scorer not in ("model", "refclipscore")
        self.uses_images = not self._is_baseline
        self.rows_are_independent = not self._is_baseline  # a baseline sees the whole corpus
        if options.scorer != "model":
            self.protocols = PROTOCOLS if self._is_baseline else ("embed",)

    @property
    def default_metrics(self) -> Sequence[str]:
        if self.options.clamp and not self._is_baseline:
            return *_NAMES, *(f"{name}_unclamped" for name in _NAMES)
        return _NAMES

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "caption": Column(as_text),
            "ratings": Column(_ratings, is_target=True),
            "references": Column(as_texts, required=self.options.scorer != "model", is_shared=True),
        }

    def refusal(self, model: Model, protocol: str) -> str | None:
        return None if model.takes_text or self._is_baseline else "it takes no text."

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        texts = [sample["caption"] for sample in samples]
        if self._is_baseline:
            setup.facts["scorer"] = self.options.scorer
            references = [sample["references"] for sample in samples]
            return list(map(Answer, sentence_scores(self.options.scorer, texts, references)))
        if setup.protocol == "score":
            setup.facts["scorer"] = "the model's own score"
            settings = self.options.model_dump(include={"likelihood"}, exclude_defaults=True)
            scores = yield [
                Request("score", image=each["image"], prompt=setup.prompt(each), text=text, settings=settings)
                for each, text in zip(samples, texts, strict=True)
            ]
            return [Answer(score.value, {"truncated": score.truncated}) for score in scores]
        with_references = self.options.scorer == "refclipscore"
        setup.facts["scorer"] = "refclipscore" if with_references else "clipscore"
        rows = yield from self.options.cosines(samples, texts, with_references)
        return [Answer(row, {"truncated": row.pop("truncated")}) for row in rows]

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        if not isinstance(answer.output, Mapping):
            return Prediction(dict.fromkeys(("score", "unclamped"), as_number(answer.output)))
        with_references = self.options.scorer == "refclipscore"
        score = self.options.score(answer.output, with_references, clamp=self.options.clamp)
        unclamped = self.options.score(answer.output, with_references, clamp=False)
        return Prediction({"score": score, "unclamped": unclamped}, {"clamped": score != unclamped})

    def target(self, sample: Sample, answer: Answer) -> list[float]:
        return sample["ratings"]

    def prediction_on_failure(self, sample: Sample) -> Json:
        raise ValueError("a correlation has no wrong score for a single row")

    def report_merits(self, lines: Sequence[SampleLine], headline: str) -> Sequence[float | None] | None:
        """A row went well if its score ranks where its mean rating does."""
        from scipy.stats import rankdata

        by_rating = rankdata([sum(line["target"]) / len(line["target"]) for line in lines])
        by_score = rankdata([line["prediction"]["score"] for line in lines])
        return (-abs(by_score - by_rating)).tolist()

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        clamped = sum("clamped" in line["counts"] for line in lines)
        return clamping_warnings(clamped, len(lines), "read the _unclamped figures, or set clamp=false")

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(
            lambda square: {
                "caption": square.name if square.number % 2 else f"the {square.other_colour} square",
                "ratings": [1 + square.number % 2],
            }
        )


def _ratings(cell: object) -> list[float]:
    """A cell's one or several ratings. An empty one, or NaN, was not given."""
    is_list = isinstance(cell, str) and re.search(r"[\[(;]|\S\s+\S", cell)
    value = as_numbers(cell) if is_list else cell
    ratings = []
    for item in value if isinstance(value, list) else [value]:
        if str(item).strip().lower() not in ("", "none", "nan", "null"):
            ratings.append(as_number(item.strip(" '\"") if isinstance(item, str) else item))
    if not ratings:
        raise ValueError("there is no rating")
    return ratings
