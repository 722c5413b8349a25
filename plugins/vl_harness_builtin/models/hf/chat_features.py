"""Runs a chat model's vision tower once for an image, and hands the result to any number of prompts."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch

# The architectures for which tests show that this route gives the stock one's answers. The others take
# the stock route, one item at a time: slower, but right by construction.
BATCHED_TYPES = frozenset(
    {
        "idefics3",
        "internvl",
        "kosmos-2",
        "llava",
        "paligemma",
        "qwen2_vl",
        "qwen2_5_vl",
        "qwen3_vl",
        "smolvlm",
    }
)


def encode(network: Any, vision: Mapping[str, Any]) -> Any:
    encoder = network.get_image_features if _is_kosmos(network) else network.base_model.get_image_features
    accepted = inspect.signature(encoder).parameters
    output = encoder(**{name: value for name, value in vision.items() if name in accepted}, return_dict=True)
    kept = {name: output[name] for name in ("pooler_output", "deepstack_features") if name in output}
    return type(output)(**kept)


def feature_argument(network: Any) -> str:
    """The argument of `forward` that takes what `encode` returns."""
    return "image_embeds" if _is_kosmos(network) else "mm_encoder_outputs"


def merge(network: Any, features: Sequence[Any], visions: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The model's image arguments for a batch. Always a new object, since beam search enlarges it in place."""
    merged = {"pooler_output": _joined([each.pooler_output for each in features])}
    if _is_kosmos(network):
        return {"image_embeds": merged["pooler_output"]}
    if "deepstack_features" in features[0]:
        layers = zip(*(each.deepstack_features for each in features), strict=True)
        merged["deepstack_features"] = [_joined(layer) for layer in layers]
    inputs: dict[str, Any] = {"mm_encoder_outputs": {"image": type(features[0])(**merged)}}
    if "image_grid_thw" in visions[0]:  # Qwen derives its positions from it
        inputs["image_grid_thw"] = torch.cat([vision["image_grid_thw"] for vision in visions])
    return inputs


def _joined(parts: Sequence[Any]) -> Any:
    return torch.cat(list(parts)) if torch.is_tensor(parts[0]) else [item for part in parts for item in part]


def _is_kosmos(network: Any) -> bool:
    return network.config.model_type == "kosmos-2"
