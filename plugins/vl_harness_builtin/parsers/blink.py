"""The rules of BLINK's official reader (`eval/test_benchmark.py` of zeyofu/BLINK_Benchmark at 2d6a779)."""

from vl_harness_builtin.parsers.prose import unframed
from vl_tasks.types import Frame, Parsed

_BARE = {form: letter for letter in "ABCDE" for form in (letter, f"({letter})")}


def blink(text: str, frame: Frame, choices: str = "ABCD") -> Parsed:
    """BLINK's rule: a bare X or (X), or else the only word (X) of the last paragraph or of the whole text.

    The protocol gives any other text to a grader. A bare letter up to E is read even if it names no option.
    """
    if not choices:  # an open question, whose whole answer is matched
        return Parsed(text=unframed(text))
    if text in _BARE:
        return Parsed(text=_BARE[text])
    for passage in (text.split("\n\n")[-1], text):
        words = set(passage.split())
        named = [letter for letter in choices if f"({letter})" in words]
        if len(named) == 1:
            return Parsed(text=named[0])
    return Parsed()
