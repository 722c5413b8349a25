"""A model that waits on a server is asked across tasks."""

import json
import threading
from pathlib import Path

import pytest

from support import fakes
from support.files import grounding_rows, grounding_task
from vl_tasks import HarnessError, evaluate


def _tasks():
    rows = grounding_rows(6)
    on_first_image = rows[0] | {"expression": "late"}
    return [
        grounding_task("a", rows[:2]),
        grounding_task("b", rows[2:4]),
        grounding_task("c", [*rows[4:], on_first_image, rows[1]]),
    ]


def _served(answer, width):
    model = fakes.saying(answer)
    model.parallel_requests = width
    return model


def test_the_requests_of_all_tasks_are_under_way_together():
    all_seven = threading.Barrier(7, timeout=20)
    results = evaluate(_served(lambda _: fakes.RIGHT_BOX * (all_seven.wait() >= 0), 7), _tasks())
    one_by_one = evaluate(fakes.saying(), _tasks())
    assert results["requests"] == one_by_one["requests"]
    assert results["requests"]["c"] == {"computed": 3, "reused": 1}
    assert results["samples"] == one_by_one["samples"]


def test_tasks_are_asked_in_order_and_an_images_requests_together():
    model = _served(fakes.RIGHT_BOX, 1)
    evaluate(model, _tasks(), batch_size=1)
    names = ["thing 0", "late", *(f"thing {number}" for number in range(1, 6))]
    assert [next(name for name in names if name in item.prompt) for item in model.inputs] == names


def test_the_tasks_that_were_answered_before_a_server_stopped_are_saved():
    def answer(item):
        if "thing 5" in item.prompt:
            raise HarnessError("No quota is left.")
        return fakes.RIGHT_BOX

    with pytest.raises(HarnessError, match="No quota"):
        evaluate(_served(answer, 1), _tasks(), output_path="out")
    saved = json.loads(Path("out/results.json").read_text())
    assert saved["requests"] == {"a": {"computed": 2, "reused": 0}, "b": {"computed": 2, "reused": 0}}
