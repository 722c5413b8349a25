"""The number of processes changes no sample, and a failure in one ends them all (P2, P3)."""

import time
from pathlib import Path

import pytest

from support.files import foil_task, grounding_rows, grounding_task, read_jsonl


@pytest.mark.parametrize("processes", [2, 3])
def test_processes_give_the_samples_of_one(child, processes):
    tasks = [
        grounding_task(rows=grounding_rows(7)),
        foil_task(),
        grounding_task("lone", grounding_rows(9)[-1:]),
    ]
    command = f"--tasks {','.join(tasks)} --model random --batch_size 2 --no_cache"
    one, many = child(f"{command} --output_path one"), child(f"{command} --num_processes {processes}")
    assert many.results()["config"]["num_processes"] == processes
    assert many.results()["results"] == one.results("one")["results"]
    assert many.out == one.out
    for task in ("boxes", "pairs", "lone"):
        assert many.samples(task) == one.samples(task, "one")


def test_a_launchers_processes_share_the_work_by_image(child):
    task = grounding_task(rows=grounding_rows(12, per_image=3), prompt="{{ image }} {{ expression }}")
    launcher = ("-m", "torch.distributed.run", "--standalone", "--local_addr=127.0.0.1", "--nproc_per_node=2")
    outcome = child(f"--tasks {task} --model scripted --batch_size 2", launcher=(*launcher, "-m", "vl_tasks"))
    assert len(outcome.samples("boxes")) == 12
    assert outcome.out.count("accuracy@0.5") == 1
    asked = [
        (call["rank"], prompt.split()[0]) for call in read_jsonl("calls.jsonl") for prompt in call["prompts"]
    ]
    assert len(asked) == 12
    assert sorted(rank for rank, _ in set(asked)) == ["0", "0", "1", "1"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"RAISE_ON_RANK": "1"}, "a fault in the model"),
        ({"KILL_AFTER": "0", "ON_RANK": "1"}, "killed by signal 9"),
    ],
)
def test_a_failure_on_one_process_ends_the_run(child, fault, message):
    start = time.monotonic()
    outcome = child(f"--tasks {grounding_task()} --model scripted --batch_size 1 --num_processes 2", **fault)
    outcome.failed_with(message, status=1)
    assert time.monotonic() - start < 120
    assert not Path("out/results.json").exists()


def test_a_mistake_is_reported_once_with_status_2(child):
    outcome = child(f"--tasks {foil_task(columns={'foil': 'absent'})} --model random --num_processes 2")
    outcome.failed_with("'absent'")
    assert outcome.err.count("'absent'") == 1
