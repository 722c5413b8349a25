"""The box conventions of chat models. Each parser reads one convention, and never guesses another."""

import re
from collections.abc import Callable, Iterator

from vl_tasks._errors import UsageError
from vl_tasks._parsers.base import Box, Frame, Parsed, Region

_NUMBER = r"\s{0,40}(-?(?:[0-9]{1,9}(?:\.[0-9]{0,20})?|\.[0-9]{1,20}))\s{0,40}"
_LIST = re.compile(rf"[\[(]{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER}[\])]")
_CORNERS = re.compile(rf"\({_NUMBER},{_NUMBER}\)\s{{0,40}},\s{{0,40}}\({_NUMBER},{_NUMBER}\)")
_LIST_OR_CORNERS = re.compile(f"{_LIST.pattern}|{_CORNERS.pattern}")
_JSON_LABEL = re.compile(r'"label"\s*:\s*"([^"]*)"')
_TAGGED_LABEL = re.compile(r"(?:<ref>|<\|object_ref_start\|>|<phrase>)([^<]*)<")
_JSON_OBJECT = re.compile(r"\{[^{}]*(?:\}|$)")
_PALIGEMMA = re.compile(r"((?:<loc[0-9]{4}>\s?)+)(?:<seg[0-9]{3}>)*([^<;]*)")
_KOSMOS_CELLS = re.compile(r"<patch_index_([0-9]{4})>(?:\s{0,40}<patch_index_([0-9]{4})>)?")
_KOSMOS_GRID = 32


def _labelled(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[str, re.Match[str]]]:
    """Each match with its label: that of its JSON object, or else the last tagged phrase before it."""
    objects = _JSON_OBJECT.finditer(text)
    enclosing, label, position = next(objects, None), "", 0
    for match in pattern.finditer(text):
        label = (_TAGGED_LABEL.findall(text, position, match.start() + 1) or [label])[-1]
        position = match.end()
        while enclosing and enclosing.end() <= match.start():
            enclosing = next(objects, None)
        named = enclosing and enclosing.start() < match.start() and _JSON_LABEL.search(enclosing[0])
        yield (named[1] if named else label).strip(), match


def _numeric(scale: Callable[[Frame], tuple[float, float]], summary: str) -> Callable[[str, Frame], Parsed]:
    def parse(text: str, frame: Frame) -> Parsed:
        regions = []
        for label, match in _labelled(text, _LIST_OR_CORNERS):
            x1, y1, x2, y2 = (float(number) for number in match.groups() if number is not None)
            regions.append(Region(label=label, box=frame.to_pixels((x1, y1, x2, y2), *scale(frame))))
        return Parsed(text=text.strip(), regions=tuple(regions))

    parse.__doc__ = summary
    return parse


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


def paligemma(text: str, frame: Frame) -> Parsed:
    """Four <locNNNN> tokens as y1, x1, y2, x2 out of 1,024, then the label."""
    regions, malformed = [], 0
    for match in _PALIGEMMA.finditer(text):
        bins = [int(number) for number in re.findall("[0-9]+", match[1])]
        for start in range(0, len(bins), 4):
            if len(bins[start : start + 4]) < 4:
                malformed += 1
                continue
            y1, x1, y2, x2 = bins[start : start + 4]
            regions.append(Region(label=match[2].strip(), box=frame.to_pixels((x1, y1, x2, y2), 1024, 1024)))
    return Parsed(text=text.strip(), regions=tuple(regions), malformed=malformed)


def kosmos2(text: str, frame: Frame) -> Parsed:
    """Two <patch_index_NNNN> tokens: the corner cells on a grid of 32 by 32."""
    regions, malformed = [], 0
    for label, match in _labelled(text, _KOSMOS_CELLS):
        if match[2] is None:
            malformed += 1
            continue
        (top, left), (bottom, right) = (divmod(int(cell), _KOSMOS_GRID) for cell in match.groups())
        # Centres of cells in one row or column would enclose nothing, so outer edges stand in for them.
        near, far = (0.0, 1.0) if top == bottom or left == right else (0.5, 0.5)
        box: Box = left + near, top + near, right + far, bottom + far
        regions.append(Region(label=label, box=frame.to_pixels(box, _KOSMOS_GRID, _KOSMOS_GRID)))
    plain = " ".join(re.sub(r"<[^<>\s]*>", " ", text).split())
    return Parsed(text=plain, regions=tuple(regions), malformed=malformed)
