"""`check_model`: whether a model keeps the promises that the engine and the cache rest on."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vl_tasks._base.errors import HarnessError, UsageError, excerpt
from vl_tasks._base.files import default_cache_dir
from vl_tasks._base.progress import log
from vl_tasks._engine.answer_checks import checked
from vl_tasks._interfaces.model import CONVERSATION_FEATURES, Model
from vl_tasks._registry import Registry
from vl_tasks._run.models import choose_model
from vl_tasks._testing import inputs
from vl_tasks._types.answers import Embedding, Generation, Score
from vl_tasks._types.media import Media
from vl_tasks._types.regions import Parsed
from vl_tasks._types.requests import Input, Request, Settings

_ODD_SIZES = [(1, 1), (100, 1), (1, 100), (3, 3), (1201, 791)]
_SCORED_TEXT = "a cat"
_SETTINGS: dict[str, list[Settings]] = {
    "generate": [{"max_new_tokens": 6}],
    "score": [{}],
    "embed": [{}],
    "translate": [{"language": "de"}],
    "detect": [{"labels": ["circle", "triangle"]}],
    "segment": [{"labels": ["circle", "triangle"], "mode": mode} for mode in ("classes", "instances")],
}

_Content = str | Sequence[object]
"""What is compared of an answer: its text, or its numbers."""


def check_model(
    model: object,
    model_args: Mapping[str, object] | None = None,
    *,
    device: str = "cpu",
    tolerance: float = 1e-4,
) -> None:
    """Raises `AssertionError` if the model breaks a promise that the harness relies on.

    `model` and `model_args` are as for `evaluate`. For each protocol it checks the number and form of the answers,
    that a repeated call, another order and a batch of one change no answer, that the images are left as they
    were, and that very small, thin and large ones are answered. Numbers may differ by `tolerance`; text may not.

    Each feature in `accepts` is checked likewise, and a score has to change with what that feature adds. A model
    may still refuse one with a `UsageError`, as when only its server or its template can tell.
    """
    offered = {"seed": 0, "device": device, "cache_dir": default_cache_dir(), "trust_remote_code": False}
    chosen = choose_model(model, model_args or {}, Registry(), offered).model
    fingerprint = chosen.fingerprint()
    try:
        json.dumps(dict(fingerprint or {}))
    except TypeError as error:
        raise AssertionError(f"The fingerprint is not JSON data: {error}.") from error
    try:
        chosen.load(device if chosen.uses_device else "cpu")
        _check_loaded(chosen, fingerprint, tolerance)
    finally:
        chosen.release_resources()


def _check_loaded(chosen: Model, fingerprint: Mapping[str, object] | None, tolerance: float) -> None:
    require(chosen.fingerprint() == fingerprint, "The fingerprint changes when the model is loaded.")
    for protocol in sorted(chosen.protocols & _SETTINGS.keys()):
        accepted = [settings for settings in _SETTINGS[protocol] if _takes(chosen, protocol, settings)]
        require(bool(accepted), f"check refuses {protocol} with the plain settings {_SETTINGS[protocol][0]}.")
        for settings in accepted:
            check = _ProtocolCheck(chosen, protocol, settings, tolerance)
            check.plain_inputs()
            if protocol in ("generate", "score"):
                check.conversations()


def require(condition: bool, message: str) -> None:
    """An `assert` that also holds under `python -O`."""
    if not condition:
        raise AssertionError(message)


def _takes(model: Model, protocol: str, settings: Settings) -> bool:
    try:
        model.check(protocol, None, settings)
    except UsageError:
        return False
    return True


class _ProtocolCheck:
    """The checks of one protocol under one set of settings."""

    def __init__(self, model: Model, protocol: str, settings: Settings, tolerance: float) -> None:
        self._model, self._protocol, self._settings, self._tolerance = model, protocol, settings, tolerance

    def plain_inputs(self) -> None:
        lengths = set()
        for form, batch in inputs.plain_batches(self._model, self._protocol).items():
            label = f"{self._protocol} of {form}"
            answers = self._steady_answers(label, batch)
            lengths.add(len(answers[0]))
            if batch[0].image is not None:
                self._odd_sizes(label, batch[0])
        if self._protocol == "embed":
            require(len(lengths) == 1, f"embed gives vectors of different lengths: {sorted(lengths)}.")

    def conversations(self) -> None:
        for feature, batch in inputs.conversation_batches(self._model):
            label = f"{self._protocol} of {CONVERSATION_FEATURES[feature]}"
            try:
                answers = self._steady_answers(label, self._to_be_answered(batch))
            except UsageError as error:
                log.warning("%s is not checked, since the model refuses it: %s", label, error)
                continue
            except Exception as error:
                raise AssertionError(f"accepts has '{feature}', but: {error}") from error
            # A generated text may well stay the same, and so may the score of a model that ignores such a part.
            if self._protocol == "score" and all(answer == answers[0] for answer in answers):
                pair = inputs.plain_pair(self._model, differ_in_image=feature in inputs.FEATURES_OF_IMAGES)
                first, second = self._ask(self._to_be_answered(pair))
                require(first == second, f"accepts has '{feature}', but {label} does not depend on it.")

    def _to_be_answered(self, batch: list[Input]) -> list[Input]:
        return [replace(item, text=_SCORED_TEXT) for item in batch] if self._protocol == "score" else batch

    def _steady_answers(self, label: str, batch: list[Input]) -> list[_Content]:
        pixels = [inputs.pixels_of(item) for item in batch]
        answers = self._ask(batch)
        require(pixels == [inputs.pixels_of(item) for item in batch], f"{label} changes its images.")
        trials = {
            "is asked again": self._ask(batch),
            "is in a batch of another order": self._ask(batch[::-1])[::-1],
            "is alone in its batch": [self._ask([item])[0] for item in batch],
        }
        for when, others in trials.items():
            for index, (first, other) in enumerate(zip(answers, others, strict=True)):
                require(
                    _agree(first, other, self._tolerance),
                    f"{label}: the answer to input {index} changes when it {when}: "
                    f"{excerpt(first)} and {excerpt(other)}.",
                )
        return answers

    def _odd_sizes(self, label: str, item: Input) -> None:
        for width, height in _ODD_SIZES:
            try:
                self._ask([inputs.with_image(item, inputs.picture(self._model, (width, height)))])
            except Exception as error:
                raise AssertionError(f"{label} fails on an image of {width} x {height}: {error}") from error

    def _ask(self, items: Sequence[Input]) -> list[_Content]:
        batch = [replace(item, settings=self._settings) for item in items]
        returned = getattr(self._model, self._protocol)(batch)
        answers = [] if returned is None or isinstance(returned, str) else list(returned)
        require(len(answers) == len(batch), f"{self._protocol} must give one answer for each input.")
        try:
            pairs = zip(map(self._request, batch), answers, strict=True)
            return [_content(checked(request, answer)) for request, answer in pairs]
        except HarnessError as error:
            raise AssertionError(str(error)) from error

    def _request(self, item: Input) -> Request:
        image = None
        if item.image is not None:
            image = Media("a test image")
            image.size = item.image.size
        return Request(
            self._protocol, image=image, prompt=item.prompt, text=item.text, settings=item.settings
        )


def _content(answer: Generation | Score | Embedding | Parsed) -> _Content:
    if isinstance(answer, Generation):
        return answer.text
    if isinstance(answer, Score):
        return [answer.value, answer.match_probability]
    if isinstance(answer, Embedding):
        return (answer.vector / (answer.vector @ answer.vector) ** 0.5).tolist()
    return [[region.label, region.score, region.box, region.mask] for region in answer.regions]


def _agree(first: object, second: object, tolerance: float) -> bool:
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        if len(first) != len(second):
            return False
        return all(_agree(a, b, tolerance) for a, b in zip(first, second, strict=True))
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=tolerance, abs_tol=tolerance)
    return first == second
