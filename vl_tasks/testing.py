"""A conformance check for model plugins, to call from a test."""

from __future__ import annotations

import json
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from PIL import Image

from vl_tasks._base.errors import HarnessError, UsageError, excerpt
from vl_tasks._base.files import default_cache_dir, hash_value
from vl_tasks._engine.answer_checks import checked
from vl_tasks._interfaces.model import Model
from vl_tasks._registry import Registry
from vl_tasks._run.models import choose_model
from vl_tasks._types.answers import Embedding, Generation, Score
from vl_tasks._types.media import Media
from vl_tasks._types.requests import Input, Request

__all__ = ["check_model"]

_SIZES = [(64, 48), (48, 64), (64, 48), (160, 90)]
_ODD_SIZES = [(1, 1), (100, 1), (1, 100), (3, 3), (1201, 791)]
_TEXTS = [
    "a cat",
    "two small dogs run across a wide green field while " * 4 + "it rains",
    "a café sign",
    "Which colour is it?",
]
_SETTINGS: dict[str, list[dict[str, Any]]] = {
    "generate": [{"max_new_tokens": 6}],
    "score": [{}],
    "embed": [{}],
    "translate": [{"language": "de"}],
    "detect": [{"labels": ["circle", "triangle"]}],
    "segment": [{"labels": ["circle", "triangle"], "mode": mode} for mode in ("classes", "instances")],
}


def check_model(
    model: object,
    model_args: Mapping[str, Any] | None = None,
    *,
    device: str = "cpu",
    tolerance: float = 1e-4,
) -> None:
    """Raises `AssertionError` if the model breaks a promise that the harness relies on.

    `model` and `model_args` are as for `evaluate`. For each protocol it checks the number and form of the answers,
    that a repeated call, another order and a batch of one change no answer, that the images are left as they
    were, and that very small, thin and large ones are answered. Numbers may differ by `tolerance`; text may not.
    """
    offered = {"seed": 0, "device": device, "cache_dir": default_cache_dir(), "trust_remote_code": False}
    chosen = choose_model(model, model_args or {}, Registry(), offered).model
    fingerprint = chosen.fingerprint()
    try:
        json.dumps(fingerprint and dict(fingerprint))
    except TypeError as error:
        raise AssertionError(f"The fingerprint is not JSON data: {error}.") from error
    chosen.load(device)
    _require(chosen.fingerprint() == fingerprint, "The fingerprint changes when the model is loaded.")
    for protocol in sorted(chosen.protocols & _SETTINGS.keys()):
        for label, batch in _batches(chosen, protocol):
            _check_batch(chosen, protocol, f"{protocol} of {label}", batch, tolerance)
    if "embed" in chosen.protocols:
        widths = {len(_ask(chosen, "embed", batch[:1])[0].vector) for _, batch in _batches(chosen, "embed")}
        _require(len(widths) == 1, f"embed gives vectors of different lengths: {sorted(widths)}.")


def _check_batch(model: Model, protocol: str, label: str, batch: list[Input], tolerance: float) -> None:
    pixels = [item.image and item.image.tobytes() for item in batch]
    answers = _ask(model, protocol, batch)
    _require(
        pixels == [item.image and item.image.tobytes() for item in batch], f"{label} changes its images."
    )
    trials = {
        "is asked again": _ask(model, protocol, batch),
        "is in a batch of another order": _ask(model, protocol, batch[::-1])[::-1],
        "is alone in its batch": [_ask(model, protocol, [item])[0] for item in batch],
    }
    for when, others in trials.items():
        for index, (first, other) in enumerate(zip(answers, others, strict=True)):
            _require(
                _agree(_content(first), _content(other), tolerance),
                f"{label}: the answer to input {index} changes when it {when}: "
                f"{excerpt(_content(first))} and {excerpt(_content(other))}.",
            )
    for size in _ODD_SIZES if batch[0].image is not None else ():
        try:
            _ask(model, protocol, [replace(batch[0], **_picture(model, size))])
        except Exception as error:
            raise AssertionError(f"{label} fails on an image of {size[0]} x {size[1]}: {error}") from error


def _batches(model: Model, protocol: str) -> Iterator[tuple[str, list[Input]]]:
    """Batches as the engine makes them: texts of unequal length, and two items that share an image."""
    pictures = {size: _picture(model, size) if model.uses_images else {} for size in _SIZES}
    images = [pictures[size] for size in _SIZES]
    texts, prompts = [{"text": text} for text in _TEXTS], [{"prompt": text} for text in _TEXTS]
    forms: dict[str, list[Sequence[Mapping[str, Any]]]] = {
        "generate": {"images and prompts": [images, prompts]},
        "score": {"images and texts": [images, texts]},
        "translate": {"texts": [texts]},
        "embed": {"texts": [texts], "images": [images]},
    }.get(protocol, {"images": [images]})
    if protocol == "embed":
        length = model.required_frame_count or 2
        frames = [_picture(model, (64, 48), seed)["image"] for seed in range(len(_TEXTS) + length - 1)]
        videos = [{"video": frames[n : n + length], "image_key": hash_value(n)} for n in range(len(_TEXTS))]
        extra: dict[str, Any] = {
            "video": [videos],
            "mix": [images, texts],
            "instruction": [texts, prompts[::-1]],
        }
        forms |= {name: extra[name] for name in model.embeds}
        if not model.takes_text:
            del forms["texts"]
    accepted = 0
    for settings in _SETTINGS[protocol]:
        try:
            model.check(protocol, None, settings)
        except UsageError:
            continue
        accepted += 1
        for label, parts in forms.items():
            fields = ({k: v for part in row for k, v in part.items()} for row in zip(*parts, strict=True))
            yield label, [Input(**each, settings=settings) for each in fields]
    _require(accepted > 0, f"check refuses {protocol} with the plain settings {_SETTINGS[protocol][0]}.")


def _picture(model: Model, size: tuple[int, int], seed: int = 0) -> dict[str, Any]:
    coarse = Image.frombytes("RGB", (4, 4), random.Random(repr((size, seed))).randbytes(48))
    image = coarse.resize(size, Image.Resampling.NEAREST)
    return {
        "image": image,
        "image_key": hash_value([size, seed]),
        "preprocessed": model.preprocess_ahead(image),
    }


def _ask(model: Model, protocol: str, batch: list[Input]) -> list[Any]:
    answers = getattr(model, protocol)(batch)
    is_list = answers is not None and not isinstance(answers, str)
    _require(
        is_list and len(answers := list(answers)) == len(batch),
        f"{protocol} must give one answer for each input.",
    )
    try:
        return [
            checked(_request(protocol, item), answer) for item, answer in zip(batch, answers, strict=True)
        ]
    except HarnessError as error:
        raise AssertionError(str(error)) from error


def _request(protocol: str, item: Input) -> Request:
    image = None
    if item.image is not None:
        image = Media("a test image")
        image.size = item.image.size
    return Request(protocol, image=image, prompt=item.prompt, text=item.text, settings=item.settings)


def _content(answer: Any) -> Any:
    if isinstance(answer, Generation):
        return answer.text
    if isinstance(answer, Score):
        return [answer.value, answer.match_probability]
    if isinstance(answer, Embedding):
        return (answer.vector / (answer.vector @ answer.vector) ** 0.5).tolist()
    return [[region.label, region.score, region.box, region.mask] for region in answer.regions]


def _agree(first: Any, second: Any, tolerance: float) -> bool:
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(
            _agree(a, b, tolerance) for a, b in zip(first, second, strict=True)
        )
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=tolerance, abs_tol=tolerance)
    return bool(first == second)


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise AssertionError(message)
