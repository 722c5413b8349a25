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
_PALIGEMMA_BIN = re.compile("<loc([0-9]{4})>")
_KOSMOS_CELLS = re.compile(r"<patch_index_([0-9]{4})>(?:\s{0,40}<patch_index_([0-9]{4})>)?")
_KOSMOS_GRID = 32
_POINT = rf"[\[(]{_NUMBER},{_NUMBER}[\])]"
_POLYGON = re.compile(rf"\[{_NUMBER}(?:,{_NUMBER}){{5,}}\]|{_POINT}(?:\s{{0,40}},\s{{0,40}}{_POINT}){{2,}}")

Scale = Callable[[Frame], tuple[float, float]]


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


def _numeric(scale: Scale, summary: str) -> Callable[..., Parsed]:
    def parse(text: str, frame: Frame, shapes: str = "boxes") -> Parsed:
        if shapes == "polygons":
            return _polygons(text, frame, scale)
        regions = []
        for label, match in _labelled(text, _LIST_OR_CORNERS):
            x1, y1, x2, y2 = (float(number) for number in match.groups() if number is not None)
            box = frame.to_pixels((x1, y1, x2, y2), *scale(frame))
            regions.append(Region(label=label, box=box, span=match.span()))
        return Parsed(text=text.strip(), regions=tuple(regions))

    parse.__doc__ = summary
    return parse


def _polygons(text: str, frame: Frame, scale: Scale) -> Parsed:
    """[x1, y1, x2, y2, x3, y3, ...] or [[x1, y1], [x2, y2], [x3, y3], ...]."""
    regions, malformed = [], 0
    for label, match in _labelled(text, _POLYGON):
        across, down = scale(frame)
        factors = frame.width / across, frame.height / down
        points = tuple(float(each) * factors[n % 2] for n, each in enumerate(re.findall(_NUMBER, match[0])))
        malformed += len(points) % 2
        regions.append(Region(label=label, polygons=(points[: len(points) // 2 * 2],)))
    return Parsed(text=text.strip(), regions=tuple(regions), malformed=malformed)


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
        tokens = list(_PALIGEMMA_BIN.finditer(text, *match.span(1)))
        malformed += len(tokens) % 4 > 0
        for start in range(0, len(tokens) - 3, 4):
            y1, x1, y2, x2 = (int(token[1]) for token in tokens[start : start + 4])
            box, span = (
                frame.to_pixels((x1, y1, x2, y2), 1024, 1024),
                (tokens[start].start(), tokens[start + 3].end()),
            )
            regions.append(Region(label=match[2].strip(), box=box, span=span))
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
        box = frame.to_pixels(box, _KOSMOS_GRID, _KOSMOS_GRID)
        regions.append(Region(label=label, box=box, span=match.span()))
    plain = " ".join(re.sub(r"<[^<>\s]*>", " ", text).split())
    return Parsed(text=plain, regions=tuple(regions), malformed=malformed)
