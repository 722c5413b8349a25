"""How the open questions among multiple-choice ones are matched with their true answers."""

from collections.abc import Callable


def _is_exact(prediction: str, gold: str | list[str]) -> bool:
    """Equal to a true answer, but for case, surrounding space and final full stops."""
    golds = [gold] if isinstance(gold, str) else gold
    return _plain(prediction) in map(_plain, golds)


def _plain(text: str) -> str:
    return text.strip().lower().rstrip(".")


OPEN_MATCHES: dict[str, Callable[[str, str | list[str]], bool]] = {"exact": _is_exact}
"""The values of the key `open_match`."""
