import json
import re
from pathlib import Path

import pytest

from support.files import foil_task, grounding_rows, grounding_task, write


@pytest.mark.slow
def test_a_run_prints_a_table_and_writes_lm_evals_layout(cli):
    outcome = cli("run --tasks demo --model random --limit 10 --batch-size 4 --log_samples")
    results = outcome.results()
    value = results["results"]["demo_foil_colour"]["pairwise_accuracy,none"]
    assert re.search(rf"demo_foil_colour +\| pairwise_accuracy +\| +{100 * value:.2f} ", outcome.out)
    assert "partial (of 50)" in outcome.out
    assert "done" in outcome.err
    assert "done" not in outcome.out
    assert results["results"]["demo_foil_colour"]["pairwise_accuracy_stderr,none"] > 0
    assert results["n-samples"]["demo_grounding"] == {"original": 100, "effective": 10}
    assert results["higher_is_better"]["demo_grounding"] == {"accuracy@0.5": True, "mean_iou": True}
    assert results["group_subtasks"]["demo"][:3] == ["demo_foil_colour", "demo_foil_shape", "demo_grounding"]
    assert results["versions"]["demo_grounding"] == results["format_version"] == 1
    assert results["config"]["batch_size"] == 4
    assert results["configs"]["demo_grounding"]["box_format"] == "xywh"
    assert results["complete"] is results["partial"]["demo"] is True
    assert {"torch", "transformers", "pillow"} <= results["environment"].keys()
    assert {"id", "inputs", "output", "prediction", "target", "scores"} <= outcome.samples("demo_grounding")[
        0
    ].keys()


def test_each_run_gets_a_new_folder_by_default(cli):
    for _ in range(2):
        cli("--model random --limit 1 --tasks demo_grounding").succeeded()
    assert len(list(Path("results").glob("random_*/results.json"))) == 2


@pytest.mark.parametrize(
    ("arguments", "phrases"),
    [
        ("--tasks valsee --model random", ["Did you mean 'valse'"]),
        ("--tasks demo --model radnom", ["Did you mean 'random'"]),
        ("--tasks demo --model org/name", ["write hf:org/name"]),
        ("--tasks demo --model hf", ["hf:HUB_ID"]),
        ("--tasks demo --model hf:./absent", ["does not exist"]),
        ("--tasks demo --model hf:a --model_args pretrained=b", ["'a'", "'b'"]),
        ("--tasks demo --model hf:gpt2 --model_args dtpye=float16", ["Did you mean 'dtype'"]),
        ("--tasks demo --model hf:gpt2 --model_args dtype=fp16", ["float16, float32"]),
        ("--tasks demo --model hf:gpt2 --model_args trust_remote_code=no", ["true or false"]),
        ("--tasks demo --model random --model_args sed=1", ["Did you mean 'seed'"]),
        ("--tasks demo --model random --model_args seed", ["KEY=VALUE"]),
        ("--tasks demo --model random --gen_kwargs num_beam=1", ["--gen_kwargs", "Did you mean 'num_beams'"]),
        ("--tasks demo --model random --task_args likelihod=sum", ["Did you mean 'likelihood'"]),
        ("--tasks demo --model random --batchsize 2", ["Did you mean '--batch_size'"]),
        ("--tasks demo --model random --batch_size 0", ["--batch_size"]),
        ("--tasks demo --model random --limit 0", ["--limit"]),
        ("--tasks demo --model random --limit 1.5", ["--limit"]),
        ("--tasks demo --model random --seed x", ["--seed"]),
        ("--tasks demo --model random --device gpu", ["--device"]),
        ("--tasks demo --model random --device cuda:99", ["--device cuda:99"]),
        ("--tasks demo --model random --data_dir absent", ["--data_dir"]),
        ("--tasks demo --model random --include_path absent", ["absent"]),
        ("--tasks , --model random", ["No task"]),
        ("--tasks demo", ["--model"]),
        ("scroe --tasks demo", ["Did you mean 'score'"]),
    ],
)
def test_a_wrong_flag_gives_status_2_and_a_suggestion(cli, arguments, phrases):
    cli(arguments).failed_with(*phrases)
    assert not Path("out").exists()


def test_an_unknown_model_alias_gets_a_suggestion(child, server):
    child("--tasks demo --model hf:florence2", **server.environment).failed_with("Did you mean 'florence-2'")


def test_a_limit_below_one_is_a_fraction(cli):
    assert len(cli("--tasks demo_grounding --model random --limit 0.07").samples("demo_grounding")) == 7


def test_predict_only_needs_no_targets(cli):
    task = grounding_task(rows=[{"image": "a.png", "expression": "a cat"}])
    outcome = cli("--tasks", task, "--model", "random", "--predict_only")
    assert outcome.results()["results"] == {"boxes": {"alias": "boxes"}}
    assert len(outcome.samples("boxes")[0]["prediction"]) == 4


@pytest.mark.parametrize(
    ("what", "expected"),
    [
        ("", "refcocog_test"),
        ("models", "random"),
        ("kinds", "grounding"),
        ("parsers", "paligemma"),
        ("metrics", "accuracy@X"),
    ],
)
def test_list_names_what_is_installed(cli, what, expected):
    assert f"| {expected} " in cli(f"list {what}").succeeded().out


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["--help", "list tasks", "list models", "--tasks demo --model random --device cpu"]
)
def test_light_commands_import_neither_torch_nor_datasets(child, command):
    imports = child(command, launcher=("-X", "importtime", "-m", "vl_tasks")).succeeded().err
    assert "vl_tasks._cli" in imports
    assert not re.search(r"\| +(torch|datasets|transformers)$", imports, re.MULTILINE)


def test_every_built_in_task_is_valid(cli):
    report = cli("validate *").succeeded().out
    assert "valse_foil_it: valid; its rows are not at hand" in report
    assert "demo_grounding: valid; 100 rows" in report


def test_validate_reports_every_faulty_task(cli):
    good, no_column = foil_task(), foil_task("other", columns={"foil": "absent"})
    inverted = grounding_task(
        rows=[*grounding_rows(1), {"image": "0.png", "expression": "x", "box": [9, 9, 2, 2]}]
    )
    outcome = cli("validate", no_column, good, inverted)
    outcome.failed_with("other.yaml", "'absent'", "boxes.jsonl: row 2", "box_format", "2 of 3")
    assert "pairs: valid; 3 rows, 3 with their images" in outcome.out


def test_a_folder_with_another_models_run_is_never_overwritten(cli):
    cli("--tasks demo_grounding --model random --limit 2").succeeded()
    before = {path: path.read_bytes() for path in Path("out").rglob("*.json*")}
    cli("--tasks demo_grounding --model random --limit 2 --seed 1").failed_with("holds a run of random")
    cli("score --tasks demo_grounding --predictions out").failed_with("holds a run of random")
    assert {path: path.read_bytes() for path in Path("out").rglob("*.json*")} == before


def test_a_foreign_results_file_is_never_overwritten(cli):
    write("out/results.json", json.dumps({"results": {}}))
    cli("--tasks demo --model random").failed_with("did not write")


def test_a_second_run_of_one_model_adds_to_its_folder(cli):
    first = cli("--tasks demo --model random --limit 2").results()
    second = cli("--tasks demo_grounding --model random --limit 5").results()
    assert second["results"]["demo_foil_shape"] == first["results"]["demo_foil_shape"]
    assert second["n-samples"]["demo_grounding"]["effective"] == 5
    assert "demo" not in second["results"]
