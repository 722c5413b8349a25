"""Where a model's reasoning ends and its answer starts."""

import re
from collections.abc import Iterable, Sequence

OPENING, CLOSING = "<think>", "</think>"

# After the common pair: what prompts often ask for, then Gemini's, Kimi-VL's and Mistral's.
_OPENINGS = (OPENING, "<thinking>", "<thought>", "\u25c1think\u25b7", "[THINK]")
_CLOSINGS = (CLOSING, "</thinking>", "</thought>", "\u25c1/think\u25b7", "[/THINK]")
_ANY_OPENING = re.compile("|".join(map(re.escape, _OPENINGS)))
_ANY_CLOSING = re.compile(rf"(?:{'|'.join(map(re.escape, _CLOSINGS))})\s*")


def answer_start(text: str) -> int | None:
    """The position after all reasoning, or `None` if the text ends inside its reasoning."""
    start = max((closing.end() for closing in _ANY_CLOSING.finditer(text)), default=0)
    return None if _ANY_OPENING.search(text, start) else start


def without_reasoning(text: str) -> str:
    """The answer alone. It is empty if the text ends inside its reasoning."""
    start = answer_start(text)
    return "" if start is None else text[start:]


def closes_reasoning(text: str) -> bool:
    return bool(_ANY_CLOSING.search(text))


def template_opens_reasoning(texts: Iterable[str]) -> bool:
    """Whether a model's texts start inside a block, as shown by one that closes a block it never opened."""
    return any(closes_reasoning(text) and not _ANY_OPENING.search(text) for text in texts)


def before_any(stops: Sequence[str], text: str) -> str:
    """The text up to the first stop string in its answer. One inside the reasoning stops nothing."""
    start = answer_start(text)
    if start is None:
        return text
    positions = (text.find(stop, start) for stop in stops if stop)
    return text[: min((position for position in positions if position >= 0), default=None)]
