"""What a kind expects in a row, and the checked conversions of a cell to it."""

import ast
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from vl_tasks._errors import excerpt


@dataclass(frozen=True)
class Column:
    convert: Callable[[Any], Any] | None = None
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


def as_text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value != value:
        raise ValueError(f"expected text, not {excerpt(value)}")
    return str(value)


def as_filled_text(value: Any) -> str:
    if not (text := as_text(value)).strip():
        raise ValueError("the text is empty")
    return text


def as_texts(value: Any) -> list[str]:
    """A list of texts. A single text is a list of one."""
    items = from_json_text(value)
    if isinstance(items, str) and items.startswith(("['", '["')):
        try:
            items = ast.literal_eval(items)  # as pandas writes a list into a cell
        except (ValueError, SyntaxError, RecursionError, MemoryError):
            raise ValueError(f"{excerpt(value)} starts like a list but is not one") from None
    texts = [as_text(item) for item in (items if isinstance(items, list | tuple) else [value])]
    if not any(text.strip() for text in texts):
        raise ValueError("there is no text")
    return texts


def as_records(value: Any, *keys: str) -> list[Any]:
    """A list of mappings that all have these keys."""
    if not isinstance(records := from_json_text(value), list | tuple):
        raise ValueError(f"expected a list, not {excerpt(value)}")
    for record in records:
        for key in keys:
            if not isinstance(record, Mapping) or key not in record:
                raise ValueError(f"{excerpt(record)} has no '{key}'")
    return list(records)


def as_whole_number(value: Any) -> int:
    if isinstance(value, int):
        return int(value)
    if not (number := as_number(value)).is_integer():
        raise ValueError(f"expected a whole number, not {excerpt(value)}")
    return int(number)


def as_number(value: Any) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"expected a finite number, not {excerpt(value)}")


def as_side(value: Any) -> int:
    if (number := as_number(value)) < 1 or not number.is_integer():
        raise ValueError(f"expected a whole number of pixels, not {excerpt(value)}")
    return int(number)


def from_json_text(value: Any) -> Any:
    """A list or object that a CSV cell holds as JSON. Anything else is returned as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def as_four_numbers(value: Any) -> tuple[float, float, float, float]:
    items = value
    if isinstance(value, str):
        items = value.strip(" []()").split("," if "," in value else None)
    if not isinstance(items, list | tuple) or len(items) != 4:
        raise ValueError(f"expected four numbers, not {excerpt(value)}")
    a, b, c, d = map(as_number, items)
    return a, b, c, d


def as_id(value: Any) -> int | str:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, bool) or not isinstance(value, int | str) or value == "":
        raise ValueError(f"expected text or a whole number, not {excerpt(value)}")
    return value
