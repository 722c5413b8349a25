from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from vl_tasks._data.media import Media, MediaList
from vl_tasks._progress import log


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
        return [value for value in self.values.values() if isinstance(value, MediaList)]

    @property
    def media(self) -> list[Media]:
        """Its own, without those in lists of candidates."""
        return [value for value in self.values.values() if isinstance(value, Media)]


def all_media(samples: Sequence[Sample]) -> list[Media]:
    """Each once. A list that many samples share is walked once."""
    lists = {id(each): each for sample in samples for each in sample.media_lists}
    found = dict.fromkeys(chain((media for sample in samples for media in sample.media), *lists.values()))
    return [media for media in found if media is not None]


def warn_of_repeats(samples: Sequence[Sample], column: str) -> None:
    """For kinds that take all the texts of an image from one row."""
    seen = set()
    for sample in samples:
        if (name := sample[column].unique_name) in seen:
            log.warning(
                "%s repeats the %s of an earlier row, and counts as another. Give each one row, with a list of texts.",
                sample.where,
                column,
            )
            return
        seen.add(name)
