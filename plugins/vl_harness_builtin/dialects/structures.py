"""Reads the JSON objects and Python dictionaries around an answer's boxes, even if they are cut off or in prose."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

SHAPE_KEY = re.compile(
    r"(?:bounding[_ ]?|b)?box(?:es)?(?:_?2d)?|coord(?:inate)?s|polygons?|points", re.IGNORECASE
)
"""A key that says what its numbers are, and not what they enclose."""

LABEL_KEYS = ("label", "class_name", "category_name", "category", "class", "name", "object_name", "object")
"""The first of these that an object has is its label."""

_STRING = r"""(?P<string>"(?>(?:[^"\\\n]++|\\.)*)"|'(?>(?:[^'\\\n]++|\\.)*)')"""
# A string starts only where a key or a value can, so that an apostrophe in prose opens none.
QUOTED = re.compile(rf"(?<=[{{\[(,:])\s*+{_STRING}")
_TOKEN = re.compile(rf"[{{}}]|{QUOTED.pattern}(?P<colon>\s*+:)?")
_VALUE = re.compile(rf"\s*+(?:{_STRING}|(?P<number>[0-9]++(?=\s*+[,}}])))")
_LABEL_LIST = re.compile(
    r"""["'](?:labels|class_names|categories|classes|names)["']\s*+:\s*+"""
    rf"""(?P<items>\[(?>(?:\s*+{_STRING}\s*+,?)+)\s*+\])"""
)
_PYTHON_ESCAPE = re.compile(r"""\\(?:[\\'"nrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})""")


@dataclass
class _Object:
    """What stands between two braces, as far as it has been read."""

    parent: _Object | None
    key: str | None
    """The latest key that may be a name, as in `{"cat": [...]}`. `None` before any key, as in LaTeX's braces."""
    label: str | None = None
    rank: int = len(LABEL_KEYS)

    def read_entry(self, key: str, value: re.Match[str] | None) -> None:
        """Notes one key with its value, which is `None` for a list or an object."""
        if value is None and not SHAPE_KEY.fullmatch(key):
            self.key = key
        elif self.parent and self.parent.key:
            self.key = self.parent.key
        else:
            self.key = ""
        if value and key.lower() in LABEL_KEYS and (rank := LABEL_KEYS.index(key.lower())) <= self.rank:
            self.label, self.rank = value["number"] or unquoted(value["string"]), rank


def labels_and_keys(text: str, start: int, positions: Sequence[int]) -> list[tuple[str | None, str | None]]:
    """For each of the rising positions, the label of the object around it and the key that it stands under."""
    places: list[tuple[_Object, str | None]] = []
    current = _Object(None, None)
    objects = [current]
    for token in _TOKEN.finditer(text, start):
        while len(places) < len(positions) and positions[len(places)] < token.start():
            places.append((current, current.key))
        if token[0] == "{":
            current = _Object(current, current.key)
            objects.append(current)
        elif current.parent and token[0] == "}":
            current = current.parent
        elif current.parent and token["colon"]:
            current.read_entry(unquoted(token["string"]), _VALUE.match(text, token.end()))
    places += [(current, current.key)] * (len(positions) - len(places))
    # A label may follow its box, so only now can inner objects take that of the outer ones.
    for each in objects:
        if each.label is None and each.parent:
            each.label = each.parent.label
    return [(owner.label, key) for owner, key in places]


def listed_labels(text: str, start: int) -> list[str]:
    """The labels that stand in lists of their own, as in `{"boxes": [...], "labels": ["cat", "dog"]}`."""
    lists = (match["items"] for match in _LABEL_LIST.finditer(text, start))
    return [unquoted(match["string"]) for items in lists for match in QUOTED.finditer(items)]


def unquoted(literal: str) -> str:
    """A quoted text as JSON or else Python reads it. If neither can, as it is written."""
    if "\\" in literal:
        with suppress(ValueError):
            return _encodable(json.loads(literal))
        if "\\" not in _PYTHON_ESCAPE.sub("", literal):  # of any other escape Python would print a warning
            with suppress(ValueError, SyntaxError):
                return _encodable(ast.literal_eval(literal))
    return literal[1:-1]


def _encodable(text: str) -> str:
    """Without half a surrogate pair, which an escape can spell but no file can hold."""
    return text.encode(errors="replace").decode()
