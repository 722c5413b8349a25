"""What users stored with a release opens in this one. The files under `released/` are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

from conftest import ROOT
from support import fakes
from support.files import read_jsonl
from vl_tasks import evaluate, score

RELEASES = sorted((ROOT / "tests" / "released").iterdir())
TASKS = "pairs.yaml,boxes.yaml"


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
    return json.loads(Path("run/results.json").read_text())


def test_the_cache_answers_every_request(stored):
    results = evaluate("random", TASKS, cache_dir="cache")
    assert {each["computed"] for each in results["requests"].values()} == {0}
    assert results["results"] == stored["results"]
    vectors = evaluate(fakes.embedding(None, identity={}), "pairs.yaml", cache_dir="cache")
    assert vectors["samples"]["pairs"][0]["output"] == pytest.approx({"caption": 0.6, "foil": 0.8})


def test_samples_score_as_they_did(stored):
    results = score(TASKS, "run")
    assert results["results"] == stored["results"]
    assert [line["prediction"] for line in results["samples"]["boxes"]] == [
        line["prediction"] for line in read_jsonl("run/samples/boxes.jsonl")
    ]


def test_a_results_folder_takes_another_run_and_keeps_its_tasks(stored):
    evaluate("random", "pairs.yaml", output_path="run")
    assert json.loads(Path("run/results.json").read_text())["results"] == stored["results"]
