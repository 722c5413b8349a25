"""Gives any embedding model videos, instructions and mixed inputs, from what it can embed itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from vl_tasks._engine.failures import Failure
from vl_tasks._interfaces.model import Model
from vl_tasks._types.answers import Embedding
from vl_tasks._types.requests import Input, Job, Request

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray


def with_fusion(requests: Sequence[Request], model: Model) -> Job[list[Any]]:
    """Asks these requests in the forms that the model can embed.

    A model that takes no instruction gets none. For one that takes no mix, the two parts are added.
    """
    asked: list[Request] = []
    rules: list[str | None] = []
    for request in requests:
        rule = request.settings.get("fusion", "unit_sum")
        if request.protocol == "embed" and (request.prompt or request.settings):
            settings = {name: value for name, value in request.settings.items() if name != "fusion"}
            request = replace(
                request, prompt=request.prompt if "instruction" in model.embeds else None, settings=settings
            )
        is_split = (
            request.protocol == "embed"
            and request.media
            and request.text is not None
            and "mix" not in model.embeds
        )
        asked += (
            [replace(request, text=None), replace(request, image=None, video=None)] if is_split else [request]
        )
        rules.append(rule if is_split else None)
    answers = iter((yield asked))
    return [_fused(next(answers), next(answers), rule) if rule else next(answers) for rule in rules]


def _fused(visual: Embedding | Failure, text: Embedding | Failure, rule: str) -> Embedding | Failure:
    if isinstance(visual, Failure):
        return visual
    if isinstance(text, Failure):
        return text
    a, b = visual.vector, text.vector
    return Embedding(a + b if rule == "raw_sum" else unit(a) + unit(b), truncated=text.truncated)


def unit(vector: NDArray[numpy.float32]) -> NDArray[numpy.floating]:
    """A copy of the vector, scaled to length 1."""
    from vl_tasks._types.arrays import rescaled

    vector = rescaled(vector.copy())
    return vector / (vector @ vector) ** 0.5


def pooled_frames(
    batch: Sequence[Input], embed: Callable[[list[Input]], list[Embedding]], size: int
) -> list[Embedding]:
    """Each video as the mean of its frames' normalised embeddings, `size` frames at a time."""
    frames = [
        replace(item, video=None, image=frame, image_key=f"{item.image_key}:{index}")
        for item in batch
        for index, frame in enumerate(item.video or ())
    ]
    embeddings = (
        each for start in range(0, len(frames), size) for each in embed(frames[start : start + size])
    )
    units = (unit(each.vector) for each in embeddings)
    return [Embedding(sum(next(units) for _ in item.video or ()) / len(item.video or ())) for item in batch]
