"""The grounding kind's metrics against pycocotools."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

from support import fakes
from support.files import grounding_task
from vl_harness_builtin.kinds.grounding import metrics as boxes
from vl_tasks import evaluate

XYWH = st.tuples(st.floats(-50, 100), st.floats(-50, 100), st.floats(0.01, 100), st.floats(0.01, 100))


@given(XYWH, XYWH)
def test_box_iou_equals_pycocotools(first, second):
    a, b = ([x, y, x + w, y + h] for x, y, w, h in (first, second))
    assert boxes.iou(a, b) == pytest.approx(coco_mask.iou([list(first)], [list(second)], [0])[0][0], abs=1e-9)


def test_an_iou_of_exactly_the_threshold_is_right():
    task = grounding_task(parser="xyxy_pixels", metrics=["accuracy@0.5", "accuracy@0.51"])
    results = evaluate(fakes.saying("[10, 20, 40, 40]"), task)["results"]["boxes"]
    assert (results["accuracy@0.5,none"], results["accuracy@0.51,none"]) == (1, 0)
