"""The built-in kinds keep what they declare: independent rows, types of prediction, and light imports."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import vl_tasks
from support.every_kind import write_tasks
from support.files import write_task
from vl_harness_builtin.hooks import vl_kinds, vl_metrics

KINDS = vl_kinds()
# Correlation's rows are independent unless a baseline scores them.
IN_CHUNKS = [*(name for name, kind in KINDS.items() if kind.rows_are_independent), "correlation"]
WITH_TYPES = {kind.prediction_type: name for name, kind in reversed(KINDS.items()) if kind.prediction_type}


@pytest.mark.parametrize("kind", IN_CHUNKS)
def test_chunks_give_the_same_samples_and_results(cli, monkeypatch, kind):
    write_tasks()
    command = f"--tasks {kind}.yaml --model random --no_cache --output_path"
    whole = cli(command, "whole").results("whole")
    monkeypatch.setattr("vl_tasks._data.spooled_samples.CHUNK_ROWS", 3)
    outcome = cli(command, "chunks")
    assert "part 1 of" in outcome.err
    for section in ("results", "counts", "facts", "n-samples"):
        assert outcome.results("chunks").get(section) == whole.get(section)
    assert (
        Path(f"chunks/samples/{kind}.jsonl").read_bytes() == Path(f"whole/samples/{kind}.jsonl").read_bytes()
    )


def test_a_baseline_that_weighs_the_whole_corpus_is_not_run_in_chunks(cli, monkeypatch):
    rows = [
        {"image": "0.png", "caption": f"a {n}", "references": [f"a {n % 2}"], "ratings": n} for n in range(7)
    ]
    monkeypatch.setattr("vl_tasks._data.spooled_samples.CHUNK_ROWS", 3)
    task = write_task("t", "correlation", rows, scorer="cider")
    assert "part 1 of" not in cli(f"--tasks {task} --model random").succeeded().err


@pytest.mark.parametrize(("prediction_type", "built_in"), WITH_TYPES.items())
def test_another_plugins_kind_gets_the_metrics_of_its_prediction_type(cli, prediction_type, built_in):
    """It has none of the built-in's options, and hands in that kind's predictions and targets."""
    write_tasks()
    outcome = cli(f"--tasks {built_in}.yaml --model random")
    expected, lines = outcome.results()["results"][built_in], outcome.samples(built_in)
    names = [key.removesuffix(",none") for key in expected if key.endswith(",none") and "stderr" not in key]
    offered = [
        each.name
        for each in vl_metrics()
        if built_in in each.kinds or each.prediction_type == prediction_type
    ]
    names = [name for name in names if name.startswith(tuple(offered)) and "_ci" not in name]

    class Replay(vl_tasks.Kind):
        protocols, default_metrics, columns = ["generate"], names, {"line": vl_tasks.Column()}

        def infer(self, samples, setup):
            yield []
            return [vl_tasks.Answer(None) for _ in samples]

        def predict(self, sample, answer, parse):
            return vl_tasks.Prediction(sample["line"]["prediction"])

        def target(self, sample, answer):
            return sample["line"]["target"]

    Replay.prediction_type = prediction_type
    plugin = SimpleNamespace(__name__="replay", vl_kinds=vl_tasks.hookimpl(lambda: {"replay": Replay}))
    rows = [{"line": {key: line[key] for key in ("prediction", "target")}} for line in lines]
    ours = vl_tasks.evaluate("random", write_task("t", "replay", rows), plugins=[plugin])["results"]["t"]
    assert names
    assert {name: ours[f"{name},none"] for name in names} == {
        name: expected[f"{name},none"] for name in names
    }


@pytest.mark.parametrize("kind", ["candidate_ranking", "ordered_captions", "image_pairs"])
def test_a_skeleton_of_compared_rows_gives_every_default_metric(cli, kind):
    cli(f"new task mine --kind {kind}").succeeded()
    results = cli("--tasks mine/mine.yaml --model random").results()["results"]["mine"]
    assert all(0 <= results[f"{name},none"] <= 1 for name in KINDS[kind].default_metrics)


def test_the_kinds_metrics_and_dialects_import_no_heavy_library():
    code = (
        "import sys, vl_harness_builtin.hooks as h; h.vl_kinds(); h.vl_metrics(); h.vl_dialects(); h.vl_parsers();"
        "print(*sys.modules.keys() & {'numpy', 'scipy', 'PIL', 'torch'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
