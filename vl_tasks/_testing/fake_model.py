"""The model that `check_kind` runs a kind with."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence

from PIL import Image

from vl_tasks._interfaces.model import CONVERSATION_FEATURES, Model
from vl_tasks._types.regions import Region
from vl_tasks._types.requests import Input, Settings

FAKE_PROTOCOLS = ("generate", "score", "embed", "detect", "segment")
_ANSWERS = ("[0.1, 0.2, 0.6, 0.7]", "[0.1, 0.1, 0.9, 0.2, 0.5, 0.8]", "Yes.", " B ", "7", "", "Où? <b>\n")
"""Most are poor answers for any one kind, which is no error."""


class FakeModel(Model):
    """Answers by one protocol, at random. An answer depends only on its input."""

    accepts = tuple(CONVERSATION_FEATURES)

    def __init__(self, protocol: str, prompts: Mapping[str, str]) -> None:
        self._protocol, self.prompts = protocol, prompts

    @property
    def protocols(self) -> frozenset[str]:
        return frozenset({self._protocol})

    def check(self, protocol: str, prompt: str | None, settings: Settings) -> None:
        """It takes any setting."""

    def generate(self, batch: Sequence[Input]) -> list[str]:
        return [_generator(item).choice(_ANSWERS) for item in batch]

    def score(self, batch: Sequence[Input]) -> list[float]:
        return [_generator(item).random() for item in batch]

    def embed(self, batch: Sequence[Input]) -> list[list[float]]:
        return [[rng.gauss() for _ in range(8)] for rng in map(_generator, batch)]

    def detect(self, batch: Sequence[Input]) -> list[list[Region]]:
        return [[_region(item)] for item in batch]

    segment = detect


def _generator(item: Input) -> random.Random:
    parts = [part for turn in item.conversation for part in turn.parts]
    content = [part if isinstance(part, str) else part.key for part in parts]
    return random.Random(repr((content, item.image_key, item.text)))


def _region(item: Input) -> Region:
    """The upper left part of the image, under one of the labels that are asked for."""
    assert item.image is not None
    rng = _generator(item)
    box = (0, 0, rng.randint(1, item.image.width), rng.randint(1, item.image.height))
    mask = Image.new("1", item.image.size)
    mask.paste(1, box)
    return Region(label=rng.choice(item.settings["labels"]), score=rng.random(), box=box, mask=mask)
