"""`openai:` against `transformers serve` with the released SmolVLM."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import requests

pytestmark = pytest.mark.slow


def test_transformers_serve_gives_the_scores_of_the_local_model(cli, shared, unsplit_smolvlm):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    program = [Path(sys.executable).with_name("transformers"), "serve", unsplit_smolvlm, "--device", "cpu"]
    choice = f"--tasks vqav2_val --limit 3 --data_dir {shared / 'data'} --skip_missing"
    with subprocess.Popen(
        [*program, "--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)],
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
    ) as server:
        try:
            local = cli(f"{choice} --model hf:{unsplit_smolvlm} --output_path local")
            while not is_listening(port):
                assert server.poll() is None
                time.sleep(0.2)
            served = cli(
                f"{choice} --model openai:{unsplit_smolvlm} --model_args base_url=http://127.0.0.1:{port}/v1"
            )
        finally:
            server.kill()
    predictions = [line["prediction"] for line in local.samples("vqav2_val", "local")]
    assert all(predictions)
    assert [line["prediction"] for line in served.samples("vqav2_val")] == predictions
    assert served.results()["results"] == local.results("local")["results"]


def is_listening(port):
    try:
        return requests.get(f"http://127.0.0.1:{port}/health", timeout=5).ok
    except requests.RequestException:
        return False
