"""What the kinds share that ask a model to write."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from vl_tasks._data.sample import Sample
from vl_tasks._engine.requests import Request
from vl_tasks._kinds.base import Answer, Asking, Inference, Kind
from vl_tasks._model import Generation
from vl_tasks._parsers import reasoning
from vl_tasks._parsers.base import Parsed

CUT_OFF = "cut_off_in_reasoning"
"""The count of answers that end inside their reasoning, and the detail that marks one whose text has no tag."""


class GenerationKind(Kind):
    """One prompt about the sample's `image`, one text in answer."""

    protocols = ("generate",)
    parses_text = True

    def infer(self, samples: Sequence[Sample], asking: Asking) -> Inference:
        requests = [
            Request(
                "generate", image=sample["image"], prompt=asking.prompt(sample), settings=asking.generation
            )
            for sample in samples
        ]
        generations = yield requests
        if reasoning.template_opens_reasoning(each.text for each in generations):
            generations = [
                replace(each, starts_in_reasoning=True) if each.truncated else each for each in generations
            ]
        return [answer_of(*pair, asking) for pair in zip(requests, generations, strict=True)]


def answer_of(request: Request, generation: Generation, asking: Asking) -> Answer:
    """The generated text up to the task's first stop string, with what scoring needs to know of it."""
    is_all_reasoning = _is_all_reasoning(generation)
    text = generation.text if is_all_reasoning else reasoning.before_any(asking.until, generation.text)
    was_stopped = text != generation.text
    details: dict[str, Any] = {
        "prompt": request.prompt,
        "truncated": generation.truncated and not was_stopped,
    }
    if is_all_reasoning:
        details[CUT_OFF] = True
    if generation.input_size:
        details["input_size"] = list(generation.input_size)
    if generation.token_logprobs:
        details["token_logprobs"] = [list(pair) for pair in generation.token_logprobs]
    return Answer(text, details)


def tagged_text(generation: Generation) -> str:
    """The text, with the opening tag that shows it to be all reasoning. For one of a row's several texts."""
    return reasoning.OPENING + generation.text if _is_all_reasoning(generation) else generation.text


def _is_all_reasoning(generation: Generation) -> bool:
    return generation.starts_in_reasoning and not reasoning.closes_reasoning(generation.text)


def regions_as_output(found: Parsed) -> list[dict[str, Any]]:
    """What a detector or segmenter said, as JSON data."""
    records = (
        {
            "label": region.label,
            "score": region.score,
            "box": region.box and list(region.box),
            "mask": region.mask,
        }
        for region in found.regions
    )
    return [{key: value for key, value in record.items() if value is not None} for record in records]
