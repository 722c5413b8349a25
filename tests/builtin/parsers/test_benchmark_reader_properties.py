"""What holds for every benchmark's own reader, whatever a model writes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.prose import LETTER_READERS, PARSERS, YES_NO_READERS
from vl_tasks.types import Frame

FRAME = Frame(1, 1)
PIECES = [
    "A",
    "(B)",
    "C.",
    "E",
    "yes",
    "No",
    "not",
    "Answer:",
    "the answer is",
    " ",
    "\n",
    ".",
    ",",
    "*",
    "é",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=10).map("".join)


@pytest.mark.parametrize("name", LETTER_READERS)
@settings(max_examples=40)
@given(TEXTS, st.sampled_from("ABCD"))
def test_a_letter_reader_reads_a_bare_letter_and_never_invents_one(name, text, letter):
    assert PARSERS[name](letter, FRAME, choices="ABCD").text == letter
    found = PARSERS[name](text, FRAME, choices="ABCD").text
    assert found is None or found.casefold() in text.casefold()


@pytest.mark.parametrize("name", YES_NO_READERS)
@settings(max_examples=40)
@given(TEXTS, st.sampled_from(["Yes", "No"]))
def test_a_yes_no_reader_gives_yes_no_or_nothing(name, text, word):
    assert PARSERS[name](word, FRAME).text == word.lower()
    assert PARSERS[name](text, FRAME).text in ("yes", "no", None)


@settings(max_examples=40)
@given(st.text("ab .,", min_size=1).filter(str.strip))
def test_the_verbatim_reader_keeps_plain_text(text):
    assert PARSERS["verbatim"](text, FRAME).text == text
