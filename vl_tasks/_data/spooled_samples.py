"""The samples of a long task, kept on disk and handed out a chunk at a time."""

from __future__ import annotations

import copy
import math
from array import array
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from operator import is_

from vl_tasks._base.spool import LazyList, Mapped, Spool
from vl_tasks._interfaces.columns import Column
from vl_tasks._types.media import Media
from vl_tasks._types.sample import Sample, all_media

CHUNK_ROWS = 12_000
"""A task with more rows than this is run in chunks of about this size, if its kind allows it."""
_ABSENT = object()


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
        self._groups: list[tuple[object, ...]] = []
        """The distinct combinations of the values that stay in memory."""
        self._group_numbers: dict[Hashable, int] = {}
        self._group_of = array("I")
        self._rows = array("I")
        """The places in the spool of the rows that this list has."""
        for sample in samples:
            self.append(sample)

    def append(self, sample: Sample) -> None:
        values = dict(sample.values)
        kept = tuple([values.pop(name, _ABSENT) for name in self._in_memory])
        if not (self._groups and all(map(is_, kept, self._groups[self._group_of[-1]]))):
            pairs = zip(self._in_memory, kept, strict=True)
            identity = tuple([each if name in self._media_columns else id(each) for name, each in pairs])
            number = self._group_numbers.setdefault(identity, len(self._groups))
            if number == len(self._groups):
                self._groups.append(kept)
        else:  # as the row before
            number = self._group_of[-1]
        self._rows.append(len(self._group_of))
        self._group_of.append(number)
        self._spool.append((sample.id, values, sample.where))

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Sample]:
        latest, kept = -1, {}
        for row in self._rows:
            if (number := self._group_of[row]) != latest:
                latest, kept = number, self._kept(number)
            identifier, values, where = self._spool.item(row)
            yield Sample(identifier, kept | values, where)

    def item(self, position: int) -> Sample:
        row = self._rows[position]
        identifier, values, where = self._spool.item(row)
        return Sample(identifier, self._kept(self._group_of[row]) | values, where)

    def _kept(self, number: int) -> dict[str, object]:
        pairs = zip(self._in_memory, self._groups[number], strict=True)
        return {name: value for name, value in pairs if value is not _ABSENT}

    def selected(self, positions: Iterable[int]) -> SpooledSamples:
        view = copy.copy(self)
        view._rows = array("I", map(self._rows.__getitem__, positions))
        return view

    def media(self) -> list[Media]:
        """As `all_media`, without reading a row."""
        numbers = array("I", dict.fromkeys(map(self._group_of.__getitem__, self._rows)))
        return all_media(Mapped(lambda number: Sample(number, self._kept(number), ""), numbers))

    def own_media(self) -> Iterator[tuple[Media, ...]]:
        """`Sample.media` of each row, without reading it."""
        latest, media = -1, tuple[Media, ...]()
        for row in self._rows:
            if (number := self._group_of[row]) != latest:
                latest, media = number, tuple(Sample(number, self._kept(number), "").media)
            yield media

    def chunks(self) -> list[Sequence[int]]:
        """The positions of each chunk's rows. The chunks are about equal, and an image's rows are in one."""
        import numpy

        self._group_numbers.clear()  # only `append` needs it
        groups = numpy.frombuffer(self._group_of, numpy.uint32)[numpy.frombuffer(self._rows, numpy.uint32)]
        order = groups.argsort(kind="stable")
        groups, count = groups[order], math.ceil(len(self) / CHUNK_ROWS)
        ends = []
        for number in range(1, count):
            even_end = number * len(self) // count
            end_of_image = int(groups.searchsorted(groups[even_end - 1], side="right"))
            # Rows without an image are all one group, which has to be cut.
            ends.append(end_of_image if end_of_image - even_end <= CHUNK_ROWS else even_end)
        return [array("I", numpy.sort(chunk).tolist()) for chunk in numpy.split(order, ends) if len(chunk)]


def media_of(samples: Sequence[Sample]) -> list[Media]:
    """The distinct images and videos of these samples."""
    return samples.media() if isinstance(samples, SpooledSamples) else all_media(samples)


def selected(samples: Sequence[Sample], positions: Iterable[int]) -> Sequence[Sample]:
    """These of the samples. Those on disk stay there."""
    if isinstance(samples, SpooledSamples):
        return samples.selected(positions)
    return [samples[position] for position in positions]
