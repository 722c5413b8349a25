from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from vl_tasks._data.columns import Column, as_number, as_numbers, as_text, as_texts
from vl_tasks._data.sample import Sample
from vl_tasks._engine.requests import Request
from vl_tasks._kinds.base import Answer, Asking, Inference, Kind, Parse, Prediction
from vl_tasks._kinds.clipscore import ClipScoreOptions
from vl_tasks._metrics import captions
from vl_tasks._model import PROTOCOLS, Model

_NAMES = ("spearman", "kendall_b", "kendall_c")


class Correlation(Kind):
    """How well does a caption metric agree with human ratings? The metric is the model, or a baseline."""

    protocols: Sequence[str] = ("embed", "score")
    prompt_name = "foil"
    translated_columns = ("caption", "references")

    class Options(ClipScoreOptions):
        scorer: Literal["model", "refclipscore", "cider", "bleu1", "bleu4", "rouge_l"] = "model"
        likelihood: Literal["mean", "sum"] = "mean"

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self._is_baseline = options.scorer not in ("model", "refclipscore")
        self.uses_images = not self._is_baseline
        if options.scorer != "model":
            self.protocols = PROTOCOLS if self._is_baseline else ("embed",)

    @property
    def default_metrics(self) -> Sequence[str]:
        return (
            *_NAMES,
            *(f"{name}_unclamped" for name in _NAMES if self.options.clamp and not self._is_baseline),
        )

    @property
    def columns(self) -> Mapping[str, Column]:
        columns = {
            "image": Column(is_image=True),
            "caption": Column(as_text),
            "ratings": Column(_ratings, is_target=True),
        }
        return columns | {
            "references": Column(as_texts, required=self.options.scorer != "model", is_shared=True)
        }

    def refusal(self, model: Model, protocol: str) -> str | None:
        return None if model.takes_text or self._is_baseline else "it takes no text."

    def infer(self, samples: Sequence[Sample], asking: Asking) -> Inference:
        texts = [sample["caption"] for sample in samples]
        if self._is_baseline:
            asking.facts["scorer"] = self.options.scorer
            references = [sample["references"] for sample in samples]
            return list(map(Answer, captions.sentence_scores(self.options.scorer, texts, references)))
        if asking.protocol == "score":
            asking.facts["scorer"] = "the model's own score"
            settings = self.options.model_dump(include={"likelihood"}, exclude_defaults=True)
            scores = yield [
                Request(
                    "score", image=each["image"], prompt=asking.prompt(each), text=text, settings=settings
                )
                for each, text in zip(samples, texts, strict=True)
            ]
            return [Answer(score.value, {"truncated": score.truncated}) for score in scores]
        with_references = self.options.scorer == "refclipscore"
        asking.facts["scorer"] = "refclipscore" if with_references else "clipscore"
        rows = yield from self.options.cosines(samples, texts, with_references)
        return [Answer(row, {"truncated": row.pop("truncated")}) for row in rows]

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        if not isinstance(answer.output, Mapping):
            return Prediction(dict.fromkeys(("score", "unclamped"), as_number(answer.output)))
        with_references, clamp = self.options.scorer == "refclipscore", self.options.clamp
        score, unclamped = (
            self.options.score(answer.output, with_references, each) for each in (clamp, False)
        )
        return Prediction({"score": score, "unclamped": unclamped}, {"clamped": score != unclamped})

    def target(self, sample: Sample, answer: Answer) -> list[float]:
        return sample["ratings"]


def _ratings(cell: Any) -> list[float]:
    """One or several. An empty cell, or NaN, is a rating that was not given."""
    is_list = isinstance(cell, str) and re.search(r"[\[(;]|\S\s+\S", cell)
    value = as_numbers(cell) if is_list else cell
    given = (
        each.strip(" '\"") if isinstance(each, str) else each
        for each in (value if isinstance(value, list) else [value])
        if str(each).strip().lower() not in ("", "none", "nan", "null")
    )
    if not (ratings := list(map(as_number, given))):
        raise ValueError("there is no rating")
    return ratings
