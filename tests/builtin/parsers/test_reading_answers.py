"""Each parser finds a right answer inside what models really write around it, and never guesses."""

import gzip
import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.prose import ASIDES, EMPHASIS, REASONING, STATEMENTS, read

LETTERS = "ABCDEFGHIJ"
FAREWELLS = st.sampled_from(["", "\n", "\n\nI hope this helps!", "\nA closer look confirms it.", "</s>"])


def discussion(forms, subjects):
    return st.lists(st.builds(str.format, st.sampled_from(forms), st.sampled_from(subjects)), max_size=4).map(
        "".join
    )


OTHER_OPTIONS = discussion(
    [
        "Option {} is too small.\n",
        "({}) would need a third block.\n",
        "- **{}. a cube**: incorrect\n",
        "At first the answer is {}, it seems. But look again.\n",
        "One might think the answer is {}. ",
    ],
    LETTERS,
)
AFTERTHOUGHTS = discussion(
    ["\nOption {} is a distractor.", "\nIf the block were blue, the answer would be {}."], LETTERS
)


@settings(max_examples=200)
@given(st.sampled_from(LETTERS), st.sampled_from(["{}", "({})"]), st.data())
def test_a_stated_choice_is_read(letter, form, data):
    draw = data.draw
    statement = draw(STATEMENTS).format(draw(EMPHASIS).format(form.format(letter)))
    before = (
        draw(REASONING).format("Answer: " + draw(st.sampled_from(LETTERS)))
        + draw(ASIDES)
        + draw(OTHER_OPTIONS)
    )
    text = f"{before}\n{statement}{draw(AFTERTHOUGHTS)}{draw(FAREWELLS)}"
    assert read("multiple_choice", text, choices=LETTERS).text == letter


@given(st.permutations(LETTERS), st.sampled_from([" or ", " and ", ", ", "/"]), STATEMENTS, EMPHASIS, ASIDES)
def test_two_stated_choices_are_no_answer(letters, joint, statement, emphasis, aside):
    text = aside + statement.format(joint.join(map(emphasis.format, letters[:2])))
    assert read("multiple_choice", text, choices=LETTERS).text is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The answer is **A** in this case.", "A"),
        ("Option A is wrong. Option B is correct.", "B"),
        ("The answer is not A, it is B.", "B"),
        ("The answer is B, not option A or option C.", "B"),
        ("Answer: C\nIncorrect answers: A, B", "C"),
        ("D. A strong base is added.", "D"),
        ("The closest value is:\n\n**C. 22.0 kJ**", "C"),
        ("答案\uff1aB", "B"),
        ("A. cat\nB. dog\nC. cow", None),
        ("Option A is incorrect.", None),
        ("The answer is not A.", None),
        ("Answer: I don't know", None),
        ("I'm sorry, I can't help with that.", None),
        ("Answer: None of the above. (B) is closest.", None),
        ("Answer: B\nAnswer: K", None),
        ("Vitamin C is in oranges.", None),
        ("Answer: E. coli", None),
        ("C. elegans", None),
        ("Answer: B. E. coli", "B"),
        ("The answer is B cells.", None),
        ("Answer: D. major roads", "D"),
        ("Answer: C++", None),
        ("Answer: A.D. 800", None),
        ("\\boxed{A + B}", None),
        ("Answer: B (or C)", None),
        ("Answer: A and B are both wrong", None),
        ("The answer is (B) and not (C)", "B"),
        ("The answer is A. Wait, it is D.", "D"),
        ("The answer is A. Wait, let me check. Option D is wrong.", "A"),
        ("Answer: C\nIf you meant the left one, the answer is B.", "C"),
        ("B\nQuestion: Which is red?\nAnswer: A", "B"),
        ("Let me see.\nQuestion: Which is red?\nAnswer: A", "A"),
        ("The one that is not a fruit is (C).", "C"),
        ("The one that is not a fruit is not (C).", None),
        ("(B) does not change", "B"),
        ("(B) does not fit", None),
        ("Option A is a cat.\nAnswer: a dog (B)", "B"),
        ("Option A is a cat.\nAnswer: a dog", None),
        ("Answer B", "B"),
        ("It has four legs, so it is a", None),
        ("It has four legs, so I", None),
        ("Assistant: B", "B"),
        ("It is round. Therefore, B.", "B"),
        ("<REASONING>Option A is red.</REASONING><CONCLUSION>B</CONCLUSION>", "B"),
    ],
)
def test_a_choice_in_prose_is_read_only_if_it_is_unambiguous(text, expected):
    assert read("multiple_choice", text, choices=LETTERS).text == expected


@pytest.mark.parametrize(("choices", "expected"), [("abcd", "b"), ("1234", "2")])
def test_options_may_be_small_letters_or_digits(choices, expected):
    assert read("multiple_choice", f"It is red.\nAnswer: {expected}", choices=choices).text == expected


def test_gpt_4os_recorded_choices_are_the_letters_that_its_answers_start_with(shared):
    with gzip.open(shared / "data" / "recorded" / "mmmu_pro.gpt-4o.jsonl.gz") as lines:
        outputs = [str(json.loads(line)["output"]) for line in lines]
    short = [text for text in outputs if text[:1] in LETTERS and text[1:3] in ("", ". ") and "\n" not in text]
    verdicts = Counter(read("multiple_choice", text, choices=LETTERS).text == text[0] for text in short)
    assert verdicts[True] > 1000
    assert not verdicts[False]


OTHER_VERDICTS = discussion(
    [
        "Is it red? {}, it seems.\n",
        "No doubt some would say {}.\n",
        "No other block is there.\n",
        "Yes or no?\n",
    ],
    ["yes", "no"],
)


@settings(max_examples=200)
@given(st.sampled_from(["yes", "no"]), st.sampled_from([str.lower, str.title, str.upper]), st.data())
def test_a_stated_yes_or_no_is_read(word, case, data):
    draw = data.draw
    statement = draw(STATEMENTS).format(draw(EMPHASIS).format(case(word)))
    before = draw(REASONING).format("Answer: yes. Answer: no.") + draw(ASIDES) + draw(OTHER_VERDICTS)
    after = draw(
        discussion(["\nIf it were blue, the answer would be {}.", "\nNo dog is there."], ["yes", "no"])
    )
    assert read("yes_no", f"{before}{statement}{after}{draw(FAREWELLS)}").text == word


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No question about that: yes.", "yes"),
        ("No clouds are in the sky, so the answer is yes.", "yes"),
        ("The answer is (B) no\nOnly one is there.", "no"),
        ("B. No", "no"),
        ("No it isn't", "no"),
        ("No there is not", "no"),
        ("No - only a cat", "no"),
        ("**No**\n\nA cat is there", "no"),
        ("Yes there is a dog", "yes"),
        ("No, the sign says yes.", "no"),
        ("Yes, but no cat is there.", "yes"),
        ("Yes, and no other animal is.", "yes"),
        ("If a dog were there, I would say yes. As it is, no.", "no"),
        ("No parking signs line the street.", None),
        ("No-entry signs line the street.", None),
        ("No one can tell.", None),
        ("The answer is no longer visible.", None),
        ("I cannot say yes.", None),
        ("I cannot give a yes or no answer.", None),
        ("Yes and no.", None),
        ("Answer: yes/no", None),
        ("Yes: if it is a dog.\nNo: if it is a cat.", None),
        ("Yes. Actually, no.", None),
        ("Yes. Actually, no", None),
        ("Yes, No", None),
        ("No just a cat", "no"),
        ("The answer is no for this image.", "no"),
        ("Answer yes or no: Yes", "yes"),
        ("Yes. If it were night, the answer is no.", "yes"),
        ("If you mean the left one, yes. Otherwise no.", None),
        ("Answer: No\nQuestion: Is it a cat?\nAnswer: Yes", "no"),
        ("No<\uff5cend\u2581of\u2581sentence\uff5c>", "no"),
    ],
)
def test_yes_or_no_in_prose_is_read_only_if_it_is_unambiguous(text, expected):
    assert read("yes_no", text).text == expected


@given(
    st.text("ab \"'{}\\é", min_size=1),
    REASONING,
    ASIDES,
    st.sampled_from(["{}", "```json\n{}\n```", "**{}**"]),
)
def test_a_json_field_is_read(value, reasoning, aside, frame):
    before = reasoning.format('{"answer": "draft"}') + aside * 80 + 'Not {"guess": "b"}, but:\n'
    assert read("json", before + frame.format(json.dumps({"why": "x", "answer": value}))).text == value


@given(st.integers(0, 999), REASONING, ASIDES, EMPHASIS)
def test_a_pattern_is_read(number, reasoning, aside, emphasis):
    text = f"{reasoning.format('Count=7')}{aside}Not 1000.\n{emphasis.format(f'Count={number}')}"
    assert read("regex", text, pattern=r"Count=(\d+)").text == str(number)
