"""How a text is scored against an image: by the model's own score, by VQAScore, or by likelihood less a blank's."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, Self

from pydantic import SerializerFunctionWrapHandler, field_validator, model_serializer, model_validator

from vl_harness_builtin.possible_answers import POSSIBLE_ANSWERS
from vl_tasks.kind import Answer, Kind, Setup
from vl_tasks.model import Model
from vl_tasks.types import BlankImage, Job, Json, Media, Request, Sample, Score, Settings

Method = Literal["model", "vqascore", "likelihood_minus_blank"]
ScoredRow = tuple[list[Score], dict[str, Json]]
"""A row's scores, and the details that its sample keeps. The prompt among those is the first one asked."""

# The question of Lin et al. 2024, arXiv 2404.01291, as linzhiqiu/t2v_metrics puts it to chat models.
_QUESTION = 'Does this figure show "{}"? Please answer Yes or No.'
_ANSWER = "Yes"
_UNUSED_KEYS = {
    "model": ("score_by", "vqascore_question", "vqascore_answer"),
    "vqascore": (),
    "likelihood_minus_blank": ("vqascore_question", "vqascore_answer"),
}
_ROUNDING = 1e-6
_HARDLY_EVER, _ENOUGH_TO_TELL = 0.01, 20


@dataclass(frozen=True, slots=True)
class Pairing:
    """One text to be scored against one image of a row."""

    sample: Sample
    image: Media
    text: str


class CaptionScoring(Kind.Options):
    """The keys of a kind that compares the scores of captions."""

    likelihood: Literal["mean", "sum", "valse_paper"] = "mean"
    score_by: Method = "model"
    vqascore_question: str = _QUESTION
    vqascore_answer: str = _ANSWER

    @field_validator("vqascore_question")
    @classmethod
    def _has_a_place_for_the_caption(cls, question: str) -> str:
        if question.count("{}") != 1:
            raise ValueError("expected a question with one {} where the caption goes")
        return question

    @field_validator("vqascore_answer")
    @classmethod
    def _is_a_bare_word(cls, answer: str) -> str:
        if not answer or answer != answer.strip():
            raise ValueError("expected an answer without outer spaces, which are the chat template's to add")
        return answer

    @model_validator(mode="after")
    def _keys_suit_the_method(self) -> Self:
        is_reworded = (self.vqascore_question, self.vqascore_answer) != (_QUESTION, _ANSWER)
        if is_reworded and self.score_by != "vqascore":
            raise ValueError("'vqascore_question' and 'vqascore_answer' apply only with `score_by: vqascore`")
        if self.likelihood == "valse_paper" and self.score_by != "model":
            raise ValueError("`likelihood: valse_paper` applies only with `score_by: model`")
        return self

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, object]:
        """Earlier releases' runs lack the methods' keys, and `compare` would take that for another protocol."""
        return {key: each for key, each in dump(self).items() if key not in _UNUSED_KEYS[self.score_by]}

    def score_rows(self, rows: Sequence[Sequence[Pairing]], setup: Setup) -> Job[list[ScoredRow]]:
        """The scores of each row's pairings, by the task's method."""
        note_method(self.score_by, setup)
        requests = [self._requests(row, setup) for row in rows]
        scores = iter((yield from scores_by(self.score_by, [each for row in requests for each in row])))
        scored = []
        for row in requests:
            own = [next(scores) for _ in row]
            details: dict[str, Json] = {
                "prompt": row[0].prompt,
                "truncated": any(each.truncated for each in own),
            }
            scored.append((own, details | mark(self.score_by)))
        return scored

    def _requests(self, row: Sequence[Pairing], setup: Setup) -> list[Request]:
        settings = {} if self.likelihood == "mean" else {"likelihood": self.likelihood}
        if self.score_by == "vqascore":
            return [
                answer_request(each.image, self._question(each, setup), self.vqascore_answer, setup, settings)
                for each in row
            ]
        prompt = setup.prompt(row[0].sample)
        return [
            Request("score", image=each.image, prompt=prompt, text=each.text, settings=settings)
            for each in row
        ]

    def _question(self, pairing: Pairing, setup: Setup) -> str:
        """Inside the model's own prompt for questions, such as PaliGemma's `answer en`, if it has one."""
        question = self.vqascore_question.replace("{}", pairing.text.strip())
        own = setup.model_prompts.get("vqa")
        return setup.render(own, pairing.sample, question=question) if own else question

    def doubts(self, scores: Iterable[float]) -> Iterator[str]:
        """A warning if the model all but never gives the answer whose probability is taken."""
        probabilities = list(scores) if self.score_by == "vqascore" else []
        if len(probabilities) >= _ENOUGH_TO_TELL and max(probabilities) < _HARDLY_EVER:
            yield (
                f"the answer '{self.vqascore_answer}' never has a probability of {_HARDLY_EVER:.0%}. If the model "
                "spells it otherwise, set vqascore_answer. If it reasons before it answers, VQAScore does not suit it."
            )


def method_refusal(method: Method, model: Model) -> str | None:
    """Why the method means nothing for this model, if so."""
    if method == "model":
        return None
    needs = f"score_by={method} needs the likelihood of a reply about an image"
    if not model.uses_images:
        return f"{needs}, and it sees no image."
    if "score" not in model.protocols:
        return f"{needs}, and it scores by the cosine of embeddings."
    if model.gives_match_probability and POSSIBLE_ANSWERS not in model.prompts:
        return f"{needs}, and its score is that of a matching head."
    if "generate" not in model.protocols:
        return f"{needs}, and it writes no replies."
    return None


def answer_request(image: Media, question: str, answer: str, setup: Setup, settings: Settings) -> Request:
    """The request for the likelihood of an answer. The model knows which tokens that is under its chat template."""
    if POSSIBLE_ANSWERS in setup.model_prompts:
        settings = {**settings, POSSIBLE_ANSWERS: [answer]}
    return Request("score", image=image, prompt=question, text=answer, settings=settings)


def scores_by(method: Method, requests: Sequence[Request]) -> Job[list[Score]]:
    """The answers to these `score` requests, as the method takes them."""
    scores = yield requests
    if method == "model":
        return scores
    if method == "vqascore":
        return list(map(_as_probability, scores))
    # A round of its own, since a failure can be traced to its row only through the row's own image.
    blank = cache(BlankImage)
    unseen = yield [replace(each, image=each.image and blank(each.image.size)) for each in requests]
    return [Score(a.value - b.value, truncated=a.truncated) for a, b in zip(scores, unseen, strict=True)]


def _as_probability(likelihood: Score) -> Score:
    if likelihood.value > _ROUNDING:
        raise ValueError(
            f"VQAScore needs a log-probability, but the model scores an answer {likelihood.value:g}"
        )
    probability = min(1.0, math.exp(likelihood.value))
    return Score(probability, match_probability=probability, truncated=likelihood.truncated)


def note_method(method: Method, setup: Setup) -> None:
    """Has the table name any method but the default."""
    if method != "model":
        setup.facts["table_note"] = f"by {method}"


def mark(method: Method) -> dict[str, Json]:
    """The detail by which a saved answer tells its method."""
    return {} if method == "model" else {"score_by": method}


def check_saved_method(method: Method, answer: Answer) -> None:
    """Raises `ValueError` for an answer of a run with another method. A plain file of scores tells none."""
    saved = answer.details.get("score_by", "model" if "prompt" in answer.details else method)
    if saved != method:
        raise ValueError(
            f"it was scored with score_by={saved}, and the record would name {method}. "
            f"Pass --task_args score_by={saved}"
        )
