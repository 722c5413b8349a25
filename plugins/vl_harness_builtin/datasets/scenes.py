"""Drawn scenes with exact ground truth: two shapes of different colours on a plain background."""

import math
import random
from dataclasses import dataclass
from functools import cached_property

from PIL import Image, ImageDraw

COLOURS = {"red": (220, 40, 40), "green": (40, 170, 60), "blue": (40, 80, 220), "yellow": (240, 210, 40)}
FORMS = ("circle", "square", "triangle")

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Shape:
    """A coloured circle, square or triangle that fills its box."""

    colour: str
    form: str
    box: Box

    @property
    def name(self) -> str:
        return f"{self.colour} {self.form}"

    @property
    def outline(self) -> list[tuple[float, float]]:
        """Corners, clockwise. A circle's is the inscribed octagon."""
        left, top, right, bottom = self.box
        x, y, radius = (left + right) / 2, (top + bottom) / 2, (right - left) / 2
        if self.form == "square":
            return [(left, top), (right, top), (right, bottom), (left, bottom)]
        if self.form == "triangle":
            return [(x, top), (right, bottom), (left, bottom)]
        angles = [step * math.pi / 4 for step in range(8)]
        return [(x + radius * math.sin(angle), y - radius * math.cos(angle)) for angle in angles]

    def mask(self, size: tuple[int, int]) -> Image.Image:
        """The shape's pixels, in an image of that size."""
        mask = Image.new("1", size)
        # Pillow's corners are inclusive; a box's far edges are not.
        left, top, right, bottom = self.box[0], self.box[1], self.box[2] - 1, self.box[3] - 1
        pen = ImageDraw.Draw(mask)
        if self.form == "square":
            pen.rectangle((left, top, right, bottom), fill=1)
        elif self.form == "circle":
            pen.ellipse((left, top, right, bottom), fill=1)
        else:
            pen.polygon([((left + right) // 2, top), (right, bottom), (left, bottom)], fill=1)
        return mask


@dataclass(frozen=True)
class Scene:
    """Two shapes on a grey background."""

    size: tuple[int, int]
    background: int
    shapes: tuple[Shape, Shape]
    """Ordered by colour name, so that a scene has one canonical caption."""

    @property
    def caption(self) -> str:
        return describe(*(shape.name for shape in self.shapes))

    @cached_property
    def image(self) -> Image.Image:
        image = Image.new("RGB", self.size, (self.background,) * 3)
        for shape in self.shapes:
            image.paste(COLOURS[shape.colour], mask=shape.mask(self.size))
        return image


def describe(first: str, second: str) -> str:
    """The caption of two shapes."""
    return f"a {first} and a {second}"


def make_scene(series: str, index: int) -> Scene:
    """A series' scene of that number, the same on every machine. Different series share no scenes."""
    rng = random.Random(f"{series}:{index}")
    size = rng.randint(160, 240), rng.randint(160, 240)
    first, second = _random_box(rng, size), _random_box(rng, size)
    while _touch(first, second):
        first, second = _random_box(rng, size), _random_box(rng, size)
    colours = sorted(rng.sample(list(COLOURS), 2))
    shapes = Shape(colours[0], rng.choice(FORMS), first), Shape(colours[1], rng.choice(FORMS), second)
    return Scene(size, rng.randint(215, 255), shapes)


def _random_box(rng: random.Random, size: tuple[int, int]) -> Box:
    side = round(min(size) * rng.uniform(0.28, 0.45))
    left, top = rng.randint(0, size[0] - side), rng.randint(0, size[1] - side)
    return left, top, left + side, top + side


def _touch(a: Box, b: Box) -> bool:
    return a[0] <= b[2] and b[0] <= a[2] and a[1] <= b[3] and b[1] <= a[3]
