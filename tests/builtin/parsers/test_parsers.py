"""The parsers of choices, verdicts, JSON and patterns; and no text crashes any parser."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vl_tasks import Frame
from vl_tasks._registry import Registry

PARSERS = Registry().parsers
THOUSAND = Frame(1000, 1000)


PIECES = st.sampled_from(
    [
        *"[](){},.;- \n0179",
        *[
            "<loc_5>",
            "<loc_999>",
            "<loc_1000>",
            f"<loc_{'9' * 5000}>",
            "<loc_",
            "<sep>",
            "<poly>",
            "</poly>",
            "</s>",
        ],
        *[
            "<loc0512>",
            "<seg001>",
            "<patch_index_0044>",
            "<patch_index_9999>",
            "<phrase>",
            "<ref>",
            '"label": "',
        ],
        *["[1, 2], [3, 4], [5, 6]", ", 7", '{"answer": ', "[" * 1200, "answer is ", "(B)", "yes", "no"],
        *["[1, 2, 3, 4]", "(1,2),(3,4)", "9" * 400, "1e999", "nan", "٣"],
    ]
)


OPTIONS = [
    *((name, {"pattern": r"(\d)?\w"} if name == "regex" else {}) for name in PARSERS),
    *((name, {"shapes": "polygons"}) for name in ("florence2", "default")),
    ("florence2", {"shapes": "quads"}),
]


@pytest.mark.parametrize(("name", "options"), OPTIONS)
@given(st.lists(PIECES | st.text(max_size=3), max_size=30).map("".join))
def test_no_text_crashes_a_parser(name, options, text):
    parsed = PARSERS[name](text, Frame(640, 480, input_size=(28, 28)), **options)
    assert isinstance(parsed.text, str | None)
    for region in parsed.regions:
        assert (region.box is None) != (not region.polygons)
        assert all(len(polygon) >= 6 and len(polygon) % 2 == 0 for polygon in region.polygons)
        assert all(map(math.isfinite, [*(region.box or ()), *sum(region.polygons, ())]))


@pytest.mark.parametrize(
    ("name", "options", "text", "expected"),
    [
        ("regex", {"pattern": r"(\d+) cats"}, "</s><s>3 cats, no, 007 cats</s>", "3"),
        ("regex", {"pattern": r"\d+", "last": True}, "3 cats, no, 007 cats", "007"),
        ("regex", {"pattern": r"\d+"}, "none", None),
        ("multiple_choice", {}, " (b). ", "B"),
        ("multiple_choice", {}, "C. A red car", "C"),
        ("multiple_choice", {}, "A cat sits there, so the answer is **D**.", "D"),
        ("multiple_choice", {}, "I would pick (A) here", "A"),
        ("multiple_choice", {"choices": "ABCDE"}, "Answer: E", "E"),
        ("multiple_choice", {}, "A cat.", None),
        ("multiple_choice", {}, "The answer is A cat", None),
        ("multiple_choice", {}, "The answer is B or C.", None),
        ("multiple_choice", {}, "(A) or (B)", None),
        ("multiple_choice", {}, "E", None),
        ("yes_no", {}, "Yes, there is no doubt.", "yes"),
        ("yes_no", {}, "</s><s>no</s>", "no"),
        ("yes_no", {}, "I would say no.", "no"),
        ("yes_no", {}, "Yes or no?", None),
        ("yes_no", {}, "I have no idea; nothing is known.", None),
        ("json", {}, 'Well {not this} ```json\n{"answer": "007"}```', "007"),
        ("json", {"field": "a.0"}, '{"a": [1.50, 2]}', "1.50"),
        ("json", {}, '{"answer": true}', "true"),
        ("json", {}, '{"answer": "cut of', None),
    ],
)
def test_the_general_parsers_read_an_answer_or_none(name, options, text, expected):
    assert PARSERS[name](text, THOUSAND, **options).text == expected
