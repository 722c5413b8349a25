"""The number of processes and machines changes no sample, and a failure in one ends them all."""

import time
from pathlib import Path

import pytest

from support.every_kind import write_tasks
from support.files import foil_task, grounding_rows, grounding_task, image_bytes, jsonl, read_jsonl
from support.machines import on_two_machines
from vl_tasks._registry import Registry


@pytest.mark.slow
def test_every_kind_gives_the_same_samples_on_1_2_and_3_processes_and_on_two_machines(child):
    tasks = write_tasks()
    command = f"--tasks {','.join(tasks)} --model random --batch_size 2"
    one = child(f"{command} --no_cache --num_processes 1 --output_path one")
    results = one.results("one")
    # Fine-tuning needs a model with weights: see test_fine_tuning.py.
    kinds = {kind for kind in Registry().kinds if not kind.startswith("fine_tuned")}
    assert {config["kind"] for config in results["configs"].values()} == kinds
    assert results["n-samples"]["lone"]["effective"] == 1
    runs = {
        # No warm start, so that each process has a hash seed of its own.
        "many2": child(f"{command} --no_cache --num_processes 2 --output_path many2", WARM_START=""),
        "many3": child(f"{command} --no_cache --num_processes 3 --output_path many3"),
    }
    runs["out0"], second = on_two_machines(child, command)
    assert (second.succeeded().out, Path("out1").exists()) == ("", False)
    assert all(list(Path(f"cache{n}/outputs").rglob("*.jsonl")) for n in range(2))
    for (folder, run), processes in zip(runs.items(), (2, 3, 2), strict=True):
        assert run.results(folder)["config"]["num_processes"] == processes
        assert (run.results(folder)["results"], run.out) == (results["results"], one.out)
        for task in results["counts"]:
            assert run.samples(task, folder) == one.samples(task, "one")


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
def test_a_failure_on_one_process_ends_another_that_is_busy(child, fault, message):
    start, command = (
        time.monotonic(),
        f"--tasks {grounding_task()} --model scripted --batch_size 1 --num_processes 2",
    )
    child(command, SECONDS_ON_RANK_0="200", **fault).failed_with(message, status=1)
    assert time.monotonic() - start < 100
    assert not Path("out/results.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variables", "messages"),
    [
        (
            ({"SECONDS_ON_RANK_0": "200"}, {"KILL_AFTER": "0", "ON_RANK": "1"}),
            ("Process 1 of this run has ended", ""),
        ),
        (
            ({"RAISE_ON_RANK": "0"}, {"SECONDS_ON_RANK_1": "200"}),
            ("a fault in the model", "Process 0 of this run"),
        ),
    ],
)
def test_a_failure_on_one_machine_ends_another_that_is_busy(child, variables, messages):
    start = time.monotonic()
    outcomes = on_two_machines(
        child, f"--tasks {grounding_task()} --model scripted --batch_size 1", variables
    )
    assert time.monotonic() - start < 100
    for outcome, message in zip(outcomes, messages, strict=True):
        assert outcome.status != 0
        assert message in outcome.err


def test_one_process_of_a_machine_downloads(child, server):
    rows = [
        row | {"image": server.put(f"/{n}.png", image_bytes(n))} for n, row in enumerate(grounding_rows())
    ]
    Path("boxes.yaml").write_text(
        "task: boxes\nkind: grounding\nbox_format: xyxy\ndataset: " + server.put("/rows.jsonl", jsonl(rows))
    )
    child("--tasks boxes.yaml --model random --num_processes 2").succeeded()
    assert sorted(path for _, path, _ in server.requests) == sorted(server.files)


def test_a_mistake_is_reported_once_with_status_2(child):
    outcome = child(f"--tasks {foil_task(columns={'foil': 'absent'})} --model random --num_processes 2")
    outcome.failed_with("'absent'")
    assert outcome.err.count("'absent'") == 1
