"""Writes many numbers as JSON. Python's own encoder takes ten seconds for a detector's boxes on COCO."""

import re
from collections.abc import Callable

from pydantic_core import PydanticSerializationError, to_json

_WRITTEN_OTHERWISE = (b"NaN", b"Infinity", b"\x7f", b'None":')
_EXPONENT = re.compile(rb"e[-+\d]")
_FAR_FROM_ONE = re.compile(rb"(?<=[\n -])(?:0\.0000\d+|[\d.]+e[-+]?\d+)(?=,?\n)")
"""Numbers that Python spells in another way. No line of a text can end so, since a text ends in a quote."""


def encoded_quickly(value: object, stock: Callable[[object], bytes]) -> bytes:
    """The bytes that `stock` gives for a list or an object of JSON data. Anything unusual is left to it."""
    try:
        lines = to_json(value, indent=0)
    except PydanticSerializationError:
        return stock(value)
    # A single byte is found many times as fast as a word.
    if not lines.isascii() or any(word[:1] in lines and word in lines for word in _WRITTEN_OTHERWISE):
        return stock(value)
    if b"0.0000" in lines or _EXPONENT.search(lines):
        lines = _FAR_FROM_ONE.sub(lambda number: repr(float(number[0])).encode(), lines)
    # No text holds a bare line break, so this gives exactly the usual spacing.
    return lines.replace(b",\n", b", ").replace(b"\n", b"")
