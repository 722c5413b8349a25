"""A row of a task, with its cells converted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from vl_tasks._types.media import Media, MediaList


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """One item of a task. `sample["caption"]` is the converted value of a column."""

    id: int | str
    values: Mapping[str, Any]
    where: str
    """The file and row, for messages."""

    def __getitem__(self, column: str) -> Any:
        return self.values[column]

    @property
    def media_lists(self) -> list[MediaList]:
        """The values of its columns that list images or videos."""
        return [value for value in self.values.values() if isinstance(value, MediaList)]

    @property
    def media(self) -> list[Media]:
        """Its own images and videos, without those in shared lists such as its candidates."""
        found = []
        for value in self.values.values():
            if isinstance(value, Media):
                found.append(value)
            elif type(value) is MediaList:
                found += filter(None, value)
        return found


def all_media(samples: Sequence[Sample]) -> list[Media]:
    """The distinct images and videos of these samples. A list that many of them share is walked once."""
    found: dict[Media | None, None] = {}
    lists: dict[int, MediaList] = {}
    for sample in samples:
        for value in sample.values.values():
            if isinstance(value, Media):
                found[value] = None
            elif type(value) is MediaList:
                found.update(dict.fromkeys(value))
            elif isinstance(value, MediaList):
                lists[id(value)] = value
    found.update(dict.fromkeys(chain.from_iterable(lists.values())))
    return [media for media in found if media is not None]
