from collections.abc import Sequence

from vl_tasks._data.sample import Sample
from vl_tasks._engine.requests import Request
from vl_tasks._kinds.base import Answer, Asking, Inference, Kind
from vl_tasks._model import Generation


class GenerationKind(Kind):
    """One prompt about the sample's `image`, one text in answer."""

    protocol = "generate"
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
    details = {"prompt": request.prompt, "truncated": generation.truncated and end is None}
    size = {"input_size": list(generation.input_size)} if generation.input_size else {}
    return Answer(text[:end], details | size)
