"""Each dialect finds its boxes and labels inside what models really write around them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.prose import (
    ASIDES,
    EMPHASIS,
    LETTER_READERS,
    PARSERS,
    REASONING,
    STATEMENTS,
    YES_NO_READERS,
    read,
)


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
    general = {"multiple_choice", "yes_no", "json", "regex"}
    of_points = {"molmo", "molmo2"}  # in test_point_dialects.py
    assert {*WRITERS, *general, *of_points, *LETTER_READERS, *YES_NO_READERS, "verbatim"} == set(PARSERS)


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


def test_geminis_boxes_are_read_inside_a_fence_and_beside_masks():
    """As in the outputs saved in Google's notebook on spatial understanding, with other objects."""
    text = (
        '```json\n[\n  {"box_2d": [200, 50, 600, 200], "label": "red cup"},\n'
        '  {"box_2d": [0, 500, 1000, 750], "mask": "data:image/png;base64,iVBORw0KGgo=", "label": "spoon"}\n]\n```\n'
    )
    found = [(region.label, region.box) for region in read("gemini", text).regions]
    assert found == [("red cup", (10, 20, 40, 60)), ("spoon", (100, 0, 150, 100))]
    [outline] = read("gemini", "[[0, 0], [0, 500], [1000, 500]]", shapes="polygons").regions
    assert outline.polygons == ((0, 0, 100, 0, 100, 100),)
