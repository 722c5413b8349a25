"""Where a model's reasoning ends and its answer starts."""

import re
from collections.abc import Iterable, Sequence

OPENING, CLOSING = "<think>", "</think>"

_TAGS = {
    OPENING: CLOSING,
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<THINK>": "</THINK>",
    "<Think>": "</Think>",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",  # Kimi-VL
    "[THINK]": "[/THINK]",  # Mistral
    "<seed:think>": "</seed:think>",  # Seed
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command A
    "<|begin_of_thought|>": "<|end_of_thought|>",  # Sky-T1, OpenThinker
    "<|channel>thought": "<channel|>",  # Gemma
}
_ANY_OPENING = re.compile("|".join(map(re.escape, _TAGS)))
_ANY_CLOSING = re.compile(rf"(?:{'|'.join(map(re.escape, _TAGS.values()))})\s*")
# Prompts also ask for this block after the answer, so it counts only at the start.
_LEADING_BLOCK = re.compile(r"\s*+<reasoning>(?:.*?(?P<closing></reasoning>\s*))?", re.DOTALL)
_TAG_IN_PATTERN = re.compile(r"(?:think(?:ing)?|thought|reasoning|channel)\)?\\*[>\]|\u25b7]", re.IGNORECASE)


def has_tag(text: str) -> bool:
    """Whether a text may hold reasoning. It is a quick test, for the many answers that plainly do not."""
    return "<" in text or "THINK]" in text or "\u25c1" in text


def answer_start(text: str) -> int | None:
    """The position after all reasoning, or `None` if the text ends inside its reasoning."""
    if not has_tag(text):
        return 0
    start = max((closing.end() for closing in _ANY_CLOSING.finditer(text)), default=0)
    if block := _LEADING_BLOCK.match(text, start):
        return block.end() if block["closing"] else None
    return None if _ANY_OPENING.search(text, start) else start


def without_reasoning(text: str) -> str:
    """The answer alone. It is empty if the text ends inside its reasoning."""
    start = answer_start(text)
    return "" if start is None else text[start:]


def closes_reasoning(text: str) -> bool:
    """Whether the text has a tag that ends reasoning."""
    return has_tag(text) and bool(_ANY_CLOSING.search(text))


def names_a_tag(pattern: str) -> bool:
    """Whether a regular expression looks for the start or end of the reasoning itself."""
    return bool(_TAG_IN_PATTERN.search(pattern))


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
