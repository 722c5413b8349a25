"""The official readers of MMMU's and MMMU-Pro's choice questions, without their random guess.

Their oddities are kept, since each moves published figures. The rules are those of MMMU-Benchmark/MMMU at bb0b95a:
`mmmu/utils/eval_utils.py` and `mmmu-pro/evaluate.py`.
"""

from collections.abc import Sequence

from vl_tasks.types import Frame, Parsed

_OUTER_MARKS = ",.!?;:'"
_MOST_WORDS_OF_A_TERSE_ANSWER = 5

_Form = tuple[str, str]
"""How a letter is written to count as named, and how it is written where its place in the text is looked up."""

_MMMU_FORMS: Sequence[_Form] = (("({})", "({})"), (" {} ", " {} "))
_MMMU_PRO_FORMS: Sequence[_Form] = (("({})", "({})"), ("{} ", " {} "), ("{}.", " {} "))


def mmmu(text: str, frame: Frame, choices: str = "ABCD", options: Sequence[str] = ()) -> Parsed:
    """MMMU's rule: the last letter in brackets, else the last between spaces, else the option quoted last."""
    if not choices:  # an open question, whose whole answer is matched
        return Parsed(text=text)
    return Parsed(text=_last_named(text, choices, options, _MMMU_FORMS))


def mmmu_pro(text: str, frame: Frame, choices: str = "ABCD", options: Sequence[str] = ()) -> Parsed:
    """MMMU-Pro's rule: the only letter after the last "Answer:", even inside a word; else much as MMMU's."""
    if not choices:  # an open question, whose whole answer is matched
        return Parsed(text=text)
    _, marker, tail = text.rpartition("Answer:")
    named = [letter for letter in choices if letter in tail]
    if marker and len(named) == 1:
        return Parsed(text=named[0])
    return Parsed(text=_last_named(text, choices, options, _MMMU_PRO_FORMS))


def padded(text: str, marks: str) -> str:
    """The text between two spaces, trimmed of one mark after another: `B.,` loses both marks, and `B,.` one."""
    for mark in marks:
        text = text.strip(mark)
    return f" {text} "


def _last_named(text: str, letters: str, options: Sequence[str], forms: Sequence[_Form]) -> str | None:
    """The first form that occurs decides. Of letters in the same place, or in none, the earliest option wins."""
    text = padded(text, _OUTER_MARKS)
    for naming, placing in forms:
        places = {each: text.rfind(placing.format(each)) for each in letters if naming.format(each) in text}
        if places:
            return max(places, key=places.__getitem__)
    if len(text.split()) <= _MOST_WORDS_OF_A_TERSE_ANSWER:
        return None
    # A search for the last place can take quadratic time, and one for the first cannot.
    backwards = text.lower()[::-1]
    places = {}
    for letter, option in zip(letters, options, strict=False):
        quote = option.lower()
        if (distance := backwards.find(quote[::-1])) >= 0:
            places[letter] = len(backwards) - distance - len(quote)
    return max(places, key=places.__getitem__, default=None)
