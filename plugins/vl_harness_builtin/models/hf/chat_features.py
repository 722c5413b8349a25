"""Runs a chat model's vision tower once for an image or video, and hands the result to any number of prompts."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import torch
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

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


# What Qwen derives its positions from.
_GRIDS = ("image_grid_thw", "video_grid_thw", "second_per_grid_ts")
# What is kept beside the present batch. The engine keeps up to 32 images together that rows have in common.
_SPARE_COUNT, _SPARE_BYTES = 64, 256 * 2**20


@dataclass(frozen=True)
class Expansion:
    """What the processor writes into a prompt in place of the placeholder of one image or video."""

    text: str
    token_fields: Collection[str]
    """The processor's outputs that have a value for each token."""


@dataclass(eq=False)
class Features:
    """One image or video as the vision tower has encoded it."""

    modality: str
    """Under which the network takes it. Some take a video's frames as images."""
    output: ModelOutput
    grids: dict[str, torch.Tensor]
    expansion: Expansion | None = None

    @property
    def token_count(self) -> int:
        """How many tokens of a prompt it fills."""
        return sum(part.shape[:-1].numel() for part in self.output.pooler_output)

    @property
    def byte_count(self) -> int:
        """The memory that it holds."""
        layers = [self.output.pooler_output, *self.output.get("deepstack_features", ())]
        return sum(part.nbytes for layer in layers for part in layer)


class RecentFeatures:
    """The features of the latest images and videos, by their keys. Those of examples are the last to go."""

    def __init__(self) -> None:
        self._by_key: dict[str | None, Features] = {}
        self._examples: set[str | None] = set()

    def get(self, key: str | None) -> Features | None:
        """The features under this key, if they are still kept."""
        return self._by_key.get(key)

    def add(self, key: str | None, features: Features) -> None:
        """Keeps the features, unless they have no key to be found by."""
        if key is not None:
            self._by_key[key] = features

    def make_room(self, needed: Collection[str | None], examples: Collection[str | None]) -> None:
        """Before a batch: forgets the oldest of what it does not need."""
        self._examples = (self._examples & self._by_key.keys()) | set(examples)
        spare = [key for key in self._by_key if key not in needed]
        spare.sort(key=lambda key: key in self._examples)
        size = sum(self._by_key[key].byte_count for key in spare)
        while len(spare) > _SPARE_COUNT or size > _SPARE_BYTES:
            size -= self._by_key.pop(spare.pop(0)).byte_count
        for key in needed:
            if key in self._by_key:
                self._by_key[key] = self._by_key.pop(key)  # now the latest


def encode(network: PreTrainedModel, vision: Mapping[str, torch.Tensor]) -> Features:
    """One pass of the vision tower, over what the processor made of one image or video."""
    modality = "video" if "pixel_values_videos" in vision else "image"
    encoder = getattr(network if _is_kosmos(network) else network.base_model, f"get_{modality}_features")
    accepted = inspect.signature(encoder).parameters
    output = encoder(**{name: value for name, value in vision.items() if name in accepted}, return_dict=True)
    kept = {name: output[name] for name in ("pooler_output", "deepstack_features") if name in output}
    return Features(modality, type(output)(**kept), {name: vision[name] for name in _GRIDS if name in vision})


def feature_argument(network: PreTrainedModel) -> str:
    """The argument of `forward` that takes features."""
    return "image_embeds" if _is_kosmos(network) else "mm_encoder_outputs"


def merge(network: PreTrainedModel, features: Sequence[Features]) -> dict[str, object]:
    """The network's arguments for the images and videos of a batch, given in the order of their tokens."""
    if not features:
        return {}
    outputs = {}
    for modality in ("image", "video"):
        if own := [each.output for each in features if each.modality == modality]:
            outputs[modality] = _joined_outputs(own)
    if _is_kosmos(network):
        return {"image_embeds": outputs["image"].pooler_output}
    return {"mm_encoder_outputs": outputs, **grids_of(features)}


def grids_of(features: Sequence[Features]) -> dict[str, torch.Tensor]:
    """The sizes of the images and videos in patches, for a network whose positions depend on them."""
    found = {name: [each.grids[name] for each in features if name in each.grids] for name in _GRIDS}
    return {name: torch.cat(grids) for name, grids in found.items() if grids}


def _joined_outputs(outputs: Sequence[ModelOutput]) -> ModelOutput:
    """Always a new object, since beam search enlarges it in place."""
    joined = {"pooler_output": _joined([each.pooler_output for each in outputs])}
    if "deepstack_features" in outputs[0]:
        layers = zip(*(each.deepstack_features for each in outputs), strict=True)
        joined["deepstack_features"] = [_joined(layer) for layer in layers]
    return type(outputs[0])(**joined)


def _joined(parts: Sequence[torch.Tensor | Sequence[torch.Tensor]]) -> torch.Tensor | list[torch.Tensor]:
    return torch.cat(list(parts)) if torch.is_tensor(parts[0]) else [item for part in parts for item in part]


def _is_kosmos(network: PreTrainedModel) -> bool:
    return network.config.model_type == "kosmos-2"
