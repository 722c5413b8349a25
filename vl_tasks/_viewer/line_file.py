"""A JSON Lines file that is read by row number, and is never in memory as a whole."""

from __future__ import annotations

import json
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy
from numpy.typing import NDArray

from vl_tasks._base.errors import UsageError

THREADS = 4
"""How many of a file's `parts` are worked on at once."""
_BLOCK_BYTES = 4 << 20

Mask = NDArray[numpy.bool_]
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
        self.parts: list[range] = []
        """All rows, a few megabytes at a time."""
        starts, position, count = [], 0, 0
        while block := self._stream.read(_BLOCK_BYTES) + self._stream.readline():
            own = _row_starts(block)
            if len(own):
                starts.append(position + own)
                self.parts.append(range(count, count + len(own)))
            position, count = position + len(block), count + len(own)
        self._bounds: Offsets = numpy.concatenate([*starts, [position]])

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def read(self, rows: range) -> tuple[bytes, Offsets]:
        """Their lines, and where in those each starts and the last one ends."""
        bounds = self._bounds[rows.start : rows.stop + 1]
        with self._lock:
            self._stream.seek(bounds[0])
            content = self._stream.read(bounds[-1] - bounds[0])
        if len(content) < bounds[-1] - bounds[0]:
            raise UsageError(f"{self.path} has been cut short. Start the viewer again.")
        return content, bounds - bounds[0]

    def text(self, row: int) -> bytes:
        return self.read(range(row, row + 1))[0]

    def value(self, row: int) -> Any:
        try:
            return json.loads(self.text(row))
        except ValueError as error:
            raise UsageError(f"{self.path}: row {row + 1} is damaged: {error}.") from None


def _row_starts(block: bytes) -> Offsets:
    """Where each line starts that is not blank."""
    content = numpy.frombuffer(block, numpy.uint8)
    starts = numpy.concatenate([[0], numpy.flatnonzero(content[:-1] == ord("\n")) + 1])
    return starts[(content[starts] != ord("\n")) & (content[starts] != ord("\r"))]
