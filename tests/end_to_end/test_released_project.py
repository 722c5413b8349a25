"""A project stored by the first release, with its plugin: two runs, their cache, a comparison and an export.

That release wrote the files under `released/v1/shop`, which are never regenerated. The task `pairs` is a group of
two identical translations, and the prompt of `quiz` has two columns of its own.
"""

import json
import shutil
import sys
from pathlib import Path

import pytest

from conftest import ROOT
from support.files import jsonl, read_jsonl, write

PROJECT = ROOT / "tests" / "released" / "v1" / "shop"
TASKS = "--tasks quiz.yaml,pairs.yaml,lengths.yaml"
SINGLE_TASKS = ("quiz", "pairs_de", "pairs_fr", "lengths")


@pytest.fixture(autouse=True)
def _project(_isolated, monkeypatch):
    shutil.copytree(PROJECT, ".", dirs_exist_ok=True)
    monkeypatch.syspath_prepend(Path("site").absolute())
    yield
    sys.modules.pop("shop_plugin", None)


def read(path):
    return json.loads(Path(path).read_bytes())


def run(cli, skill, folder="out", key="first"):
    arguments = (
        f"--model shop --model_args skill={skill},api_key={key} --cache_dir cache --output_path {folder}"
    )
    return cli(f"run {TASKS} {arguments}").results(folder)


def swap_the_options():
    write("rows.jsonl", jsonl(row | {"a": row["b"], "b": row["a"]} for row in read_jsonl("rows.jsonl")))


def assert_as_stored(results):
    stored = read(PROJECT / "skill_3/results.json")
    for section in ("results", "intervals", "task_hashes"):
        for task in SINGLE_TASKS:
            assert results[section][task] == stored[section][task], (section, task)
    for metric in ("pairwise_accuracy", "auroc"):
        assert results["results"]["pairs"][f"{metric},none"] == stored["results"]["pairs"][f"{metric},none"]
        assert results["intervals"]["pairs"][metric] == pytest.approx(stored["intervals"]["pairs_de"][metric])


@pytest.mark.parametrize("key", ["first", "another"])
def test_a_rerun_into_the_same_folder_computes_nothing(cli, key):
    results = run(cli, 3, "skill_3", key)
    assert [results["requests"][task]["computed"] for task in SINGLE_TASKS] == [0] * 4
    assert_as_stored(results)


def test_the_samples_score_as_they_did(cli):
    assert_as_stored(cli(f"score {TASKS} --predictions skill_3").results())


@pytest.mark.parametrize("second", ["skill_5", "out"])
def test_a_comparison_is_the_stored_one_but_for_the_groups_error(cli, second):
    run(cli, 5)
    outcome = cli(f"compare skill_3 {second} --output_path again.json").succeeded()
    assert ("scored by an earlier release" in outcome.err) == (second == "out")
    stored, found = (
        {each["task"]: each for each in read(path)["comparisons"]}
        for path in ("comparison.json", "again.json")
    )
    for task in SINGLE_TASKS:
        assert found[task] | {"second": None} == stored[task] | {"second": None}
    assert found["pairs"]["p_value"] == pytest.approx(stored["pairs_de"]["p_value"])
    assert found["pairs"]["interval"] == pytest.approx(stored["pairs_de"]["interval"])


def test_the_report_and_the_leaderboard_are_written(cli):
    cli("report skill_3").succeeded()
    assert "Which????" in Path("skill_3/report.html").read_text()
    run(cli, 5)
    board = cli("report skill_3 out").succeeded().out
    assert "66.7" in board
    assert "†" not in board


@pytest.mark.parametrize("predictions", ["skill_3", "skill_3/samples/quiz.jsonl"])
def test_score_sees_from_the_stored_prompts_that_options_were_swapped(cli, predictions):
    swap_the_options()
    cli(f"score --tasks quiz.yaml --predictions {predictions}").failed_with("A. cat 0", "A. dog 0")


def test_compare_sees_from_the_stored_prompts_that_options_were_swapped(cli):
    swap_the_options()
    run(cli, 5)
    cli("compare skill_3 out").failed_with("cannot be compared", "A. cat 0", "A. dog 0")


def test_the_export_scores_a_hosts_answers():
    import pyarrow.parquet
    import yaml

    from vl_tasks._export import hosted

    # An export names its files in full, and this one was made in another folder.
    manifest = Path("export/vl_quiz.json").absolute()
    made_in = Path(read(manifest)["cache_dir"]).parent
    manifest.write_text(manifest.read_text().replace(str(made_in), str(Path.cwd())))
    keys = yaml.load(Path("export/vl_quiz.yaml").read_text(), yaml.BaseLoader)
    process, aggregate = (
        getattr(hosted, name.removeprefix("vl_tasks._export.hosted."))
        for name in (keys["process_results"], keys["metric_list"][0]["aggregation"])
    )
    rows = pyarrow.parquet.read_table("export/vl_quiz.parquet").to_pylist()
    items = [process(row | {hosted.MANIFEST: str(manifest)}, ["say A"])["exact_match"] for row in rows]
    assert aggregate(items) == 5 / 6
