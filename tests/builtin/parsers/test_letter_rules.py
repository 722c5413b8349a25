"""The fixed rules of MMStar, ScienceQA, AI2D, MMBench and Video-MME."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vl_tasks import Frame
from vl_tasks._registry import Registry

PARSERS = Registry().parsers
RULES = ("scienceqa", "ai2d", "mmstar", "vlmevalkit", "videomme")
ANIMALS = ("a cat", "a dog", "a horse", "an owl")
PIECES = [*"ABCDEZabd().:,*\n ", "Answer:", "The answer is ", "answer is ", "option ", ". ", " dog", " it"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


def read(rule, text, **options):
    return PARSERS[rule](text, Frame(1, 1), **options).text or "-"


# The letters are what each benchmark's own script gives, in the order of `RULES`.
@pytest.mark.parametrize(
    ("text", "letters"),
    [
        ("B", "BBBBB"),
        (" B\n", "BBBBB"),
        ("b", "-BB--"),
        ("B.", "-BBBB"),
        ("(B)", "-BBBB"),
        ("B. a dog", "BBBBB"),
        ("B. It is the one on the left", "BBB-B"),
        ("Answer: B", "--ABB"),
        ("Best answer: C", "--BCB"),
        ("The answer is B.", "B-BBB"),
        ("The answer is B", "--BBB"),
        ("The answer is B. The answer is C.", "--BBB"),
        ("The answer is clearly D, as the picture shows", "--CCD"),
        ("Option C", "--CCC"),
        ("A dog", "--AAA"),
        ("A dog is shown", "--AAA"),
        ("A dog is shown here", "--A-A"),
        ("B or C", "--B-B"),
        ("Cannot determine the answer", "--CZC"),
        ("", "-----"),
    ],
)
def test_each_rule_reads_as_its_own_script(text, letters):
    assert "".join(read(rule, text) for rule in RULES) == letters


@pytest.mark.parametrize(
    ("text", "letter"),
    [
        ("It is a Horse", "C"),
        ("a cat or a dog", "-"),
        ("it is a horse" + ", I would say" * 3, "-"),
        ("Z", "Z"),
        ("I can't process this file. B", "Z"),
    ],
)
def test_vlmevalkit_takes_the_only_option_that_a_short_answer_quotes(text, letter):
    assert read("vlmevalkit", text, options=ANIMALS) == letter


@given(TEXTS)
def test_no_rule_gives_a_letter_that_the_row_lacks(text):
    assert {read(rule, text, choices="AB") for rule in RULES} <= set("AB-Z")


@pytest.mark.slow
def test_the_rule_of_ai2d_equals_that_of_lmms_eval():
    task = pytest.importorskip("lmms_eval.tasks.ai2d.utils")
    from lmms_eval.api.metrics import exact_match_hf_evaluate

    @given(TEXTS.map(str.strip))
    def agrees(text):
        filtered = task.MultiChoiceRegexFilter().apply([[text]], [{}])
        for letter in "ABCD":
            theirs = exact_match_hf_evaluate(filtered, [letter], ignore_case=True, ignore_punctuation=True)
            assert (read("ai2d", text) == letter) == theirs["exact_match"]

    agrees()
