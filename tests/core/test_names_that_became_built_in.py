"""A plugin that had a name first keeps it, and the built-in tasks keep their own numbers."""

import json

import pytest

import vl_tasks
from support.files import jsonl, write
from vl_tasks.metric import Metric

_OWN_ROWS = {"path": "rows.jsonl", "name": None, "split": None, "rows": None}


class Earlier:
    @vl_tasks.hookimpl
    def vl_kinds(self):
        return {"multiple_choice": vl_tasks.Kind}

    @vl_tasks.hookimpl
    def vl_metrics(self):
        return [
            Metric(name="accuracy", kinds=["multiple_choice"], compute=lambda *_: 0.11),
            Metric(name="anls", kinds=["vqa"], compute=lambda *_: 0.22),
        ]


def scored(row, **keys):
    write("rows.jsonl", jsonl([{"id": 0, "index": 0, "question": "Which?"} | row]))
    write("own.yaml", json.dumps({"task": "own"} | keys))
    return vl_tasks.score("own.yaml", "rows.jsonl", plugins=[Earlier()])["results"]["own"]


@pytest.mark.parametrize("keys", [{}, {"metrics": ["accuracy"]}])
def test_the_built_in_kind_is_not_scored_by_a_metric_of_its_namesake(keys):
    row = {"choices": ["red", "blue"], "answer": 1, "output": "B"}
    assert scored(row, include="scienceqa", dataset=_OWN_ROWS, **keys)["accuracy,none"] == 1


def test_a_plugins_metric_wins_over_one_for_the_type_of_prediction_with_a_notice(caplog):
    row = {"answers": "red", "output": "red"}
    assert scored(row, kind="vqa", dataset="rows.jsonl", metrics=["anls"])["anls,none"] == 0.22
    assert caplog.text.count("'anls' (vqa) takes the place") == 1
