"""Finds the records of a store by their keys. It is made from the store's files, and can always be made again.

It only says where to look: a record is used once its own key and checksum are right. So a fault here can cost
time, and never gives a wrong output. Files of the index are written whole under new names, and one is deleted only
when others cover it, so runs need no locks.
"""

from __future__ import annotations

import io
import os
import time
import uuid
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy

from vl_tasks._base.files import atomic_writer, is_temporary
from vl_tasks._base.progress import log, progress
from vl_tasks._engine.index_files import (
    ENTRY,
    DamagedIndex,
    Entries,
    IndexFile,
    Stamp,
    hashes_of,
    write_index,
)
from vl_tasks._engine.store_files import LINES, VECTORS, keys_in

_SUFFIX = ".v1.index"
_ENTRIES_AT_ONCE = 1 << 16
_KEYS_AT_ONCE = 1 << 11
_ABANDONED_AFTER_SECONDS = 24 * 3600


class StoreIndex:
    """The index of the files that a folder had when it was opened, and of those given to `add`.

    Each of its files is over twice as large as the next, so few are ever open.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stamps: dict[str, Stamp] = {}
        self._files: list[IndexFile] = []
        self._written: set[Path | None] = set()
        self._may_write = True
        saved = self._list_folder()
        for name in sorted(saved, key=lambda name: (-saved[name], name)):
            self._adopt(folder / name)
        self._complete()

    def add(self, path: Path) -> None:
        """Takes in a file that this run has finished."""
        with suppress(FileNotFoundError):
            self._stamps[path.name] = _stamp_of(path.stat())
        self._complete()

    def places(self, keys: Sequence[str]) -> dict[str, set[int]]:
        """By the name of a file, the offsets of the records that may have these keys."""
        while True:
            try:
                return self._places(keys) if self._files else {}
            except DamagedIndex as damage:
                self._give_up(damage.file)
                self._complete()

    def _places(self, keys: Sequence[str]) -> dict[str, set[int]]:
        hashes = numpy.unique(hashes_of("".join(keys).encode()))
        places = defaultdict(set)
        for file in self._files:
            names = list(file.stamps)
            for first in range(0, len(hashes), _KEYS_AT_ONCE):
                found = file.find(hashes[first : first + _KEYS_AT_ONCE])
                for number, offset in zip(found["file"].tolist(), found["offset"].tolist(), strict=True):
                    if names[number] in file.served:
                        places[names[number]].add(offset)
        return places

    def _list_folder(self) -> dict[str, int]:
        """Notes the store's files, and returns the size of each file of the index."""
        sizes = {}
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            for entry in list(os.scandir(self._folder)):
                with suppress(OSError):  # such as a file that another run has just deleted
                    stat = entry.stat()
                    if entry.name.endswith((LINES, VECTORS)):
                        self._stamps[entry.name] = _stamp_of(stat)
                    elif entry.name.endswith(_SUFFIX):
                        sizes[entry.name] = stat.st_size
                    elif is_temporary(entry.name) and time.time() - stat.st_mtime > _ABANDONED_AFTER_SECONDS:
                        Path(entry).unlink()
        return sizes

    def _uncovered(self) -> set[str]:
        return set(self._stamps).difference(*(file.served for file in self._files))

    def _adopt(self, path: Path) -> None:
        """A saved file serves for those that are unchanged since, and that no larger one covers."""
        try:
            file = IndexFile(path.open("rb", buffering=0), path)
        except OSError:
            return
        except DamagedIndex as damage:
            self._delete(damage.file)
            return
        file.served = {name for name in self._uncovered() if file.stamps.get(name) == self._stamps[name]}
        if file.served:
            self._push(file)
        else:
            self._delete(file)

    def _complete(self) -> None:
        while names := sorted(self._uncovered()):
            total = sum(self._stamps[name][0] for name in names)
            with progress("Indexing the model's cached outputs", total, in_bytes=True) as advance:
                for stamps, entries in self._scanned(names, advance):
                    self._push(self._made(stamps, partial(list, [entries]), 0, len(entries)))

    def _scanned(
        self, names: Sequence[str], advance: Callable[[int], None]
    ) -> Iterator[tuple[dict[str, Stamp], Entries]]:
        """Reads these files, a few at a time, so that memory stays small and a kill keeps what is done."""
        stamps: dict[str, Stamp] = {}
        parts: list[Entries] = []
        count = 0
        for name in names:
            try:
                parts.append(_entries_of(self._folder / name, len(stamps)))
            except OSError as error:
                warn_of_unread_file(error)
                del self._stamps[name]
                continue
            stamps[name], count = self._stamps[name], count + len(parts[-1])
            advance(stamps[name][0])
            if count >= _ENTRIES_AT_ONCE:
                yield stamps, _joined(parts)
                stamps, parts, count = {}, [], 0
        if stamps:
            yield stamps, _joined(parts)

    def _push(self, file: IndexFile) -> None:
        """Adds a file, and merges the smallest ones until each is over twice as large as the next."""
        self._files.append(file)
        self._files.sort(key=_weight, reverse=True)
        weights = list(map(_weight, self._files))
        crowded = [at for at in range(len(weights) - 1) if weights[at] <= 2 * sum(weights[at + 1 :])]
        if not crowded:
            return
        small = self._files[crowded[0] :]
        try:
            merged = self._merged(small)
        except DamagedIndex as damage:
            self._give_up(damage.file)
            return
        self._files[crowded[0] :] = [merged]
        for each in small:
            if merged.path:
                self._delete(each)
            each.close()

    def _merged(self, files: Sequence[IndexFile]) -> IndexFile:
        stamps = {name: file.stamps[name] for file in files for name in sorted(file.served)}
        numbers = {name: number for number, name in enumerate(stamps)}
        new_numbers = [
            numpy.array([numbers[name] if name in file.served else -1 for name in file.stamps])
            for file in files
        ]
        count = sum(file.count for file in files)
        bits = (count // _ENTRIES_AT_ONCE).bit_length()

        def parts() -> Iterator[Entries]:
            for number in range(1 << bits):
                yield _joined(
                    [
                        _renumbered(file.part(number, bits), own)
                        for file, own in zip(files, new_numbers, strict=True)
                    ]
                )

        return self._made(stamps, parts, bits, count)

    def _made(
        self,
        stamps: Mapping[str, Stamp],
        parts: Callable[[], Iterator[Entries] | list[Entries]],
        bits: int,
        count: int,
    ) -> IndexFile:
        """A new file of the index. It stays in memory if the folder is read-only or full."""
        stream: BinaryIO
        if self._may_write and self._folder.is_dir():
            path = self._folder / f"{uuid.uuid4().hex}{_SUFFIX}"
            self._written.add(path)
            try:
                with atomic_writer(path) as stream:
                    write_index(stream, stamps, parts(), bits, count)
                return IndexFile(path.open("rb", buffering=0), path)
            except FileNotFoundError:  # another run has already deleted it
                pass
            except OSError as error:
                log.debug("The index of %s is not saved: %s", self._folder, error)
                self._may_write = False
        write_index(stream := io.BytesIO(), stamps, parts(), bits, count)
        return IndexFile(stream, None)

    def _give_up(self, file: IndexFile) -> None:
        log.debug("%s is damaged, and is made again.", file.path)
        self._may_write = self._may_write and file.path not in self._written  # or this might never end
        self._files = [each for each in self._files if each is not file]
        self._delete(file)

    def _delete(self, file: IndexFile) -> None:
        file.close()
        if file.path:
            with suppress(OSError):
                file.path.unlink()


def warn_of_unread_file(error: OSError) -> None:
    """Says why a file of the store is passed over, unless someone has deleted it."""
    if not isinstance(error, FileNotFoundError):
        log.warning("A file of the cache cannot be read, so its outputs are computed again: %s", error)


def _stamp_of(stat: os.stat_result) -> Stamp:
    """Whole seconds, which archives and container images keep. Appending changes the size anyway."""
    return stat.st_size, int(stat.st_mtime)


def _weight(file: IndexFile) -> int:
    return file.count + len(file.stamps)


def _entries_of(path: Path, number: int) -> Entries:
    keys, offsets = bytearray(), array("Q")
    for more_keys, more_offsets in keys_in(path):
        keys += more_keys
        offsets.fromlist(more_offsets)
    entries = numpy.empty(len(offsets), ENTRY)
    entries["hash"], entries["file"], entries["offset"] = hashes_of(keys), number, offsets
    return entries


def _joined(parts: Sequence[Entries]) -> Entries:
    return numpy.frombuffer(b"".join(part.tobytes() for part in parts), ENTRY)


def _renumbered(entries: Entries, new_numbers: numpy.ndarray) -> Entries:
    """Leaves out the entries of the files whose new number is negative."""
    kept = entries.compress(new_numbers[entries["file"]] >= 0)
    kept["file"] = new_numbers[kept["file"]]
    return kept
