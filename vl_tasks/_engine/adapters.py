"""Derives what follows from a model's protocols, once, outside the models."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from vl_tasks._engine.embedding import with_fusion
from vl_tasks._engine.failures import Failure, first_failure
from vl_tasks._engine.requests import Request
from vl_tasks._errors import UsageError
from vl_tasks._model import Embedding, Model, Score

T = TypeVar("T")
Job = Generator[Sequence[Request], list[Any], T]
"""Yields rounds of requests, is sent each round's answers, and returns its result."""


def serving_protocol(model: Model, wanted: str) -> str | None:
    """The protocol of the model that answers `wanted`, if any does."""
    if wanted in model.protocols and (wanted != "embed" or model.uses_images):
        return wanted
    if wanted == "score" and "embed" in model.protocols and model.uses_images:
        return "embed"
    return None


def relayed(job: Job[T], ask: Callable[[Sequence[Request]], Job[list[Any]]]) -> Job[T]:
    """The same job, with each of its rounds answered through `ask`."""
    answers: Any = None
    while True:
        try:
            requests = job.send(answers)
        except StopIteration as finished:
            return finished.value
        answers = yield from ask(requests)


def adapted(job: Job[T], model: Model) -> Job[T]:
    """The same job, asking only for what the model does."""
    derives_scores = serving_protocol(model, "score") == "embed"

    def ask(requests: Sequence[Request]) -> Job[list[Any]]:
        if not model.uses_images:
            requests = [replace(request, image=None, video=None) for request in requests]
        return (_scores_as_cosines if derives_scores else with_fusion)(requests, model)

    return relayed(job, ask)


def _scores_as_cosines(requests: Sequence[Request], model: Model) -> Job[list[Any]]:
    asked: list[Request] = []
    for request in requests:
        if request.protocol == "score" and request.settings:
            raise UsageError(f"The model scores by cosine, which has no '{next(iter(request.settings))}'.")
        if request.protocol == "score":
            asked += [Request("embed", image=request.image), Request("embed", text=request.text)]
        else:
            asked.append(request)
    answers = iter((yield from with_fusion(asked, model)))
    return [
        _cosine_or_failure(next(answers), next(answers)) if request.protocol == "score" else next(answers)
        for request in requests
    ]


def _cosine_or_failure(image: Any, text: Any) -> Score | Failure:
    return first_failure(image, text) or cosine(image, text)


def cosine(image: Embedding, text: Embedding) -> Score:
    a, b = image.vector.astype("float64"), text.vector.astype("float64")
    return Score(float(a @ b / ((a @ a) * (b @ b)) ** 0.5), truncated=text.truncated)
