"""How the open questions among multiple-choice ones are matched with their true answers."""

from collections.abc import Callable

from vl_harness_builtin.parsers import mmmu_open
from vl_tasks.kind import from_json_text


def _is_exact(prediction: str, gold: str | list[str]) -> bool:
    """Equal to a true answer, but for case, surrounding space and final full stops."""
    return _plain(prediction) in map(_plain, _alternatives(gold))


def _is_right_in_realworldqa(prediction: str, gold: str | list[str]) -> bool:
    """As `exact`, but a true answer keeps its final full stops, as it does in lmms-eval."""
    return _plain(prediction) in (each.strip().lower() for each in _alternatives(gold))


def _is_right_in_mmmu(prediction: str, gold: str | list[str]) -> bool:
    return mmmu_open.is_right(prediction, _alternatives(gold))


def _alternatives(gold: str | list[str]) -> list[str]:
    """A list of texts may be written as text, as in `['24/7', '3.429']`. The text `[0, 1]` is one answer."""
    items = from_json_text(gold)
    if items and isinstance(items, list) and all(isinstance(each, str) for each in items):
        return items
    return [str(gold)]


def _plain(text: str) -> str:
    return text.strip().lower().rstrip(".")


OPEN_MATCHES: dict[str, Callable[[str, str | list[str]], bool]] = {
    "exact": _is_exact,
    "mmmu": _is_right_in_mmmu,
    "realworldqa": _is_right_in_realworldqa,
}
"""The values of the key `open_match`."""
