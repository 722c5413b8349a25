"""Kills, Ctrl-C, a full disk and a shared cache lose no finished work and give no wrong score."""

import json
import multiprocessing
import os
import random
import resource
import signal
import time
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from support.files import foil_rows, foil_task, grounding_rows, grounding_task, read_jsonl
from vl_harness_builtin.models.random import RandomModel
from vl_tasks import Model
from vl_tasks._cli import main

BATCH = 2


class Logged(Model):
    """The random model's answers, slowly, with a line in `calls` for each request once it is answered."""

    def __init__(self, seconds=0.0):
        self.seconds = seconds

    def fingerprint(self):
        return {"seconds": "of no effect"}

    def generate(self, batch):
        return self._answer("generate", batch)

    def embed(self, batch):
        return self._answer("embed", batch)

    def _answer(self, protocol, batch):
        time.sleep(self.seconds)
        with Path("calls").open("a") as calls:
            calls.write("".join(f"{item.image_key} {hash((item.prompt, item.text))}\n" for item in batch))
        return getattr(RandomModel(), protocol)(batch)


@pytest.fixture
def start(install):
    """Starts the command in a fork, which costs no imports, so that a kill lands in the run itself."""
    install("logged", {"vl_harness.models": {"logged": "test_faults:Logged"}})
    tasks = f"{grounding_task(rows=grounding_rows(60, per_image=2))},{foil_task(rows=foil_rows(30))}"

    def run(folder, *flags, before=lambda: None):
        def target():
            before()
            with Path(f"{folder}.log").open("w") as log, redirect_stderr(log), redirect_stdout(log):
                status = main(
                    [
                        "--tasks",
                        tasks,
                        "--model",
                        "logged",
                        "--batch_size",
                        str(BATCH),
                        "--output_path",
                        folder,
                        *flags,
                    ]
                )
            os._exit(status)

        process = multiprocessing.get_context("fork").Process(target=target)
        process.start()
        return process

    main(["--tasks", tasks, "--model", "logged", "--no_cache", "--output_path", "whole"])
    Path("calls").unlink()
    return run


def status_of(process):
    process.join(120)
    return process.exitcode


def assert_same_as_uninterrupted(folder):
    ours, whole = (json.loads(Path(each, "results.json").read_bytes()) for each in (folder, "whole"))
    for section in ("complete", "results", "intervals", "counts", "task_hashes"):
        assert ours[section] == whole[section]
    for task in ("boxes", "pairs"):
        assert read_jsonl(f"{folder}/samples/{task}.jsonl") == read_jsonl(f"whole/samples/{task}.jsonl")
    assert Path(folder, "report.html").read_text().endswith("</html>")


def calls():
    return Counter(Path("calls").read_text().splitlines() if Path("calls").exists() else ())


def repeated_requests():
    return calls().total() - len(calls())


def wait_until(condition, process):
    while process.is_alive() and not condition():
        time.sleep(0.001)


def test_fifty_kills_at_random_moments_end_in_the_uninterrupted_runs_samples_and_scores(start):
    rng, kills, progress = random.Random(0), 0, set()
    while kills < 50:
        process = start("out", "--model_args", "seconds=0.01")
        # The first kills fall around the model's batches; the rest anywhere, scoring and writing included.
        before = len(calls())
        if before < 150 and rng.random() < 0.8:
            wait_until(lambda before=before: len(calls()) > before, process)
        time.sleep(rng.uniform(0, 0.03 if before < 150 else 0.6))
        process.kill()
        kills += status_of(process) == -signal.SIGKILL
        progress.add(len(calls()))
        if Path("out/results.json").exists():
            saved, whole = (
                json.loads(Path(each, "results.json").read_bytes())["results"] for each in ("out", "whole")
            )
            assert saved == {task: whole[task] for task in saved}
    assert len(progress) > 15
    assert status_of(start("out")) == 0
    assert_same_as_uninterrupted("out")
    assert repeated_requests() <= BATCH * len(progress)


def test_ctrl_c_is_one_line_and_status_130_and_the_run_goes_on_from_there(start):
    # A shell hands its background jobs an ignored SIGINT.
    process = start(
        "out",
        "--model_args",
        "seconds=0.02",
        before=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    wait_until(lambda: len(calls()) >= 20, process)
    os.kill(process.pid, signal.SIGINT)
    assert status_of(process) == 130
    assert (
        Path("out.log").read_text().strip()
        == "error: Interrupted. The same command goes on from what is in the cache."
    )
    assert status_of(start("out")) == 0
    assert_same_as_uninterrupted("out")
    assert repeated_requests() <= BATCH


@pytest.mark.parametrize("room", [7_500, 20_000, 60_000])
def test_a_full_disk_is_named_and_costs_at_most_a_batch(start, room):
    """A limit on file size makes the kernel cut a write short: in the cache, or in the output folder."""
    assert (
        status_of(start("out", before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))) == 1
    )
    assert "Make room" in Path("out.log").read_text()
    assert not list(Path("out").rglob("*.tmp"))
    assert status_of(start("out")) == 0
    assert_same_as_uninterrupted("out")
    assert repeated_requests() <= BATCH


def test_two_runs_share_a_cache_and_a_third_computes_nothing(start):
    processes = [start(name, "--model_args", "seconds=0.003") for name in "ab"]
    assert [*map(status_of, processes)] == [0, 0]
    Path("calls").unlink()
    assert (status_of(start("c")), calls()) == (0, {})
    for folder in "abc":
        assert_same_as_uninterrupted(folder)
