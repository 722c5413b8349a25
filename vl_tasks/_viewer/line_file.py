"""A JSON Lines file that is read by row number, and is never in memory as a whole."""

from __future__ import annotations

import json
import threading
import weakref
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy
from numpy.typing import NDArray

from vl_tasks._base.errors import UsageError

_BLOCK_BYTES = 4 << 20

Offsets = NDArray[numpy.int64]


class LineFile:
    """The file stays open, so a run that replaces it changes nothing here. Blank lines are no rows."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        try:
            self._stream = path.open("rb")
        except OSError as error:
            raise UsageError(f"{path}: {error.strerror}.") from error
        weakref.finalize(self, self._stream.close)

    @cached_property
    def _bounds(self) -> Offsets:
        """Where each row starts, and where the last one ends."""
        starts, position = [], 0
        for block in self.blocks():
            starts.append(position + row_starts(block))
            position += len(block)
        return numpy.concatenate([*starts, [position]])

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def blocks(self) -> Iterator[bytes]:
        """The whole file, in pieces that end with a line."""
        position = 0
        while True:
            with self._lock:
                self._stream.seek(position)
                block = self._stream.read(_BLOCK_BYTES) + self._stream.readline()
            if not block:
                return
            position += len(block)
            yield block

    def text(self, row: int) -> bytes:
        start, end = self._bounds[row : row + 2].tolist()
        with self._lock:
            self._stream.seek(start)
            return self._stream.read(end - start)

    def value(self, row: int) -> Any:
        try:
            return json.loads(self.text(row))
        except ValueError as error:
            raise UsageError(f"{self.path}: row {row + 1} is damaged: {error}.") from None


def row_starts(block: bytes) -> Offsets:
    """Where each line starts that is not blank."""
    content = numpy.frombuffer(block, numpy.uint8)
    starts = numpy.concatenate([[0], numpy.flatnonzero(content[:-1] == ord("\n")) + 1])
    return starts[(content[starts] != ord("\n")) & (content[starts] != ord("\r"))]
