"""Masks as COCO's run-length encoding: `{"size": [height, width], "counts": text}`, column by column.

pycocotools trusts its input, and can hang or crash on a damaged or huge one. It gets only what is checked here.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypedDict

from vl_tasks._base.errors import excerpt
from vl_tasks._types import run_lengths
from vl_tasks._types.media import MAX_PIXELS

if TYPE_CHECKING:
    import numpy
    from numpy.typing import ArrayLike, NDArray

    from vl_tasks._types.run_lengths import Runs


class Mask(TypedDict):
    """A mask in COCO's compressed run lengths. Its `size` is height and width."""

    size: list[int]
    counts: str


Size = Sequence[int]
"""Width and height, as everywhere but inside a mask."""

MAX_OUTLINE = 5_000_000
"""In pixels, over all polygons of a mask. The rasteriser takes up to 80 bytes for each."""


class OutlineTooLong(ValueError):
    """Polygons that are too long to fill: an error in an annotation, but in a model's answer only malformed."""


def _api() -> ModuleType:
    from pycocotools import mask

    return mask


def check_size(size: Size) -> None:
    """Raises `ValueError` if a mask of this width and height is too large."""
    width, height = size
    if width * height > MAX_PIXELS:
        raise ValueError(f"a mask of {width} x {height} pixels is over the limit of {MAX_PIXELS:,}")


def _from_runs(runs: Runs, size: Size) -> Mask:
    width, height = size
    return {"size": [height, width], "counts": run_lengths.to_text(runs)}


def _runs_of(counts: str | list[int], size: Size) -> Runs:
    import numpy

    runs, pixels = None, size[0] * size[1]
    if isinstance(counts, str):
        runs = run_lengths.from_text(counts)
    elif counts and all(isinstance(count, int) and 0 <= count <= pixels for count in counts):
        runs = numpy.array(counts, dtype=numpy.int64)
    if runs is None or runs.min() < 0 or runs.max() > pixels or runs.sum() != pixels:
        raise ValueError("the mask's run lengths do not add up to its size")
    return runs


def from_array(pixels: ArrayLike) -> Mask:
    """The mask of an array of rows and columns, which covers all that is not 0."""
    import numpy

    values = numpy.asarray(pixels, dtype=numpy.uint8)
    if values.ndim != 2:
        raise ValueError(f"expected a mask of rows and columns, not one of the shape {values.shape}")
    return _from_runs(run_lengths.from_pixels(values.ravel(order="F") != 0), values.shape[::-1])


def to_array(mask: Mask) -> NDArray[numpy.bool_]:
    """The mask as booleans, in rows and columns."""
    import numpy

    runs = _runs_of(mask["counts"], mask["size"][::-1])
    return numpy.repeat(numpy.arange(len(runs)) % 2 == 1, runs).reshape(mask["size"], order="F")


def empty(size: Size) -> Mask:
    """A mask of this width and height that covers nothing."""
    width, height = size
    return from_any({"size": [height, width], "counts": [width * height]}, size)


def from_any(value: object, size: Size) -> Mask:
    """A mask from any of COCO's forms: polygons, or run lengths as a list or as text. May raise `ValueError`."""
    check_size(size)
    width, height = size
    if isinstance(value, list | tuple):
        return _from_polygons(_polygons(value), size)
    if not (isinstance(value, Mapping) and isinstance(value.get("counts"), str | list) and "size" in value):
        raise ValueError(f"expected polygons or run lengths, not {excerpt(value)}")
    if value["size"] not in ([height, width], (height, width)):
        raise ValueError(
            f"the mask's size is {excerpt(value['size'])}, but the image's [height, width] is {[height, width]}"
        )
    runs = _runs_of(value["counts"], size)
    if not runs[1:-1].all():  # pycocotools takes an empty run for the end, or overruns a buffer
        return _from_runs(run_lengths.union([runs]), size)
    if isinstance(value["counts"], str):
        return {"size": [height, width], "counts": value["counts"]}
    return _from_runs(runs, size)


def polygons_of(value: object) -> tuple[tuple[float, ...], ...]:
    """The polygons of a mask in any of COCO's forms, as `Region.polygons` holds them. Run lengths have none."""
    if not isinstance(value, list | tuple):
        return ()
    return tuple(tuple(each.ravel().tolist()) for each in _polygons(value))


def _polygons(value: Sequence[Any]) -> list[NDArray[numpy.float64]]:
    """The corners of each polygon that has three or more."""
    import numpy

    try:
        is_single = bool(value) and (
            not isinstance(value[0], list | tuple)
            or all(len(each) == 2 and numpy.ndim(each) == 1 for each in value)
        )
        polygons = [
            numpy.array(each, dtype=float).reshape(-1, 2) for each in ([value] if is_single else value)
        ]
        if all(numpy.isfinite(each).all() for each in polygons):
            return [each for each in polygons if len(each) >= 3]
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"expected polygons as lists of x, y pairs, not {excerpt(value)}")


def _from_polygons(polygons: Sequence[NDArray[numpy.float64]], size: Size) -> Mask:
    import numpy

    if not polygons:
        return empty(size)
    # The rasteriser walks along every edge, so a corner far outside is brought nearer.
    reach = 10 * max(size)
    near = [each.clip(-reach, reach) for each in polygons]
    outline = sum(abs(numpy.diff(each, axis=0, append=each[:1])).max(axis=1).sum() for each in near)
    if outline > MAX_OUTLINE:
        raise OutlineTooLong(
            f"the mask's outline is {outline:,.0f} pixels long, over the limit of {MAX_OUTLINE:,}"
        )
    if max(abs(each).max() for each in near) > MAX_PIXELS:  # five times a coordinate has to fit 32 bits
        raise OutlineTooLong(f"a corner of the mask lies more than {MAX_PIXELS:,} pixels from the origin")
    width, height = size
    filled = _api().frPyObjects([each.ravel().tolist() for each in near], height, width)
    return union([{"size": [height, width], "counts": each["counts"].decode()} for each in filled])


def is_blank(value: object) -> bool:
    """Whether a mask in any of COCO's forms covers nothing, as far as that shows without the image's size.

    Polygons in fractions of the image count as blank. A damaged mask does not: `from_any` names its fault.
    """
    if isinstance(value, Mapping):
        counts = value.get("counts")
        if isinstance(counts, str):
            runs = run_lengths.from_text(counts)
            return runs is not None and not runs[1::2].any()
        return isinstance(counts, list) and not any(counts[1::2])
    try:
        return isinstance(value, list | tuple) and all(each.max() <= 1 for each in _polygons(value))
    except ValueError:
        return False


def area(mask: Mask) -> int:
    """The number of pixels that it covers."""
    return int(_api().area(mask))


def overlap(first: Mask, second: Mask) -> int:
    """The number of pixels that both cover."""
    # Against a crowd, COCO's IoU is the share of the first mask that the second covers.
    return round(float(_api().iou([first], [second], [True])[0, 0]) * area(first))


def union(masks: Sequence[Mask]) -> Mask:
    """What any of these masks of one size covers."""
    if len(masks) == 1:
        return masks[0]
    size = masks[0]["size"][::-1]
    return _from_runs(run_lengths.union([_runs_of(mask["counts"], size) for mask in masks]), size)
