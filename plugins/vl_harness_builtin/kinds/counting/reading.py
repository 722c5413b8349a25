"""Reads the count that an answer in English gives, and what a question asks to count."""

import re

from vl_harness_builtin.parsers.prose import IS, STATEMENT, before_next_turn, without_markup

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_ONES = "|".join(_SMALL.split()[1:10])
_WORDS = rf"(?:{_TENS.replace(' ', '|')})(?:[- ](?:{_ONES}))?|{_SMALL.replace(' ', '|')}"

# It also finds what is no count, such as 2.5 or "a dozen", so that no part of that is taken for one.
_NUMBER = re.compile(
    rf"(?<!\w)(?:[-\u2212.]?[0-9]++(?>(?:[.,/][0-9]++)*)|{_WORDS}|hundreds?|thousands?|millions?|dozens?)(?!\w)",
    re.IGNORECASE,
)
_DIGITS = re.compile(r"([0-9]{1,9}|[0-9]{1,3}(?:,[0-9]{3}){1,2})(?:\.0+)?")
_PRONOUN = re.compile(
    r"\b(?:each|every|the|this|that|which|no|any) one\b|\bone (?:another|of)\b", re.IGNORECASE
)
_STATED = re.compile(
    rf"{STATEMENT}|(?i:\btotal(?: count| number)?(?: of| {IS}| ?[:=]) ?"
    r"|\bin total,? (?:there (?:are|is)|I (?:see|count)) )",
    re.MULTILINE,
)
_TOTAL_AFTER = re.compile(
    rf"(?: (?!(?:{_WORDS})\b)[a-z]{{1,20}}){{0,3}} total(?=[.!:]|$)", re.IGNORECASE | re.MULTILINE
)
_JOINED = re.compile(r"(?:\b(?:and|or|to|plus) |[-\u2013+] ?)$", re.IGNORECASE)
_BOUND_BEFORE = re.compile(
    r"(?:\b(?:not|than|least|most|over|under|up to)|n't|[<>\u2264\u2265]) ?$", re.IGNORECASE
)
_BOUND_AFTER = re.compile(r"\+| or (?:more|fewer|less)\b", re.IGNORECASE)
_GOES_ON = re.compile(r" ?(?:[-\u2013+x\u00d7]|or|to|and)? ?", re.IGNORECASE)
_QUESTION = re.compile(
    r"\bhow many (.{1,200}?)"
    r"(?: (?:are|is|were|do|does|did|can(?= you| be)|appear|(?:in|on) (?:the|this) (?:image|picture|photo))\b|\?|$)",
    re.IGNORECASE | re.MULTILINE,
)


def count_in(answer: str) -> int | None:
    """The last number stated as the answer or the total, or else the only one. A range or a bound is no count."""
    text = without_markup(answer)
    text = _PRONOUN.sub("it", before_next_turn(text) or text)
    if text.rstrip(".").casefold() == "none":
        return 0
    numbers = _stated_numbers(text)[-1:] or _NUMBER.finditer(text)
    counts = {_value(number) if _stands_alone(number, text) else None for number in numbers}
    return counts.pop() if len(counts) == 1 else None


def _stated_numbers(text: str) -> list[re.Match[str]]:
    """Those after words such as "answer is" or "total:", or else those before "in total"."""
    before_total, taken = [], set()
    for number in _NUMBER.finditer(text):
        is_part = _JOINED.search(text, max(0, number.start() - 6), number.start())  # as in "6 or 7 in total"
        if not is_part and (tail := _TOTAL_AFTER.match(text, number.end())):
            taken.add(tail.end() - len("total"))  # what follows "7 in total:" is only a part of the 7
            if tail[0].casefold().endswith(" in total"):
                before_total.append(number)
    leads = (lead for lead in _STATED.finditer(text) if lead.start() not in taken)
    return [found for lead in leads if (found := _NUMBER.match(text, lead.end()))] or before_total


def _stands_alone(number: re.Match[str], text: str) -> bool:
    start, end = number.span()
    if _BOUND_BEFORE.search(text, max(0, start - 10), start) or _BOUND_AFTER.match(text, end):
        return False
    link = _GOES_ON.match(text, end)
    return not (link and _NUMBER.match(text, link.end()))


def _value(number: re.Match[str]) -> int | None:
    if digits := _DIGITS.fullmatch(number[0]):
        return int(digits[1].replace(",", ""))
    words = re.split("[- ]", number[0].casefold())
    return sum(_VALUES[word] for word in words) if all(word in _VALUES for word in words) else None


def things_in(question: str) -> str | None:
    """The "wine glasses" of "How many wine glasses are there?", if the question has that form."""
    found = _QUESTION.search(question)
    return found[1].strip() if found else None
