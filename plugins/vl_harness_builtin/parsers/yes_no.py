"""Reads whether a text answers yes or no. It never guesses."""

import re
from functools import partial

from vl_harness_builtin.parsers import prose
from vl_tasks.types import Frame, Parsed

_compiled = partial(re.compile, flags=re.IGNORECASE | re.MULTILINE)

_CLAUSE_END = r"(?=[.,;:!)\]|\u2013\u2014]|'(?!\w)| ?-(?!\w)| [\u2013\u2014|]|$)"
# "No" before a noun, as in "no doubt" or "no other colour", is not the answer. Before these words it is.
_NO_NOUN = (
    "it|its|theres?|this|that|these|those|the|an?|he|she|they|i|we|you|not|because|since|as|but|based|in"
    "|for|from|according|although|however|here|only|just|none|nothing|nobody|sir|sorry|unfortunately"
    r"|given the|(?:explanation|reason|reasoning)(?=:)|0\.[0-9]+$"
)
_EMOJI = r"[\u2600-\u27bf\U0001f300-\U0001faff]"
_ANSWER_WORD = (
    rf"(?P<word>yes\b(?!-\w| ?\?)"
    rf"|no(?:{_CLAUSE_END}|(?= \(| ?/| [^\w\s]|{_EMOJI}| (?:{_NO_NOUN}|or|and)\b)))"
)
_OPTION_LETTER = r"(?:(?:option )?\(?[A-Z][).:] ?|[A-Z] (?=\())?"

_STATED = _compiled(rf"{prose.STATEMENT}(?:a (?:\w+ )?)?{_OPTION_LETTER}[('\[]?{_ANSWER_WORD}")
_OPENING = _compiled(rf"\W{{0,5}}{_OPTION_LETTER}{_ANSWER_WORD}")
_LINE_OPENING = _compiled(rf"^{_OPTION_LETTER}(?P<word>yes|no){_CLAUSE_END}")
_CLAUSE_ENDING = _compiled(rf"\b(?P<word>yes|no)(?:{_CLAUSE_END}|(?= ?/| or\b| and (?:yes|no)\b))")
_RIVAL = _compiled(
    r"[')]?(?:,? (?:or|and) | ?/ ?)[('\[]?(?:maybe )?(?:yes|no)(?:\b(?! \w)| (?:answer|question))"
)
_BOTH = _compiled(r"(?:yes,? no|no,? yes)\.?")
_ECHOED_CHOICE = _compiled(r"^(?:answer (?:with )?)?\(?yes(?: or | ?/ ?)no\)?:")
_RETRACTION = _compiled(r"\b(?:actually|wait|on second thoughts?|correction)[,:.]? (?:yes|no)(?:[.,!]|$)")
_NEGATION = _compiled(r"\b(?:not|cannot|neither|nor|unable|than)\b|n't\b")


def yes_no(text: str, frame: Frame) -> Parsed:
    """yes or no: the last one stated as the answer, or else the first word, or the only one to end a clause."""
    text = _ECHOED_CHOICE.sub("Answer:", prose.without_markup(text))
    return Parsed(text=_read(prose.before_next_turn(text)) or _read(text))


def _read(text: str) -> str | None:
    if _BOTH.fullmatch(text):
        return None
    if stated := list(prose.assertions(_STATED, text)):
        deciding, others = stated[-1], []
    elif opening := _OPENING.match(text):
        deciding, others = opening, list(_LINE_OPENING.finditer(text))
    elif others := [each for each in prose.assertions(_CLAUSE_ENDING, text) if not _is_negated(text, each)]:
        deciding = others[-1]
    else:
        return None
    words = {match["word"].lower() for match in (deciding, *others)}
    if len(words) > 1 or _RIVAL.match(text, deciding.end()) or _RETRACTION.search(text, deciding.end()):
        return None
    return words.pop()


def _is_negated(text: str, match: re.Match[str]) -> bool:
    """As in "I cannot say yes"."""
    return bool(_NEGATION.search(prose.clause_before(text, match.start())))
