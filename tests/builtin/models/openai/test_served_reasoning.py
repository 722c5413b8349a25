"""`openai:` with reasoning models. The stand-in's errors are OpenAI's own, as its users have published them."""

import json
import math
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.fakes import RIGHT_BOX
from support.files import grounding_rows, grounding_task, write_task

REASONING_TOKENS = 320


def error(message, param=None, code=None, status=400):
    return status, {
        "error": {"message": message, "type": "invalid_request_error", "param": param, "code": code}
    }


def unsupported(field, advice=""):
    message = f"Unsupported parameter: '{field}' is not supported with this model.{advice}"
    return error(message, field, "unsupported_parameter")


def completion(message, finish_reason="stop", usage=None, logprobs=None):
    choice = {"index": 0, "message": {"role": "assistant", "refusal": None, **message}}
    choice |= {"finish_reason": finish_reason, "logprobs": logprobs}
    return 200, {"object": "chat.completion", "choices": [choice], "usage": usage}


def reasoning_model(body):
    if "max_tokens" in body:
        return unsupported("max_tokens", " Use 'max_completion_tokens' instead.")
    if body.get("temperature", 1) != 1:
        message = (
            f"Unsupported value: 'temperature' does not support {body['temperature']} with this model. "
            "Only the default (1) value is supported."
        )
        return error(message, "temperature", "unsupported_value")
    for field in body.keys() & {"logprobs", "top_p"}:
        return unsupported(field)
    spent = min(body["max_completion_tokens"], REASONING_TOKENS)
    usage = {"completion_tokens": spent, "completion_tokens_details": {"reasoning_tokens": spent}}
    if spent < REASONING_TOKENS:
        return completion({"content": ""}, "length", usage)
    return completion({"content": f"cat[{RIGHT_BOX}]"}, "stop", usage)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append(body)
        status, content = self.server.reply(body)
        data = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


@pytest.fixture
def api(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.seen, server.reply = [], reasoning_model
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    yield server
    server.shutdown()
    server.server_close()


def grounding(rows=3):
    return f"--tasks {grounding_task(rows=grounding_rows(rows), prompt='{{ expression }}')} --model openai:m"


def detection():
    row = {"image": "a.png", "categories": [{"id": 1, "name": "cat"}]}
    row["objects"] = [{"category_id": 1, "bbox": [10, 20, 30, 40]}]
    return f"--tasks {write_task('d', 'detection', [row], metrics=['ap'])} --model openai:m"


def test_a_reasoning_model_runs_with_one_notice_and_a_rerun_asks_nothing(cli, api):
    command = f"{grounding(6)} --gen_kwargs max_new_tokens=999 --model_args concurrency=2"
    outcome = cli(command)
    assert outcome.results()["results"]["boxes"]["accuracy@0.5,none"] == 1
    assert outcome.err.count("refuses the temperature") == 1
    assert len(api.seen) <= 6 + 2 * 2  # each thread may meet each of the two refusals
    assert api.seen[-1].keys() == {"model", "messages", "max_completion_tokens"}
    assert cli(command).results()["requests"]["boxes"] == {"computed": 0, "reused": 6}


@pytest.mark.parametrize(
    "refusal",
    [unsupported("logprobs"), error("You are not allowed to request logprobs from this model", status=403)],
)
def test_detection_goes_without_the_token_probabilities_that_are_refused(cli, api, refusal):
    api.reply = lambda body: refusal if "logprobs" in body else reasoning_model(body)
    outcome = cli(f"{detection()} --gen_kwargs max_new_tokens=999")
    assert outcome.results()["results"]["d"]["ap,none"] == pytest.approx(1)
    assert outcome.results()["counts"]["d"]["boxes_without_confidence"] == 1
    assert "no token probabilities" in outcome.err


NO_ROOM = error(
    "Could not finish the message because max_tokens or model output limit was reached. "
    "Please try again with higher max_tokens."
)


@pytest.mark.parametrize(
    "reply",
    [
        reasoning_model,
        lambda _: NO_ROOM,
        lambda _: completion({"content": None, "reasoning": f"Perhaps {RIGHT_BOX}"}, "length"),
    ],
)
def test_reasoning_that_uses_up_the_limit_is_counted_and_warned_of(cli, api, reply):
    api.reply = reply
    rescoring = f"score {grounding().removesuffix('--model openai:m')} --predictions run/samples/boxes.jsonl"
    for folder, command in {"run": grounding(), "cached": grounding(), "scored": rescoring}.items():
        outcome = cli(f"{command} --output_path {folder}")
        assert outcome.results(folder)["results"]["boxes"]["mean_iou,none"] == 0
        assert outcome.results(folder)["counts"]["boxes"]["cut_off_in_reasoning"] == 3
        assert "3 of 3 answers were cut off" in outcome.err
        assert "--gen_kwargs max_new_tokens=" in outcome.err


@pytest.mark.parametrize(
    ("flags", "field"),
    [
        ("--gen_kwargs do_sample=true,temperature=0.7", "temperature"),
        ("--gen_kwargs do_sample=true,top_p=0.5", "top_p"),
        ('--model_args extra_body={"temperature":0}', "temperature"),
    ],
)
def test_a_setting_that_the_user_chose_is_not_dropped(cli, api, flags, field):
    cli(f"{grounding()} {flags}").failed_with(f"'{field}'", "without that setting")


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_that_the_server_sets_apart_is_kept_and_shifts_no_confidence(cli, api, field):
    thought = "Perhaps cat[[0, 0, 1, 1]], é"
    pieces = {thought: -9, "\n</think>\n\n": -8, "cat[": -7, RIGHT_BOX: -1, "]": -6}
    tokens = [
        {"token": text, "logprob": value, "bytes": list(text.encode())} for text, value in pieces.items()
    ]
    api.reply = lambda _: completion(
        {"content": f"cat[{RIGHT_BOX}]", field: thought}, logprobs={"content": tokens}
    )
    [line] = cli(detection()).samples("d")
    assert line["output"] == f"<think>{thought}</think>cat[{RIGHT_BOX}]"
    assert [each["score"] for each in line["prediction"]] == [pytest.approx(math.exp(-1))]


def test_one_refused_row_can_be_counted_as_failed(cli, api):
    refusal, answer = error("You uploaded an unsupported image."), completion({"content": RIGHT_BOX})
    api.reply = lambda body: refusal if body["messages"][0]["content"][1]["text"] == "thing 1" else answer
    cli(grounding(4)).failed_with("unsupported image", "--count_failures")
    assert cli(grounding(4), "--count_failures").results()["results"]["boxes"]["accuracy@0.5,none"] == 0.75
