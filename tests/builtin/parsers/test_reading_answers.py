"""Each parser finds a right answer inside what models really write around it, and never guesses."""

import gzip
import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vl_tasks import Frame
from vl_tasks._registry import Registry
from vl_tasks._types.reasoning import without_reasoning

PARSERS = Registry().parsers
FRAME = Frame(200, 100, input_size=(400, 200))
LETTERS = "ABCDEFGHIJ"

REASONING = st.sampled_from(
    [
        "",
        "<think>{}</think>",
        "<think>\n{}\n</think>\n\n",
        "{}\n</think>\n\n",
        "<think>{}</think><think>Once more.</think> ",
        "<thinking>{}</thinking>\n",
    ]
)
ASIDES = st.lists(
    st.sampled_from(
        [
            "### Step 1: look at the picture\n",
            "- **Left:** a red block\n- *Right:* a blue one\n",
            "The ratio is \\( \\frac{60}{40} = 1.5 \\).\n",
            "\\[\nA = \\pi r^{2} \\approx 12.6 \\, \\text{cm}^2\n\\]\n",
            "A block stands there, and I can see no other thing.\n",
            "| width | height |\n|---|---|\n| 60 | 40 |\n",
        ]
    ),
    max_size=3,
).map("".join)
EMPHASIS = st.sampled_from(
    [
        "{}",
        "**{}**",
        "*{}*",
        "`{}`",
        "${}$",
        "\\( {} \\)",
        "\\(\\text{{{}}}\\)",
        "$\\boxed{{{}}}$",
        "\\textbf{{{}}}",
    ]
)
STATEMENTS = st.sampled_from(
    [
        "Answer: {}",
        "**Answer:** {}",
        "ANSWER: {}.",
        "The answer is {}.",
        "So the correct answer is {} because it fits.",
        "### Final answer\n\n{}",
        "Therefore, the final answer is:\n\n{}",
        "<answer>{}</answer>",
    ]
)
FAREWELLS = st.sampled_from(["", "\n", "\n\nI hope this helps!", "\nA closer look confirms it.", "</s>"])


def read(parser, text, **options):
    return PARSERS[parser](without_reasoning(text), FRAME, **options)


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
def test_choices_in_prose(text, expected):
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
def test_yes_or_no_in_prose(text, expected):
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


def on_scale(across, down, y_first=False):
    def written(x1, y1, x2, y2):
        xs, ys = (x1 * across / 32, x2 * across / 32), (y1 * down / 32, y2 * down / 32)
        return str([ys[0], xs[0], ys[1], xs[1]] if y_first else [xs[0], ys[0], xs[1], ys[1]])

    return written


WRITERS = {
    "default": on_scale(1, 1),
    "xyxy_pixels": on_scale(200, 100),
    "qwen2_5_vl": on_scale(400, 200),
    **dict.fromkeys(["xyxy_1000", "qwen2_vl", "qwen3_vl", "internvl"], on_scale(1000, 1000)),
    "gemini": on_scale(1000, 1000, y_first=True),
    "florence2": lambda *box: "".join(f"<loc_{each * 1000 // 32}>" for each in box),
    "paligemma": lambda x1, y1, x2, y2: "".join(f"<loc{each * 32:04}>" for each in (y1, x1, y2, x2)),
    "kosmos2": lambda x1, y1, x2, y2: f"<patch_index_{y1 * 32 + x1:04}><patch_index_{y2 * 32 + x2:04}>",
}
"""Each writes a box that is given in 32nds of the image."""
NEAR, FAR = st.integers(0, 14), st.integers(16, 31)


def test_every_parser_has_a_property_test():
    assert {*WRITERS, "multiple_choice", "yes_no", "json", "regex"} == set(PARSERS)


@pytest.mark.parametrize("parser", WRITERS)
@settings(max_examples=25)
@given(st.tuples(NEAR, NEAR, FAR, FAR), REASONING, ASIDES, STATEMENTS, EMPHASIS)
def test_a_box_is_read(parser, box, reasoning, aside, statement, emphasis):
    write = WRITERS[parser]
    text = (
        reasoning.format(f"Perhaps {write(1, 1, 2, 2)}.")
        + aside
        + statement.format(emphasis.format(write(*box)))
    )
    [region] = read(parser, text).regions
    half_a_bin = {"kosmos2": 200 / 64, "florence2": 200 / 2000}.get(parser, 0)
    pixels = [each * side / 32 for each, side in zip(box, (200, 100) * 2, strict=True)]
    assert region.box == pytest.approx(pixels, abs=half_a_bin + 1e-9)


@pytest.mark.parametrize(
    "lead", ["Answer: {}", "**Final answer:**\n{}", "So, the final answer is {}.", "<answer>{}"]
)
def test_a_final_box_wins_over_those_discussed(lead):
    text = "The cup at [1, 1, 9, 9] is the wrong one.\n" + lead.format("\\([10,\\ 20,\\ 40,\\ 60\\]\\)")
    assert [region.box for region in read("xyxy_pixels", text).regions] == [(10, 20, 40, 60)]


BOX = "[1, 2, 3, 4]"


def labels_in(text):
    return [region.label for region in read("xyxy_1000", text.replace("BOX", BOX)).regions]


@pytest.mark.parametrize(
    "text",
    [
        "hot dog[BOX, BOX]\ncup[BOX]",
        "hot dog[BOX, BOX], cup[BOX]",
        "hot dog[BOX, BOX]cup[BOX]",
        "I found these:\n1. **hot dog**: BOX and BOX\n2. **cup**: BOX",
        "- hot dog:\n  - BOX\n  - BOX\n- cup:\n  - BOX",
        "hot dog at BOX, BOX and cup is at BOX.",
        "| hot dog | BOX, BOX |\n| cup | BOX |",
        "\\text{hot dog}: BOX, BOX \\\\ \\text{cup}: BOX",
        "Here they are:\nBOX hot dog\nBOX hot dog\nBOX cup",
        "BOX: hot dog, BOX: hot dog, BOX: cup",
        "<ref>hot dog</ref><box>[BOX, BOX]</box> cup[BOX]",
        '{"hot dog": [BOX, BOX], "cup": [BOX]}',
        '{"boxes": [BOX, BOX, BOX], "labels": ["hot dog", "hot dog", "cup"]}',
        "- bbox: BOX\n  label: hot dog\n- bbox: BOX\n  label: hot dog\n- bbox: BOX\n  label: cup",
        "label: hot dog, score: 1, box: BOX; label: hot dog, score: 1, box: BOX; label: cup, score: 1, box: BOX",
        "Object: hot dog at BOX\nObject: hot dog (1,2),(3,4)\nObject: cup at BOX",
        "I see: BOX hot dog, BOX hot dog, BOX cup",
        "hot dog (0.9): BOX\nhot dog 85% BOX\ncup 0.7 BOX",
        "hot dog\uff1aBOX\u3001BOX\u3002cup\uff1aBOX",
        "hot dog <|begin_of_box|>[BOX, BOX]<|end_of_box|> cup <|begin_of_box|>[BOX]<|end_of_box|>",
        '{"hot dog": [{"bbox": BOX}, {"score": 1, "bbox": BOX}], "cup": {"box_2d": BOX}}',
        '[["hot dog", BOX, BOX], ["cup", BOX]]',
        '[[BOX, "hot dog"], [BOX, "hot dog"], [BOX, "cup"]]',
        '[{"parts": [{"box": BOX}, {"box": BOX}], "label": "hot dog"}, {"name": "x", "label": "cup", "box": BOX',
        "Here's a list: [{'category': 'hot dog', 'boxes': [BOX, BOX]}, {'bbox': BOX, 'label': 'cup'}]",
    ],
)
def test_each_layout_gives_the_same_labels(text):
    assert labels_in(text) == ["hot dog", "hot dog", "cup"]


def test_a_box_never_takes_the_label_of_another_object():
    assert labels_in('[{"label": "cup", "box": BOX}, {"box": BOX}]') == ["cup", ""]
    assert labels_in('{"boxes": [BOX, BOX], "labels": ["cup"]}') == ["", ""]
    assert labels_in("cup[BOX]\n7[BOX]") == ["cup", "7"]


@given(
    st.lists(st.text("ab \"'{}[],:\\/\né猫\U0001f415").map(str.strip), min_size=1, max_size=3),
    st.sampled_from([json.dumps, repr, ascii, lambda value: json.dumps(value, ensure_ascii=False, indent=2)]),
    st.booleans(),
)
def test_a_label_in_a_structure_is_read_as_json_or_python_would(labels, write, label_first):
    entries = [[("label", label), ("bbox_2d", [1, 2, 3, 4])] for label in labels]
    assert labels_in(write([dict(each if label_first else each[::-1]) for each in entries])) == labels


def test_geminis_forms_with_a_fence_and_with_masks():
    """As in the outputs saved in Google's notebook on spatial understanding, with other objects."""
    text = (
        '```json\n[\n  {"box_2d": [200, 50, 600, 200], "label": "red cup"},\n'
        '  {"box_2d": [0, 500, 1000, 750], "mask": "data:image/png;base64,iVBORw0KGgo=", "label": "spoon"}\n]\n```\n'
    )
    found = [(region.label, region.box) for region in read("gemini", text).regions]
    assert found == [("red cup", (10, 20, 40, 60)), ("spoon", (100, 0, 150, 100))]
    [outline] = read("gemini", "[[0, 0], [0, 500], [1000, 500]]", shapes="polygons").regions
    assert outline.polygons == ((0, 0, 100, 0, 100, 100),)
