"""Masks as COCO's run-length encoding: `{"size": [height, width], "counts": text}`, column by column."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from vl_tasks._errors import excerpt

Mask = dict[str, Any]
Size = Sequence[int]
"""Width and height, as everywhere but inside a mask."""


def _api() -> Any:
    from pycocotools import mask

    return mask


def _as_json(rle: Mapping[str, Any]) -> Mask:
    return {"size": [int(side) for side in rle["size"]], "counts": rle["counts"].decode()}


def from_array(pixels: Any) -> Mask:
    import numpy

    return _as_json(_api().encode(numpy.asfortranarray(pixels, dtype=numpy.uint8)))


def to_array(mask: Mask) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # pycocotools' own use of NumPy
        return _api().decode(mask).astype(bool)


def from_polygons(polygons: Sequence[Sequence[float]], size: Size) -> Mask:
    """Their union. One with fewer than three corners covers nothing."""
    import numpy

    width, height = size
    # The rasteriser walks along every edge, so a corner far outside would exhaust the memory.
    reach = 10 * max(size)
    usable = [numpy.clip(each, -reach, reach).astype(float).tolist() for each in polygons if len(each) >= 6]
    if not usable:
        return from_any({"size": [height, width], "counts": [width * height]}, size)
    return _as_json(_api().merge(_api().frPyObjects(usable, height, width)))


def from_any(value: Any, size: Size) -> Mask:
    """Any of COCO's three forms, checked, since pycocotools can hang or crash on a damaged one."""
    width, height = size
    if isinstance(value, list | tuple):
        return from_polygons(_polygons(value), size)
    if not (isinstance(value, Mapping) and isinstance(value.get("counts"), str | list) and "size" in value):
        raise ValueError(f"expected polygons or run lengths, not {excerpt(value)}")
    if value["size"] not in ([height, width], (height, width)):
        raise ValueError(
            f"the mask's size is {value['size']}, but the image's [height, width] is {[height, width]}"
        )
    counts = value["counts"]
    if not _covers(counts, width * height):
        raise ValueError("the mask's run lengths do not add up to its size")
    if isinstance(counts, str):
        return {"size": [height, width], "counts": counts}
    return _as_json(_api().frPyObjects({"size": [height, width], "counts": counts}, height, width))


def _polygons(value: Sequence[Any]) -> list[Any]:
    import numpy

    try:
        is_flat = bool(value) and not isinstance(value[0], list | tuple)
        polygons = [numpy.array(each, dtype=float).ravel() for each in ([value] if is_flat else value)]
        if all(len(each) % 2 == 0 and numpy.isfinite(each).all() for each in polygons):
            return polygons
    except (TypeError, ValueError):
        pass
    raise ValueError(f"expected polygons as lists of x, y pairs, not {excerpt(value)}")


def _covers(counts: str | list[Any], pixels: int) -> bool:
    import numpy

    if isinstance(counts, list):
        return all(isinstance(count, int) and count >= 0 for count in counts) and sum(counts) == pixels
    # Five bits to a character, the sixth saying that more follow. From the fourth run on, a number is the
    # difference from the run two before.
    codes = numpy.frombuffer(counts.encode("ascii", "backslashreplace"), numpy.uint8).astype(numpy.int64) - 48
    if not (counts and counts.isascii()) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        return False
    ends = numpy.flatnonzero(codes < 32)
    starts = numpy.r_[0, ends[:-1] + 1]
    lengths = ends - starts + 1
    if lengths.max() > 7:
        return False
    shifts = 5 * (numpy.arange(len(codes)) - numpy.repeat(starts, lengths))
    runs = numpy.add.reduceat((codes & 31) << shifts, starts) - (((codes[ends] & 16) >> 4) << 5 * lengths)
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return bool(runs.min() >= 0 and runs.sum() == pixels)


def area(mask: Mask) -> int:
    return int(_api().area(mask))


def overlap(first: Mask, second: Mask) -> int:
    return area(_api().merge([first, second], intersect=True))


def union(masks: Sequence[Mask]) -> Mask:
    return _as_json(_api().merge(list(masks)))
