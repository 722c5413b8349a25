"""Rows as readers give them, and the texts of a source such as CSV, where a list or number is only spelt."""

from __future__ import annotations

from typing import Any

from vl_tasks._base.errors import excerpt
from vl_tasks._base.progress import log

Row = dict[str, Any]
"""A source's cells by column, before any is checked."""


class Cell(str):
    """A text from a source that has nothing but text, which may have been meant as a list or a number."""

    source: TextSource


class TextSource:
    """The file that cells come from, which gets each warning once."""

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
        """Says how the cell is read, unless that was said of another."""
        if reading not in self._warned_of:
            self._warned_of.add(reading)
            log.warning("%s: %s, like any other such cell, %s", self._label, excerpt(cell), reading)
