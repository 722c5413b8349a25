"""Texts from a source that has nothing but text, such as a CSV file, where a list or number is only spelt."""

from __future__ import annotations

from vl_tasks._base.errors import excerpt
from vl_tasks._base.progress import log


class Cell(str):
    """Such a text, which may have been meant as something else."""

    source: TextSource


class TextSource:
    def __init__(self, label: str) -> None:
        self._label = label
        self._warned_of: set[str] = set()

    def cell(self, text: str) -> str:
        """A `Cell` if the text may spell a list or a float. All others stay plain, which is quicker."""
        if not (text.lstrip().startswith("[") or text.endswith(".0")):
            return text
        cell = Cell(text)
        cell.source = self
        return cell

    def warn_once(self, cell: Cell, reading: str) -> None:
        if reading not in self._warned_of:
            self._warned_of.add(reading)
            log.warning("%s: %s, like any other such cell, %s", self._label, excerpt(cell), reading)
