"""Gemini's boxes have y first."""

import json

import pytest

from support import fakes
from support.answers import (
    headline,
    task_of,
)
from vl_tasks import evaluate


def test_the_gemini_dialect_asks_for_y_first_and_reads_it():
    model = fakes.saying('[{"box_2d": [200, 50, 600, 200], "label": "cat"}]')
    model.dialect = "gemini"
    for kind in ("grounding", "phrase_grounding", "detection"):
        assert headline(evaluate(model, task_of(kind))) == pytest.approx(1)
    assert ["[ymin, xmin, ymax, xmax]" in item.prompt for item in model.inputs] == [True] * 3


@pytest.mark.parametrize(
    ("parser", "key", "is_warned_of"),
    [
        ("qwen3_vl", "box_2d", True),
        ("gemini", "bbox_2d", True),
        ("gemini", "box_2d", False),
        ("qwen3_vl", "bbox_2d", False),
    ],
)
def test_the_key_of_the_other_order_is_warned_of_and_overrides_nothing(score, parser, key, is_warned_of):
    outcome = score(task_of("grounding", parser=parser), [json.dumps({key: [200, 50, 600, 200]})])
    assert headline(outcome.results()) == (parser == "gemini")
    assert (f"the key {key}, which" in outcome.err) == is_warned_of
