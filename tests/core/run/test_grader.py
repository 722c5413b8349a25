"""The grader: when it is asked, what is kept of it, and what a score says without it."""

import json
import logging
import os
import re
from pathlib import Path

import pytest

import vl_tasks
from support.chat_server import ChatServer, completion
from support.fakes import embedding, saying
from support.files import foil_task, jsonl, read_jsonl, write, write_task
from vl_tasks._base import progress
from vl_tasks.types import Generation

RESPONSES = ["0", "It comes to one, or 1.", "<think>9?</think>Surely 2.", "Nearly 7, I say."]
"""To the questions whose answers are 0 to 3. Only the first is read by rule."""


def sums(name="sums", count=4, **keys):
    rows = [
        {"image": "0.png", "query": f"{name} {n}", "answer_type": "integer", "answer": str(n)}
        for n in range(count)
    ]
    return write_task(name, "math_answer", rows, **keys)


def pupil(identity=None):
    return saying(lambda item: RESPONSES[int(item.prompt.split()[1]) % 4], identity)


def last_digit(prompt):
    return [each for each in prompt.partition("=== Response ===")[2] if each.isdigit()][-1]


def grader(reply=last_digit, identity=None):
    model = saying(lambda item: reply(item.conversation[-1].text), identity)
    model.accepts = ("no_image",)
    return model


def accuracy(results):
    return results["results"]["sums"]["accuracy,none"]


def events(results):
    return {event: count for event, count in results["counts"]["sums"].items() if count}


@pytest.fixture
def api(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with ChatServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        server.reply = lambda body: completion(last_digit(body["messages"][0]["content"]))
        yield server


def saved_responses():
    return write("p.jsonl", jsonl({"id": n, "output": each} for n, each in enumerate(RESPONSES)))


def test_it_is_asked_only_where_the_protocol_asks_and_never_sees_reasoning():
    reader = grader()
    results = vl_tasks.evaluate(pupil(), sums(), grader=reader)
    assert (accuracy(results), events(results)) == (0.75, {"graded": 3})
    assert "not_official" not in results["facts"]["sums"]
    verdicts = [line["details"].get("grader") for line in results["samples"]["sums"]]
    assert [each and each["reply"] for each in verdicts] == [None, "1", "2", "7"]
    prompts = {item.conversation[0].text for item in reader.inputs}
    assert prompts == {each["prompt"] for each in verdicts[1:]}
    assert "9?" not in str(prompts)


def test_it_loads_once_for_all_tasks_and_chunks_and_not_at_all_when_cached(monkeypatch):
    tasks = [sums(count=12), sums("more")]
    whole = vl_tasks.evaluate(pupil(), tasks, grader=grader())
    monkeypatch.setattr("vl_tasks._data.spooled_samples.CHUNK_ROWS", 3)
    first, second = grader(identity={}), grader(identity={})
    for reader in (first, second):
        results = vl_tasks.evaluate(pupil(), tasks, grader=reader)
        assert (results["results"], results["counts"]) == (whole["results"], whole["counts"])
    assert (first.loads, len(first.inputs), second.loads) == (1, 12, 0)
    assert results["facts"]["sums"]["grader"]["reused"] == 9


def test_without_one_the_log_the_table_and_the_record_say_so(cli):
    outcome = cli(f"score --tasks {sums()} --predictions {saved_responses()}")
    results = outcome.results()
    assert (accuracy(results), events(results)) == (0.25, {"unparsed": 3, "ungraded": 3})
    assert "not the official figure" in outcome.out
    assert "not the official figure" in outcome.err
    assert "--grader" in results["facts"]["sums"]["not_official"]


def test_its_progress_tells_only_its_own_time_left_on_the_task(monkeypatch, caplog):
    now = [0]

    def slowly(prompt):
        now[0] += 20
        return last_digit(prompt)

    def late(item):
        now[0] += 100
        return RESPONSES[1]

    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    tasks = [sums("first", 2), sums("second", 2)]
    with caplog.at_level(logging.INFO, "vl_tasks"), progress.in_a_sweep(later_models=1):
        vl_tasks.evaluate(saying(late), tasks, grader=grader(slowly), batch_size=1)
    lines = ["1 of 2, about 0:00:20 left", "2 of 2, about 0:00:00 left"]
    assert re.findall(r": grader: (.*)", caplog.text) == 2 * lines


def test_a_published_figure_needs_the_grader():
    task = sums(published=[{"model": "org/m", "scores": {"accuracy": 0.5}, "source": "a card"}])
    assert vl_tasks.evaluate(pupil({"checkpoint": "org/m"}), task, grader=grader())["published"]["sums"]
    assert not vl_tasks.evaluate(pupil({"checkpoint": "org/m"}), task)["published"]["sums"]


@pytest.mark.parametrize(
    ("reply", "event"),
    [
        ("", "grader_unread"),
        ("<think>2", "grader_unread"),
        (Generation("2", truncated=True), "grader_unread"),
        (None, "grader_failed"),
    ],
)
def test_a_failure_or_an_unreadable_reply_is_counted(reply, event):
    def answer(prompt):
        if "Surely" in prompt and reply is None:
            raise RuntimeError("sk-secret")
        return reply if "Surely" in prompt else last_digit(prompt)

    results = vl_tasks.evaluate(pupil(), sums(), grader=grader(answer))
    assert (accuracy(results), events(results)) == (0.5, {"graded": 2, "unparsed": 1, event: 1})
    assert results["facts"]["sums"]["not_official"]
    assert "sk-secret" not in json.dumps(results)


def test_a_row_without_an_answer_is_not_graded():
    def answer(item):
        if item.prompt == "sums 1":
            raise RuntimeError("a fault")
        return "<think>2 or" if item.prompt == "sums 2" else "0"

    reader = grader()
    results = vl_tasks.evaluate(saying(answer), sums(), grader=reader, count_failures=True)
    assert events(results) == {"failed": 1, "unparsed": 1, "cut_off_in_reasoning": 1}
    assert reader.loads == 0


@pytest.mark.parametrize(
    ("choice", "phrase"),
    [
        (embedding(lambda _: [1.0]), "generates no text"),
        (saying("1"), "a question without an image"),
        ("absent:model", "--grader: "),
    ],
)
def test_an_unfit_grader_is_refused_before_the_model_loads(choice, phrase):
    model = pupil()
    with pytest.raises(vl_tasks.UsageError, match=phrase):
        vl_tasks.evaluate(model, sums(), grader=choice)
    assert model.loads == 0


def test_flags_and_keys_without_a_use_are_reported(cli):
    assert (
        "--grader is not used" in cli(f"--tasks {foil_task()} --model random --grader random").succeeded().err
    )
    cli(f"--tasks {sums()} --model random --grader_args seed=1").failed_with("--grader_args needs a grader")
    cli("--tasks sums.yaml --model random --grader openai:m --grader_args tiemout=1").failed_with(
        "--grader_args for openai"
    )
    task = write_task("q", "vqa", [{"question": "Why?", "answers": ["a"]}], grader="random")
    cli(f"--tasks {task} --model random").failed_with("q.yaml", "has no grader")


def test_predict_only_leaves_the_grading_to_score_but_a_submission_is_graded():
    reader = grader()
    vl_tasks.evaluate(pupil(), sums(), grader=reader, predict_only=True)
    assert reader.loads == 0
    vl_tasks.evaluate(pupil(), sums(predict_only=True), grader=reader, output_path="out")
    assert json.loads(Path("out/submissions/sums.json").read_bytes()) == {
        "0": "0",
        "1": "1",
        "2": "2",
        "3": "7",
    }


def test_scoring_again_keeps_the_verdicts_on_the_answers_that_are_unchanged():
    first = vl_tasks.evaluate(pupil(), sums(), grader=grader(identity={}), output_path="a")
    again = vl_tasks.score("sums.yaml", "a")
    assert (again["results"], again["counts"]) == (first["results"], first["counts"])
    assert again["facts"]["sums"]["grader"]["fingerprint"] == first["facts"]["sums"]["grader"]["fingerprint"]
    assert accuracy(vl_tasks.score("sums.yaml", "a", grader=grader(lambda _: "0"))) == 0.25

    lines = read_jsonl("a/samples/sums.jsonl")
    lines[1]["output"] = "No idea."
    edited = vl_tasks.score("sums.yaml", write("edited.jsonl", jsonl(lines)))
    assert (accuracy(edited), events(edited)) == (0.5, {"graded": 2, "ungraded": 1, "unparsed": 1})


def test_compare_checks_the_grader(cli):
    for folder, reader in (("a", grader(identity={"v": 1})), ("b", grader(identity={"v": 2})), ("c", None)):
        vl_tasks.evaluate(pupil(), sums(), grader=reader, output_path=folder)
    vl_tasks.score("sums.yaml", "a", output_path="d")
    cli("compare a b").failed_with("'grader'", "other weights or options")
    cli("compare a c").failed_with("'grader'", "none in the other")
    cli("compare a b --ignore grader").succeeded()
    cli("compare a d").succeeded()


def test_a_served_grader_is_recorded_without_its_key(cli, api, monkeypatch):
    monkeypatch.setenv("GRADER_KEY", "sk-private")
    command = f"score --tasks {sums()} --predictions {saved_responses()} --grader openai:reader --grader_args"
    outcome = cli(command, f"base_url={api.url},api_key_env=GRADER_KEY")
    record = outcome.results()["facts"]["sums"]["grader"]
    assert (accuracy(outcome.results()), record["name"], record["computed"]) == (0.75, "openai:reader", 3)
    assert record["fingerprint"]
    assert "grader openai:reader" in outcome.out
    assert api.seen[0].headers["authorization"] == "Bearer sk-private"
    assert not any(b"sk-private" in path.read_bytes() for path in Path("out").rglob("*.*"))


def test_a_task_file_names_a_grader_but_cannot_say_where_it_is_served(cli, api):
    command = f"score --tasks sums.yaml --predictions {saved_responses()}"
    with ChatServer() as other:
        for keys in (
            {"grader": f"openai:{other.url}"},
            {"grader": {"name": "openai:m", "base_url": other.url}},
            {"grader": "openai:m", "grader_args": {"base_url": other.url}},
        ):
            sums(**keys)
            cli(command).failed_with("sums.yaml", "grader")
        sums(grader="openai:m")
        assert accuracy(cli(command).results()) == 0.75
        assert (len(api.seen), other.seen) == (3, [])


@pytest.mark.skipif(not os.environ.get("VL_HARNESS_TEST_ALL"), reason="is slow; set VL_HARNESS_TEST_ALL=1")
def test_the_processes_of_a_run_share_the_grading(child, api):
    task = sums(count=40)
    outcome = child(f"--tasks {task} --model scripted --num_processes 2 --grader openai:m --batch_size 4")
    assert events(outcome.results()) == {"graded": 40}
    assert len(api.seen) == 40
