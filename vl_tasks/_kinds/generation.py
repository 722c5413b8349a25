"""What the kinds share that ask a model to write."""

from collections.abc import Sequence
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
        starts_in_reasoning = reasoning.template_opens_reasoning(each.text for each in generations)
        return [
            answer_of(request, generation, asking, starts_in_reasoning)
            for request, generation in zip(requests, generations, strict=True)
        ]


def answer_of(
    request: Request, generation: Generation, asking: Asking, starts_in_reasoning: bool = False
) -> Answer:
    """The generated text up to the task's first stop string, with what scoring needs to know of it."""
    text = generation.text
    is_all_reasoning = starts_in_reasoning and generation.truncated and not reasoning.closes_reasoning(text)
    if not is_all_reasoning:
        text = reasoning.before_any(asking.until, text)
    was_stopped = text != generation.text
    details: dict[str, Any] = {
        "prompt": request.prompt,
        "truncated": generation.truncated and not was_stopped,
    }
    if generation.input_size:
        details["input_size"] = list(generation.input_size)
    if generation.token_logprobs:
        details["token_logprobs"] = [list(pair) for pair in generation.token_logprobs]
    return Answer(text, details)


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
