"""What a kind expects in a row, and the checked conversions of a cell to it."""

import ast
import json
import math
import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from vl_tasks._base.errors import excerpt
from vl_tasks._types.cells import Cell

_DECIMAL_COMMA = re.compile(r"\s*[-+]?[0-9]+,[0-9]+([eE][-+]?[0-9]+)?\s*")
_QUOTED = re.compile(r"""'(?>(?:[^'\\]++|\\.)*)'|"(?>(?:[^"\\]++|\\.)*)\"""")
_LIST_OF_QUOTED = re.compile(rf"\[(?>(?:[\s,]++|{_QUOTED.pattern})*)\]")
_MEANT_AS_LIST = re.compile(r"""\[(\s*['"\u201c\u2018].*|[^][,;]*[,;][^][]*\])""", re.DOTALL)
_BRACKETED_NUMBERS = re.compile(r"\[[][\d\s.,;/%eE+\u2212\u221e-]*\]")


@dataclass(frozen=True)
class Column:
    """What a kind expects in one column of its rows."""

    convert: Callable[[Any], object] | None = None
    """Returns the checked value of a cell, or raises `ValueError` with the reason."""
    is_image: bool = field(default=False, kw_only=True)
    """The cell becomes a `Media`."""
    is_video: bool = field(default=False, kw_only=True)
    is_list: bool = field(default=False, kw_only=True)
    """Of images or videos: the cell becomes a tuple of `Media`, with `None` for an empty item."""
    is_target: bool = field(default=False, kw_only=True)
    """No prompt may use it, and `--predict_only` does without it."""
    required: bool = field(default=True, kw_only=True)
    is_shared: bool = field(default=False, kw_only=True)
    """Often the same from row to row, as a list of classes is: kept once if so, and left out of the samples file."""

    one_of: str | None = field(default=None, kw_only=True)
    """Names a set of optional columns of media, of which a row uses one: one that the task maps, or else the first."""
    for_prompt_only: bool = field(default=False, kw_only=True)
    """Scoring does not read it, so `score` takes rows that lack it. It is then absent from `Sample.values`."""


def as_text(value: object) -> str:
    """A cell as text. A whole number has no `.0`."""
    if type(value) is str or type(value) is int:
        return str(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value != value:
        raise ValueError(f"expected text, not {excerpt(value)}")
    # pandas and JSON writers turn a column of whole numbers into floats at the least cause.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def as_filled_text(value: object) -> str:
    """A cell as text that is not blank."""
    if not (text := as_text(value)).strip():
        raise ValueError("the text is empty")
    return text


def as_texts(value: object) -> list[str]:
    """Answers or captions: a list of texts. A single text is a list of one, also if it is such as `[0, 1]`."""
    if type(value) is list and {*map(type, value)} == {str} and value[0].strip():
        return value  # the usual case, which needs no conversion
    if isinstance(value, str) and _spells_numbers(value):
        # A format that has lists would have used one, and a list of lists holds no texts.
        if not isinstance(value, Cell) or value.count("[") > 1 or isinstance(from_json_text(value), str):
            return [str(value)]
        value.source.warn_once(value, """is read as a list. If it is one text, write it as ["[0, 1]"].""")
    elif isinstance(value, Cell) and value.lstrip("-").removesuffix(".0").isdecimal():
        value.source.warn_once(value, "is read as text, and does not equal the number without its '.0'.")
    return as_names(value)


def _spells_numbers(text: str) -> bool:
    return bool(_BRACKETED_NUMBERS.fullmatch(text.strip())) and any(map(str.isdecimal, text))


def as_names(value: object) -> list[str]:
    """Ids or names of classes: a list of texts or numbers. A single one is a list of one."""
    items = from_json_text(value)
    if isinstance(items, str) and _MEANT_AS_LIST.fullmatch(items.strip()):
        raise ValueError(f'{excerpt(value)} starts like a list but is not one. Write it as ["one", "two"]')
    texts = [as_text(item) for item in (items if isinstance(items, list | tuple) else [value])]
    if not any(text.strip() for text in texts):
        raise ValueError("there is no text")
    return texts


def as_records(value: object, *keys: str) -> list[Any]:
    """A list of mappings that all have these keys."""
    if not isinstance(records := from_json_text(value), list | tuple):
        raise ValueError(f"expected a list, not {excerpt(value)}")
    wanted = set(keys)
    for record in records:
        if type(record) is dict and wanted <= record.keys():
            continue  # the usual case, which needs no search
        for key in keys:
            if not isinstance(record, Mapping) or key not in record:
                raise ValueError(f"{excerpt(record)} has no '{key}'")
    return list(records)


def as_whole_number(value: object) -> int:
    """A cell as an integer."""
    if isinstance(value, int):
        return int(value)
    if not (number := as_number(value)).is_integer():
        raise ValueError(f"expected a whole number, not {excerpt(value)}")
    return int(number)


def as_number(value: Any) -> float:
    """A cell as a finite number, written with a decimal point or comma."""
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, str) and _DECIMAL_COMMA.fullmatch(value):
        if re.fullmatch(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}", value.strip()):
            raise ValueError(
                f"the comma of {excerpt(value)} could mark thousands or decimals. Use a point for decimals"
            )
        value = value.replace(",", ".")
    try:
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"expected a finite number, not {excerpt(value)}")


def as_side(value: object) -> int:
    """A cell as a width or height in pixels."""
    if (number := as_number(value)) < 1 or not number.is_integer():
        raise ValueError(f"expected a whole number of pixels, not {excerpt(value)}")
    return int(number)


def from_json_text(value: object) -> Any:
    """A list or object that a cell holds as JSON, or as Python or NumPy print it. Anything else stays as it is."""
    if not (isinstance(value, str) and (text := value.strip()).startswith(("[", "{"))):
        return value
    if "]" not in text and "}" not in text:  # Python's parser takes 200 bytes for each character
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # NumPy writes no commas, and Python would join such neighbours into one text.
        if _LIST_OF_QUOTED.fullmatch(text):
            return [ast.literal_eval(each) for each in _QUOTED.findall(text)]
        return json.loads(json.dumps(ast.literal_eval(text)))
    return value


def as_numbers(value: object) -> Any:
    """The items of a list of numbers that is written as text. A value that is no text stays as it is."""
    if not isinstance(value, str):
        return value
    inside = value.strip().strip("[]()").strip()
    if ";" in inside:
        return inside.split(";")
    spaced = [each.removesuffix(",") for each in inside.split()]
    # Where spaces part the numbers, any comma between two digits is a decimal one.
    is_spaced = len(spaced) > 1 and all(each and each.count(",") <= 1 for each in spaced)
    return spaced if is_spaced else inside.split(",")


def as_four_numbers(value: object) -> tuple[float, float, float, float]:
    """A cell as four numbers, from a list or from text."""
    if type(value) is list and len(value) == 4:  # a detector's results hold half a million
        a, b, c, d = value
        if type(a) is type(b) is type(c) is type(d) is float and math.isfinite(a + b + c + d):
            return a, b, c, d
    items = as_numbers(value)
    if isinstance(value, str) and len(items) != 4:
        items = value.strip(" []()").split(",")
    if not isinstance(items, list | tuple) or len(items) != 4:
        raise ValueError(f"expected four numbers, not {excerpt(value)}")
    a, b, c, d = map(as_number, items)
    return a, b, c, d


def as_id(value: object) -> int | str:
    """A cell as an id: text or a whole number."""
    value = str(value).strip() if isinstance(value, str) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, bool) or not isinstance(value, int | str) or value == "":
        raise ValueError(f"expected text or a whole number, not {excerpt(value)}")
    return value
