import random
from collections.abc import Mapping, Sequence
from typing import Any

from vl_tasks import Input, Model, Score, UsageError

_DIMENSIONS = 64


class RandomModel(Model):
    """Seeded random answers, for chance levels and dry runs.

    An answer depends only on the seed and the request, so batching and processes do not change it.
    """

    gives_match_probability = True
    version = "1"

    def __init__(self, seed: int = 0) -> None:
        if not isinstance(seed, int):
            raise UsageError(f"--model_args: the seed must be a whole number, not '{seed}'.")
        self.seed = seed

    def fingerprint(self) -> Mapping[str, Any]:
        return {"seed": self.seed}

    def check(self, protocol: str, prompt: str | None, settings: Mapping[str, Any]) -> None:
        """A dry run takes any setting."""

    def generate(self, batch: Sequence[Input]) -> list[str]:
        boxes = []
        for rng in map(self._generator, batch):
            (x1, x2), (y1, y2) = sorted([rng.random(), rng.random()]), sorted([rng.random(), rng.random()])
            boxes.append(f"[{x1:.3f}, {y1:.3f}, {x2:.3f}, {y2:.3f}]")
        return boxes

    def score(self, batch: Sequence[Input]) -> list[Score]:
        return [
            Score(value, match_probability=value) for value in (self._generator(i).random() for i in batch)
        ]

    def embed(self, batch: Sequence[Input]) -> list[list[float]]:
        return [[rng.gauss() for _ in range(_DIMENSIONS)] for rng in map(self._generator, batch)]

    def _generator(self, item: Input) -> random.Random:
        return random.Random(repr((self.seed, item.image_key, item.prompt, item.text)))
