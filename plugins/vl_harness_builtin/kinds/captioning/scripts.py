"""Tokens for captions that Stanford's tokenizer cannot split: it was made for words with spaces between them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise

from vl_harness_builtin.kinds.captioning.treebank_characters import MARKS

_HAN_AND_KANA = (
    r"\u3005-\u3007\u3041-\u3096\u30a1-\u30fa\u30fc"
    r"\u3400-\u9fff\uf900-\ufaff\uff66-\uff9d\U00020000-\U0003ffff"
)
_THAI_TO_KHMER = (
    r"\u0e01-\u0e4e\u0e81-\u0ecd\u0f40-\u0fbc\u1000-\u103f\u1780-\u17d3"  # with Lao, Tibetan, Burmese
)
_SPACELESS = re.compile(f"[{_HAN_AND_KANA}{_THAI_TO_KHMER}]")
_IDEOGRAPHIC = re.compile(f"[{_HAN_AND_KANA}]")
_KNOWN_MARK = re.compile(f"[{MARKS}]")

# Words are on average about half as long, and clauses at least twice. Han and kana count double.
_LONGEST_MEAN_WORD = 7
_JOINERS = "\u200c\u200d\u00ad"


def unicode_tokens(text: str) -> list[str]:
    """Each character of a script without spaces, and each word of the others. Punctuation is dropped."""
    tokens: list[str] = []
    is_in_token = is_in_word = False
    for character in unicodedata.normalize("NFKC", text).lower():
        category = unicodedata.category(character)[0]
        if category == "M" and is_in_token:
            tokens.append(character)
        elif category in "LN":
            is_spaceless = bool(_SPACELESS.match(character))
            tokens.append(character if is_in_word and not is_spaceless else f" {character}")
            is_in_token, is_in_word = True, not is_spaceless
        elif character not in _JOINERS:
            is_in_token = is_in_word = False
    return "".join(tokens).split()


def in_spaceless_script(text: str) -> bool:
    """Whether most of its letters are of a script that is written without spaces."""
    return not text.isascii() and 2 * _spaceless_length(text) > sum(map(str.isalpha, text))


def lack_spaces(texts: Iterable[str]) -> bool:
    """Whether the texts in such a script stand as they are written, and not split into words beforehand."""
    spaceless = list(filter(in_spaceless_script, texts))
    pieces = [piece for text in spaceless for piece in text.split() if _SPACELESS.search(piece)]
    if len(pieces) <= len(spaceless):
        return bool(spaceless)
    return sum(map(_spaceless_length, pieces)) > _LONGEST_MEAN_WORD * len(pieces)


def rows_without_spaces(references: Sequence[Sequence[str]]) -> set[int]:
    """The rows that are written without spaces. The references decide, so every model's captions are split alike."""
    rows = {row for row, texts in enumerate(references) if in_spaceless_script(" ".join(texts))}
    return rows if lack_spaces(text for row in rows for text in references[row]) else set()


def has_marks_that_stanford_drops(text: str) -> bool:
    """Whether its words would fall apart, as those of Kannada, Odia and Sinhala do at their vowel signs."""
    return not text.isascii() and any(
        before.isalpha() and unicodedata.category(mark) in ("Mn", "Mc") and not _KNOWN_MARK.match(mark)
        for before, mark in pairwise(text)
    )


def _spaceless_length(text: str) -> int:
    return len(_SPACELESS.findall(text)) + len(_IDEOGRAPHIC.findall(text))
