"""The official readers of short answers. They keep their scorers' slips, since published figures rest on them."""

import re

from vl_harness_builtin.parsers.vqa_form import normalised
from vl_tasks.types import Frame, Parsed

_FRAMING = re.compile(r"</?s>|<pad>")
_YES = re.compile(r"\byes\b", re.IGNORECASE)


def verbatim(text: str, frame: Frame, trim_start: bool = False) -> Parsed:
    """The whole answer with its outer spaces, for scorers that count them."""
    return Parsed(text=_written(text, trim_start))


def pope(text: str, frame: Frame) -> Parsed:
    """POPE's rule: no if the first sentence has the word No, no or not, and otherwise yes."""
    sentence = _written(text, trim_start=False).partition(".")[0]
    if {"No", "no", "not"}.intersection(sentence.replace(",", "").split(" ")):
        return Parsed(text="no")
    return Parsed(text="yes", is_fallback=not _YES.search(sentence))


def mme(text: str, frame: Frame, trim_start: bool = False) -> Parsed:
    """MME's rule: yes or no, if the first four characters contain it."""
    start = _written(text, trim_start).lower()[:4]
    return Parsed(text=next((word for word in ("yes", "no") if word in start), None))


def lone_yes_no(text: str, frame: Frame) -> Parsed:
    """VLMEvalKit's rule: yes or no, if the text has one of these words and not the other."""
    found = {"yes", "no"}.intersection(normalised(_written(text, trim_start=False)).split())
    return Parsed(text=found.pop() if len(found) == 1 else None)


def _written(text: str, trim_start: bool) -> str:
    """The text without the tokens that start, end and pad a sequence."""
    text = _FRAMING.sub("", text)
    return text.lstrip() if trim_start else text
