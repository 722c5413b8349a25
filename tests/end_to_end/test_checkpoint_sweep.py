"""A sweep over real checkpoints of the small Florence-2, one of which a full disk has cut short."""

import json
import shutil
import weakref
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

from vl_harness_builtin.models.hf.florence2 import Florence2

pytestmark = pytest.mark.slow
FLAGS = "--tasks demo_foil_colour --limit 4"


def test_a_damaged_checkpoint_leaves_two_runs_the_plot_and_a_clear_error(cli, checkpoint, monkeypatch):
    for step in (50, 200, 1000):
        weights = (
            shutil.copytree(checkpoint("florence2"), Path(f"run/checkpoint-{step}")) / "model.safetensors"
        )
        tensors = {name: tensor * (1 + step / 1000) for name, tensor in load_file(weights).items()}
        save_file(tensors, weights, {"format": "pt"})
    damaged = Path("run/checkpoint-200/model.safetensors")
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[: len(whole) // 2])

    networks, load = [], Florence2.load_network

    def load_alone(*arguments, **options):
        assert not any(earlier() for earlier in networks), "an earlier network is still in memory"
        networks.append(weakref.ref(network := load(*arguments, **options)))
        return network

    monkeypatch.setattr(Florence2, "load_network", load_alone)
    sweep = f"sweep {FLAGS} --model hf:run/checkpoint-* --output_path out"
    outcome = cli(sweep)
    outcome.failed_with(
        "1 of 3 models failed", "hf:run/checkpoint-200: Cannot load", "damaged or cut short", status=1
    )
    runs = {path.parent.name: json.loads(path.read_text()) for path in Path("out").glob("*/results.json")}
    assert {name: (each["config"]["step"], each["complete"]) for name, each in runs.items()} == {
        "hf__run__checkpoint-50": (50, True),
        "hf__run__checkpoint-1000": (1000, True),
    }
    assert outcome.out.index("checkpoint-50") < outcome.out.index("checkpoint-1000")
    assert "pairwise_accuracy" in Path("out/leaderboard.svg").read_text()

    cli(f"{FLAGS} --model hf:run/checkpoint-1000 --no_cache --output_path alone").succeeded()
    in_sweep = samples_in("out/hf__run__checkpoint-1000")
    assert in_sweep == samples_in("alone")
    assert in_sweep != samples_in("out/hf__run__checkpoint-50")

    damaged.write_bytes(whole)
    networks.clear()
    cli(sweep).succeeded()
    assert len(networks) == 1


def samples_in(folder):
    return Path(folder, "samples/demo_foil_colour.jsonl").read_text()
