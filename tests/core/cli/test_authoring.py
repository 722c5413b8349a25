"""What a contributor meets: skeletons, the schema, `validate` and hints."""

import json
import tomllib
from pathlib import Path

import jsonschema
import pytest

from conftest import ROOT
from support.files import grounding_task, write
from vl_tasks._spec.document import read_document
from vl_tasks.testing import check_model

KINDS = """foil grounding phrase_grounding referring_segmentation captioning vqa classification retrieval
correlation detection"""


@pytest.mark.slow
def test_a_count_of_one_is_singular(cli):
    cli("new task mine --kind vqa").succeeded()
    assert "1 row, 1 with its images at hand" in cli("validate mine/mine.yaml --limit 1").succeeded().out
    assert "1 row and 1 media file are ready" in cli("data mine/mine.yaml --limit 1").succeeded().out


@pytest.mark.parametrize("kind", KINDS.split())
def test_a_new_task_runs_as_it_is_and_fits_its_schema(cli, kind):
    cli(f"new task mine --kind {kind}").succeeded()
    assert "6 rows, 6 with their images" in cli("validate mine/mine.yaml").succeeded().out
    assert cli("--tasks mine/mine.yaml --model random").results()["n-samples"]["mine"]["effective"] == 6
    jsonschema.validate(
        read_document(Path("mine/mine.yaml")).data, json.loads(Path("mine/task.schema.json").read_text())
    )


def test_a_new_plugin_runs_and_conforms(cli, install, monkeypatch):
    cli("new plugin zeta").succeeded()
    install("zeta", tomllib.loads(Path("zeta/pyproject.toml").read_text())["project"]["entry-points"])
    monkeypatch.syspath_prepend("zeta")
    results = cli("--tasks zeta_colours --model zeta").results()["results"]
    assert results["zeta_colours"]["exact_match,none"] == 1
    check_model("zeta")


def test_new_overwrites_nothing_and_refuses_what_would_not_work(cli):
    write("mine/notes.txt", "")
    cli("new task mine").failed_with("exists already")
    cli("new task ../up").failed_with("will not do")
    cli("new task valse").failed_with("already a task")
    cli("new plugin hf").failed_with("already a plugin")
    cli("new task other --kind groundng").failed_with("'grounding'")


@pytest.fixture
def validator(cli):
    schema = json.loads(cli("schema").succeeded().out)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_the_schema_takes_every_built_in_file(validator):
    for path in (ROOT / "task_yamls").rglob("*.yaml"):
        assert [error.message for error in validator.iter_errors(read_document(path).data)] == [], path


@pytest.mark.parametrize(
    "keys",
    [
        {"spilt": "test"},
        {"dataset": {"spilt": "a"}},
        {"kind": "foil", "box_format": "xywh"},
        {"kind": "grounding", "box_format": "wxyz"},
    ],
)
def test_the_schema_refuses_slips(validator, keys):
    assert not validator.is_valid(keys)


@pytest.mark.slow
def test_validate_shows_the_prompt_and_target_that_a_model_would_get(cli, checkpoint):
    task = grounding_task(box_format="xywh")
    shown = cli("validate", task).succeeded().out
    assert 'prompt: "Give the bounding box of: thing 1' in shown
    assert "target: [10.0, 20.0, 50.0, 80.0]" in shown
    assert (
        "<CAPTION_TO_PHRASE_GROUNDING>thing 0"
        in cli(f"validate {task} --model hf:{checkpoint('florence2')}").out
    )


def test_validate_fetches_rows_only_when_given_a_limit(cli, server):
    row = {
        "image": server.put("/a.png", Path(grounding_task()).with_name("0.png").read_bytes()),
        "question": "Why?",
        "answers": ["So."],
    }
    write("t.yaml", f"task: t\nkind: vqa\ndataset: {server.put('/rows.jsonl', json.dumps(row).encode())}\n")
    assert ("not at hand" in cli("validate t.yaml").out, server.requests) == (True, [])
    assert 'target: {"answers": ["So."]}' in cli("validate t.yaml --limit 1").out


@pytest.mark.parametrize(
    ("text", "hints"),
    [
        ("kind: vqa\ndataset: a.csv\ndoc_to_text: x", ["t.yaml:4", "write `prompt`"]),
        (
            "dataset_path: a/b\noutput_type: generate_until\nmetric_list: []",
            ["path: ...", "write `kind`", "`metrics`"],
        ),
        ("kind: vqa\ndoc_to_visual: !function utils.f", ["runs no code", "columns: {image"]),
        ("kind: vqa\ndataset: a.csv\ngeneration: {max_gen_toks: 5}", ["max_new_tokens"]),
    ],
)
def test_a_key_of_lm_eval_gets_a_hint_that_names_ours(cli, text, hints):
    cli("validate", write("t.yaml", f"task: t\n{text}\n")).failed_with(*hints)
