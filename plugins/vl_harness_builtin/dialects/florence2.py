"""Florence-2's output grammar: labelled boxes, quads and polygons made of `<loc_N>` tokens."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from vl_tasks.errors import unknown_name
from vl_tasks.types import Frame, Parsed, Region

BINS = 1000

_FRAMING = re.compile(r"</?s>|<pad>")
_TOKEN = re.compile(r"<loc_([0-9]+)>|(<sep>|</?poly>|</?s>|<pad>)")

Shapes = Literal["boxes", "quads", "polygons"]


@dataclass
class _Run:
    """Location tokens in a row, in parts where `<sep>` divides them."""

    label: str
    is_polygon: bool = False
    parts: list[list[re.Match[str]]] = field(default_factory=lambda: [[]])


def parse(text: str, frame: Frame, shapes: Shapes = "boxes") -> Parsed:
    """Florence-2's labels and <loc_N> tokens.

    `shapes` is how to read locations outside `<poly>`: the tokens alone cannot tell.
    """
    if shapes not in get_args(Shapes):
        raise ValueError(unknown_name("value of shapes", shapes, get_args(Shapes)))
    regions: list[Region] = []
    malformed = 0
    for run in _runs(text):
        if run.is_polygon or shapes == "polygons":
            polygons = [_pixels(part[: len(part) // 2 * 2], frame) for part in run.parts]
            usable = tuple(polygon for polygon in polygons if len(polygon) >= 6)
            malformed += sum(
                len(polygon) < max(6, len(part))
                for polygon, part in zip(polygons, run.parts, strict=True)
                if part
            )
            if usable:
                regions.append(Region(label=run.label, polygons=usable))
            continue
        size = 8 if shapes == "quads" else 4
        for part in run.parts:
            for start in range(0, len(part), size):
                points = _pixels(part[start : start + size], frame)
                if len(points) < size:
                    malformed += 1
                elif shapes == "quads":
                    regions.append(Region(label=run.label, polygons=(points,)))
                else:
                    box = points[0], points[1], points[2], points[3]
                    regions.append(
                        Region(label=run.label, box=box, span=(part[start].start(), part[start + 3].end()))
                    )
    return Parsed(text=_FRAMING.sub("", text).strip(), regions=tuple(regions), malformed=malformed)


def _runs(text: str) -> Iterator[_Run]:
    run, position = _Run(""), 0
    for token in _TOKEN.finditer(text):
        words, position = text[position : token.start()].strip(), token.end()
        if words:
            yield run
            run = _Run(words)
        if token[1] is not None:
            run.parts[-1].append(token)
        elif token[2] == "<sep>":
            run.parts.append([])
        elif "poly" in token[2]:
            yield run
            run = _Run(run.label, is_polygon=token[2] == "<poly>")
    yield run


def _pixels(tokens: Sequence[re.Match[str]], frame: Frame) -> tuple[float, ...]:
    """The centres of the bins, or nothing if any is out of range."""
    if any(len(token[1]) > 3 for token in tokens):
        return ()
    sides = frame.width, frame.height
    return tuple((int(token[1]) + 0.5) * sides[index % 2] / BINS for index, token in enumerate(tokens))
