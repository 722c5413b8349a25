"""The conventions of chat models for boxes and points. Each parser reads one convention, and never guesses another."""

import re
from collections.abc import Callable, Iterator
from itertools import chain

from vl_harness_builtin.dialects.labels import labels_of, without_labels
from vl_harness_builtin.parsers.prose import tagged_span
from vl_tasks.errors import UsageError
from vl_tasks.types import Box, Frame, Parsed, Region

KOSMOS_GRID = 32
PALIGEMMA_BINS = 1024
_LONGEST_EMPTY_ANSWER = 100

_DIGITS = re.compile(r"-?(?:[0-9]{1,9}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})")
_SPACE = r"(?>(?:\s|\\[,; ]){0,40})"  # also LaTeX's
_NUMBER = f"{_SPACE}{_DIGITS.pattern}{_SPACE}"
_LIST = re.compile(rf"[\[(]{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER}(?:\\right|\\|,{_SPACE})?[\])]")
_CORNERS = re.compile(rf"\({_NUMBER},{_NUMBER}\)\s{{0,40}},\s{{0,40}}\({_NUMBER},{_NUMBER}\)")
_LIST_OR_CORNERS = re.compile(f"{_LIST.pattern}|{_CORNERS.pattern}")
_FINAL_ANSWER = re.compile(
    r"(?:^|(?<=[.,] ))[*# ]{0,6}(?:(?:the |my )?final answer(?: is)?\b|answer\**+:)",
    re.IGNORECASE | re.MULTILINE,
)
_FINALLY_NOTHING = re.compile(
    rf"{_FINAL_ANSWER.pattern}[\s:*`]{{0,20}}(?:json\s{{1,9}})?(?:\[\s{{0,9}}\]|none)[\s.*`]{{0,20}}\Z",
    _FINAL_ANSWER.flags,
)
_PALIGEMMA = re.compile(r"((?:<loc[0-9]{4}>\s?)+)(?:<seg[0-9]{3}>)*([^<;]*)")
_PALIGEMMA_BIN = re.compile("<loc([0-9]{4})>")
_KOSMOS_CELLS = re.compile(r"<patch_index_([0-9]{4})>(?:\s{0,40}<patch_index_([0-9]{4})>)?")
_POINT = rf"[\[(]{_NUMBER},{_NUMBER}[\])]"
_POLYGON = re.compile(rf"\[{_NUMBER}(?:,{_NUMBER}){{5,}}\]|{_POINT}(?:\s{{0,40}},\s{{0,40}}{_POINT}){{2,}}")
_PAIR = (
    rf"{_POINT}(?!(?<=\))\s{{0,40}},\s{{0,40}}\()"  # which is not the first corner of a cut-off box
    rf"|<points?[ >]{_SPACE}{_DIGITS.pattern}[ ,]{_NUMBER}(?=[<>])"
    rf"|\A{_NUMBER},{_NUMBER}\Z"
)
_NAMED_AXES = (
    rf"""\bx(?:[0-9]{{1,4}}=(?=")|["']?\s?[:=])\s?["']?{_SPACE}(?P<x>{_DIGITS.pattern})["']?,?{_SPACE}"""
    rf"""["']?y(?:[0-9]{{1,4}}=(?=")|["']?\s?[:=])\s?["']?{_SPACE}(?P<y>(?>{_DIGITS.pattern}))"""
    rf"""(?![0-9%]|["']?,?{_SPACE}["']?(?:w|width)\b)"""  # with a width they are a box's corner
)
_BOX_OR_POINT = re.compile(f"(?P<box>{_LIST_OR_CORNERS.pattern})|{_PAIR}|{_NAMED_AXES}")

Scale = Callable[[Frame], tuple[float, float]]


def ends_in_empty_answer(text: str) -> bool:
    """As in "Final answer: []", which takes back any shape before it."""
    return bool(_FINALLY_NOTHING.search(text, max(0, len(text) - _LONGEST_EMPTY_ANSWER)))


def _labelled(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[str, re.Match[str]]]:
    """The shapes of the final answer, if the text sets one apart, and else all."""
    # GLM's tags set one answer apart. Where they recur, each holds an object.
    start, end = (0, len(text)) if text.count("<|begin_of_box|>") > 1 else tagged_span(text)
    shapes = list(pattern.finditer(text, start, end))
    if not shapes or ends_in_empty_answer(text[start:end]):
        return iter(())
    leads = _FINAL_ANSWER.finditer(text, start, shapes[-1].start())
    start = max((lead.end() for lead in leads), default=start)
    shapes = [shape for shape in shapes if shape.start() >= start]
    return zip(labels_of(text, start, [shape.span() for shape in shapes]), shapes, strict=True)


def _numeric(scale: Scale, summary: str, is_y_first: bool = False) -> Callable[..., Parsed]:
    """A parser of plain numbers on that scale, with `summary` as its docstring."""

    def parse(
        text: str, frame: Frame, shapes: str = "boxes", text_only: bool = False, with_points: bool = False
    ) -> Parsed:
        start, end = tagged_span(text)
        words = text[start:end].strip()
        if with_points:
            return Parsed(text=words, regions=tuple(_boxes_and_points(text, frame, scale, is_y_first)))
        if text_only or ("[" not in text and "(" not in text):
            return Parsed(text=words)
        regions, malformed = [], 0
        for label, match in _labelled(text, _POLYGON if shapes == "polygons" else _LIST_OR_CORNERS):
            numbers = [float(number) for number in _DIGITS.findall(match[0])]
            malformed += len(numbers) % 2
            points = _in_pixels(numbers, frame, scale, is_y_first)
            if shapes == "polygons":
                regions.append(Region(label=label, polygons=(points,)))
            else:
                x1, y1, x2, y2 = points
                regions.append(Region(label=label, box=(x1, y1, x2, y2), span=match.span()))
        return Parsed(text=words, regions=tuple(regions), malformed=malformed)

    parse.__doc__ = summary
    return parse


def _boxes_and_points(text: str, frame: Frame, scale: Scale, is_y_first: bool) -> Iterator[Region]:
    found, wordless = list(_labelled(text, _BOX_OR_POINT)), without_labels(text)
    # A label may repeat an instruction such as "select cell (1, 2)", whose numbers are no answer.
    outside_labels = [
        (label, match) for label, match in found if wordless.startswith(match[0], match.start())
    ]
    for label, match in outside_labels or found:
        if match["x"]:
            numbers = _in_pixels([float(match["x"]), float(match["y"])], frame, scale, is_y_first=False)
        else:
            numbers = _in_pixels(list(map(float, _DIGITS.findall(match[0]))), frame, scale, is_y_first)
        if match["box"]:
            x1, y1, x2, y2 = numbers
            yield Region(label=label, box=(x1, y1, x2, y2), span=match.span())
        else:
            x, y = numbers
            yield Region(label=label, point=(x, y), span=match.span())


def _in_pixels(numbers: list[float], frame: Frame, scale: Scale, is_y_first: bool) -> tuple[float, ...]:
    """x1, y1, x2, y2, ... A last number without its partner is left out."""
    across, down = scale(frame)
    xs, ys = (numbers[1::2], numbers[::2]) if is_y_first else (numbers[::2], numbers[1::2])
    points = ((x * frame.width / across, y * frame.height / down) for x, y in zip(xs, ys, strict=False))
    return tuple(chain.from_iterable(points))


def _input_size(frame: Frame) -> tuple[float, float]:
    if frame.input_size is None:
        raise UsageError(
            "the boxes are in pixels of the resized input, whose size is not known. "
            'Add `"details": {"input_size": [WIDTH, HEIGHT]}` to each prediction.'
        )
    return frame.input_size


unit = _numeric(lambda frame: (1, 1), "[x1, y1, x2, y2] as fractions of the image, from 0 to 1.")
per_mille = _numeric(lambda frame: (1000, 1000), "[x1, y1, x2, y2] or (x1,y1),(x2,y2), from 0 to 1000.")
pixels = _numeric(lambda frame: (frame.width, frame.height), "[x1, y1, x2, y2] in the original's pixels.")
input_pixels = _numeric(_input_size, "[x1, y1, x2, y2] in pixels of the resized input.")
y_first = _numeric(
    lambda frame: (1000, 1000), "[y1, x1, y2, x2] from 0 to 1000, as in box_2d.", is_y_first=True
)


def paligemma(text: str, frame: Frame) -> Parsed:
    """Four <locNNNN> tokens as y1, x1, y2, x2 out of 1,024, then the label."""
    regions, malformed = [], 0
    for match in _PALIGEMMA.finditer(text):
        tokens = list(_PALIGEMMA_BIN.finditer(text, *match.span(1)))
        if len(tokens) % 4:
            malformed += 1
        for start in range(0, len(tokens) - 3, 4):
            y1, x1, y2, x2 = (int(token[1]) for token in tokens[start : start + 4])
            box = frame.to_pixels((x1, y1, x2, y2), PALIGEMMA_BINS, PALIGEMMA_BINS)
            span = tokens[start].start(), tokens[start + 3].end()
            regions.append(Region(label=match[2].strip(), box=box, span=span))
    return Parsed(text=text.strip(), regions=tuple(regions), malformed=malformed)


def kosmos2(text: str, frame: Frame) -> Parsed:
    """Two <patch_index_NNNN> tokens: the corner cells on a grid of 32 by 32."""
    regions, malformed = [], 0
    for label, match in _labelled(text, _KOSMOS_CELLS):
        if match[2] is None:
            malformed += 1
            continue
        (top, left), (bottom, right) = (divmod(int(cell), KOSMOS_GRID) for cell in match.groups())
        # Centres of cells in one row or column would enclose nothing, so outer edges stand in for them.
        near, far = (0.0, 1.0) if top == bottom or left == right else (0.5, 0.5)
        box: Box = left + near, top + near, right + far, bottom + far
        box = frame.to_pixels(box, KOSMOS_GRID, KOSMOS_GRID)
        regions.append(Region(label=label, box=box, span=match.span()))
    plain = " ".join(re.sub(r"<[^<>\s]*>", " ", text).split())
    return Parsed(text=plain, regions=tuple(regions), malformed=malformed)
