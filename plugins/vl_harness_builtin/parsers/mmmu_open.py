"""MMMU's official rule for its open questions (`mmmu/utils/eval_utils.py` of MMMU-Benchmark/MMMU at bb0b95a)."""

import re
from collections.abc import Iterable, Iterator

_CUES = ("could be ", "so ", "is ", "thus ", "therefore ", "final ", "answer ", "result ")
_LONE_MARKS = frozenset(":,.!?;'")
# Each is searched for on its own, so "1,200" gives 1200 and also 200. A run of digits is tried only from its
# start, which finds the same numbers in linear time.
_NUMBER_FORMS = (
    re.compile(r"-?\b\d{1,3}(?:,\d{3})+\b"),
    re.compile(r"-?(?<!\d)\d++(?:\.\d++)?[eE][+-]?\d++"),
    re.compile(r"-?(?:(?<!\d)\d++(?:\.\d++|\b)|\.\d++)(?!,|[eE][+-]?\d)"),
)


def is_right(text: str, answers: Iterable[str]) -> bool:
    """Whether a conclusion of the text has one of the answers: a number to two places, or a text as a part."""
    conclusions = _conclusions(text)
    numerals = [numeral for each in conclusions for form in _NUMBER_FORMS for numeral in form.findall(each)]
    said_numbers, said_texts = _numbers_and_texts([*conclusions, *numerals])
    true_numbers, true_texts = _numbers_and_texts(answers)
    if said_numbers & true_numbers:
        return True
    return any(true in said for true in true_texts for said in said_texts)


def _conclusions(text: str) -> list[str]:
    """What follows a cue such as "is" in each line, or else the whole text."""
    text = text.strip().strip(".").lower()
    *lines, last_line = text.split("\n")
    tails = [_shortest_tail(line, _CUES) for line in lines] + [_shortest_tail(last_line, (*_CUES, "="))]
    return [tail for tail in tails if tail and tail not in _LONE_MARKS] or [text]


def _shortest_tail(line: str, cues: Iterable[str]) -> str:
    """A cue that ends the line cancels the cues that are listed before it, as it does officially."""
    shortest = ""
    for tail in _tails(line, cues):
        if not shortest or len(tail) < len(shortest):
            shortest = tail
    return shortest


def _tails(line: str, cues: Iterable[str]) -> Iterator[str]:
    for cue in cues:
        _, found, tail = line.rpartition(cue)
        if found:
            yield tail.strip()


def _numbers_and_texts(pieces: Iterable[str]) -> tuple[set[float], set[str]]:
    """The pieces that are numbers, and the rest. A lone character needs a space beside it to be found."""
    numbers: set[float] = set()
    texts: set[str] = set()
    for piece in map(str.strip, pieces):
        try:
            numbers.add(round(float(piece.replace(",", "")), 2))
        except ValueError:
            text = piece.lower()
            texts.update([f" {text}", f"{text} "] if len(text) == 1 else [text])
    return numbers, texts
