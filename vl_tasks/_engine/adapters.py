"""Derives what follows from a model's protocols, once, outside the models."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from vl_tasks._base.errors import UsageError
from vl_tasks._engine.acceptance import accepts
from vl_tasks._engine.embedding import with_fusion
from vl_tasks._engine.failures import Failure
from vl_tasks._interfaces.model import Model
from vl_tasks._types.answers import Embedding, Score
from vl_tasks._types.media import Media
from vl_tasks._types.messages import Message
from vl_tasks._types.requests import Job, Request

T = TypeVar("T")


def serving_protocol(model: Model, wanted: str) -> str | None:
    """The protocol of the model that answers `wanted`, if any does."""
    if wanted in model.protocols and (wanted != "embed" or model.uses_images):
        return wanted
    if wanted == "score" and "embed" in model.protocols and model.uses_images:
        return "embed"
    return None


def relayed(job: Job[T], ask: Callable[[Sequence[Request]], Job[Sequence[object]]]) -> Job[T]:
    """The same job, with each of its rounds answered through `ask`."""
    answers: Any = None
    while True:
        try:
            requests = job.send(answers)
        except StopIteration as finished:
            return finished.value
        del answers  # a long task's earlier round would stay in memory during the next
        answers = yield from ask(requests)
        del requests


def adapted(job: Job[T], model: Model) -> Job[T]:
    """The same job, asking only for what the model does."""
    derives_scores = serving_protocol(model, "score") == "embed"

    def ask(requests: Sequence[Request]) -> Job[Sequence[object]]:
        return (_scores_as_cosines if derives_scores else with_fusion)(as_sent(requests, model), model)

    return relayed(job, ask)


def as_sent(requests: Sequence[Request], model: Model) -> Sequence[Request]:
    """The requests in the form that this model takes."""
    derives_scores = serving_protocol(model, "score") == "embed"
    if not derives_scores and (accepts(model, "video") or "video" not in model.embeds):
        requests = [_as_conversation(request) if request.video else request for request in requests]
    if not model.uses_images:
        return list(map(_without_media, requests))
    if not accepts(model, "placed_images"):
        return [_with_image_first(request) if request.messages else request for request in requests]
    return requests


def _as_conversation(request: Request) -> Request:
    """A question about a clip is a conversation, so that it is refused by a model that would not look at the clip."""
    if request.protocol not in ("generate", "score"):
        return request
    return replace(request, video=None, prompt=None, messages=request.conversation)


def _without_media(request: Request) -> Request:
    turns = [Message(turn.role, (turn.text,)) for turn in request.messages]
    if len(turns) == 1:
        return replace(request, messages=(), prompt=turns[0].text)
    return replace(request, image=None, video=None, messages=turns)


def _with_image_first(request: Request) -> Request:
    """One user turn with one image reaches any model as `image` and `prompt`. A marker keeps the image's place."""
    turn, *others = request.messages
    media = [part for part in turn.parts if not isinstance(part, str)]
    if others or len(media) != 1 or not isinstance(media[0], Media):
        return request
    prompt = "".join(part if isinstance(part, str) else "<image 1>" for part in turn.parts)
    return replace(request, messages=(), image=media[0], prompt=prompt)


def _scores_as_cosines(requests: Sequence[Request], model: Model) -> Job[Sequence[object]]:
    asked: list[Request] = []
    for request in requests:
        if request.protocol == "score" and request.settings:
            raise UsageError(f"The model scores by cosine, which has no '{next(iter(request.settings))}'.")
        if request.protocol == "score" and request.messages:
            raise UsageError(
                "The model scores by cosine, and takes no conversation but one image with its text."
            )
        if request.protocol == "score":
            asked += [Request("embed", image=request.image), Request("embed", text=request.text)]
        else:
            asked.append(request)
    answers = iter((yield from with_fusion(asked, model)))
    return [
        _cosine_or_failure(next(answers), next(answers)) if request.protocol == "score" else next(answers)
        for request in requests
    ]


def _cosine_or_failure(image: Embedding | Failure, text: Embedding | Failure) -> Score | Failure:
    if isinstance(image, Failure):
        return image
    if isinstance(text, Failure):
        return text
    return Score(image.cosine(text), truncated=text.truncated)
