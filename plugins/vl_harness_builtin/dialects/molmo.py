"""Molmo's points, read and written. Both generations answer with points alone, never with boxes."""

import html
import re
from collections.abc import Iterable, Sequence

from vl_tasks.types import Frame, Parsed, Region

_DECIMAL = r"[0-9]{1,9}(?:\.[0-9]{1,20})?"
_PERCENTAGES = re.compile(
    rf'\bx[0-9]{{0,4}}="\s{{0,9}}({_DECIMAL})"\s{{1,9}}y[0-9]{{0,4}}="\s{{0,9}}({_DECIMAL})"'
    r"|\(([0-9]{1,9}\.[0-9]),? ?([0-9]{1,9}\.[0-9])\)"  # as in Click(12.5, 40.0)
)
_COORDS = re.compile(r'<points [^<>]{0,500}?\bcoords="([0-9\s.,:;]*+)"')
_IMAGE_BREAK = re.compile(r"[\t,:;]")
_WHOLE_NUMBER = re.compile("[0-9]{1,9}")


def percentages(text: str, frame: Frame) -> Parsed:
    """Points as <point x="12.5" y="40.0">, or several as x1, y1, x2 and so on, from 0 to 100."""
    found = _PERCENTAGES.finditer(text)
    return _parsed(text, [(float(m[1] or m[3]), float(m[2] or m[4])) for m in found], frame, scale=100)


def coords(text: str, frame: Frame) -> Parsed:
    """Points as <points coords="1 1 125 400">: the image's number, then each point's with x and y from 0 to 1000."""
    points: list[tuple[float, float]] = []
    malformed = 0
    for match in _COORDS.finditer(text):
        for image in _IMAGE_BREAK.split(match[1]):
            numbers = image.split()[1:]
            if len(numbers) % 3 or not all(map(_WHOLE_NUMBER.fullmatch, numbers)):
                malformed += 1
            else:
                points += zip(map(float, numbers[1::3]), map(float, numbers[2::3]), strict=True)
    return _parsed(text, points, frame, scale=1000, malformed=malformed)


def _parsed(
    text: str, points: Sequence[tuple[float, float]], frame: Frame, scale: int, malformed: int = 0
) -> Parsed:
    """A point beyond the scale is no answer, as in the authors' reader."""
    regions = tuple(
        Region(point=(x * frame.width / scale, y * frame.height / scale))
        for x, y in points
        if max(x, y) <= scale
    )
    return Parsed(text=text.strip(), regions=regions, malformed=malformed + len(points) - len(regions))


def write_percentages(regions: Sequence[Region], frame: Frame) -> str:
    """A <point> element for each region."""
    elements = []
    for region, (x, y) in zip(regions, _on_scale(regions, frame, 100), strict=True):
        label = html.escape(region.label)
        elements.append(f'<point x="{x:.1f}" y="{y:.1f}" alt="{label}">{label}</point>')
    return " ".join(elements)


def write_coords(regions: Sequence[Region], frame: Frame) -> str:
    """A <points> element for each region."""
    return " ".join(
        f'<points coords="1 1 {x:03.0f} {y:03.0f}">{html.escape(region.label)}</points>'
        for region, (x, y) in zip(regions, _on_scale(regions, frame, 1000), strict=True)
    )


def _on_scale(regions: Sequence[Region], frame: Frame, scale: int) -> Iterable[tuple[float, float]]:
    for region in regions:
        if region.point is None:
            raise ValueError("the model's dialect writes only points")
        yield region.point[0] * scale / frame.width, region.point[1] * scale / frame.height
