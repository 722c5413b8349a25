"""What has to be known of a workbook before calamine opens it.

calamine lays a sheet out whole, empty cells included, and ends the process if memory runs out. It also gives
an error or an uncomputed formula as an empty cell, and tells nothing of how a number is shown.
"""

from __future__ import annotations

import re
import zipfile
from pathlib import Path, PurePosixPath
from xml.parsers import expat

from vl_tasks._base.errors import UsageError, excerpt, first_few
from vl_tasks._base.progress import log
from vl_tasks._readers.expansion import check_expansion

MAX_CELLS = 20_000_000
MAX_CHARACTERS = 1_000_000_000

_ADDRESS = re.compile(r"([A-Za-z]{1,3})([0-9]{1,7})")
_PERCENT_FORMATS = ("9", "10")
"""The ids of Excel's own `0%` and `0.00%`."""


def check_workbook(path: Path) -> None:
    """Refuses a workbook that is past the limits, and warns of cells that will not read as they look."""
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        if not any(part.filename == "xl/workbook.xml" for part in parts):
            raise ValueError("it has no xl/workbook.xml")
        check_expansion(str(path), sum(part.file_size for part in parts), path.stat().st_size)
        scanner = _Scanner(path)
        for part in parts:
            if part.filename.lower().endswith(("workbook.xml.rels", "sharedstrings.xml", "styles.xml")):
                scanner.read(archive, part)
        for part in parts:
            if scanner.is_sheet(part):
                scanner.read(archive, part)
    if scanner.without_value:
        log.warning(
            "%s: these cells hold an error such as #N/A, or a formula that was never computed, and are read as "
            "empty: %s. pandas and openpyxl take any text that starts with = for a formula.",
            *(path, first_few(scanner.without_value)),
        )
    if scanner.percentages:
        log.warning(
            "%s: these cells are shown as percentages, but are read as stored, such as 0.5 for 50%%: %s. "
            "If they are answers, format them as text and type them again.",
            *(path, first_few(scanner.percentages)),
        )


class _Scanner:
    """Follows the XML of the parts, and keeps no cell's value."""

    def __init__(self, path: Path) -> None:
        self.without_value: list[str] = []
        self.percentages: list[str] = []
        self._path = path
        self._text_lengths: list[int] = []
        self._percent_formats = set(_PERCENT_FORMATS)
        self._percent_styles: set[str] = set()
        self._styles = self._characters = 0
        self._sheet_files: set[str] = set()

    def is_sheet(self, part: zipfile.ZipInfo) -> bool:
        """Whether the part is a sheet, by its folder or by the workbook's word: calamine's releases go by either."""
        path = PurePosixPath(part.filename.lower().replace("\\", "/"))
        return not part.is_dir() and (path.parent.name.endswith("sheets") or path.name in self._sheet_files)

    def read(self, archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> None:
        self._open_tags: list[str] = []
        self._row = self._column = self._last_row = self._last_column = 0
        self._cell: dict[str, str] = {}
        self._value, self._has_formula = "", False
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = self._text, self._refuse_doctype
        with archive.open(part) as stream:
            parser.ParseFile(stream)

    def _refuse_doctype(self, *_: object) -> None:
        raise ValueError("its XML declares a document type")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if tag == "c":
            self._cell, self._value, self._has_formula = attributes, "", False
            self._column += 1
            if "r" in attributes:
                self._row, self._column = _position(attributes["r"])
        elif tag in ("v", "is"):
            self._reach_cell()
        elif tag == "f":
            self._has_formula = True
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif tag == "Relationship" and attributes.get("Type", "").endswith("sheet"):
            self._sheet_files.add(PurePosixPath(attributes.get("Target", "").lower()).name)
        elif tag == "si":
            self._text_lengths.append(0)
        elif tag == "numFmt" and attributes.get("formatCode", "").endswith("%"):
            self._percent_formats.add(attributes.get("numFmtId", ""))
        elif tag == "xf" and self._open_tags[-1:] == ["cellXfs"]:
            if attributes.get("numFmtId") in self._percent_formats:
                self._percent_styles.add(str(self._styles))
            self._styles += 1
        self._open_tags.append(tag)

    def _text(self, text: str) -> None:
        if self._open_tags[-1] == "v":
            self._value = (self._value + text)[:40]
        elif self._open_tags[0] == "sst" and self._text_lengths:
            self._text_lengths[-1] += len(text)

    def _end(self, name: str) -> None:
        if self._open_tags.pop() != "c":
            return
        kind = self._cell.get("t", "n")
        address = self._cell.get("r", f"one in row {self._row}")
        if kind == "s" and self._value:
            self._count_characters(self._text_lengths[int(self._value)])
        elif kind == "e" or (self._has_formula and kind == "n" and not self._value):
            self.without_value.append(address)
        elif kind == "n" and self._value and self._cell.get("s") in self._percent_styles:
            self.percentages.append(address)

    def _reach_cell(self) -> None:
        self._last_row, self._last_column = (
            max(self._last_row, self._row),
            max(self._last_column, self._column),
        )
        if self._row < 1:
            raise ValueError("a cell is in no row")
        if (cells := self._last_row * self._last_column) > MAX_CELLS:
            raise UsageError(
                f"{self._path}: a sheet reaches to row {self._last_row:,} and column {self._last_column:,}. That is "
                f"{cells:,} cells, over the limit of {MAX_CELLS:,}. Delete stray cells, or save it as CSV."
            )

    def _count_characters(self, length: int) -> None:
        """A shared text is stored once, but is copied into each cell that uses it."""
        self._characters += length
        if self._characters > MAX_CHARACTERS:
            raise UsageError(f"{self._path}: its texts are over the limit of {MAX_CHARACTERS:,} characters.")


def _position(address: str) -> tuple[int, int]:
    """The row and the column, counted from 1."""
    if not (match := _ADDRESS.fullmatch(address)):
        raise ValueError(f"{excerpt(address)} is no cell's address")
    column = 0
    for letter in match[1].upper():
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(match[2]), column
