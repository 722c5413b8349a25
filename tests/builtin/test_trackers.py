"""The trackers, read back with their own packages. W&B is offline."""

from pathlib import Path

import pytest

from support.fakes import saying
from support.files import grounding_task, write
from support.trackers import tensorboard_scalars, wandb_runs
from vl_tasks import Suite

pytestmark = pytest.mark.slow
SCORE = "boxes/accuracy@0.5"


@pytest.fixture(autouse=True)
def _task(_offline_wandb):
    pytest.importorskip("wandb")
    pytest.importorskip("tensorboard")
    grounding_task()


def test_wandb_args_work_as_in_lm_eval(cli):
    outcome = cli("--tasks boxes.yaml --model random --wandb_args project=trial,name=7,tags=a,b,step=30")
    scores = outcome.results()["results"]["boxes"]
    [(run, [row])] = wandb_runs(".")
    assert (run.project, run.display_name, list(run.tags), row["_step"]) == ("trial", "7", ["a", "b"], 30)
    assert (row[SCORE], row[f"{SCORE}_stderr"]) == (
        scores["accuracy@0.5,none"],
        scores["accuracy@0.5_stderr,none"],
    )
    assert any(key.startswith("evaluation/eval_results") for key in row)


def test_a_sweep_logs_a_curve_for_each_training_run(cli, install):
    install("skilled", {"vl_harness.models": {"skilled": "support.checkpoint_fake:Skilled"}})
    for folder, skill in {"a/step-10": "1", "a/step-20": "2", "b/step-10": "4"}.items():
        write(f"{folder}/skill.txt", skill)
    cli(
        "sweep --tasks boxes.yaml --model skilled:*/step-* --tracker tensorboard --wandb_args id=x"
    ).succeeded()
    expected = {"skilled__a__step": [(10, 0.25), (20, 0.5)], "skilled__b__step": [(10, 1)]}
    assert {folder.name: tensorboard_scalars(folder, SCORE) for folder in Path("runs").iterdir()} == expected
    in_wandb = {
        run.display_name: [(row["train/global_step"], row[SCORE]) for row in rows]
        for run, rows in wandb_runs(".")
    }
    assert in_wandb == expected


def test_a_suite_joins_the_trainings_own_run_and_leaves_it_open():
    import wandb

    with wandb.init(project="mine") as own:
        own.log({"loss": 1.0}, step=100)
        with Suite("boxes.yaml", tracker="wandb") as suite:
            suite.run(saying(), step=5)
        own.log({"loss": 0.5}, step=101)
    [(_, rows)] = wandb_runs(".")
    assert [row["loss"] for row in rows if "loss" in row] == [1, 0.5]
    assert [(row["train/global_step"], row[SCORE]) for row in rows if SCORE in row] == [(5, 1)]


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("--wandb_args projct=a", "Did you mean 'project'"),
        ("--wandb_args step=last", "step is a whole number"),
        ("--tracker tensorboard:logdir=a", "Did you mean 'log_dir'"),
        ("--tracker tensorboard:log_dir=boxes.yaml", "is a file"),
    ],
)
def test_a_wrong_option_costs_no_run(cli, flags, phrase):
    cli(f"--tasks boxes.yaml --model random {flags}").failed_with(phrase)
    assert not Path("out").exists()


def test_a_missing_package_is_named(cli, monkeypatch):
    monkeypatch.setattr("vl_harness_builtin.trackers.find_spec", lambda _: None)
    cli("--tasks boxes.yaml --model random --wandb_args project=a").failed_with("pip install wandb")
