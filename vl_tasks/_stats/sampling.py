"""Random samples of a task's rows, and when one is large enough."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy

from vl_tasks._interfaces.metric import SHARE, Range
from vl_tasks._stats.estimates import NEGLIGIBLE, Estimate
from vl_tasks._types.statistics import Indices

_FEWEST_UNITS = 100
"""With fewer, an interval's width is itself too uncertain to stop by."""
_RARE_EVENTS = 4
"""An event that is expected this often in a sample is absent from it in 2% of the draws."""
_LEAST_GROWTH, _MOST_GROWTH = 1.2, 4
_RESERVE = 1.1


class RandomOrder:
    """A task's units, such as its images, in a seeded order. Each sample is a beginning of it.

    The shuffled units stand in a ring of rows. A sample of size N starts at a random row, and has the units whose
    first row is among the next N. So every unit has the same chance, N over all rows, whatever its size. Adding
    units until there are N rows would favour the large ones.
    """

    def __init__(self, units: Indices, names: Sequence[str], seed: int) -> None:
        """`units` numbers each row's unit from 0, and `names` has a text of its own for each unit."""
        self.row_count, self.unit_count = len(units), len(names)
        # Hashes, since NumPy does not promise that a seed gives the same numbers in its next release.
        keys = numpy.frombuffer(b"".join([_digest(f"{seed} {name}") for name in names]), "<u8")
        order = keys.argsort(kind="stable")
        sizes = numpy.bincount(units)[order]
        starts = numpy.empty_like(order)
        starts[order] = sizes.cumsum() - sizes
        first_row = int.from_bytes(_digest(str(seed)), "little") % self.row_count
        self._places = ((starts - first_row) % self.row_count)[units]

    def rows(self, size: int) -> Indices:
        """The positions of about `size` rows, in the task's order. There is at least one unit."""
        return numpy.flatnonzero(self._places <= max(size - 1, self._places.min()))


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()


def margin_of(found: Estimate) -> float | None:
    """The longer side of the interval. `None` without one, or if it has no width, which proves nothing."""
    if found.value is None or found.interval is None:
        return None
    margin = max(found.value - found.interval[0], found.interval[1] - found.value)
    return margin if margin > NEGLIGIBLE else None


@dataclass(frozen=True)
class StoppingRule:
    """The sizes of the samples to try until an interval is narrow enough.

    Each look at the interval is a chance to stop on a lucky sample, so there are few, and none is early.
    """

    margin: float
    """How far the interval may reach from the value, on the metric's natural scale."""
    value_range: Range | None = None

    def first_size(self, order: RandomOrder) -> int:
        """So many rows that outcomes which are rare, but could move the score by the margin, show among them."""
        lowest, highest = self.value_range or SHARE
        width = highest - lowest if math.isfinite(highest - lowest) else 1
        units = min(order.unit_count, max(_FEWEST_UNITS, _RARE_EVENTS * width / self.margin))
        return math.ceil(units * order.row_count / order.unit_count)

    def is_met_by(self, found: Estimate) -> bool:
        margin = margin_of(found)
        return margin is not None and margin <= self.margin

    def next_size(self, order: RandomOrder, size: int, found: Estimate) -> int | None:
        """The size to try after a sample of `size` gave this estimate. `None` if it will do, or was all rows."""
        if size >= order.row_count or self.is_met_by(found):
            return None
        margin = margin_of(found)
        growth = _MOST_GROWTH if margin is None else _RESERVE * (margin / self.margin) ** 2
        return min(order.row_count, math.ceil(size * min(_MOST_GROWTH, max(_LEAST_GROWTH, growth))))
