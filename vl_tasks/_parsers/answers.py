"""General parsers for text answers. One that finds no answer, or several, gives none: it never guesses."""

import json
import re
from typing import Any

from vl_tasks._parsers.base import Frame, Parsed

_FRAMING = re.compile(r"</?s>|<pad>")
_MAX_JSON_STARTS = 200


def _plain(text: str) -> str:
    return _FRAMING.sub("", text).strip()


def regex(text: str, frame: Frame, pattern: str, last: bool = False) -> Parsed:
    """The first group of the first (or `last`) match of `pattern`, or the whole match if it has no group."""
    try:
        matches = list(re.finditer(pattern, _plain(text)))
    except (re.error, TypeError) as error:
        raise ValueError(f"the pattern is not a regular expression: {error}") from error
    if not matches:
        return Parsed()
    match = matches[-1 if last else 0]
    return Parsed(text=match[1] if match.re.groups else match[0])


def multiple_choice(text: str, frame: Frame, choices: str = "ABCD") -> Parsed:
    """The letter of the chosen option: after "answer is", at the start, or alone in brackets."""
    if not (isinstance(choices, str) and choices.isalnum()):
        raise ValueError("choices must be the options' letters, as in ABCD")
    text, letter = _plain(text).replace("*", ""), f"([{choices}])"
    if bare := re.fullmatch(rf"\W{{0,3}}{letter}\W{{0,3}}", text, re.IGNORECASE):
        return Parsed(text=next(each for each in choices if each.casefold() == bare[1].casefold()))
    alone = r"(?![\w'])(?!\W{0,3}(?:or|and)\b|\)?[,/] ?\(?[A-Z]\b)"
    rules = (
        # Without a bracket, "A" and "I" before a word are English, not options.
        rf"(?i:answer|option|choice)(?i: is)?:?\s{{1,3}}\(?(?![AI] [a-z]){letter}{alone}",
        rf"^\(?{letter}{alone}(?:[).:]|\n)",
        rf"\({letter}\)",
    )
    for rule in rules:
        if found := set(re.findall(rule, text)):
            return Parsed(text=found.pop() if len(found) == 1 else None)
    return Parsed()


def yes_no(text: str, frame: Frame) -> Parsed:
    """yes or no: the first word, or else the only one of the two that ends a clause."""
    text = _plain(text).lower()
    if first := re.match(r"\W*(yes|no)\b(?! ?(?:or\b|and no\b|/| one\b| idea\b))", text):
        return Parsed(text=first[1])
    found = set(re.findall(r"\b(yes|no)\b(?=[.,;!?*\"']|$| ?(?:or\b|/))", text))
    return Parsed(text=found.pop() if len(found) == 1 else None)


def json_field(text: str, frame: Frame, field: str = "answer") -> Parsed:
    """The value of `field` (a dotted path) in the first JSON object that has it."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    for _, start in zip(range(_MAX_JSON_STARTS), re.finditer(r"\{", text), strict=False):
        try:
            value: Any = decoder.raw_decode(text, start.start())[0]
            for step in str(field).split("."):
                value = value[int(step)] if isinstance(value, list) else value[step]
        except (ValueError, LookupError, TypeError, RecursionError):
            continue
        return Parsed(
            text=json.dumps(value) if isinstance(value, bool) else value if isinstance(value, str) else None
        )
    return Parsed()
