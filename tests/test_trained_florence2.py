"""The whole path, from pixels through tokens to a score, with a model that has learned the task."""

import subprocess
import sys

import pytest

import train_small_florence2

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("trained")]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    subprocess.run([sys.executable, train_small_florence2.__file__, folder], check=True)
    return folder


def test_training_takes_grounding_on_unseen_scenes_from_nothing_to_85_percent(cli, trained, checkpoint):
    scores = cli(f"--tasks demo --model hf:{trained}").results()["results"]
    assert scores["demo_grounding"]["accuracy@0.5,none"] >= 0.85
    assert scores["demo_foil_colour"]["pairwise_accuracy,none"] >= 0.85
    command = f"--tasks demo_grounding --model hf:{checkpoint('florence2')} --gen_kwargs max_new_tokens=16"
    assert (
        cli(f"{command} --output_path raw").results("raw")["results"]["demo_grounding"]["accuracy@0.5,none"]
        <= 0.05
    )


def test_its_boxes_do_not_depend_on_the_batch_size(cli, trained):
    command = f"--tasks demo_grounding --model hf:{trained} --limit 32 --no_cache --batch_size"
    assert cli(command, 1).samples("demo_grounding") == cli(command, 16).samples("demo_grounding")
