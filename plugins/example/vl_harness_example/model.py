"""A model that needs no weights."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy
from PIL import ImageColor

import vl_tasks


class ColourFinder(vl_tasks.Model):
    """Boxes the pixels that have the colour which the prompt names."""

    dialect = "corners"
    prompts = MappingProxyType({"grounding": "{{ expression }}"})

    def __init__(self, distance: int = 130) -> None:
        self.distance = distance

    def fingerprint(self) -> Mapping[str, int]:
        return {"distance": self.distance}

    def generate(self, batch: Sequence[vl_tasks.Input]) -> list[str]:
        return [self._find(item) for item in batch]

    def _find(self, item: vl_tasks.Input) -> str:
        colours = [word for word in (item.prompt or "").split() if word in ImageColor.colormap]
        if not colours:
            return "I know only colours."
        difference = numpy.asarray(item.image, dtype=int) - ImageColor.getrgb(colours[0])
        ys, xs = numpy.nonzero(numpy.linalg.norm(difference, axis=2) < self.distance)
        if not len(xs):
            return "It is not there."
        return f"from {xs.min()},{ys.min()} to {xs.max() + 1},{ys.max() + 1}"
