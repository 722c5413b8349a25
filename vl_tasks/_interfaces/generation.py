"""The base of the kinds that ask one question for each row, and read one text."""

import re
from collections.abc import Sequence
from dataclasses import replace

from vl_tasks._interfaces.kind import Kind
from vl_tasks._interfaces.rows import Inference
from vl_tasks._interfaces.setup import Setup
from vl_tasks._types import reasoning
from vl_tasks._types.media import Media
from vl_tasks._types.messages import Message
from vl_tasks._types.requests import Request, Turn
from vl_tasks._types.sample import Sample
from vl_tasks._types.video import Clip

_IMAGE_MARKER = re.compile(r"<image[ _]?([0-9]{1,4})>")


class GenerationKind(Kind):
    """A kind that asks one question for each row, and gets one text in answer."""

    protocols: Sequence[str] = ("generate",)
    parses_text = True

    def request_for(self, sample: Sample, setup: Setup) -> Request:
        """The row's question: by default its image and the task's prompt."""
        image, prompt = sample[self.image_column], setup.prompt(sample)
        return Request("generate", image=image, prompt=prompt, settings=setup.generation)

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        requests = [self.request_for(sample, setup) for sample in samples]
        generations = yield requests
        if reasoning.template_opens_reasoning(each.text for each in generations):
            generations = [
                replace(each, starts_in_reasoning=True) if each.truncated else each for each in generations
            ]
        return [setup.answer(*pair) for pair in zip(requests, generations, strict=True)]

    def export_refusal(self) -> str | None:
        return None if type(self).infer is GenerationKind.infer else super().export_refusal()


def user_turn(text: str, media: Sequence[Media | Clip | None]) -> Turn:
    """A user's turn in which the media come first, in order, unless the text places them as `<image 1>`.

    A marker counts the places of `media`, also the empty ones. Only the first marker of an image places it; later
    ones stay text. Raises `ValueError` for a marker without its image.
    """
    placed: list[str | Media | Clip] = []
    numbers: set[int] = set()
    end = 0
    for marker in _IMAGE_MARKER.finditer(text):
        number = int(marker[1])
        image = media[number - 1] if 1 <= number <= len(media) else None
        if not isinstance(image, Media):
            raise ValueError(f"the text has the marker {marker[0]}, but the row has no such image")
        if number not in numbers:
            placed += [text[end : marker.start()], image]
            numbers.add(number)
            end = marker.end()
    first = [each for number, each in enumerate(media, 1) if number not in numbers]
    return Message("user", tuple(filter(None, [*first, *placed, text[end:]])))
