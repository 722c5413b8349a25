"""`expand`: one file, a task for each split, part or language."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from vl_tasks._base.errors import unknown_name
from vl_tasks._spec.document import MAX_CHARACTERS, Document, Key, written_size

MAX_TASKS = 10_000
MAX_EXPANDED_VALUES = 5_000_000

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def expand(document: Document) -> list[Document]:
    """A document for each combination of the values under `expand`."""
    if "expand" not in document.data:
        return [document]
    axes = document.data["expand"]
    if not isinstance(axes, dict) or not axes:
        raise document.error(("expand",), "expected variables with their values, as in `split: [val, test]`.")
    choices = [_choices(document, variable, values) for variable, values in axes.items()]
    if math.prod(map(len, choices)) > MAX_TASKS:
        raise document.error(("expand",), f"gives more than {MAX_TASKS:,} tasks.")
    _check_size(document, choices)
    expanded = []
    for combination in itertools.product(*choices):
        merged = document.without("expand")
        for _, overrides in combination:
            merged = merged.overlaid(overrides)
        values = {variable: value for variable, (value, _) in zip(axes, combination, strict=True)}
        expanded.append(Document(_substitute(merged.data, (), values, merged), merged.origins))
    return expanded


def _check_size(document: Document, choices: Sequence[Sequence[tuple[str, Document]]]) -> None:
    """Of all the tasks together, before any is made."""
    count = math.prod(map(len, choices))
    parts = [(document.without("expand"), count)]
    parts += [(overrides, count // len(own)) for own in choices for _, overrides in own]
    longest_value = max(len(value) for own in choices for value, _ in own)
    values = characters = 0
    for part, copies in parts:
        own_values, own_characters = written_size(part.data)
        values += copies * own_values
        characters += copies * (own_characters + str(part.data).count("${") * longest_value)
    if values > MAX_EXPANDED_VALUES or characters > MAX_CHARACTERS:
        raise document.error(
            ("expand",),
            f"gives more than {MAX_EXPANDED_VALUES:,} values or {MAX_CHARACTERS:,} characters in all.",
        )


def _choices(document: Document, variable: str, values: object) -> list[tuple[str, Document]]:
    if values and isinstance(values, list) and all(isinstance(value, str | int | float) for value in values):
        return [(str(value), Document({}, {})) for value in values]
    if values and isinstance(values, dict) and all(isinstance(keys, dict | None) for keys in values.values()):
        return [(value, document.part("expand", variable, value)) for value in values]
    raise document.error(
        ("expand", variable), "expected a list of values, or each value with the keys that differ for it."
    )


def _substitute(data: object, key: Key, values: Mapping[str, str], document: Document) -> Any:
    def value_of(match: re.Match[str]) -> str:
        if match[1] not in values:
            raise document.error(key, unknown_name("variable", match[1], values))
        return values[match[1]].replace("-", "_") if key in (("task",), ("group",)) else values[match[1]]

    if isinstance(data, str):
        return _VARIABLE.sub(value_of, data)
    if isinstance(data, list):
        return [_substitute(item, (*key, index), values, document) for index, item in enumerate(data)]
    if isinstance(data, dict):
        return {name: _substitute(item, (*key, name), values, document) for name, item in data.items()}
    return data
