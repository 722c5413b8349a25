"""Reads the scores in a saved output."""

from collections.abc import Mapping

from vl_tasks.errors import excerpt
from vl_tasks.kind import as_number


def as_scores(value: object, count: int, of_what: str) -> list[float]:
    """A list of so many finite numbers. Raises `ValueError` for anything else."""
    if not (isinstance(value, list) and len(value) == count):
        raise ValueError(f"expected a list of {count} scores for {of_what}, not {excerpt(value)}")
    return list(map(as_number, value))


def with_keys(output: object, *keys: str) -> Mapping[str, object]:
    """A mapping that has these keys. Raises `ValueError` for anything else."""
    if not (isinstance(output, Mapping) and output.keys() >= set(keys)):
        raise ValueError(f"expected an object with the keys {', '.join(keys)}, not {excerpt(output)}")
    return output
