"""The samples of a long task, kept on disk and handed out a chunk at a time."""

from __future__ import annotations

import copy
import math
from array import array
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from vl_tasks._base.spool import LazyList, Spool
from vl_tasks._interfaces.columns import Column
from vl_tasks._types.media import Media
from vl_tasks._types.sample import Sample, all_media

CHUNK_ROWS = 12_000
"""A task with more rows than this is run in chunks of about this size, if its kind allows it."""


class SpooledSamples(LazyList[Sample]):
    """A list of samples on disk.

    Each access makes a new `Sample`. Media and shared values stay in memory, once for all rows that have them.
    """

    def __init__(self, columns: Mapping[str, Column], samples: Iterable[Sample]) -> None:
        self._media_columns = {name for name, column in columns.items() if column.is_image or column.is_video}
        self._in_memory = [
            name for name, each in columns.items() if each.is_shared or name in self._media_columns
        ]
        self._spool: Spool[tuple[int | str, dict[str, object], str]] = Spool()
        self._groups: list[dict[str, object]] = []
        """The distinct combinations of the values that stay in memory."""
        self._group_numbers: dict[Hashable, int] = {}
        self._group_of = array("q")
        self._rows = array("q")
        """The places in the spool of the rows that this list has."""
        for sample in samples:
            self.append(sample)

    def append(self, sample: Sample) -> None:
        values = dict(sample.values)
        kept = {name: values.pop(name) for name in self._in_memory if name in values}
        identity = tuple(
            [(name, each if name in self._media_columns else id(each)) for name, each in kept.items()]
        )
        number = self._group_numbers.setdefault(identity, len(self._groups))
        if number == len(self._groups):
            self._groups.append(kept)
        self._rows.append(len(self._group_of))
        self._group_of.append(number)
        self._spool.append((sample.id, values, sample.where))

    def __len__(self) -> int:
        return len(self._rows)

    def item(self, position: int) -> Sample:
        row = self._rows[position]
        identifier, values, where = self._spool.item(row)
        return Sample(identifier, self._groups[self._group_of[row]] | values, where)

    def selected(self, positions: Iterable[int]) -> SpooledSamples:
        view = copy.copy(self)
        view._rows = array("q", (self._rows[position] for position in positions))
        return view

    def media(self) -> list[Media]:
        """As `all_media`, without reading a row."""
        numbers = dict.fromkeys(self._group_of[row] for row in self._rows)
        return all_media([Sample(number, self._groups[number], "") for number in numbers])

    def own_media(self) -> Iterator[tuple[Media, ...]]:
        """`Sample.media` of each row, without reading it."""
        by_group = [tuple(Sample(number, values, "").media) for number, values in enumerate(self._groups)]
        return (by_group[self._group_of[row]] for row in self._rows)

    def chunks(self) -> list[Sequence[int]]:
        """The positions of each chunk's rows. The chunks are about equal, and an image's rows are in one."""
        import numpy

        groups = numpy.frombuffer(self._group_of, numpy.int64)[numpy.frombuffer(self._rows, numpy.int64)]
        order = groups.argsort(kind="stable")
        groups, count = groups[order], math.ceil(len(self) / CHUNK_ROWS)
        ends = []
        for number in range(1, count):
            even_end = number * len(self) // count
            end_of_image = int(groups.searchsorted(groups[even_end - 1], side="right"))
            # Rows without an image are all one group, which has to be cut.
            ends.append(end_of_image if end_of_image - even_end <= CHUNK_ROWS else even_end)
        return [array("q", numpy.sort(chunk).tolist()) for chunk in numpy.split(order, ends) if len(chunk)]


def media_of(samples: Sequence[Sample]) -> list[Media]:
    """The distinct images and videos of these samples."""
    return samples.media() if isinstance(samples, SpooledSamples) else all_media(samples)


def selected(samples: Sequence[Sample], positions: Iterable[int]) -> Sequence[Sample]:
    """These of the samples. Those on disk stay there."""
    if isinstance(samples, SpooledSamples):
        return samples.selected(positions)
    return [samples[position] for position in positions]
