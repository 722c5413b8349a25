"""A system turn, a begun reply and examples are part of a task's protocol, and its results say so."""

import csv
import io
import json
from pathlib import Path

import pytest

from support.fakes import saying
from support.files import image_bytes, jsonl, write, write_task
from vl_tasks import evaluate

FEWSHOT = {"n": 2, "dataset": "examples.jsonl"}


def write_examples(answer="yes"):
    write("example.png", image_bytes())
    rows = [
        {"id": f"e{n}", "image": "example.png", "question": f"Like {n}?", "answers": answer} for n in range(3)
    ]
    write("examples.jsonl", jsonl(rows))


@pytest.fixture
def task():
    write_examples()
    rows = [{"image": f"{n}.png", "question": f"Is it {n}?", "answers": "yes"} for n in range(3)]
    return write_task("quiz", "vqa", rows, system="Be <brief>.", reply_start="Answer:", fewshot=FEWSHOT)


def ranks(cli):
    cli("report a b").succeeded()
    rows = csv.DictReader(io.StringIO(Path("leaderboard/leaderboard.csv").read_text("utf-8-sig")))
    return [row["rank"] for row in rows]


@pytest.mark.parametrize(
    ("key", "value"), [("system", "Be long."), ("reply_start", "So:"), ("fewshot.n", 1), ("fewshot.n", 0)]
)
def test_other_turns_are_another_protocol_unless_they_are_what_is_compared(cli, task, key, value):
    evaluate("random", task, output_path="a")
    evaluate("random", task, task_args={key: value}, output_path="b")
    name = key.partition(".")[0]
    cli("compare a b").failed_with(f"quiz: '{name}' is ")
    assert ranks(cli) == ["1", ""]
    cli(f"compare a b --ignore {name}").succeeded()


def test_other_examples_in_the_same_file_are_another_protocol(cli, task):
    evaluate("random", task, output_path="a")
    write_examples("no")
    evaluate("random", task, output_path="b")
    cli("compare a b").failed_with("the few-shot examples differ")
    assert ranks(cli) == ["1", ""]


def test_models_that_word_the_same_examples_in_their_own_way_are_compared(cli, task):
    for folder, answer in (("a", "yes"), ("b", "no")):
        model = saying(answer)
        model.accepts = ("system", "reply_start", "earlier_turns", "several_images")
        model.prompts = {"vqa": folder + ": {{ question }}"}
        evaluate(model, task, output_path=folder)
        assert model.inputs[0].conversation[1].text == f"{folder}: Like 0?"
    cli("compare a b").succeeded()
    assert ranks(cli) == ["1", "2"]


def test_no_examples_are_the_protocol_of_a_task_without_any(cli, task):
    evaluate("random", task, num_fewshot=0, output_path="a")
    Path(task).write_text(Path(task).read_text().partition("fewshot:")[0])
    evaluate("random", task, output_path="b")
    cli("compare a b").succeeded()


def test_the_table_notes_the_examples_and_the_report_shows_the_turns(cli, task):
    assert "2-shot" in cli(f"--tasks {task} --model random").succeeded().out
    assert json.loads(Path("out/results.json").read_bytes())["n-shot"] == {"quiz": 2}
    page = Path("out/report.html").read_text()
    for shown in ("2-shot", ">Be &lt;brief&gt;.</dd>", ">e0, e1</dd>", ">Answer:</dd>"):
        assert shown in page
