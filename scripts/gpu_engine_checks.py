"""The checks of `gpu_check.py` that need no network's weights: the batch size, and keeping off the GPU."""

import json
import subprocess
import sys
import threading
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import torch
from PIL import Image

from gpu_subjects import Skipped
from vl_tasks import Input, Model, evaluate

_SMALL, _LARGE = (32, 32), (256, 256)
_BYTES_PER_PIXEL = 2**14  # 16 MiB for a small image, and 1 GiB for the large one
_FIRST_SIZE = 32

# What each process of a run does. Its last line tells whether it has made a CUDA context.
_SERVED_RUN = """
import sys, torch, vl_tasks
vl_tasks.evaluate("openai:any", sys.argv[1], model_args={"base_url": sys.argv[2]}, no_cache=True, cache_dir=sys.argv[3])
print("contexts:", sum(map(torch._C._cuda_hasPrimaryContext, range(torch.cuda.device_count()))))
"""


class _Hungry(Model):
    """Takes the GPU's memory as a network does: for its weights, and for a batch padded to its largest image."""

    def __init__(self) -> None:
        self.widths: list[int] = []

    def load(self, device: str) -> None:
        self._weights = torch.empty(2**20, device=device)

    def generate(self, batch: Sequence[Input]) -> list[str]:
        pixels = max(item.image.width * item.image.height for item in batch if item.image)
        torch.empty(len(batch) * pixels * _BYTES_PER_PIXEL, dtype=torch.uint8, device=self._weights.device)
        self.widths.append(len(batch))
        return ["a"] * len(batch)


class _Replying(BaseHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "a"}}
        reply = json.dumps({"choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


def _questions(folder: Path, sizes: Sequence[tuple[int, int]]) -> str:
    if not torch.cuda.is_available():
        raise Skipped("needs a GPU")
    with (folder / "rows.jsonl").open("w") as rows:
        for index, size in enumerate(sizes):
            Image.new("RGB", size, (index % 256, index // 256, 0)).save(folder / f"{index}.png")
            print(json.dumps({"image": f"{index}.png", "question": "What?", "answers": ["a"]}), file=rows)
    task = {"task": "questions", "kind": "vqa", "dataset": "rows.jsonl", "metrics": ["exact_match"]}
    (folder / "questions.yaml").write_text(json.dumps(task))
    return str(folder / "questions.yaml")


def batch_growth(folder: Path) -> tuple[bool, str]:
    """Whether the automatic batch grows beyond its first size while the GPU has room."""
    model = _Hungry()
    evaluate(model, _questions(folder, [_SMALL] * 1024), cache_dir=folder / "cache")
    return max(model.widths) > _FIRST_SIZE, f"batches of {model.widths}"


def batch_recovery(folder: Path) -> tuple[bool, str]:
    """Whether the batch returns to its first size after an image that fits only alone."""
    model, task = _Hungry(), _questions(folder, [_LARGE] + [_SMALL] * 255)
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 1.5 * 2**30) / total)
    try:
        evaluate(model, task, cache_dir=folder / "cache")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    return model.widths[0] == 1 and max(model.widths) >= _FIRST_SIZE, f"batches of {model.widths}"


def _contexts(folder: Path, launcher: Sequence[str]) -> list[int]:
    """The CUDA contexts of each process of a run on a served model."""
    task, program = _questions(folder, [_SMALL] * 80), folder / "served_run.py"
    program.write_text(_SERVED_RUN)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Replying) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        command = [sys.executable, *launcher, str(program), task, url, str(folder / "cache")]
        try:
            done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=300)
        finally:
            server.shutdown()
    return [int(after.split()[0]) for after in done.stdout.split("contexts:")[1:]]


def served_model(folder: Path) -> tuple[bool, str]:
    """Whether a run on a served model leaves the GPU to the server."""
    contexts = _contexts(folder, [])
    return contexts == [0], f"CUDA contexts: {contexts}"


def objects_over_gloo(folder: Path) -> tuple[bool, str]:
    """Whether two processes exchange their outputs without a CUDA context, and so not through the GPU."""
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    contexts = _contexts(folder, launcher)
    return contexts == [0, 0], f"CUDA contexts of two processes: {contexts}"
