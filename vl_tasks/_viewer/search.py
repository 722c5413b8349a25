"""Finds a text in a samples file as it lies there, since decoding every line would take ten times as long."""

from __future__ import annotations

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy
import pyarrow
import pyarrow.compute

from vl_tasks._viewer.line_file import THREADS, LineFile, Mask, Offsets

_SHARE_WORTH_SIFTING = 0.3
"""A plain search of all lines takes about as long as the pattern does on this share of them."""
_CHARACTERS = r'(?:[^"\\]|\\.)*'
"""Of a JSON string."""


class TextSearch:
    """One text, in any letter case, in the inputs, the output, the prediction, the target or the prompt of a row."""

    def __init__(self, file: LineFile, text: str) -> None:
        # A string that a colon follows is a key. Of what follows the scores, such as hashes, only a prompt counts.
        start = f'"{_CHARACTERS}(?i:{"".join(map(_pattern_of, text))})'
        self._pattern = rf'{start}{_CHARACTERS}"[,}}\]].*"scores": ?\{{|"prompt": ?{start}'
        self._literal = json.dumps(text)[1:-1].lower().encode() if text.isascii() else None
        self._file, self._lock = file, threading.Lock()
        self._searched, self._found = numpy.zeros((2, len(file)), bool)

    def among(self, wanted: Mask) -> Mask:
        """Those of these rows that have it. No row is read twice."""
        with self._lock, ThreadPoolExecutor(THREADS) as threads:
            new = wanted & ~self._searched
            list(threads.map(lambda rows: self._search(rows, new[rows.start : rows.stop]), self._file.parts))
            self._searched |= new
            return wanted & self._found

    def _search(self, rows: range, wanted: Mask) -> None:
        if not wanted.any():
            return
        content, bounds = self._file.read(rows)
        if self._literal and wanted.mean() > _SHARE_WORTH_SIFTING:
            wanted = wanted & _lines_with(self._literal, content.lower(), bounds)
        buffers = [None, pyarrow.py_buffer(bounds), pyarrow.py_buffer(content)]
        lines = pyarrow.Array.from_buffers(pyarrow.large_string(), len(rows), buffers)
        found = pyarrow.compute.match_substring_regex(
            lines if wanted.all() else lines.filter(wanted), self._pattern
        )
        self._found[rows.start : rows.stop][wanted] = found.to_numpy(zero_copy_only=False)


def _lines_with(literal: bytes, content: bytes, bounds: Offsets) -> Mask:
    places, end = [], 0
    while end >= 0 and (place := content.find(literal, end)) >= 0:
        places.append(place)
        end = content.find(b"\n", place)
    found = numpy.zeros(len(bounds) - 1, bool)
    found[bounds.searchsorted(places, side="right") - 1] = True
    return found


def _pattern_of(character: str) -> str:
    """As JSON may write it."""
    escapes = (json.dumps(each)[1:-1] for each in (character.lower(), character.upper()))
    spellings = dict.fromkeys([json.dumps(character, ensure_ascii=False)[1:-1], *escapes])
    return "(?:" + "|".join("".join(rf"\x{{{ord(each):x}}}" for each in text) for text in spellings) + ")"
