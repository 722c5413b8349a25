"""`openai:` against a faulty server of our own."""

import base64
import io
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from PIL import Image

from support.fakes import RIGHT_BOX
from support.files import foil_task, grounding_rows, grounding_task, write_task
from vl_tasks.testing import check_model

KEY = "sk-test-0123456789"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.seen.append((time.monotonic(), self.headers.get("Authorization"), body))
            fault = server.faults.pop(0) if server.faults else None
            server.open += 1
            server.most_open = max(server.most_open, server.open)
        time.sleep(1 if fault == "slow" else server.delay)
        with server.lock:
            server.open -= 1
        content = body["messages"][-1]["content"]
        prompt = content if isinstance(content, str) else content[-1]["text"]
        if fault == "drop":
            return None
        if isinstance(fault, int | tuple) or prompt in server.refused:
            status, code, headers = fault if isinstance(fault, tuple) else (fault or 400, None, {})
            message = f"No luck with {self.headers.get('Authorization')}"
            return self.answer(
                status, {"error": {"message": message, "type": "x", "param": None, "code": code}}, headers
            )
        choice = {"index": 0, "finish_reason": "stop", "message": {"content": f"{RIGHT_BOX} {prompt}"}}
        return self.answer(200, {"choices": [choice | server.choice]} | server.more, cut=fault == "cut")

    def answer(self, status, content, headers=None, cut=False):
        data = json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data[:10] if cut else data)


@pytest.fixture
def api(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    vars(server).update(lock=threading.Lock(), seen=[], faults=[], refused=[], open=0, most_open=0, delay=0)
    vars(server).update(choice={}, more={}, handle_error=lambda *_: None)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    yield server
    server.shutdown()
    server.server_close()


def command(rows=12):
    return f"--tasks {grounding_task(rows=grounding_rows(rows), prompt='{{ expression }}')} --model openai:m"


def test_a_served_model_conforms(api):
    check_model("openai:m")


def test_the_request_has_the_specifications_form_and_the_exact_pixels(cli, api):
    cli(command(1), "--gen_kwargs", "max_new_tokens=9").succeeded()
    [(_, authorization, body)] = api.seen
    url = body["messages"][0]["content"][0]["image_url"].pop("url")
    content = [{"type": "image_url", "image_url": {}}, {"type": "text", "text": "thing 0"}]
    assert body == {
        "model": "m",
        "messages": [{"role": "user", "content": content}],
        "max_tokens": 9,
        "temperature": 0,
    }
    assert authorization == f"Bearer {KEY}"
    sent = Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/png;base64,"))))
    assert sent.tobytes() == Image.open("0.png").tobytes()


def test_rate_limits_server_errors_timeouts_and_dropped_connections_lose_nothing(cli, api):
    api.faults += [429, 500, "drop", None, 503, "cut", "slow", 429, "drop"]
    outcome = cli(command(), "--model_args", "timeout=0.5")
    assert [line["output"] for line in outcome.samples("boxes")] == [
        f"{RIGHT_BOX} thing {n}" for n in range(12)
    ]
    assert outcome.results()["results"]["boxes"]["accuracy@0.5,none"] == 1


def test_retry_after_is_honoured(cli, api):
    api.faults.append((429, "rate_limit_exceeded", {"Retry-After": 1}))
    cli(command(1)).succeeded()
    assert api.seen[1][0] - api.seen[0][0] >= 1


def test_concurrency_is_used_and_bounded(cli, api):
    api.delay = 0.1
    cli(command(), "--model_args", "concurrency=3").succeeded()
    assert api.most_open == 3


def test_a_refusal_keeps_the_other_answers_and_the_key_is_nowhere(cli, api, cache_dir):
    api.refused.append("thing 3")
    failed = cli(command(6), "--verbosity", "DEBUG")
    assert (failed.status, "HTTP 400: No luck with Bearer (withheld)" in failed.err) == (2, True)
    answered = {body["messages"][0]["content"][1]["text"] for *_, body in api.seen} - {"thing 3"}
    api.refused.clear()
    api.faults.append(500)
    resumed = cli(command(6), "--verbosity", "DEBUG")
    assert resumed.results()["requests"]["boxes"] == {"computed": 6 - len(answered), "reused": len(answered)}
    files = [
        path.read_bytes() for folder in (Path(), cache_dir) for path in folder.rglob("*") if path.is_file()
    ]
    assert KEY.encode() not in b"".join([*files, (failed.err + resumed.err + resumed.out).encode()])


@pytest.mark.parametrize(
    ("faults", "attempts", "phrase", "status"),
    [
        ([500] * 9, 3, "failed 3 times", 1),
        ([401], 1, "$OPENAI_API_KEY", 2),
        ([(429, "insufficient_quota", {})], 1, "HTTP 429", 2),
    ],
)
def test_a_lasting_failure_ends_the_run(cli, api, faults, attempts, phrase, status):
    api.faults += faults
    cli(command(1), "--model_args", "max_retries=2").failed_with(phrase, status=status)
    assert len(api.seen) == attempts


def test_what_the_api_cannot_do_is_refused_before_any_request(cli, api):
    cli(command(), "--gen_kwargs", "num_beams=3").failed_with("no 'num_beams'")
    cli(f"--tasks {foil_task()} --model openai:m").failed_with("can only generate")
    cli(command(), "--model_args", f"api_key={KEY}").failed_with("api_key_env")
    outcome = cli(command(), "--model_args", f"base_url=http://me:{KEY}@127.0.0.1:{api.server_port}")
    outcome.failed_with("no password")
    assert (KEY in outcome.err, api.seen) == (False, [])


def test_cut_and_refused_answers_are_counted_and_an_ignored_limit_is_an_error(cli, api):
    api.choice = {"finish_reason": "length", "message": {"content": None, "refusal": "No."}}
    counts = cli(command(2), "--no_cache").results()["counts"]["boxes"]
    assert (counts["truncated"], counts["unparsed"]) == (2, 2)
    api.more = {"usage": {"completion_tokens": 999}}
    cli(command(2), "--no_cache").failed_with("ignores the limit", status=1)


def test_token_probabilities_become_box_confidence(cli, api):
    tokens = [('[{"label": "é', 0), ('", "bbox_2d": ', 0), ("[0, 0,", -1), (" 1, 1]", -3), ("}]", 0)]
    api.choice = {
        "message": {"content": "".join(text for text, _ in tokens)},
        "logprobs": {"content": [{"token": t, "logprob": p, "bytes": list(t.encode())} for t, p in tokens]},
    }
    row = {"image": "a.png", "categories": [{"id": 1, "name": "é"}], "objects": []}
    [line] = cli(f"--tasks {write_task('d', 'detection', [row])} --model openai:m").samples("d")
    assert line["prediction"][0]["score"] == pytest.approx(2.718281828**-2)


@pytest.mark.parametrize("size", [(200, 100), (30, 17), (3001, 2000)])
def test_a_served_qwen2_5_gets_an_image_of_the_size_that_it_would_choose(size):
    from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

    from vl_harness_builtin.models.chat_inputs import at_qwen_size

    width, height = at_qwen_size(Image.new("RGB", size), 3136, 1_000_000).size
    assert (
        (height, width)
        == smart_resize(*size[::-1], 28, 3136, 1_000_000)
        == smart_resize(height, width, 28, 3136, 1_000_000)
    )
