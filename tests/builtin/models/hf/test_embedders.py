"""Chat models as embedders against a direct forward pass."""

import shutil

import pytest

from support.files import write
from support.vectors import QUERIES, assert_vectors_are_direct


@pytest.mark.parametrize("preset", ["unite", "vlm2vec"])
def test_the_vectors_are_those_of_a_direct_forward_pass(vectors_of, checkpoint, preset):
    assert_vectors_are_direct(vectors_of, checkpoint("qwen2_vl"), QUERIES, preset)


def test_an_embedder_takes_any_template_and_unites_checkpoints_choose_their_own(cli, checkpoint):
    command = f"--tasks demo_retrieval --limit 3 --model hf:{checkpoint('qwen2_vl')} --model_args"
    own = cli(command, "embedder={{ text }}, in a word:").results()["model"]["settings"]
    assert own["embedder"]["template"] == "{{ text }}, in a word:"
    cli(command, "embedder=unit").failed_with("Did you mean 'unite'")
    cli(command, "embedder={{ txt }}").failed_with("'txt' is undefined")
    config = shutil.copytree(checkpoint("qwen2_vl"), "copy") + "/config.json"
    write(
        config,
        (checkpoint("qwen2_vl") / "config.json")
        .read_text()
        .replace("Qwen2VLForConditionalGeneration", "UniteQwen2VL"),
    )
    settings = cli("--tasks demo_retrieval --limit 2 --model hf:copy --output_path u").results("u")["model"][
        "settings"
    ]
    assert (settings["family"], settings["min_pixels"]) == ("embedder", 256 * 28 * 28)
