"""The parsers of answers that have a fixed form: a pattern, or JSON."""

import json
import re

from vl_harness_builtin.parsers.prose import unframed
from vl_tasks.tools import time_limit
from vl_tasks.types import Frame, Parsed

_OBJECT_START = re.compile(r'\{\s*+"')
_MAX_JSON_STARTS = 200
"""Each try may read the whole text, so their number is bounded."""


def regex(text: str, frame: Frame, pattern: str, last: bool = False) -> Parsed:
    """The first group of the first (or `last`) match of `pattern`, or the whole match if it has no group."""
    try:
        with time_limit():
            matches = list(re.finditer(pattern, unframed(text)))
    except ValueError as error:
        raise ValueError(f"the parser's pattern: {error}") from error
    except (re.error, TypeError) as error:
        raise ValueError(f"the pattern is not a regular expression: {error}") from error
    if not matches:
        return Parsed()
    match = matches[-1 if last else 0]
    return Parsed(text=match[1] if match.re.groups else match[0])


def json_field(text: str, frame: Frame, field: str = "answer") -> Parsed:
    """The value of `field` (a dotted path) in the first JSON object that has it."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
    for _, start in zip(range(_MAX_JSON_STARTS), _OBJECT_START.finditer(text), strict=False):
        try:
            value = decoder.raw_decode(text, start.start())[0]
            for step in str(field).split("."):
                value = value[int(step)] if isinstance(value, list) else value[step]
        except (ValueError, LookupError, TypeError, RecursionError):
            continue
        if isinstance(value, bool):
            return Parsed(text=json.dumps(value))
        return Parsed(text=value if isinstance(value, str) else None)
    return Parsed()
