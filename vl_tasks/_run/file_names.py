"""Holds the file names in a predictions file against its ids. Tools often make an id up from a file's name."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from vl_tasks._base.errors import UsageError, count_of, excerpt
from vl_tasks._base.progress import log
from vl_tasks._interfaces.columns import as_id
from vl_tasks._types.json import Json
from vl_tasks._types.media import Media
from vl_tasks._types.sample import Sample

Record = Mapping[str, Json]

_NAME_KEYS = ("file_name", "filename", "image_name", "image_path", "image")


def with_file_names(rows: Sequence[Record]) -> list[Record]:
    """The rows that have a column of file names. No other matters to `joined_by_file_names`."""
    return [row for row in rows if not row.keys().isdisjoint(_NAME_KEYS)]


def joined_by_file_names(
    path: Path, rows: Sequence[Record], records: dict[str, Record], samples: Sequence[Sample], column: str
) -> dict[str, Record]:
    """The records by their rows' ids. Names decide only if no id is a row's; a contradiction is an error."""
    named = list(dict.fromkeys(pair for row in with_file_names(rows) if (pair := _id_and_name(row))))
    with_image = (each for each in samples if isinstance(each.values.get(column), Media))
    images = {str(each.id): each[column].name for each in with_image} if named else {}
    if not images:
        return records
    owners = _Owners(images)
    if images.keys().isdisjoint(records):
        found = {identifier: owners.of(name) for identifier, name in named}
        row_ids = {identifier: min(own) for identifier, own in found.items() if len(own) == 1}
        if len(named) == len(set(row_ids.values())) == len(records) and row_ids.keys() == records.keys():
            log.warning(
                "%s: none of its ids is a row's, so it is joined to the rows by its file names.", path
            )
            return {row_ids[identifier]: record for identifier, record in records.items()}
        return records
    odd = [(identifier, name) for identifier, name in named if identifier not in owners.of(name)]
    if contradicting := [(identifier, name) for identifier, name in odd if owners.of(name)]:
        identifier, name = contradicting[0]
        raise UsageError(
            f"{path}: the id {identifier} comes with the file {excerpt(name)}, but in the task that file has the "
            f"id {min(owners.of(name))}. Id and name disagree for {len(contradicting)} of "
            f"{count_of(len(named), 'file')}. "
            "Write the task's ids into it or, if its ids are right, leave its file names out."
        )
    if renamed := [(identifier, name) for identifier, name in odd if identifier in images]:
        identifier, name = renamed[0]
        log.warning(
            "%s: the id %s comes with the file %s, but in the task it is %s. That holds for %d of %s; "
            "they are joined by id.",
            *(path, identifier, excerpt(name), excerpt(images[identifier]), len(renamed)),
            count_of(len(named), "file"),
        )
    return records


def _id_and_name(row: Record) -> tuple[str, str] | None:
    id_keys = ("id",) if "output" in row else ("question_id", "image_id")
    identifier = next((row[key] for key in id_keys if key in row), None)
    cells = map(row.get, _NAME_KEYS)
    name = next((cell for cell in cells if isinstance(cell, str) and cell.strip()), None)
    try:
        return (str(as_id(identifier)), name) if name else None
    except ValueError:
        return None


class _Owners:
    """The ids of the rows that have a file. Its folders and its suffix may be written otherwise."""

    def __init__(self, images: Mapping[str, str]) -> None:
        self._by_ending: dict[str, set[str]] = defaultdict(set)
        for identifier, name in images.items():
            for ending in _endings(name):
                self._by_ending[ending].add(identifier)

    def of(self, name: str) -> set[str]:
        return next((self._by_ending[each] for each in _endings(name) if each in self._by_ending), set())


def _endings(name: str) -> list[str]:
    """From the most telling to the least: with up to three folders, then bare, then without the suffix."""
    parts = unicodedata.normalize("NFC", name).strip().replace("\\", "/").split("/")[-4:]
    return ["/".join(parts[start:]) for start in range(len(parts))] + [parts[-1].rsplit(".", 1)[0]]
