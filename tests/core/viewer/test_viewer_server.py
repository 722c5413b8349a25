"""The command `view`, and what its server refuses."""

import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support import fakes
from support.browser import viewing
from support.files import foil_task, grounding_task, write
from support.viewer_pages import get
from vl_tasks import evaluate


@pytest.fixture(autouse=True)
def run(_isolated):
    evaluate(fakes.saying(), grounding_task(), output_path="out")


@pytest.mark.slow
def test_the_command_prints_its_address_and_ends_quietly_on_an_interrupt():
    command = [sys.executable, "-m", "vl_tasks", "view", "out", "--port", "0"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        try:
            [url] = re.findall(r"http://127\.0\.0\.1:\d+", process.stdout.readline())
            assert get(url, "/samples").ids == ["0", "1", "2", "3"]
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read()) == (0, "")
        finally:
            process.kill()


def test_bad_arguments_are_named(cli):
    cli("view nowhere").failed_with("nowhere is not the output folder of a run")
    cli("view out --port 70000").failed_with("--port", "70000")
    cli("view out --data_dir nowhere").failed_with("--data_dir", "not a folder")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        cli(f"view out --port {port}").failed_with(f"cannot listen on {port}")


def test_only_loopback_names_are_answered():
    with viewing("out") as url:
        for host in ("localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:80"):
            assert get(url, "/", {"Host": host}).status == 200
        for host in (
            "",
            "example.test",
            "localhost.example.test",
            "127.0.0.1.example.test:80",
            "localhost:80@x",
        ):
            page = get(url, "/", {"Host": host})
            assert (page.status, "boxes" in page.text) == (403, False)


def test_no_address_names_a_file():
    with viewing("out") as url:
        for path in (
            "/results.json",
            "/out/results.json",
            "/../0.png",
            "/photo/0.png",
            "/photo/../viewer.css",
        ):
            assert get(url, path).status == 404
        assert get(url, "/line", task="../../boxes", id=0).status == 404


def test_a_task_name_in_a_damaged_record_leads_to_no_other_folder():
    results = Path("out/results.json")
    write(results, results.read_text().replace('"boxes"', '"../../boxes"'))
    with viewing("out") as url:
        assert "cannot be the name of a task" in get(url, "/samples").notices[0]


def test_damaged_samples_are_named_and_the_scores_still_show():
    path = Path("out/samples/boxes.jsonl")
    lines = path.read_text().splitlines(keepends=True)
    for content, words in (
        (lines[:3], "has 3 rows, but the run scored 4"),
        ([*lines[:3], lines[3][:50]], "row 4 is damaged"),
        ([*lines[:3], json.dumps({"id": 3})], "row 4 is not a sample"),
    ):
        write(path, "".join(content))
        with viewing("out") as url:
            assert words in get(url, "/samples").notices[0]
            assert "100.00" in get(url, "/").text


def test_a_task_that_ends_later_appears_on_reloading():
    evaluate("random", foil_task("first"), output_path="growing")
    with viewing("growing") as url:
        assert get(url, "/samples", task="second").status == 404
        evaluate("random", foil_task("second"), output_path="growing")
        assert get(url, "/samples", task="second").ids == ["0", "1", "2"]
