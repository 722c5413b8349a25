"""The kind, the dialect and the chat model in the guide to plugins do what it says."""

import tomllib

import pytest

from conftest import ROOT
from support.doc_pages import File, steps_of
from support.files import grounding_rows, grounding_task, image_bytes, jsonl, write, write_task
from vl_tasks.testing import check_kind


@pytest.fixture(autouse=True)
def _installed(install):
    files = [step for step in steps_of((ROOT / "docs/plugins.md").read_text()) if isinstance(step, File)]
    project, *module = (file.content for file in files)
    install("acme-eval", tomllib.loads(project)["project"]["entry-points"], "".join(module))


def test_its_kind_gets_a_built_in_metric_and_its_model_checked_options(cli):
    task = write_task("t", "reading", [{"image": "0.png", "text": "1 sign"}], system="Read.")
    check_kind("reading", task)
    assert (
        cli(f"--tasks {task} --model acme_chat --model_args unit=sign").results()["results"]["t"][
            "exact_match,none"
        ]
        == 1
    )
    cli(f"--tasks {task} --model acme_chat --model_args unti=sign").failed_with("'unit'")


def test_its_dialect_writes_an_example(cli):
    write("example.png", image_bytes())
    write("examples.jsonl", jsonl([grounding_rows()[0] | {"image": "example.png"}]))
    task = grounding_task(parser="percent", fewshot={"n": 1, "dataset": "examples.jsonl"})
    assert "<5 20 20 60>" in cli(f"validate {task}").succeeded().out
