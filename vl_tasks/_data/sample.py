from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vl_tasks._data.media import Media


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
    def media(self) -> list[Media]:
        return [value for value in self.values.values() if isinstance(value, Media)]
