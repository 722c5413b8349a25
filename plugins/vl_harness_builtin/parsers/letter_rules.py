"""The fixed rules by which benchmarks' own scorers read a letter, with their slips and without their guesses."""

import re
import string
from collections.abc import Sequence

from vl_harness_builtin.parsers.prose import unframed
from vl_tasks.types import Frame, Parsed

NONE_OF_THEM = "Z"
"""What VLMEvalKit and its judge write for an answer that chooses no option."""

_MMSTAR = re.compile(r"(?:\(|option |the answer is )?(.)")
_OPENING_LETTER = re.compile(r"([A-E])(?:\Z|\. )")
_STATED_LETTER = re.compile(r"The answer is ([A-Z]).")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)

_REFUSALS = (
    "Sorry, I can't help with images of people yet.",
    "I can't process this file.",
    "I'm sorry, but without the image provided",
    "Cannot determine the answer",
)
_MARKS_AS_SPACES = str.maketrans(dict.fromkeys(".()[],:;!*#{}", " "))
# With no end of the word, so "the answer is clearly B" gives C.
_ANSWER_IS = re.compile(r"answer\s++is\s++\**+([A-D])", re.IGNORECASE)
_LAST_WORDS = 4


def _if_offered(letter: str | None, choices: str) -> Parsed:
    return Parsed(text=letter if letter in list(choices) else None)


def mmstar(text: str, frame: Frame, choices: str = "ABCD") -> Parsed:
    """MMStar's rule: the first character in either case, or that after a leading "(", "option" or "the answer is"."""
    if not choices:  # an open question, whose whole answer is matched
        return Parsed(text=unframed(text))
    found = _MMSTAR.match(unframed(text).lower().replace("\n", " "))
    return _if_offered(found[1].upper() if found else None, choices)


def scienceqa(text: str, frame: Frame, choices: str = "ABCDE") -> Parsed:
    """LLaVA's rule for ScienceQA: a bare letter, a start such as "B. ", or the only "The answer is B."."""
    if not choices:  # an open question, whose whole answer is matched
        return Parsed(text=unframed(text))
    text = unframed(text)
    if opening := _OPENING_LETTER.match(text):
        return _if_offered(opening[1], choices)
    stated = _STATED_LETTER.findall(text)
    return _if_offered(stated[0] if len(stated) == 1 else None, choices)


def ai2d(text: str, frame: Frame, choices: str = "ABCD") -> Parsed:
    """lmms-eval's rule for AI2D: a start such as "B.", or a letter alone in either case, without its punctuation."""
    if not choices:  # an open question, whose whole answer is matched
        return Parsed(text=unframed(text))
    text = unframed(text)
    letter = text[0] if re.match(r"[A-Z]\.", text) else text.translate(_NO_PUNCTUATION).upper()
    return _if_offered(letter, choices)


def videomme(text: str, frame: Frame, choices: str = "ABCD") -> Parsed:
    """Video-MME's rule: the first capital that is an option's letter, also inside a word other than "Answer:"."""
    if not choices:  # an open question, whose whole answer is matched
        return Parsed(text=unframed(text))
    text = text.replace("Answer:", "")
    return Parsed(text=next((character for character in text if character in choices), None))


def vlmevalkit(text: str, frame: Frame, choices: str = "ABCD", options: Sequence[str] = ()) -> Parsed:
    """VLMEvalKit's rule, and MMBench's: the only letter, if near the end; "answer is B"; or the only option's text."""
    if not choices:  # an open question, whose whole answer is matched
        return Parsed(text=unframed(text))
    text = unframed(text)
    return Parsed(text=_by_letter(text, choices) or _by_text(text, choices, options))


def _by_letter(text: str, choices: str) -> str | None:
    if any(refusal in text for refusal in _REFUSALS):
        return NONE_OF_THEM
    words = text.translate(_MARKS_AS_SPACES).split()
    named = [letter for letter in choices if letter in words]
    if len(named) == 1 and named[0] not in words[:-_LAST_WORDS]:
        return named[0]
    if not named and NONE_OF_THEM in words:
        return NONE_OF_THEM
    stated = _ANSWER_IS.search(text)
    return _if_offered(stated[1].upper(), choices).text if stated else None


def _by_text(text: str, choices: str, options: Sequence[str]) -> str | None:
    text = text.lower()
    if len(text) > 2 * sum(map(len, options)):
        return None
    quoted = [letter for letter, option in zip(choices, options, strict=False) if option.lower() in text]
    return quoted[0] if len(quoted) == 1 else None
