"""The checked form of a model's answer."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

from vl_tasks._base.errors import HarnessError, excerpt
from vl_tasks._engine.keys import described
from vl_tasks._types import masks
from vl_tasks._types.answers import Embedding, Generation, Output, Score
from vl_tasks._types.regions import Parsed, Region
from vl_tasks._types.requests import Request


class InvalidAnswer(HarnessError):
    """The model returned something that is no answer, such as NaN."""


_LARGEST_EXPONENT = 120


def checked(request: Request, answer: Any) -> Output:
    """The model's answer in its full form, or else `InvalidAnswer`.

    A failure of the model must fail the run, not become a score.
    """
    try:
        if request.protocol in ("detect", "segment"):
            return Parsed(regions=tuple(_region(request, region) for region in answer))
        return _CHECKS[request.protocol](answer)
    except (TypeError, ValueError) as error:
        raise InvalidAnswer(
            f"The model's {request.protocol} answer for {described(request)} is invalid: {error}."
        ) from error


def _generation(answer: Any) -> Generation:
    if isinstance(answer, str):
        return Generation(answer)
    generation = answer if isinstance(answer, Generation) else Generation(answer)
    if not isinstance(generation.text, str):
        raise TypeError(f"expected text, got {excerpt(generation.text)}")
    has_only_text = generation.input_size is None and generation.token_logprobs is None
    if has_only_text and type(generation) is Generation and type(generation.truncated) is bool:
        return generation
    size = generation.input_size and (int(generation.input_size[0]), int(generation.input_size[1]))
    logprobs = generation.token_logprobs and [
        (int(at), _finite(value)) for at, value in generation.token_logprobs
    ]
    return Generation(
        generation.text,
        truncated=bool(generation.truncated),
        input_size=size,
        token_logprobs=logprobs,
        starts_in_reasoning=generation.starts_in_reasoning,
    )


def _region(request: Request, region: object) -> Region:
    if not (isinstance(region, Region) and isinstance(region.label, str)):
        raise TypeError(f"expected a list of Region, got {excerpt(region)} in it")
    score = None if request.settings.get("mode") == "classes" else _finite(region.score)
    if request.protocol == "detect":
        x1, y1, x2, y2 = map(_finite, region.box if region.box is not None else ())
        return Region(label=region.label, score=score, box=(x1, y1, x2, y2))
    assert request.image is not None
    mask = region.mask if isinstance(region.mask, Mapping) else masks.from_array(region.mask)
    return Region(label=region.label, score=score, mask=masks.from_any(mask, request.image.size))


def _finite(value: object) -> float:
    value = value.item() if hasattr(value, "item") else value
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"expected a finite number, got {excerpt(value)}")
    return float(value)


def _score(answer: Any) -> Score:
    score = answer if isinstance(answer, Score) else Score(answer)
    probability = None if score.match_probability is None else _finite(score.match_probability)
    if probability is not None and not 0 <= probability <= 1:
        raise ValueError(f"{probability} is not a probability")
    return Score(_finite(score.value), match_probability=probability, truncated=bool(score.truncated))


def _embedding(answer: Any) -> Embedding:
    import numpy

    embedding = answer if isinstance(answer, Embedding) else Embedding(answer)
    vector = embedding.vector
    vector = vector.detach().cpu().double().numpy() if hasattr(vector, "detach") else vector
    vector = numpy.array(vector, dtype=numpy.float64)
    if vector.ndim != 1:
        raise ValueError(f"expected one vector, got the shape {vector.shape}")
    if not numpy.isfinite(vector).all():
        raise ValueError("the vector holds NaN or infinity")
    if not vector.any():
        raise ValueError("the vector is zero, so it has no direction")
    # Only a vector that float32 could not hold is scaled, and then by an exact power of two.
    _, exponent = math.frexp(numpy.abs(vector).max())
    vector = numpy.ldexp(vector, -_LARGEST_EXPONENT * int(exponent / _LARGEST_EXPONENT))
    return Embedding(vector.astype(numpy.float32), truncated=bool(embedding.truncated))


_CHECKS: dict[str, Callable[[object], Output]] = {
    "generate": _generation,
    "translate": _generation,
    "score": _score,
    "embed": _embedding,
}
