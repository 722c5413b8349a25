"""`Suite`, with small fakes. Real networks are in builtin/test_training.py."""

import json
import random
from pathlib import Path

import numpy
import pytest

from support.fakes import RIGHT_BOX, Recording, saying, scoring
from support.files import foil_rows, foil_task, grounding_rows, grounding_task, write_yaml
from support.trackers import Notebook
from vl_tasks import HarnessError, Suite, UsageError, evaluate

WRONG_BOX = "[0.8, 0.8, 0.9, 0.9]"


def accuracy(results, task="boxes"):
    return results["results"][task]["accuracy@0.5,none"]


def without_times(results):
    times = ("date", "model_loaded_date", "total_evaluation_time_seconds")
    return {key: value for key, value in results.items() if key not in times}


def test_every_run_gives_what_evaluate_gives():
    options = {"limit": 3}
    suite = Suite("demo", no_cache=True, **options)
    expected = without_times(evaluate("random", "demo", no_cache=True, **options))
    assert len(expected["results"]) > 5
    assert [without_times(suite.run("random")) for _ in range(2)] == [expected, expected]


@pytest.mark.parametrize("options", [{"sample": 7}, {"precision": 9}, {"limit": 0.1, "blind": True}])
def test_samples_and_shares_are_drawn_from_all_rows_each_time(options):
    task = grounding_task(rows=grounding_rows(200, per_image=2))
    suite = Suite(task, **options)
    for wrong in ("thing 1", "thing 39"):
        model = saying(lambda item, wrong=wrong: WRONG_BOX if wrong in item.prompt else RIGHT_BOX)
        assert without_times(suite.run(model)) == without_times(evaluate(model, task, **options))


def test_the_rows_are_read_when_it_is_made_and_never_again():
    suite = Suite([grounding_task(), foil_task()])
    for name in ("boxes.jsonl", "boxes.yaml", "pairs.jsonl", "pairs.yaml"):
        Path(name).unlink()
    model = saying()
    model.score = lambda batch: [len(item.text) for item in batch]
    model.prompts = {"grounding": "Where is {{ expression }}?"}
    assert [accuracy(suite.run(model)) for _ in range(2)] == [1, 1]


def test_images_are_hashed_and_tried_once(monkeypatch):
    suite, model = Suite(grounding_task(), skip_unreadable=True), saying()
    suite.run(model)
    monkeypatch.setattr("vl_tasks._types.media.hash_stream", None)
    monkeypatch.setattr("vl_tasks._data.loading.decode", None)
    assert accuracy(suite.run(model)) == 1


def test_a_column_that_only_one_models_prompt_names_is_read_for_it():
    suite = Suite(grounding_task(rows=[row | {"hint": "top left"} for row in grounding_rows(1)]))
    plain, hinted = saying(), saying()
    hinted.prompts = {"grounding": "{{ expression }}, {{ hint }}"}
    suite.run(plain)
    suite.run(hinted)
    assert [item.prompt for item in hinted.inputs] == ["thing 0, top left"]


def test_a_fault_in_the_data_shows_at_once():
    with pytest.raises(UsageError, match="row 2"):
        Suite(foil_task(rows=[*foil_rows(1), {"image": "1.png", "caption": "no foil"}]))


def test_a_groups_member_that_the_model_cannot_do_is_never_read():
    foil_task(), grounding_task()
    Path("boxes.jsonl").unlink()
    write_yaml("both", group="both", tasks=["pairs", "boxes"], aggregate="none", skip_unsupported=True)
    results = Suite("both", include_path=".").run(scoring())
    assert list(results["left_out"]) == ["boxes"]
    assert results["results"]["pairs"]["pairwise_accuracy,none"] == 1


def test_prepare_refuses_a_model_without_asking_it():
    suite, model = Suite(grounding_task(), output_path="out"), saying()
    suite.prepare(model)
    assert (model.loads, model.batches, Path("out").exists()) == (0, [], False)
    with pytest.raises(UsageError, match="cannot run boxes"):
        suite.prepare(scoring())


def test_an_object_whose_fingerprint_misses_its_training_gets_no_stale_answer():
    weights = {"answer": WRONG_BOX}
    model = Recording(lambda _: weights["answer"], "generate", identity={"name": "mine"})
    task = grounding_task()
    evaluate(model, task)  # which fills the cache
    suite = Suite(task)
    assert accuracy(suite.run(model)) == 0
    weights["answer"] = RIGHT_BOX
    assert accuracy(suite.run(model)) == 1


@pytest.mark.parametrize("fails", [False, True])
def test_random_states_are_left_alone(fails):
    def answer(_):
        random.random(), numpy.random.rand()
        return 1 / 0 if fails else RIGHT_BOX

    def draws(between):
        random.seed(1), numpy.random.seed(1)
        between()
        return random.random(), numpy.random.rand()

    def run():
        suite = Suite(task)
        if fails:
            with pytest.raises((HarnessError, ZeroDivisionError)):
                suite.run(saying(answer))
        assert accuracy(suite.run(saying(RIGHT_BOX if fails else answer))) == 1

    task = grounding_task()
    assert draws(run) == draws(lambda: None)


def test_each_evaluation_gets_a_folder_and_none_is_overwritten():
    suite = Suite(grounding_task(), output_path="out")
    for step, answer in [(0, WRONG_BOX), (10, WRONG_BOX), (10, RIGHT_BOX), (None, RIGHT_BOX)]:
        suite.run(saying(answer), step=step, name="mine")
    saved = {path.parent.name: json.loads(path.read_text()) for path in Path("out").glob("*/results.json")}
    assert {name: (each["config"].get("step"), accuracy(each)) for name, each in saved.items()} == {
        "step-0": (0, 0),
        "step-10": (10, 0),
        "step-10_2": (10, 1),
        "evaluation-1": (None, 1),
    }
    assert {each["model_name"] for each in saved.values()} == {"mine"}


def test_a_plugins_tracker_gets_each_evaluation():
    notebook = Notebook()
    with Suite(grounding_task(), plugins=[notebook], tracker="notebook:title=trial") as suite:
        suite.run(saying(WRONG_BOX), step=0)
        suite.run(saying(), step=5)
    [page] = notebook.pages
    assert (page.title, page.is_closed) == ("trial", True)
    assert [(each.step, each.values["boxes/accuracy@0.5"]) for each in page.logged] == [(0, 0), (5, 1)]
    assert page.logged[0].values["boxes/rows"] == 4
    assert "trial" not in json.dumps(page.logged[0].results)


def test_a_tracker_that_fails_costs_no_score(caplog):
    results = evaluate(
        saying(), grounding_task(), plugins=[Notebook()], tracker={"notebook": {"is_full": True}}
    )
    assert accuracy(results) == 1
    assert "The tracker notebook failed" in caplog.text


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"limt": 3}, "Did you mean 'limit'"),
        ({"num_processes": 2}, "all_ranks"),
        ({"tracker": "notbook"}, "Did you mean 'notebook'"),
        ({"tracker": "notebook:titel=a"}, "Did you mean 'title'"),
        ({"tracker": ["notebook", "notebook"]}, "named twice"),
    ],
)
def test_a_wrong_option_is_named(options, phrase):
    with pytest.raises(UsageError, match=phrase):
        Suite(grounding_task(), plugins=[Notebook()], **options)
