"""The normal form of an answer in VQA's official evaluator, with its slips."""

import re
from functools import lru_cache

_THOUSANDS = re.compile("[0-9],[0-9]")
_PERIOD = re.compile(r"\.(?![0-9])")
_PERIOD_BEFORE_NO_DIGIT_OF_ANY_SCRIPT = re.compile(r"\.(?!\d)")
_MARKS = ';/[]"{}()=+\\_-><@`,?!'
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten"
_DIGITS = {word: str(value) for value, word in enumerate(_NUMBER_WORDS.split())} | {"none": "0"}
_ARTICLES = ("a", "an", "the")
_STEMS_BY_ENDING = {
    "n't": "ai are ca could did does do had has have is might must need ought sha should was were wo would",
    "n't've": "could had might should would",
    "'d": "he how it someone something there they where who you",
    "'d've": "he it she somebody someone something there they we who y'all you",
    "'ll": "how it somebody someone something they what who why y'all you",
    "'re": "there they what why you",
    "'s": "he how somebody someone that there what when where who why",
    "'ve": "could might must not should they we what where who would you",
    "": "'ow's'at 'twas ma'am o'clock y'all",
}
# A contraction that lacks one apostrophe gets it back. The official table has one entry backwards.
_CONTRACTIONS = {
    word[:index] + word[index + 1 :]: word
    for ending, stems in _STEMS_BY_ENDING.items()
    for word in (stem + ending for stem in stems.split())
    for index, character in enumerate(word)
    if character == "'"
} | {"somebody'd": "somebodyd"}
_SPELLINGS = _DIGITS | _CONTRACTIONS
# VizWiz's table has curly apostrophes in all but these.
_STRAIGHT_IN_VIZWIZ = ("aint", "arent", "cant", "couldnt", "couldve", "weve", "wheres", "whove")
_CURLY = str.maketrans("'", "\u2019")
_VIZWIZ_SPELLINGS = {
    word.translate(_CURLY): spelling if word in _STRAIGHT_IN_VIZWIZ else spelling.translate(_CURLY)
    for word, spelling in _SPELLINGS.items()
}


def trimmed(answer: str) -> str:
    """The answer on one line, without outer spaces."""
    return answer.replace("\n", " ").replace("\t", " ").strip()


@lru_cache(maxsize=1 << 13)
def normalised(answer: str, knows_all_digits: bool = False) -> str:
    """The official evaluator's normal form of an answer. Its ports to Python 3 know the digits of every script."""
    return " ".join([_SPELLINGS.get(word, word) for word in _words(answer, knows_all_digits)])


def vizwiz_form(answer: str) -> str:
    """The same in VizWiz's evaluator, where "dont" gets a curly apostrophe and so is not "don't"."""
    return " ".join([_VIZWIZ_SPELLINGS.get(word, word) for word in _words(answer, knows_all_digits=False)])


def _words(answer: str, knows_all_digits: bool) -> list[str]:
    text = original = trimmed(answer)
    for mark in _MARKS:
        if mark in original:
            is_dropped = f"{mark} " in original or f" {mark}" in original or _THOUSANDS.search(original)
            text = text.replace(mark, "" if is_dropped else " ")
    period = _PERIOD_BEFORE_NO_DIGIT_OF_ANY_SCRIPT if knows_all_digits else _PERIOD
    # The evaluator passes a flag, of value 32, as the count.
    words = period.sub("", text, count=32).lower().split()
    return [word for word in words if word not in _ARTICLES]
