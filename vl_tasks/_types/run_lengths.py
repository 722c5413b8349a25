"""COCO's run lengths: the lengths of the stretches of 0 and 1 in turn, starting with 0, and their text form.

The text has five bits to a character, the sixth saying that more follow. From the fourth run on, a number is
the difference from the run two before. pycocotools' own code for this writes past its buffers on some masks.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray

    Runs = NDArray[numpy.int64]

_MOST_CHARACTERS = 6
_FIRST_CHARACTER = ord("0")


def from_text(text: str) -> Runs | None:
    """The runs that a text spells, or `None` if it is no such list."""
    import numpy

    if not (text and text.isascii()):
        return None
    codes = numpy.frombuffer(text.encode(), numpy.uint8).astype(numpy.int64) - _FIRST_CHARACTER
    if codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        return None
    ends = numpy.flatnonzero(codes < 32)
    lengths = numpy.diff(ends, prepend=-1)
    if lengths.max() > _MOST_CHARACTERS:
        return None
    starts = ends - lengths + 1
    shifts = 5 * (numpy.arange(len(codes)) - numpy.repeat(starts, lengths))
    signs = ((codes[ends] & 16) >> 4) << 5 * lengths
    runs = numpy.add.reduceat((codes & 31) << shifts, starts) - signs
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs


def to_text(runs: Runs) -> str:
    """The text form of these runs."""
    import numpy

    numbers = runs.copy()
    numbers[3:] -= runs[1:-2]
    shifted = numbers[:, None] >> 5 * numpy.arange(_MOST_CHARACTERS)
    more_follow = (shifted < -16) | (shifted > 15)
    is_written = numpy.ones_like(more_follow)
    is_written[:, 1:] = more_follow[:, :-1]
    codes = (shifted & 31) + 32 * more_follow + _FIRST_CHARACTER
    return codes[is_written].astype(numpy.uint8).tobytes().decode()


def from_pixels(pixels: NDArray[numpy.bool_]) -> Runs:
    """The runs of a flat array of booleans."""
    import numpy

    return _from_changes(numpy.flatnonzero(numpy.diff(pixels, prepend=False)), len(pixels))


def union(masks: Sequence[Runs]) -> Runs:
    """The runs of what any of these masks of one size covers. None is empty but perhaps the first."""
    import numpy

    edges = [runs.cumsum() for runs in masks]
    starts = numpy.sort(numpy.concatenate([each[:-1:2] for each in edges]))
    ends = numpy.sort(numpy.concatenate([each[1::2] for each in edges]))
    places = numpy.union1d(starts, ends)
    is_covered = starts.searchsorted(places, "right") > ends.searchsorted(places, "right")
    return _from_changes(places[numpy.diff(is_covered, prepend=False)], int(edges[0][-1]))


def _from_changes(places: Runs, pixels: int) -> Runs:
    import numpy

    return numpy.diff(places[places < pixels], prepend=0, append=pixels)
