"""Answers are refused once a column that only the prompt uses has changed."""

import json
from pathlib import Path

import pytest

from support import fakes
from support.files import jsonl, write, write_task, write_yaml
from vl_tasks import UsageError, evaluate

PROMPT = "{{ question }} A. {{ first }} B. {{ second }}"


def quiz(change=lambda row: row, prompt=PROMPT):
    rows = [
        {"image": f"{n}.png", "question": "Which?", "first": f"{n}", "second": f"no {n}", "answers": "A"}
        | {"options": {"A": f"{n}", "B": "none"}, "note": "unused"}
        for n in range(4)
    ]
    rows[2] = change(rows[2])
    return write_task("quiz", "vqa", rows, prompt=prompt, metrics=["exact_match"])


def swapped(row):
    return row | {"first": row["second"], "second": row["first"]}


def answer(task, folder):
    evaluate(fakes.saying("A"), task, output_path=folder)


@pytest.mark.parametrize(
    ("prompt", "change", "column"),
    [
        (PROMPT, swapped, "first"),
        (PROMPT, lambda row: row | {"second": "no 2 "}, "second"),
        (
            "{{ options.A }} or {{ options.B }}",
            lambda row: row | {"options": {"A": "none", "B": "2"}},
            "options",
        ),
        ("{{ options | join }}", lambda row: row | {"options": {"B": "none", "A": "2"}}, "options"),
    ],
)
def test_score_and_compare_refuse_and_name_the_column(cli, prompt, change, column):
    answer(quiz(prompt=prompt), "before")
    answer(quiz(change, prompt), "after")
    write("moved.jsonl", Path("before/samples/quiz.jsonl").read_bytes())
    for saved in ("before", "moved.jsonl"):
        cli(f"score --tasks quiz.yaml --predictions {saved}").failed_with("id 2", f"'{column}'")
    cli("compare before after").failed_with(f"the column '{column}' differs")
    cli("compare before after --ignore prompt").failed_with(f"the column '{column}' differs")
    assert "†" in cli("report before after").succeeded().out


@pytest.mark.parametrize("change", [lambda row: row | {"note": "edited"}, lambda row: row | {"first": 2}])
def test_a_change_that_no_prompt_shows_is_accepted(cli, change):
    answer(quiz(), "before")
    answer(quiz(change), "after")
    results = cli("score --tasks quiz.yaml --predictions before").results()
    assert results["results"]["quiz"]["exact_match,none"] == 1
    cli("compare before after out").succeeded()


def test_a_corrected_target_is_scored(cli):
    answer(quiz(), "before")
    quiz(lambda row: row | {"answers": "B"})
    results = cli("score --tasks quiz.yaml --predictions before").results()
    assert results["results"]["quiz"]["exact_match,none"] == 0.75


def test_a_column_that_has_gone_is_refused(cli):
    answer(quiz(), "before")
    quiz(lambda row: {name: cell for name, cell in row.items() if name != "first"})
    cli("score --tasks quiz.yaml --predictions before").failed_with("id 2", "'first'", "lacks")


def test_a_plain_file_needs_no_column_of_the_prompt_but_its_scores_remember_them(cli):
    write("plain.jsonl", jsonl({"id": n, "output": "A"} for n in range(4)))
    cli(f"score --tasks {quiz(prompt='{{ absent }}')} --predictions plain.jsonl").succeeded()
    cli(f"score --tasks {quiz()} --predictions plain.jsonl --output_path before").succeeded()
    answer(quiz(swapped), "after")
    cli("compare before after").failed_with("the column 'first' differs")
    cli("score --tasks quiz.yaml --predictions before --output_path again").failed_with("id 2", "'first'")


def test_runs_that_were_asked_for_other_categories_are_refused(cli):
    def objects(other):
        row = {
            "image": "0.png",
            "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": other}],
            "objects": [{"category_id": 1, "bbox": [1, 1, 9, 9]}],
        }
        return write_task("objects", "detection", [row], confidence="constant")

    evaluate(fakes.saying("[]"), objects("dog"), output_path="before")
    evaluate(fakes.saying("[]"), objects("lynx"), output_path="after")
    cli("compare before after").failed_with("the column 'categories' differs")
    cli("score --tasks objects.yaml --predictions before").failed_with("'categories'")


def test_a_group_is_refused_for_its_member_or_for_another_kind_of_mean(cli):
    answer(write_yaml("all", group="all", tasks=[quiz()], aggregate="mean"), "before")
    answer(write_yaml("all", group="all", tasks=[quiz()], aggregate="weighted_mean"), "weighted")
    answer(write_yaml("all", group="all", tasks=[quiz(swapped)], aggregate="mean"), "after")
    cli("compare before weighted").failed_with("'aggregate' is mean in one, and weighted_mean in the other")
    cli("compare before after --tasks all").failed_with("all: quiz: the column 'first' differs")


def test_a_hosts_answers_to_an_export_of_the_earlier_rows_are_refused(cli):
    import pyarrow.parquet

    from vl_tasks._export import hosted

    cli(f"export --tasks {quiz()} --to lm-eval --output_path export").succeeded()
    rows = pyarrow.parquet.read_table("export/vl_quiz.parquet").to_pylist()

    def score(text):
        items = [hosted.process_results(row, [text])["exact_match"] for row in rows]
        return hosted.aggregate(json.loads(json.dumps(items)))

    assert score("A") == 1
    quiz(swapped)
    with pytest.raises(UsageError, match=r"id 2 .* 'first'"):
        score("B")
