"""The readers of MMMU, MMMU-Pro, BLINK and RealWorldQA. The tables hold what the official scorers give."""

import time

import pytest

from support.lmms_scorers import functions_of_lmms_eval, generated_texts
from vl_harness_builtin.parsers import mmmu_open
from vl_tasks import Frame
from vl_tasks._registry import Registry

PARSERS = Registry().parsers
CITIES = ("Rome", "Paris", "Oslo", "New Paris")


def read(name, text, **row):
    return PARSERS[name](text, Frame(1, 1), **row).text


CHOICES = [  # the text, and what MMMU and MMMU-Pro read
    ("B", "B", "B"),
    ("B.", "B", "B"),
    ("b", None, None),
    ("E", None, None),
    ("", None, None),
    ("B\n", None, None),
    ("B.,", "B", "B"),
    ("B,.", None, None),
    ("B. Paris", None, "B"),
    ("A dog is shown", "A", "A"),
    ("(C) beats (A), says B ", "A", "A"),
    ("C or A or C", "C", "C"),
    ("It is C. Not B. No", None, "B"),
    ("The DNA of it", None, "A"),
    ("It has to be oslo", None, None),
    ("It surely has to be oslo", "C", "C"),
    ("Not Oslo, as I see it, but Rome", "A", "A"),
    ("It surely has to be New Paris", "B", "B"),
    ("(A) is wrong.\nAnswer: **C**", "A", "C"),
    ("Answer: C\nAnswer: Denmark", None, "D"),
    ("(D) it is. Answer: Both B and C", "D", "D"),
]


@pytest.mark.parametrize(("text", "mmmu", "pro"), CHOICES)
def test_mmmu_and_mmmu_pro_read_a_choice_as_their_scorers_do(text, mmmu, pro):
    assert [read(name, text, options=CITIES) for name in ("mmmu", "mmmu_pro")] == [mmmu, pro]


OPEN = [
    ("The answer is 3.43.", ["24/7", "3.429"], True),
    ("So it is 24/7 of it", ["24/7", "3.429"], True),
    ("3.42", ["24/7", "3.429"], False),
    ("$2,000,000", ["2000000"], True),
    ("2e6 dollars", ["2000000"], True),
    ("1,200", ["200"], True),
    ("12kg", ["12"], False),
    ("5 is wrong, so 6", ["5"], False),
    ("It is 5\nor it is 6", ["5"], True),
    ("5 = 6\nnothing more", ["5"], True),
    ("5 = 6", ["5"], False),
    ("5 is 6 =", ["5"], True),
    ("5 is ?", ["5"], True),
    ("TAMPA Bay", ["Tampa", "Florida"], True),
    ("b", ["B"], True),
    ("a big one", ["B"], True),
    ("abc", ["B"], False),
    ("", ["0"], False),
]


@pytest.mark.parametrize(("text", "answers", "is_right"), OPEN)
def test_an_open_answer_is_judged_as_mmmu_does(text, answers, is_right):
    assert mmmu_open.is_right(text, answers) == is_right


BLINK = [
    ("B", "B"),
    ("(B)", "B"),
    ("E", "E"),
    ("B.", None),
    (" B", None),
    ("It is (B).", None),
    ("(B) the third image", "B"),
    ("(A) or (B)", None),
    ("(A) or (D)", "A"),
    ("(A) or (B)\n\nSo (B) it is", "B"),
    ("(A) fits\n\nThat is all", "A"),
    ("(A) fits\n\n(B) or (C)", None),
]


@pytest.mark.parametrize(("text", "letter"), BLINK)
def test_blink_reads_only_what_its_scorer_reads_without_a_grader(text, letter):
    assert read("blink", text, choices="ABC") == letter


def test_ranked_forms_equal_the_general_reader_of_lmms_eval():
    theirs = functions_of_lmms_eval("_task_utils/mcq_extract.py")["extract_mcq_answer"]
    pieces = (
        "A|B|D|E|(A)|(C)|B.|C)|D:|the|correct|answer is|best option is|my choice is|I pick|选|Cat|,|.|'|\"|\n"
    )
    texts = ["A dog is shown", *generated_texts(pieces, 3000)]
    ours = [read("lmms_eval", text) for text in texts]
    assert ours == [theirs(text, list("ABCD")) or None for text in texts]
    assert ours[0] == "A"
    assert set(ours) == {*"ABCD", None}


def test_the_open_rule_equals_the_copy_in_lmms_eval():
    theirs = functions_of_lmms_eval("mmmu/utils.py")
    pieces = "is|so|could be|final|answer|=|1|23|000|,|.|-|e5|1,200|3.429|24/7|B|nan|x|_|:|\n"
    golds = [["1"], ["200", "-23"], ["24/7", "3.429"], ["B"], ["nan"], ["100000"]]
    cases = [(text, golds[n % len(golds)]) for n, text in enumerate(generated_texts(pieces, 3000))]
    ours = [mmmu_open.is_right(text, gold) for text, gold in cases]
    assert ours == [theirs["eval_open"](gold, theirs["parse_open_response"](text)) for text, gold in cases]
    assert 100 < sum(ours) < 2000


@pytest.mark.parametrize("piece", ["1", ",111", "is ", "\n", "a ", "(A", "Answer:"])
def test_a_very_long_answer_is_read_at_once(piece):
    """MMMU's own patterns take minutes on this many digits."""
    text = piece * (100_000 // len(piece)) + "x"
    start = time.process_time()
    mmmu_open.is_right(text, ["a b"])
    read("mmmu_pro", text, options=["a " * 1000 + "b"] * 4)
    read("blink", text)
    read("lmms_eval", text)
    assert time.process_time() - start < 2
