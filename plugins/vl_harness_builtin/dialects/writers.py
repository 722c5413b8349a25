"""Writes regions as the families of models answer them, for few-shot examples. Each is the reverse of a parser."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from vl_harness_builtin.dialects.boxes import KOSMOS_GRID, PALIGEMMA_BINS
from vl_harness_builtin.dialects.florence2 import BINS as FLORENCE_BINS
from vl_tasks.types import Box, Frame, Region


@dataclass(frozen=True, kw_only=True)
class Numbers:
    """A writer of plain numbers: a JSON list of objects if the regions have labels, and else bare lists."""

    scale: int | None
    """The number that stands for the image's whole width or height. `None` for pixels."""
    is_y_first: bool = False
    key: str = "bbox_2d"
    is_label_first: bool = True
    lone_box: str = "[{}, {}, {}, {}]"
    """The form of a box that has no label."""
    point_key: str = "point_2d"
    lone_point: str = "[{}, {}]"

    def __call__(self, regions: Sequence[Region], frame: Frame) -> str:
        if polygons := [self._numbers(each, frame) for region in regions for each in region.polygons]:
            return json.dumps(polygons[0] if len(polygons) == 1 else polygons)
        if regions and not any(region.label for region in regions):
            return ", ".join(self._lone(region, frame) for region in regions)
        return json.dumps([self._record(region, frame) for region in regions], ensure_ascii=False)

    def _lone(self, region: Region, frame: Frame) -> str:
        form = self.lone_point if region.point else self.lone_box
        return form.format(*self._numbers(region.point or _box_of(region), frame))

    def _record(self, region: Region, frame: Frame) -> dict[str, str | list[float]]:
        key = self.point_key if region.point else self.key
        numbers = self._numbers(region.point or _box_of(region), frame)
        if self.is_label_first:
            return {"label": region.label, key: numbers}
        return {key: numbers, "label": region.label}

    def _numbers(self, points: Sequence[float], frame: Frame) -> list[float]:
        numbers: list[float] = []
        for x, y in zip(points[::2], points[1::2], strict=True):
            point = self._rounded(x, frame.width), self._rounded(y, frame.height)
            numbers += point[::-1] if self.is_y_first else point
        return numbers

    def _rounded(self, pixels: float, side: int) -> float:
        if self.scale is None:
            return round(pixels)
        if self.scale == 1:
            return round(pixels / side, 3)
        return round(pixels * self.scale / side)


def florence2(regions: Sequence[Region], frame: Frame) -> str:
    """Each label, and then the <loc_N> tokens of its boxes or polygons."""

    def tokens(points: Sequence[float]) -> str:
        sides = frame.width, frame.height
        places = (value * FLORENCE_BINS / sides[index % 2] for index, value in enumerate(points))
        return "".join(f"<loc_{_within(math.floor(place), FLORENCE_BINS)}>" for place in places)

    text, last_label = "", ""
    for region in regions:
        if region.label != last_label:
            text += region.label
            last_label = region.label
        if region.polygons:
            text += "<poly>" + "<sep>".join(map(tokens, region.polygons)) + "</poly>"
        else:
            text += tokens(_box_of(region))
    return text


def paligemma(regions: Sequence[Region], frame: Frame) -> str:
    """Four <locNNNN> tokens and the label of each box, with semicolons between the boxes."""
    written = []
    for region in regions:
        x1, y1, x2, y2 = _on_grid(_box_of(region), frame, PALIGEMMA_BINS)
        tokens = "".join(f"<loc{_within(round(each), PALIGEMMA_BINS):04}>" for each in (y1, x1, y2, x2))
        written.append(f"{tokens} {region.label}".strip())
    return " ; ".join(written)


def kosmos2(regions: Sequence[Region], frame: Frame) -> str:
    """The cells that hold each box's two corners, after its phrase if it has one."""
    text = ""
    for region in regions:
        x1, y1, x2, y2 = _on_grid(_box_of(region), frame, KOSMOS_GRID)
        left, top = _within(math.floor(x1), KOSMOS_GRID), _within(math.floor(y1), KOSMOS_GRID)
        right = max(left, _within(math.ceil(x2) - 1, KOSMOS_GRID))
        bottom = max(top, _within(math.ceil(y2) - 1, KOSMOS_GRID))
        if region.label:
            text += f"<phrase> {region.label}</phrase>"
        first, last = top * KOSMOS_GRID + left, bottom * KOSMOS_GRID + right
        text += f"<object><patch_index_{first:04}><patch_index_{last:04}></object>"
    return text


def _box_of(region: Region) -> Box:
    if region.box is None:
        raise ValueError("the model's dialect writes only boxes")
    return region.box


def _on_grid(box: Box, frame: Frame, cells: int) -> Box:
    return Frame(cells, cells).to_pixels(box, frame.width, frame.height)


def _within(index: int, count: int) -> int:
    return min(max(index, 0), count - 1)
