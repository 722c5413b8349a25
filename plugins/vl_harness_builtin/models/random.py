"""The model `random`."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from vl_harness_builtin.dialects.prompts import POINT_PROMPT
from vl_harness_builtin.possible_answers import POSSIBLE_ANSWERS
from vl_tasks.errors import UsageError
from vl_tasks.model import Model
from vl_tasks.types import Input, Json, LoadedImage, LoadedVideo, Region, Score, Settings

_DIMENSIONS = 64
_REGIONS = 5
_OUTLINE = "Outline: "
_POINT = "Any point for: "


class RandomModel(Model):
    """Seeded random answers, for chance levels and dry runs.

    An answer depends only on the seed and the request, so batching and processes do not change it.
    """

    accepts = (
        "no_image", "several_images", "placed_images", "video", "system", "earlier_turns", "reply_start",
    )  # fmt: skip
    gives_match_probability = True
    version = "1"
    prompts = MappingProxyType(
        {
            "referring_segmentation": _OUTLINE + "{{ expression }}",
            POINT_PROMPT: _POINT + "{{ expression }}",
            POSSIBLE_ANSWERS: "",
        }
    )

    def __init__(self, seed: int = 0) -> None:
        if not isinstance(seed, int):
            raise UsageError(f"--model_args: the seed must be a whole number, not '{seed}'.")
        self.seed = seed

    def fingerprint(self) -> Mapping[str, Json]:
        return {"seed": self.seed}

    def check(self, protocol: str, prompt: str | None, settings: Settings) -> None:
        """A dry run takes any setting."""

    def generate(self, batch: Sequence[Input]) -> list[str]:
        """One of the possible answers if the kind tells them. Else a box, a point, or for an outline a triangle."""
        answers = []
        for item in batch:
            rng = self._generator(item)
            if possible := item.settings.get(POSSIBLE_ANSWERS):
                answers.append(rng.choice(possible))
                continue
            question = [turn for turn in item.conversation if turn.role == "user"][-1]
            corners = 3 if question.text.startswith(_OUTLINE) else int(question.text.startswith(_POINT))
            numbers = [rng.random() for _ in range(2 * corners)] or _box(rng, 1, 1)
            answers.append(f"[{', '.join(f'{number:.3f}' for number in numbers)}]")
        return answers

    def detect(self, batch: Sequence[Input]) -> list[list[Region]]:
        return [self._regions(item) for item in batch]

    def segment(self, batch: Sequence[Input]) -> list[list[Region]]:
        return [[_filled(region, item) for region in self._regions(item)] for item in batch]

    def _regions(self, item: Input) -> list[Region]:
        assert item.image is not None
        rng, labels = self._generator(item), item.settings["labels"]
        return [
            Region(label=rng.choice(labels), score=rng.random(), box=_box(rng, *item.image.size))
            for _ in range(_REGIONS)
        ]

    def score(self, batch: Sequence[Input]) -> list[Score]:
        """A number from 0 to 1. For the answer to a question it is the logarithm of one, as a likelihood is."""
        values = [self._generator(item).random() for item in batch]
        if POSSIBLE_ANSWERS in batch[0].settings:
            return [Score(math.log(1 - value)) for value in values]
        return [Score(value, match_probability=value) for value in values]

    def embed(self, batch: Sequence[Input]) -> list[list[float]]:
        return [[rng.gauss() for _ in range(_DIMENSIONS)] for rng in map(self._generator, batch)]

    def _generator(self, item: Input) -> random.Random:
        if item.messages:
            turns = [(turn.role, [_content(part) for part in turn.parts]) for turn in item.messages]
            return random.Random(repr((self.seed, turns, item.text)))
        return random.Random(repr((self.seed, item.image_key, item.prompt, item.text)))


def _content(part: str | LoadedImage | LoadedVideo) -> str | tuple[str, str | None]:
    if isinstance(part, str):
        return part
    return "image" if isinstance(part, LoadedImage) else "video", part.key


def _box(rng: random.Random, width: float, height: float) -> tuple[float, float, float, float]:
    (x1, x2), (y1, y2) = sorted([rng.random(), rng.random()]), sorted([rng.random(), rng.random()])
    return x1 * width, y1 * height, x2 * width, y2 * height


def _filled(region: Region, item: Input) -> Region:
    from PIL import Image

    assert item.image is not None
    assert region.box is not None
    mask = Image.new("1", item.image.size)
    x1, y1, x2, y2 = map(round, region.box)
    mask.paste(1, (x1, y1, x2, y2))
    return replace(region, mask=mask)
