"""Checkpoints with random weights, made from the JSON files of released ones. Nothing is downloaded."""

import copy
import json
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
import yaml

from stand_ins.shrinking import renumbered, shrink
from stand_ins.unpublished import with_unpublished_files
from stand_ins.vocabulary import first_free_id, write_vocabulary

Files = dict[str, dict[str, Any]]
"""A checkpoint's JSON files, by their names without `.json`."""

# Released configs do not always name a class, or name it as transformers does.
_CLASSES = {
    "bridgetower": "BridgeTowerForImageAndTextRetrieval",
    "RtDetrV2ForObjectDetection": "RTDetrV2ForObjectDetection",
    "ViltForVisualQuestionAnswering": "ViltForQuestionAnswering",
    "XClipModel": "XCLIPModel",
}


def restated(name: str) -> Files:
    """The files of one of the checkpoints in `released.yaml`."""
    return copy.deepcopy(_all_restated()[name])


@cache
def _all_restated() -> dict[str, Files]:
    return yaml.safe_load(Path(__file__).with_name("released.yaml").read_bytes())


def read_files(folder: Path) -> Files:
    """The JSON files in a folder."""
    return {path.stem: json.loads(path.read_bytes()) for path in folder.glob("*.json")}


def model_type(config: Mapping[str, Any]) -> str:
    """The model type of a released config."""
    return config.get("model_type", "bridgetower")  # the one release that does not say


def network_class(config: Mapping[str, Any]) -> type[transformers.PreTrainedModel]:
    """The class in transformers that a released config means."""
    name = config["architectures"][0] if "architectures" in config else model_type(config)
    return getattr(transformers, _CLASSES.get(name, name))


def as_config(config: Mapping[str, object]) -> transformers.PreTrainedConfig:
    """A released config as transformers reads it."""
    return network_class(config).config_class.from_dict(copy.deepcopy(dict(config)))


def write_stand_in(
    files: Files,
    folder: Path,
    *,
    shrunk: bool = True,
    seed: int = 0,
    dtype: torch.dtype = torch.float32,
    tokenizer: transformers.PreTrainedTokenizerBase | None = None,
    gain: float | None = 1.5,
) -> Path:
    """Writes the files as they are, with random weights and a vocabulary that has their special tokens.

    `shrunk` changes only widths, depths and the numbers of the special tokens. A real `tokenizer` needs the
    released numbers, and so the full size. `gain` scales the weights; with `None` they are transformers' own.
    """
    files = with_unpublished_files(copy.deepcopy(files), model_type(files["config"]))
    config = as_config(files["config"])
    size = getattr(config.get_text_config(), "vocab_size", 0)
    if shrunk:
        tokens = files["tokenizer_config"]["added_tokens_decoder"]
        files, size = renumbered(files, first_free_id(tokens))
        shrink(files["config"], config.to_dict(), size)

    torch.manual_seed(seed)
    network = network_class(files["config"])(as_config(files["config"]))
    if gain:
        _spread(network, gain)
    folder.mkdir(parents=True, exist_ok=True)
    _save_weights(network.to(dtype), folder)
    if tokenizer:
        del files["tokenizer_config"]
        tokenizer.save_pretrained(folder)
    else:
        write_vocabulary(files["tokenizer_config"], size, folder)
    for name, content in files.items():
        if name == "chat_template":
            (folder / "chat_template.jinja").write_text(content["text"])
        else:
            (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def _spread(network: transformers.PreTrainedModel, gain: float) -> None:
    """With the usual small weights, a random model gives one answer to all inputs, and hides every mix-up."""
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.ndim > 1:
                inputs = parameter[0].numel() if len(parameter) > 1 else parameter.shape[-1]
                parameter.normal_(std=gain * inputs**-0.5)


def _save_weights(network: transformers.PreTrainedModel, folder: Path) -> None:
    """Without the configs that transformers would write, which are not the released ones."""
    if network.can_generate():
        network.generation_config = transformers.GenerationConfig()
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        network.save_pretrained(scratch)
        for path in Path(scratch).glob("model*"):
            path.replace(folder / path.name)
