"""The JSON files of released checkpoints, with only their sizes shrunk."""

import dataclasses
from pathlib import Path

import pytest
import yaml

import stand_ins
from support.checkpoints import merged
from support.plain import assert_equals_transformers

RELEASED = """
BAAI/AltCLIP BridgeTower/bridgetower-base-itm-mlm HuggingFaceTB/SmolVLM2-2.2B-Instruct
OFA-Sys/chinese-clip-vit-base-patch16 OpenGVLab/InternVL3-1B-hf PekingU/rtdetr_v2_r18vd
Qwen/Qwen2.5-VL-3B-Instruct Qwen/Qwen3-VL-30B-A3B-Instruct Qwen/Qwen3-VL-4B-Thinking
dandelin/vilt-b32-finetuned-coco dandelin/vilt-b32-finetuned-vqa florence-community/Florence-2-base
florence-community/Florence-2-base-ft florence-community/Florence-2-large google/gemma-4-E2B-it
google/owlv2-base-patch16-ensemble google/paligemma-3b-pt-224 google/siglip2-base-patch16-naflex
kakaobrain/align-base koclip/koclip-base-pt llava-hf/llava-onevision-qwen2-0.5b-ov-hf
microsoft/xclip-base-patch32 mistralai/Mistral-Small-3.1-24B-Instruct-2503 openai/clip-vit-base-patch32
shi-labs/oneformer_ade20k_swin_tiny
"""
RESTATED = yaml.safe_load(Path(stand_ins.__file__).with_name("released.yaml").read_bytes())


@pytest.mark.parametrize("name", RELEASED.split())
def test_a_released_checkpoint_equals_transformers(cli, released, name):
    assert_equals_transformers(cli, released(name))


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        pytest.param(
            "BAAI/AltCLIP",
            {
                file: {"processor_class": "CHCLIPProcess"}
                for file in ("preprocessor_config", "tokenizer_config")
            },
            id="AltCLIP-m9",
        ),
        pytest.param(
            "BridgeTower/bridgetower-base-itm-mlm",
            {
                "config": {"vision_config": {"image_size": 294, "patch_size": 14}},
                "preprocessor_config": {"size": 294},
            },
            id="bridgetower-large-itm-mlm",
        ),
        pytest.param(
            "microsoft/xclip-base-patch32",
            {
                "config": {"vision_config": {"image_size": 336, "num_frames": 16}},
                "preprocessor_config": {"size": 336},
            },
            id="xclip-large-patch14-16-frames",
        ),
    ],
)
def test_a_sibling_whose_files_mislead_transformers_equals_transformers(cli, shared, tmp_path, name, changes):
    files = merged(stand_ins.read_files(shared / "data/checkpoints" / name), changes)
    assert_equals_transformers(cli, stand_ins.write_stand_in(files, tmp_path / "sibling"))


def assert_part_of(part, whole):
    for key, value in part.items():
        if isinstance(value, dict):
            assert_part_of(value, whole[key])
        else:
            assert value == whole[key], key


def declared(config):
    """The values of the keys that a config class has, and so that a model can depend on."""
    values = {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}
    return {key: declared(each) if dataclasses.is_dataclass(each) else each for key, each in values.items()}


@pytest.mark.parametrize("name", RESTATED)
def test_what_the_builders_restate_is_what_was_released(shared, name):
    released = stand_ins.read_files(shared / "data/checkpoints" / name)
    assert_part_of(RESTATED[name], released)
    assert RESTATED[name].keys() == released.keys() - {"special_tokens_map"}
    ours, theirs = (stand_ins.as_config(files["config"]) for files in (RESTATED[name], released))
    assert declared(ours) == declared(theirs)
