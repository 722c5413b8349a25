"""What a model starts is ended with the run, and a model that needs no device is given none."""

import pytest

from support import fakes
from support.files import grounding_task, jsonl, write, write_task
from vl_tasks import HarnessError, UsageError, evaluate, score


def _tracked(answer=fakes.RIGHT_BOX, identity=None):
    model = fakes.saying(answer, identity)
    model.events = []
    model.accepts = ("no_image",)
    model.load = lambda device: model.events.append(f"load on {device}")
    model.release_resources = lambda: model.events.append("release")
    return model


def test_a_model_is_released_once_after_all_tasks():
    model = _tracked()
    evaluate(model, [grounding_task("a"), grounding_task("b", prompt="Find {{ expression }}")], device="cpu")
    assert model.events == ["load on cpu", "release"]


@pytest.mark.parametrize("error", [HarnessError("No quota is left."), KeyboardInterrupt()])
def test_a_model_is_released_when_the_run_fails(error):
    def answer(_):
        raise error

    model = _tracked(answer)
    with pytest.raises(type(error)):
        evaluate(model, grounding_task(), device="cpu")
    assert model.events == ["load on cpu", "release"]


def test_a_model_that_was_never_loaded_is_not_released():
    evaluate(_tracked(identity={"name": "a"}), grounding_task())
    cached = _tracked(identity={"name": "a"})
    evaluate(cached, grounding_task())
    assert cached.events == []


def test_a_grader_is_released_by_run_and_by_score():
    rows = [{"image": "0.png", "question": "Which?", "choices": ["x", "y"], "answer": "A"}]
    task = write_task("quiz", "multiple_choice", rows, ask_grader=True)
    write("p.jsonl", jsonl([{"id": 0, "output": "hard to say"}]))
    first, second = _tracked("A"), _tracked("A")
    second.uses_device = False
    evaluate(fakes.saying("hard to say"), task, grader=first, device="cpu")
    score(task, "p.jsonl", grader=second)
    assert first.events == second.events == ["load on cpu", "release"]


@pytest.mark.slow
def test_a_model_that_uses_no_device_never_touches_it():
    served, local = _tracked(), _tracked()
    served.uses_device = False
    evaluate(served, grounding_task(), device="cuda:99")
    assert served.events == ["load on cpu", "release"]
    with pytest.raises(UsageError, match="cuda:99 cannot be used"):
        evaluate(local, grounding_task(), device="cuda:99")
