"""`vl-harness sweep`, with small fakes."""

import gc
import json
import re
from pathlib import Path

import pytest

from support.checkpoint_fake import Skilled
from support.files import grounding_task, read_jsonl, write
from vl_tasks._base import progress
from vl_tasks._run.sweep_models import swept_models

SWEEP = "sweep --tasks boxes.yaml --output_path out"
NOTING = """
import json
from vl_tasks import hookimpl
from vl_tasks.tracker import Tracker

class Lines(Tracker):
    def __init__(self):
        self.seen = []
    def log(self, scores):
        self.seen.append([scores.series, scores.step, scores.values["boxes/accuracy@0.5"]])
    def close(self):
        with open("tracked.jsonl", "a") as stream:
            print(json.dumps(self.seen), file=stream)

@hookimpl
def vl_trackers():
    return {"lines": Lines}
"""


@pytest.fixture(autouse=True)
def _plugins(install):
    models = {"skilled": "support.checkpoint_fake:Skilled", "nameless": "support.checkpoint_fake:Nameless"}
    install("sweep-fakes", {"vl_harness.models": models, "vl_harness": {"lines": "sweep_fakes"}}, NOTING)
    grounding_task()
    gc.collect()


def save(skills, run="run"):
    for step, skill in skills.items():
        write(f"{run}/checkpoint-{step}/skill.txt", str(skill))


def listed():
    return json.loads(Path("out/sweep.json").read_text())["models"]


def scores():
    runs = (json.loads(path.read_text()) for path in Path("out").glob("*/results.json"))
    return {each["config"].get("step"): each["results"]["boxes"]["accuracy@0.5,none"] for each in runs}


def loads():
    return [each["model"] for each in read_jsonl("loads.jsonl")]


def test_the_time_left_is_that_of_all_models(cli, monkeypatch):
    now, generate = [0], Skilled.generate

    def slowly(self, batch):
        now[0] += 20
        return generate(self, batch)

    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(Skilled, "generate", slowly)
    save({1: 1, 2: 2, 3: 3})
    outcome = cli(SWEEP, "--model", "skilled:run/checkpoint-*", "--batch_size", "1").succeeded()
    assert re.findall(r"about (\S+) left in the sweep", outcome.err) == [
        f"0:{seconds // 60:02}:{seconds % 60:02}" for seconds in range(220, -1, -20)
    ]


def test_naming_the_sweeps_folder_as_a_run_says_how_to_name_its_runs(cli):
    save({1: 1, 2: 2})
    cli(SWEEP, "--model", "skilled:run/checkpoint-*").succeeded()
    cli("report out").failed_with("write out/*/")
    cli("compare", *sorted(Path("out").iterdir())).failed_with("write out/*/")


@pytest.mark.parametrize(
    ("name", "step"),
    [("step_1_000", None), ("checkpoint-2-500", None), ("ckpt-2024-05-01", None), ("step=500-0.31", 500)],
)
def test_the_first_of_two_whole_numbers_is_no_step(cli, name, step):
    write(f"run/{name}/skill.txt", "1")
    cli(SWEEP, "--model", "skilled:run/*").succeeded()
    assert [each["step"] for each in listed()] == [step]


def test_trainings_that_differ_only_after_the_step_are_not_one_curve(cli):
    save({"900_seed1": 1, "1000_seed1": 2, "900_seed2": 3, "1000_seed2": 4})
    cli(SWEEP, "--model", "skilled:run/*", "--tracker", "lines").succeeded()
    curves = [[point[1:] for point in series] for series in read_jsonl("tracked.jsonl")]
    assert curves == [[[900, 0.25], [1000, 0.5]], [[900, 0.75], [1000, 1]]]
    legend = re.findall(r'class="legend".*?(checkpoint.*?)<', Path("out/leaderboard.svg").read_text())
    assert legend == ["checkpoint-*_seed1", "checkpoint-*_seed2"]


def test_checkpoints_run_by_step_on_data_that_is_read_once(cli):
    save({1000: 4, 50: "1 eats_the_rows", 200: 2})
    outcome = cli(f"{SWEEP} --model skilled:run/checkpoint-*").succeeded()
    assert loads() == ["checkpoint-50", "checkpoint-200", "checkpoint-1000"]
    assert scores() == {50: 0.25, 200: 0.5, 1000: 1}
    assert listed()[0] == {
        "model": "skilled:run/checkpoint-50",
        "step": 50,
        "folder": "skilled__run__checkpoint-50",
        "error": None,
    }
    assert all(f"checkpoint-{step}" in outcome.out for step in (50, 200, 1000))
    assert Path("out/leaderboard.html").exists()


def test_one_failure_ends_nothing_and_a_rerun_does_only_the_rest(cli):
    save({1: 1, 2: "2 damaged", 3: 3})
    outcome = cli(f"{SWEEP} --model skilled:run/checkpoint-*")
    outcome.failed_with(
        "1 of 3 models failed", "skilled:run/checkpoint-2: run/checkpoint-2/skill.txt", status=1
    )
    assert scores() == {1: 0.25, 3: 0.75}
    assert "checkpoint-3" in outcome.out
    assert [each["others_alive"] for each in read_jsonl("loads.jsonl")] == [0, 0, 0]

    save({2: 2, 4: 4})
    cli(f"{SWEEP} --model skilled:run/checkpoint-*").succeeded()
    assert loads()[3:] == ["checkpoint-2", "checkpoint-4"]
    assert scores() == {1: 0.25, 2: 0.5, 3: 0.75, 4: 1}


def test_a_checkpoint_with_new_weights_never_shows_its_old_score(cli):
    save({1: 1, 2: 2})
    cli(f"{SWEEP} --model skilled:run/checkpoint-*").succeeded()
    save({2: 4})
    outcome = cli(f"{SWEEP} --model skilled:run/checkpoint-*")
    outcome.failed_with("skilled__run__checkpoint-2", "whose weights", status=1)
    assert "checkpoint-2" not in Path("out/leaderboard.md").read_text()


def test_a_model_without_a_fingerprint_is_not_run_twice(cli):
    save({1: 1, 2: "2 damaged"})
    cli(f"{SWEEP} --model nameless:run/checkpoint-*").failed_with(status=1)
    save({2: 2})
    outcome = cli(f"{SWEEP} --model nameless:run/checkpoint-*").succeeded()
    assert loads() == ["checkpoint-1", "checkpoint-2", "checkpoint-2"]
    assert "Its finished run is kept" in outcome.err
    cli(f"{SWEEP} --model nameless:run/checkpoint-* --limit 2").failed_with("2 of 2 models", status=1)


def test_each_training_run_gets_a_tracker_of_its_own(cli):
    save({10: 1, 20: 2}, "a")
    save({10: 4}, "b")
    cli(f"{SWEEP} --model skilled:a/checkpoint-* --model skilled:b/checkpoint-10 --tracker lines").succeeded()
    assert read_jsonl("tracked.jsonl") == [
        [["skilled__a__checkpoint", 10, 0.25], ["skilled__a__checkpoint", 20, 0.5]],
        [["skilled__b__checkpoint", 10, 1]],
    ]


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("--model skilled:run/chekpoint-*", "no file or folder matches 'skilled:run/chekpoint-*'"),
        ("--model run/*", "PLUGIN:run/*"),
        ("--model skilled:run/* --tasks nothing", "nothing"),
        ("--model skilled:run/* --tracker line", "Did you mean 'lines'"),
    ],
)
def test_a_mistake_that_concerns_all_models_stops_it_at_once(cli, flags, phrase):
    save({1: 1})
    cli(f"{SWEEP} {flags}").failed_with(phrase)
    assert not Path("out").exists()


@pytest.mark.slow
def test_processes_go_on_together_after_one_of_them_fails(child):
    save({1: "1 damaged_on_1", 2: "2 eats_the_rows", 3: "3 damaged_on_0", 4: 4})
    outcome = child(f"{SWEEP} --model skilled:run/checkpoint-* --num_processes 2 --batch_size 1 --device cpu")
    outcome.failed_with("2 of 4 models", "Process 1: run/checkpoint-1/skill.txt is damaged", status=1)
    assert scores() == {2: 0.5, 4: 1}


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("hf:run/checkpoint-500/", 500),
        ("hf:run/checkpoint-500/merged", 500),
        ("hf:run/global_step_0", 0),
        ("x:run/epoch=3-step=1200.ckpt", 1200),
        ("open_clip:ViT-B-32/logs/epoch_7.pt", 7),
        ("hf:run/iter_0000400", 400),
        ("hf:openai/clip-vit-base-patch32", None),
        ("hf:runs/seed-3", None),
        ("hf:run/step-10k", None),
        ("hf:run/step-1.5k", None),
        ("hf:stepfun-ai/step3", None),
        ("openai:step-3", None),
        ("hf:epoch3/models/base", None),
    ],
)
def test_a_step_is_read_only_where_the_name_says_so(name, step):
    if step is not None:
        Path(name.partition(":")[2].removeprefix("ViT-B-32/")).mkdir(parents=True)
    assert swept_models([name])[0].step == step


def test_models_keep_their_order_but_checkpoints_sort():
    save({900: 1, 1000: 1})
    write("logs/epoch_10.pt", ""), write("logs/epoch_9.pt", ""), write("clip/config.json", "")
    choices = [
        "z:b",
        "hf:run/checkpoint-1000",
        "a:m[1m]",
        "hf:run/checkpoint-*/",
        "o:ViT/logs/*.pt",
        "hf:cl?p",
    ]
    assert [each.name for each in swept_models(choices)] == [
        *("z:b", "hf:run/checkpoint-900", "hf:run/checkpoint-1000", "a:m[1m]"),
        *("o:ViT/logs/epoch_9.pt", "o:ViT/logs/epoch_10.pt", "hf:./clip"),
    ]


def test_every_model_gets_its_own_folder_inside_the_sweeps():
    names = ["hf:a/b", "hf:a__b", "hf:A/b", "hf:a b", "hf:../..", "..", "hf:" + "x" * 300, "hf:y" + "x" * 300]
    folders = [each.folder for each in swept_models(names)]
    assert len({folder.casefold() for folder in folders}) == len(names)
    assert all(
        Path("out", each).resolve().parent == Path("out").resolve() and len(each) < 200 for each in folders
    )
