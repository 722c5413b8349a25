from collections.abc import Sequence
from typing import Any

from vl_tasks._data.sample import Sample
from vl_tasks._engine.requests import Request
from vl_tasks._kinds.base import Answer, Asking, Inference, Kind
from vl_tasks._model import Generation
from vl_tasks._parsers.base import Parsed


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
        return [answer_of(*pair, asking) for pair in zip(requests, generations, strict=True)]


def answer_of(request: Request, generation: Generation, asking: Asking) -> Answer:
    text = generation.text
    end = min((text.index(stop) for stop in asking.until if stop in text), default=None)
    details: dict[str, Any] = {"prompt": request.prompt, "truncated": generation.truncated and end is None}
    if generation.input_size:
        details["input_size"] = list(generation.input_size)
    if generation.token_logprobs:
        details["token_logprobs"] = [list(pair) for pair in generation.token_logprobs]
    return Answer(text[:end], details)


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
