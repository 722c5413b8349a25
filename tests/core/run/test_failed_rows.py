"""A row that the model fails on costs no other answer, and is scored only when the user asks for that."""

import json
import math
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support import fakes
from support.every_kind import write_tasks
from support.files import foil_rows, foil_task, grounding_rows, grounding_task, write_task
from vl_harness_builtin.models.random import RandomModel
from vl_tasks import HarnessError, UsageError, evaluate, score
from vl_tasks._types.media import Media


def failing_on(*words, error=ValueError):
    def answer(item):
        if any(word in item.prompt for word in words):
            raise error("no such shape")
        return fakes.RIGHT_BOX

    return fakes.saying(answer, {})


def accuracy(results, task="boxes"):
    return results["results"][task]["accuracy@0.5,none"]


@pytest.mark.parametrize("error", [ValueError, IndexError, UsageError, MemoryError])
def test_the_other_answers_are_stored_and_the_flag_counts_the_row_as_wrong(error):
    task = grounding_task(rows=grounding_rows(25, per_image=2))
    with pytest.raises(HarnessError, match=r"boxes: .*\(id 13\).*no such shape.*--count_failures"):
        evaluate(failing_on("thing 13", error=error), task)

    model = failing_on("thing 13", error=error)
    results = evaluate(model, task, count_failures=True, output_path="out")
    assert len(model.inputs) == 1
    assert (accuracy(results), results["counts"]["boxes"]["failed"]) == (24 / 25, 1)
    assert [line["id"] for line in results["samples"]["boxes"] if line["output"] is None] == [13]
    assert score(task, "out")["results"] == results["results"]

    mended = evaluate(fakes.saying(identity={}), task)
    assert (accuracy(mended), mended["requests"]["boxes"]["computed"]) == (1, 1)


def test_the_other_tasks_are_saved_before_the_run_fails():
    other = [{"image": "0.png", "expression": "it", "box": [10, 20, 40, 60]}]
    with pytest.raises(HarnessError, match="id 2"):
        evaluate(failing_on("thing 2"), [grounding_task(), grounding_task("other", other)], output_path="out")
    saved = json.loads(Path("out/results.json").read_text())
    assert (list(saved["results"]), accuracy(saved, "other"), saved["complete"]) == (["other"], 1, False)


def test_a_long_run_of_bad_rows_is_not_taken_for_a_broken_model():
    task = grounding_task(rows=grounding_rows(40))
    for _ in range(2):
        results = evaluate(failing_on("thing 1", "thing 2"), task, count_failures=True)
        assert accuracy(results) == 18 / 40


@pytest.mark.parametrize("answers_before_the_end", [0, 5, 27])
def test_a_model_that_stops_working_gets_no_score(answers_before_the_end):
    left = [fakes.RIGHT_BOX] * answers_before_the_end
    model = fakes.saying(lambda _: left.pop())
    with pytest.raises(IndexError):
        evaluate(model, grounding_task(rows=grounding_rows(30)), batch_size=1, count_failures=True)


@pytest.mark.parametrize("error", [ConnectionResetError, lambda _: RuntimeError("CUDA error: an assert")])
def test_a_lost_connection_or_device_is_no_fault_of_a_row(error):
    with pytest.raises((ConnectionResetError, RuntimeError)):
        evaluate(failing_on("thing 1", error=error), grounding_task(), count_failures=True)


def test_an_invalid_answer_loses_its_pair():
    model = fakes.scoring(lambda item: math.nan if item.text == "foil 2" else len(item.text))
    results = evaluate(model, foil_task(rows=foil_rows(4)), count_failures=True)
    assert results["results"]["pairs"]["pairwise_accuracy,none"] == 3 / 4


def test_a_text_fails_only_the_rows_that_have_it():
    rows = [{"image": "0.png", "caption": text, "foil": "dog"} for text in ("cat", "big cat", "a big cat")]
    model = fakes.embedding(lambda item: [1, 1 / (item.text != "big cat"), item.text == "dog"])
    lines = evaluate(model, foil_task(rows=rows), count_failures=True)["samples"]["pairs"]
    assert [line["scores"]["pairwise_accuracy"] for line in lines] == [1, 0, 1]


class ChokesOnAnImage(RandomModel):
    def preprocess_ahead(self, image):
        if image.tobytes() == Media("2.png", Path("2.png")).load().tobytes():
            raise ValueError("no such shape")


@pytest.mark.slow
def test_every_kind_counts_the_row_as_wrong_or_says_why_it_cannot():
    for file in write_tasks()[1:]:
        name = Path(file).stem
        if name in ("paraphrase", "aro"):  # the model sees no image, or only a crop
            continue
        if name in ("retrieval", "rated_retrieval", "candidate_ranking", "correlation"):
            with pytest.raises(HarnessError, match="cannot be counted as wrong"):
                evaluate(ChokesOnAnImage(), file, count_failures=True)
            continue
        results = evaluate(ChokesOnAnImage(), file, count_failures=True, output_path=name + "_out")
        failed = [line for line in results["samples"][name] if line["counts"].get("failed")]
        assert len(failed) == (2 if name in ("image_pairs", "caption_matching", "naturalbench") else 1), name
        assert not any(value for line in failed for value in line["scores"].values()), name
        assert score(file, name + "_out")["results"] == results["results"], name


def test_a_blind_twin_is_not_blamed_for_an_image():
    results = evaluate(ChokesOnAnImage(), grounding_task(), count_failures=True, blind=True)
    assert [results["counts"][task].get("failed") for task in ("boxes", "boxes_blind")] == [1, None]


@pytest.mark.slow
def test_a_failed_row_is_counted_on_two_processes_too(child, install):
    install("choking", {"vl_harness.models": {"choking": "support.fakes:FailsOnOneRow"}})
    task = grounding_task(rows=grounding_rows(8))
    outcome = child(f"--tasks {task} --model choking --num_processes 2 --batch_size 2 --count_failures")
    assert accuracy(outcome.results()) == 7 / 8


@pytest.mark.parametrize(("http_status", "exit_status"), [(400, 2), (500, 1)])
def test_a_row_that_a_server_refuses_fails_alone(cli, http_status, exit_status):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.rfile.read(int(self.headers["Content-Length"])))
            is_refused = b"question 4" in asked[-1]
            answer = {"choices": [{"message": {"content": "yes"}, "finish_reason": "stop"}]}
            self.send_response(http_status if is_refused else 200)
            self.end_headers()
            self.wfile.write(
                json.dumps({"error": {"message": "too long"}} if is_refused else answer).encode()
            )

        def log_message(self, *_):
            pass

    rows = [{"image": "0.png", "question": f"question {n}", "answers": "yes"} for n in range(20)]
    task = write_task("quiz", "vqa", rows, metrics=["exact_match"])
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        options = f"base_url=http://127.0.0.1:{server.server_port}/v1,max_retries=0,concurrency=2"
        command = f"--tasks {task} --model openai:m --model_args {options}"
        cli(command).failed_with("quiz", "id 4", "too long", "--count_failures", status=exit_status)
        results = cli(command, "--count_failures").results()
        server.shutdown()
    assert (results["results"]["quiz"]["exact_match,none"], len(asked)) == (19 / 20, 21)
