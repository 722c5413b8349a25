"""MathVista's protocol, against Bard's recorded answers and against lmms-eval's copy of the official rules."""

import ast
import gzip
import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vl_tasks
from support.chat_server import ChatServer, completion
from support.fakes import saying
from support.files import image_bytes, jsonl, write, write_yaml
from vl_harness_builtin.kinds.math.reading import AnswerForm

CHOICE = AnswerForm(["8", "12 cm", "yes", "no"], "text", None)
INTEGER, FLOAT, LIST = (
    AnswerForm((), "integer", None),
    AnswerForm((), "float", 1),
    AnswerForm((), "list", None),
)
HINTS = {
    "text": "Hint: Please answer the question and provide the correct option letter, e.g., A, B, C, D, at the end.",
    "integer": "Hint: Please answer the question requiring an integer answer and provide the final value, "
    "e.g., 1, 2, 3, at the end.",
    "float": "Hint: Please answer the question requiring a floating-point number with two decimal places and "
    "provide the final value, e.g., 1.23, 1.34, 1.45, at the end.",
    "list": "Hint: Please answer the question requiring a Python list as an answer and provide the final list, "
    "e.g., [1, 2, 3], [1.2, 1.3, 1.4], at the end.",
}


def row(pid, answer_type, answer, **cells):
    """With the Hub's columns."""
    return {
        "pid": str(pid),
        "query": f"{HINTS[answer_type]}\nQuestion: How much is {pid}?",
        "question": f"How much is {pid}?",
        "choices": None,
        "unit": None,
        "precision": None,
        "answer": answer,
        "answer_type": answer_type,
        "question_type": "multi_choice" if answer_type == "text" else "free_form",
        "metadata": {"task": "sums", "skills": ["counting"]},
        "decoded_image": "0.png",
    } | cells


ROWS = [
    row(1, "text", "no", choices=["yes", "no"]),
    row(2, "integer", "3", unit="g"),
    row(3, "float", "2.0", precision=2.0),
    row(4, "list", "[1, 2]"),
]


def task_on(rows):
    write("0.png", image_bytes(size=(8, 8)))
    write("rows.jsonl", jsonl(rows))
    dataset = {"path": "rows.jsonl", "split": None, "rows": None}
    return write_yaml("mine", include="mathvista", task="mine", dataset=dataset)


@cache
def distance(first, second):
    """Levenshtein's, by its definition."""
    if not (first and second):
        return len(first + second)
    replaced = distance(first[1:], second[1:]) + (first[0] != second[0])
    return min(replaced, distance(first[1:], second) + 1, distance(first, second[1:]) + 1)


@pytest.fixture(scope="module")
def peer():
    """lmms-eval's evaluator, without the lines that make a client of OpenAI's API."""
    if not (package := find_spec("lmms_eval")):
        pytest.skip("needs lmms-eval")
    source = Path(package.submodule_search_locations[0], "tasks/mathvista/mathvista_evals.py").read_text()
    [evaluator] = [node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]
    evaluator.body = [node for node in evaluator.body if isinstance(node, ast.FunctionDef)]
    names = {"re": re, "distance": distance, "shot_examples": []}
    exec(compile(ast.Module([evaluator], []), "peer", "exec"), names)
    return names[evaluator.name]()


def test_bards_answers_give_the_published_figures_with_the_authors_extractions(cli, shared, monkeypatch):
    content = gzip.decompress((shared / "data/recorded/mathvista.bard.jsonl.gz").read_bytes())
    rows = [json.loads(line) for line in content.splitlines()]
    by_pair = {(each["query"], each["output"]): each["extraction"] for each in rows}

    def replay(item):
        pair = re.search(
            "=== Problem ===\n(.*)\n\n=== Response ===\n(.*)\n\n===", item.conversation[0].text, re.S
        )
        return by_pair[pair.groups()]

    grader = saying(replay)
    grader.accepts = ("no_image",)
    results = vl_tasks.score(task_on(rows), "rows.jsonl", grader=grader)

    def right(column):
        found = results["slices"]["mine"][column]
        return {
            name: (round(each["accuracy,none"] * each["rows"]), each["rows"]) for name, each in found.items()
        }

    assert results["results"]["mine"]["accuracy,none"] == pytest.approx(0.348)
    assert right("answer_type") == {
        "text": (263, 540),
        "integer": (78, 418),
        "float": (7, 40),
        "list": (0, 2),
    }
    assert [*right("task").values()] == [(70, 269), (98, 208), (55, 186), (77, 158), (48, 179)]
    nearest = [
        line["scores"]["accuracy"]
        for line in results["samples"]["mine"]
        if "nearest_option" in line["counts"]
    ]
    assert (sum(nearest), len(nearest)) == (9, 16)
    assert round(results["chance"]["mine"]["accuracy"], 3) == 0.179  # the paper's random chance


PIECES = [
    "(a)",
    "(B)",
    "(z)",
    "A",
    "D",
    "E",
    "AB",
    " ",
    "-",
    ".",
    "8",
    "12",
    "55",
    "0",
    "cm",
    "e9",
    "inf",
    "no",
    "[",
]


@given(
    st.lists(st.sampled_from(PIECES), max_size=4).map("".join),
    st.sampled_from([CHOICE, INTEGER, FLOAT, LIST]),
)
def test_normalising_equals_the_peers_copy_of_the_official_rule(peer, extracted, form):
    question_type = "multi_choice" if form.choices else "free_form"
    expected = peer.normalize_extracted_answer(
        extracted, form.choices, question_type, form.answer_type, form.precision
    )
    assert form.normalised(extracted).value == (expected or None)


@pytest.mark.parametrize(
    ("form", "response", "bare", "stated"),
    [
        (CHOICE, "12 cm", "12 cm", "B"),
        (CHOICE, "B", None, "B"),
        (CHOICE, "Yes.", None, "C"),
        (CHOICE, "It is hard to say.", None, None),
        (INTEGER, "007", "7", "007"),
        (INTEGER, "3.9", None, "3.9"),
        (INTEGER, "There are 2 rows, so the answer is **1,200**.", None, "1200"),
        (INTEGER, "The answer is 12/5", None, None),
        (INTEGER, "The answer is 3 or 4", None, None),
        (FLOAT, "2", "2.0", "2"),
        (FLOAT, r"So $\boxed{-0.25}$", None, "-0.25"),
        (LIST, "[1, 2]", None, "[1, 2]"),
    ],
)
def test_what_the_official_rule_keeps_and_what_ours_reads_without_a_grader(form, response, bare, stated):
    assert (form.bare_answer(response), form.stated_answer(response)) == (bare, stated)


def test_an_empty_response_goes_to_the_nearest_option_but_one_cut_off_in_reasoning_does_not(cli):
    rows = [
        row(n, "text", "no", choices=["yes", "no"], output=each) for n, each in enumerate(["", "<think>"])
    ]
    lines = cli(f"score --tasks {task_on(rows)} --predictions rows.jsonl").samples("mine")
    assert [line["prediction"] for line in lines] == ["no", None]
    assert lines[0]["counts"] == {"nearest_option": 1}


def test_a_served_grader_gets_the_query_and_the_response_as_they_are(cli):
    rows = [each | {"output": "So {it} is\n\n\\frac{3}{1}."} for each in ROWS]
    with ChatServer() as api:
        api.reply = lambda _: completion(" 3.9\n")
        command = f"score --tasks {task_on(rows)} --predictions rows.jsonl --grader openai:m --grader_args"
        lines = cli(command, f"base_url={api.url},api_key_env=NO_KEY").samples("mine")
    assert [line["prediction"] for line in lines] == ["yes", "3", "3.9", "3.9"]
    prompts = [seen.body["messages"][0]["content"] for seen in api.seen]
    for each in rows:
        assert any(each["query"] in prompt and each["output"] in prompt for prompt in prompts)


@pytest.mark.parametrize(
    ("name", "shot_type"),
    [
        ("lmms_eval", "step-by-step"),
        ("lmms_eval_solution", "solution"),
        ("lmms_eval_format", "format-prompt"),
    ],
)
def test_the_peers_prompt_sets_equal_its_prompts(peer, name, shot_type):
    lines = vl_tasks.evaluate("random", task_on(ROWS), task_args={"prompt_set": name})["samples"]["mine"]
    expected = [peer.create_one_query(each | {"caption": "", "ocr": ""}, shot_type) for each in ROWS]
    assert [line["details"]["prompt"] for line in lines] == expected


@pytest.mark.parametrize(
    ("reply", "is_warned_of"), [("The volume is 3 g.", True), ("I cannot see it.", False)]
)
def test_a_grader_that_answers_in_sentences_of_its_own_is_warned_of(caplog, reply, is_warned_of):
    grader = saying(reply)
    grader.accepts = ("no_image",)
    vl_tasks.evaluate(saying("I cannot see it."), task_on(ROWS), grader=grader)
    assert ("Use a stronger grader" in caplog.text) == is_warned_of


def test_random_is_asked_the_query_and_answers_in_the_asked_form():
    lines = vl_tasks.evaluate("random", task_on(ROWS))["samples"]["mine"]
    assert [line["details"]["prompt"] for line in lines] == [each["query"] for each in ROWS]
    for line, form in zip(lines, ["[AB]", r"\d+", r"\d+\.\d", r"\[\d+, \d+\]"], strict=True):
        assert re.fullmatch(form, line["output"])
        assert line["prediction"]


@pytest.mark.parametrize(
    ("faulty", "phrase"),
    [
        (row(1, "text", "B", choices=["yes", "no"]), "not the text of one of its choices"),
        (row(1, "text", "no"), "'choices'"),
        (row(1, "float", "1.5"), "'precision'"),
        (row(1, "list", "1") | {"answer_type": "fraction"}, "expected one of"),
    ],
)
def test_a_row_that_no_answer_could_match_is_refused(cli, faulty, phrase):
    cli(f"--tasks {task_on([faulty])} --model random").failed_with("row 1", phrase)
