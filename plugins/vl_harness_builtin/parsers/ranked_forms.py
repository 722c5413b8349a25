"""The rule of lmms-eval's general reader of a letter (`tasks/_task_utils/mcq_extract.py` of release 0.7.3).

It ranks the forms in which a letter can be written. RealWorldQA, which has no official scorer, is read by it.
"""

from collections.abc import Iterator

from vl_harness_builtin.parsers.mmmu import padded
from vl_tasks.types import Frame, Parsed

_OUTER_MARKS = ",.!?;:'\""
_SUBJECTS = (
    *("answer", "correct answer", "best answer"),
    *("choice", "correct choice"),
    *("correct option", "best option"),
)
# Only the first place of each counts, so "the answer is" adds something to "answer is".
_PHRASES = (
    *(f"{article}{subject} is" for subject in _SUBJECTS for article in ("", "the ")),
    *("my answer is", "my choice is", "i choose", "i select", "i pick"),
    *("答案是", "答案为", "选", "答えは", "정답은", "답은", "답:", "옵션"),
)
_FORMS = ("({})", "{}.", "{}:", "{})", "{} ", "{}")


def lmms_eval(text: str, frame: Frame, choices: str = "ABCD") -> Parsed:
    """The general rule of lmms-eval: the letter in the best form, so that "A dog is shown" is A."""
    if not choices:  # an open question, whose whole answer is matched
        return Parsed(text=text)
    return Parsed(text=_best_letter(text, choices))


def _best_letter(text: str, letters: str) -> str | None:
    """A lone letter that starts the text, else one that ends it, else the last letter in the best form."""
    text = padded(text.strip(), _OUTER_MARKS)
    core = text.strip()
    if not core:
        return None
    if core[0] in letters and not core[1:2].isalpha():
        return core[0]
    if core[-1] in letters and not core[-2:-1].isalpha():
        return core[-1]
    for places in _places_by_rank(text, letters):
        place, letter = max(places, default=(-1, ""))
        if place >= 0:
            return letter
    return None


def _places_by_rank(text: str, letters: str) -> Iterator[list[tuple[int, str]]]:
    """For each form, best first: where each letter has it, or -1. After a phrase, any capital counts."""
    lowered = text.lower()
    ends = [lowered.index(phrase) + len(phrase) for phrase in _PHRASES if phrase in lowered]
    yield [(text.find(letter, end), letter) for end in ends for letter in letters]
    for form in _FORMS:
        yield [(text.rfind(form.format(letter)), letter) for letter in letters]
