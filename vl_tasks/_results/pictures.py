"""A kind's pictures as a gallery holds them: small copies of photos and masks as data URIs, and the rest as numbers."""

from __future__ import annotations

import base64
import colorsys
import io
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NotRequired, TypedDict

import numpy
from PIL import Image

from vl_tasks._base.errors import UsageError, excerpt
from vl_tasks._interfaces.views import Picture
from vl_tasks._types import masks as rle
from vl_tasks._types.media import Media
from vl_tasks._types.regions import Region
from vl_tasks._types.video import Clip

Colour = tuple[int, int, int]

LARGE, SMALL = 320, 110
"""The longer side of a copy, in pixels."""
_COLOURS = {"true": (0, 200, 255), "predicted": (255, 120, 0)}
_MOST_REGIONS = 30
"""Of each role in one picture."""
_MOST_CLASS_REGIONS = 256


class DrawnBox(TypedDict):
    role: str
    box: list[float]
    label: str


class DrawnPoint(TypedDict):
    role: str
    point: list[float]
    label: str


class Photo(TypedDict):
    """A small copy of an image or of a video's frame, and what is drawn on it."""

    uri: str
    size: tuple[int, int]
    """Of the original, to which the boxes and points refer."""
    name: str
    title: NotRequired[str]
    boxes: NotRequired[list[DrawnBox]]
    points: NotRequired[list[DrawnPoint]]
    masks: NotRequired[list[tuple[str, str]]]
    """For each role, one transparent image of all its masks."""


def photo(media: Media | None, side: int = LARGE) -> Photo | None:
    """A small copy of a file. `None` if the run did not need it, since a report is no reason to fetch or fail."""
    if media is None or media.path is None:
        return None
    try:
        if media.is_video:
            image = Clip(media, 1, (0, 1)).load()[0]
            size = image.size
        else:
            image, size = media.thumbnail(side), media.size
    except UsageError:
        return None
    image.thumbnail((side, side))
    return Photo(uri=_uri(image, "jpeg", quality=70), size=size, name=media.name[:200])


def draw(picture: Picture) -> Photo | None:
    """The picture's photo with its regions. Raises `ValueError` if one of them is faulty."""
    drawn = photo(picture.media)
    return drawn and with_regions(drawn, picture)


def with_regions(drawn: Photo, picture: Picture, side: int = LARGE, most: int = _MOST_REGIONS) -> Photo:
    """Adds the picture's title and regions to a photo. `side` is that of its masks."""
    if picture.title:
        drawn["title"] = shortened(str(picture.title), 100)
    if picture.classes:
        most = max(most, _MOST_CLASS_REGIONS)
    by_role = {"true": picture.true[:most], "predicted": picture.predicted[:most]}
    if not any(by_role.values()):
        return drawn
    boxes, points, masks = [], [], []
    for role, regions in by_role.items():
        by_colour = defaultdict(list)
        for region in regions:
            label = shortened(str(region.label), 30)
            if region.box is not None:
                boxes.append(DrawnBox(role=role, box=_corners(region.box), label=label))
            if region.point is not None:
                points.append(DrawnPoint(role=role, point=_place(region.point), label=label))
            for mask in _masks_of(region, drawn["size"]):
                colour = _class_colour(region.label, picture.classes) if picture.classes else _COLOURS[role]
                by_colour[colour].append(mask)
        if by_colour:
            masks.append((role, _overlay(by_colour, side)))
    if boxes or not picture.classes:
        drawn["boxes"] = boxes
    if points:
        drawn["points"] = points
    drawn["masks"] = masks
    return drawn


def shortened(text: str, length: int) -> str:
    """The text, cut to this length with an ellipsis."""
    return text if len(text) <= length else text[:length] + "…"


def _corners(box: Sequence[float]) -> list[float]:
    if len(box) != 4 or not all(map(math.isfinite, box)):
        raise ValueError(f"a box has to be four finite numbers, not {excerpt(box)}")
    return [each if isinstance(each, int) else float(each) for each in box]  # JSON has no NumPy numbers


def _place(point: Sequence[float]) -> list[float]:
    if len(point) != 2 or not all(map(math.isfinite, point)):
        raise ValueError(f"a point has to be two finite numbers, not {excerpt(point)}")
    return [float(each) for each in point]


def _masks_of(region: Region, size: tuple[int, int]) -> Iterator[rle.Mask]:
    """The region's polygons and its mask, as run lengths. Polygons are filled at the image's `size`."""
    if region.polygons:
        yield rle.from_any(region.polygons, size)
    mask = region.mask
    if isinstance(mask, Mapping):
        counts, (height, width) = mask["counts"], mask["size"]
        if isinstance(counts, bytes):  # as pycocotools encodes them
            counts = counts.decode()
        yield rle.from_any({"size": [height, width], "counts": counts}, (width, height))
    elif isinstance(mask, list | tuple):
        yield rle.from_any(mask, size)
    elif mask is not None:
        yield rle.from_array(numpy.asarray(mask) != 0)


def _overlay(masks: Mapping[Colour, Sequence[rle.Mask]], side: int) -> str:
    """Each colour's masks, on a transparent ground."""
    sizes = {tuple(mask["size"]) for own in masks.values() for mask in own}
    if len(sizes) > 1:
        raise ValueError(f"the masks of one picture have different sizes: {sorted(sizes)}")
    shapes = {}
    for colour, own in masks.items():
        shapes[colour] = shape = Image.fromarray(rle.to_array(rle.union(own)))
        shape.thumbnail((side, side), Image.Resampling.NEAREST)
    canvas = Image.new("RGBA", shape.size)
    for colour, shape in shapes.items():
        canvas.paste(colour, mask=shape)
    return _uri(canvas, "png")


def _class_colour(label: str, classes: Sequence[str]) -> Colour:
    """Hues lie a golden angle apart, so that neighbouring classes differ most."""
    if label not in classes:
        raise ValueError(f"the label {excerpt(label)} is not among the picture's classes")
    hue = classes.index(label) * 0.618 % 1
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.8, 1))
    return red, green, blue


def _uri(image: Image.Image, format: str, **options: int) -> str:
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return f"data:image/{format};base64,{base64.b64encode(stream.getvalue()).decode()}"
