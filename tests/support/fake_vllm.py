"""A stand-in for vLLM's server and for its command, built on what vLLM 0.32 replied and logged.

`vllm_replies.json` has those requests and replies, for SmolVLM and SigLIP; `record_vllm_replies.py` renews them.
`FakeVllm` replays them, or fills their form for other texts with a token for each character. It uses only the standard
library.
"""

import copy
import json
import os
import re
import signal
import socketserver
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path

RECORDED = json.loads(Path(__file__).with_name("vllm_replies.json").read_bytes())
CHAT = "/v1/chat/completions"
IMAGE_TOKEN = 151655


def recorded(name):
    """The status and a copy of the body."""
    return RECORDED[name]["status"], copy.deepcopy(RECORDED[name]["body"])


def replayed(path, body):
    """The real server's reply to this very request. Images are not compared, since PNG encoders differ."""

    def without_images(request):
        return json.loads(re.sub(r'"data:image/[^"]*"', '""', json.dumps(request)))

    for name, each in RECORDED.items():
        if "path" in each and (each["path"], without_images(each["request"])) == (path, without_images(body)):
            return recorded(name)
    return 404, {"error": {"message": f"not recorded: {without_images(body)}"}}


def logprob_of(character):
    return -ord(character) / 100


class FakeVllm:
    """`replies[path]` is a function of the body, which gives a status and a body.

    `seen` has the paths and bodies, and `ranks` the copy of the model that each completion asked for, with its body.
    """

    def __init__(self, name):
        self.name, self.seen, self.ranks = name, [], []
        self.opening, self.start_token, self.image_tokens = "Assistant:", [], 3
        self.before_a_reply = ""
        self.replies = {
            "/health": lambda _: (200, ""),
            "/version": lambda _: recorded("version"),
            "/v1/models": self._models,
            "/tokenize": lambda body: (200, recorded("tokenize_open")[1] | {"tokens": self.tokens(body)}),
            "/detokenize": lambda body: (200, {"prompt": "".join(map(chr, body["tokens"]))}),
            "/v1/embeddings": lambda body: recorded("embed_text" if "input" in body else "embed_image"),
            CHAT: self.complete,
        }

    def bodies(self, path=CHAT):
        return [body for seen_path, body in self.seen if seen_path == path]

    def answer(self, path, body, rank):
        self.seen.append((path, body))
        if path == CHAT:
            self.ranks.append((rank, body))
        if body and body["model"] != self.name:
            return recorded("unknown_model")
        return self.replies[path](body)

    def _models(self, _):
        status, body = recorded("models")
        body["data"][0] |= {"id": self.name, "root": self.name}
        return status, body

    def tokens(self, body):
        if "prompt" in body:
            return [1] if body["prompt"] == "</s>" else [*map(ord, body["prompt"]), 2]
        image, turns = chr(IMAGE_TOKEN) * self.image_tokens, body["messages"]
        text = "".join(
            f"{turn['role'].title()}: {''.join(part.get('text', image) for part in turn['content'])}\n"
            for turn in turns
        )
        if body.get("continue_final_message"):
            text = text[:-1].replace("Assistant: ", f"Assistant: {self.before_a_reply}")
        else:
            text += self.opening
        return [*(self.start_token if body.get("add_special_tokens") else []), *map(ord, text)]

    def complete(self, body):
        ids = self.tokens(body)
        if "prompt_logprobs" in body:
            status, reply = recorded("likelihood")
            entries = [{str(each): {"logprob": logprob_of(chr(each)), "rank": 1}} for each in ids[1:]]
            reply["prompt_logprobs"] = [None, *entries]
        else:
            status, reply = recorded("chat_logprobs" if body.get("logprobs") else "chat")
        return status, reply | {"prompt_token_ids": ids if body.get("return_token_ids") else None}

    def say(self, text):
        """Makes it the content of each completion."""

        def complete(body):
            status, reply = self.complete(body)
            reply["choices"][0]["message"]["content"] = text
            return status, reply

        self.replies[CHAT] = complete

    def listen(self, server_class, address):
        server = server_class(address, _Handler, bind_and_activate=False)
        server.fake, server.daemon_threads, server.request_queue_size = self, True, 256
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(content) if content else None
        status, reply = self.server.fake.answer(self.path, body, self.headers.get("X-data-parallel-rank"))
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST


def main(arguments):
    """`vllm --version` and `vllm serve`. Each start is noted in $FAKE_VLLM_NOTES, and $FAKE_VLLM names a fault."""
    fault, version = os.environ.get("FAKE_VLLM"), os.environ.get("FAKE_VLLM_VERSION", "0.32.0")
    is_serving = arguments != ["--version"]
    note = {"arguments": arguments, "environment": dict(os.environ), "pids": [os.getpid(), os.getppid()]}
    if is_serving:
        # The worker inherits this, like one that hangs in a kernel.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        note["pids"].append(subprocess.Popen(["sleep", "120"]).pid)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        address = arguments[arguments.index("--uds") + 1]
        note["mode"] = Path(address).parent.stat().st_mode & 0o777
    with Path(os.environ["FAKE_VLLM_NOTES"]).open("a") as notes:
        notes.write(json.dumps(note) + "\n")
    if not is_serving:
        print(f"{version}+cpu")
        return

    def fail(_=None):
        print(*RECORDED["failure_log"], sep="\n", flush=True)
        os._exit(1)

    def stop_serving(_):
        print(*RECORDED["failure_log"], sep="\n", flush=True)
        Path(address).unlink(missing_ok=True)
        return 500, {}

    print(*RECORDED["start_log"], sep="\n", flush=True)
    if fault == "fails_to_start":
        fail()
    deadline = time.monotonic() + 60
    while fault == "slow_start" and not Path("go_on").exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    fake = FakeVllm(arguments[1])
    fake.replies["/version"] = lambda _: (200, {"version": version})
    if fault == "dies":
        fake.replies[CHAT] = fail
    if fault == "lingers":
        fake.replies[CHAT] = stop_serving
    if fault != "never_ready":
        fake.listen(socketserver.ThreadingUnixStreamServer, address)
    time.sleep(120)


if __name__ == "__main__":
    main(sys.argv[1:])
