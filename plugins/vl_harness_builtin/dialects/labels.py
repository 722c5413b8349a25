"""Finds the label of each box or polygon in a chat model's answer, in time linear in its length."""

import re
from collections.abc import Iterator, Sequence

from vl_harness_builtin.dialects import structures

_TAGGED = re.compile(r"(?:<ref>|<\|object_ref_start\|>|<phrase>)([^<]*)<")
_ECHO = re.compile(rf"""{_TAGGED.pattern}(?=[/|])|["']label["']\s?:{structures.QUOTED.pattern}""")
_TOUCHES_ITS_LIST = re.compile(r"\w\[+$")
_MARKUP = re.compile(r"<[^<>\s]*>|```[a-z]*|\\[a-z]+")
_NAME_BOUNDARY = re.compile(r"[\n;,:\[\]{}=|\u3001\u3002\uff0c\uff1a\uff1b]|(?<=\w\w)\. ")
_DECORATION = " \t\r*_`#\"'-\u2013\u2014\u2022>.\\$"
_LEADING_WORDS = re.compile(r"^(?:[0-9]{1,4}[.)] |(?:and|or)\b)")
_TRAILING_WORDS = re.compile(r"(?:(?:^| )(?:is|are|located|at)){1,3}$")
_TRAILING_SCORE = re.compile(r" \(?(?:0?\.[0-9]{1,9}|1\.0{1,9}|[0-9]{1,3}%)\)?$")
_LABEL_FIELD = re.compile(
    rf"\b(?:{'|'.join(structures.LABEL_KEYS)})\*{{0,2}}[:=]([^\n,;:\[\]{{}}(]++)(?!:)", re.IGNORECASE
)
_PRONOUNS = ("it", "they", "this", "that", "there", "here")
_LETTER = re.compile(r"[^\W\d_]")
_NUMBER_AS_NAME = re.compile(r"(?<![0-9.])[0-9]++(?=\[+$)")


def without_labels(text: str) -> str:
    """The text with spaces in place of each tagged phrase and each quoted value of a field `label`."""
    return _ECHO.sub(lambda echo: " " * len(echo[0]), text)


def labels_of(text: str, start: int, spans: Sequence[tuple[int, int]]) -> Iterator[str]:
    """For each shape: its object's label, or else a tagged phrase, its key or the words beside it.

    A shape with none of these belongs to the label before it, as in `cat[[...], [...]]`.
    """
    if not spans:
        return
    starts, ends = [span[0] for span in spans], [span[1] for span in spans]
    gaps = [text[left:right] for left, right in zip([start, *ends], [*starts, len(text)], strict=True)]
    places = structures.labels_and_keys(text, start, starts)
    if listed := _one_for_each(text, start, places):
        yield from listed
        return
    names_follow = _names_follow(gaps)
    tagged = bare = ""
    for index, (label, key) in enumerate(places):
        before, after = gaps[index], gaps[index + 1]
        bracket = text[starts[index]]
        if phrases := _TAGGED.findall(before + bracket):
            tagged = phrases[-1]
        elif _TOUCHES_ITS_LIST.search(before + bracket):
            tagged = ""
        if label is None and key is None:
            if names_follow:
                bare = next(iter(_names_in(after.partition("\n")[0])), "")
            elif names := _names_in(before + "[" if bracket == "[" else before):
                bare = "" if names[-1].lower() in _PRONOUNS else names[-1]
        if label is None:
            label = tagged or key
        yield (bare if label is None else label).strip()


def _one_for_each(text: str, start: int, places: Sequence[tuple[str | None, str | None]]) -> list[str]:
    """The labels of a parallel list, or of fields without quotes as in YAML, if no shape has one of its own."""
    if any(label is not None for label, _ in places) or _TAGGED.search(text, start):
        return []
    if any(key is not None for _, key in places):
        is_one_key = len({key for _, key in places}) == 1
        labels = structures.listed_labels(text, start) if is_one_key else []
    else:
        fields = map(_trimmed, _LABEL_FIELD.findall(text, start))
        labels = [field for field in fields if _LETTER.search(field) and "<" not in field]
    return labels if len(labels) == len(places) else []


def _names_follow(gaps: Sequence[str]) -> bool:
    """As in "[...] cat, [...] dog", also after a lead-in such as "I see:"."""
    lead, first = gaps[0].rpartition("\n")[2], gaps[1].partition("\n")[0]
    is_lead_in = lead.rstrip().endswith(":") and first.rstrip().endswith((",", ";")) and _names_in(gaps[-1])
    return bool(_names_in(first) and (is_lead_in or not _names_in(lead)))


def _names_in(gap: str) -> list[str]:
    """What could be a name in the text between two shapes. Words that only join the two are none."""
    if quoted := [structures.unquoted(match["string"]) for match in structures.QUOTED.finditer(gap)]:
        return quoted
    names = [_trimmed(piece) for piece in _NAME_BOUNDARY.split(_MARKUP.sub("\n", gap))]
    words = [name for name in names if _LETTER.search(name) and not structures.SHAPE_KEY.fullmatch(name)]
    return words or _NUMBER_AS_NAME.findall(gap)


def _trimmed(piece: str) -> str:
    """Without the marks of a list or of emphasis, and without the words that lead to the shape."""
    name = _LEADING_WORDS.sub("", piece.lstrip(_DECORATION + "()")).rstrip(_DECORATION + "(")
    name = _TRAILING_SCORE.sub("", _TRAILING_WORDS.sub("", name)).strip(_DECORATION)
    return name if "(" in name else name.rstrip(")")
