"""Runs that meet in one output folder never leave one's results beside another's samples."""

import json
import multiprocessing
import os
from pathlib import Path

import pytest

from support import fakes
from support.files import grounding_rows, grounding_task, read_jsonl
from vl_tasks import UsageError, evaluate
from vl_tasks._results import folder as output_folder


def saved(folder="out"):
    return json.loads(Path(folder, "results.json").read_text())


def run_together(folder, *all_options):
    """Each run waits for the other just before it saves. Returns their exit statuses."""
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(len(all_options))

    def run(options):
        save = output_folder.OutputFolder.save_samples
        output_folder.OutputFolder.save_samples = lambda *given: (barrier.wait(60), save(*given))
        try:
            evaluate("random", output_path=folder, **options)
        except UsageError:
            os._exit(2)

    processes = [context.Process(target=run, args=(options,)) for options in all_options]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def test_of_two_models_one_is_refused_and_the_folder_is_the_others():
    task = grounding_task()
    alone = [evaluate("random", task, seed=seed) for seed in range(2)]
    for folder in "abc":
        statuses = run_together(folder, {"tasks": task, "seed": 0}, {"tasks": task, "seed": 1})
        assert sorted(statuses) == [0, 2]
        winner = alone[statuses.index(0)]
        assert saved(folder)["model"] == winner["model"]
        assert read_jsonl(f"{folder}/samples/boxes.jsonl") == winner["samples"]["boxes"]


def test_runs_of_one_model_can_add_different_tasks_at_once():
    tasks = [grounding_task(name) for name in "abcd"]
    evaluate("random", tasks)
    assert run_together("out", *({"tasks": task} for task in tasks)) == [0] * 4
    assert sorted(saved()["results"]) == list("abcd")


def test_a_run_whose_task_another_replaces_is_refused():
    def answer(item):
        if "late" in item.prompt:
            evaluate(fakes.saying(identity={}), early, limit=2, output_path="out")
        return fakes.RIGHT_BOX

    early = grounding_task("early")
    late = grounding_task("late", [grounding_rows(1)[0] | {"image": "late.png", "expression": "late"}])
    with pytest.raises(UsageError, match="another run"):
        evaluate(fakes.saying(answer, {}), [early, late], output_path="out")
    assert saved()["n-samples"]["early"]["effective"] == len(read_jsonl("out/samples/early.jsonl")) == 2


def test_a_run_that_ends_while_saving_leaves_no_old_results_beside_its_samples(monkeypatch):
    evaluate("random", [grounding_task(), grounding_task("other")], output_path="out")
    monkeypatch.setattr(output_folder.OutputFolder, "save_results", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        evaluate("random", "boxes.yaml", limit=1, output_path="out")
    assert (list(saved()["results"]), saved()["complete"]) == (["other"], False)
