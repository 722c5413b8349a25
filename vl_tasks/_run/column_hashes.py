"""Hashes of the columns that a model's answer rests on, but that a sample line's `inputs` leave out.

Those are the columns that only the prompt uses, and the shared ones, such as a list of categories.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping

from vl_tasks._base.files import hash_value
from vl_tasks._spec.task import Task
from vl_tasks._types.media import Media
from vl_tasks._types.sample import Sample


class ColumnHasher:
    """Hashes those columns of one task's samples."""

    def __init__(self, task: Task) -> None:
        self._columns = task.columns
        self._latest: dict[str, tuple[object, str]] = {}

    def hashes(self, sample: Sample) -> dict[str, str]:
        return {name: self._hash(name, value) for name, value in sample.values.items() if self._covers(name)}

    def _covers(self, name: str) -> bool:
        column = self._columns.get(name)
        # Lists of candidate images are long, and `Kind.context` covers them.
        return column is None or (column.is_shared and not column.is_target and not column.is_list)

    def _hash(self, name: str, value: object) -> str:
        """A shared value is one object for all rows, and is hashed once."""
        if name not in self._latest or self._latest[name][0] is not value:
            self._latest[name] = value, hash_value(_as_text(value))[:12]
        return self._latest[name][1]


def saved_hashes(details: object) -> Mapping[str, object]:
    """The column hashes in a saved line's details, if it has any."""
    hashes = details.get("column_hashes") if isinstance(details, Mapping) else None
    return hashes if isinstance(hashes, Mapping) else {}


def _as_text(value: object) -> str:
    """A prompt shows the number 3 and the text "3" alike, so they are equal here. The order of keys counts."""
    if isinstance(value, str | int | float):
        return str(value)
    return json.dumps(value, default=_as_json, skipkeys=True)


def _as_json(value: object) -> object:
    """A form of any other object that is the same in every process."""
    if isinstance(value, Media):
        return value.name
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(map(_as_text, value))
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    text = str(value)
    shows_its_address = " at 0x" in text
    return type(value).__name__ if shows_its_address else text
