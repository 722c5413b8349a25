"""Runs a chat model's vision tower once for an image or video, and hands the result to any number of prompts."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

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
# The processor's outputs that can be joined along their first dimension for one pass over several images.
_JOINABLE = frozenset({"pixel_values", "pixel_attention_mask", "image_grid_thw"})
# How many pixel values a pass takes. On a CPU, larger activations overflow its caches and run slower.
_VALUES_IN_A_PASS, _VALUES_IN_A_PASS_ON_CPU = 2**26, 2**20

Vision = Mapping[str, torch.Tensor]
"""What a processor made of one image or video."""


@dataclass(frozen=True)
class Expansion:
    """What the processor writes into a prompt in place of the placeholder of one image or video."""

    text: str
    token_fields: Collection[str]
    """The processor's outputs that have a value for each token."""


@dataclass(eq=False)
class Features:
    """One image or video as the vision tower encodes it."""

    modality: str
    """Under which the network takes it. Some take a video's frames as images."""
    grids: dict[str, torch.Tensor]
    output: ModelOutput = field(init=False)
    """Set by `encode`, once the batch's other images are known."""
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


def unencoded(vision: Vision, on_device: Callable[[Vision], dict[str, torch.Tensor]]) -> Features:
    """The features of an image or video, still without their output."""
    modality = "video" if "pixel_values_videos" in vision else "image"
    return Features(modality, on_device({name: vision[name] for name in _GRIDS if name in vision}))


def passes(waiting: Mapping[Features, Vision], device: torch.device) -> Iterator[list[Features]]:
    """The groups that can go through the vision tower together, with no padding."""
    alike: dict[Hashable, list[Features]] = defaultdict(list)
    for features, vision in waiting.items():
        shapes = tuple((name, each.shape[1:]) for name, each in vision.items() if name in _JOINABLE)
        alike[shapes if vision.keys() <= _JOINABLE else features].append(features)
    room = _VALUES_IN_A_PASS_ON_CPU if device.type == "cpu" else _VALUES_IN_A_PASS
    for first, *others in alike.values():
        group = [first]
        for features in others:
            if sum(waiting[each]["pixel_values"].numel() for each in (*group, features)) > room:
                yield group
                group = []
            group.append(features)
        yield group


def encode(network: PreTrainedModel, group: Sequence[Features], visions: Sequence[Vision]) -> None:
    """One pass of the vision tower, which gives each of the group its output."""
    owner = network if _is_kosmos(network) else network.base_model
    encoder = getattr(owner, f"get_{group[0].modality}_features")
    names = [name for name in inspect.signature(encoder).parameters if name in visions[0]]
    output = encoder(**{name: _joined([each[name] for each in visions]) for name in names}, return_dict=True)
    kept = {name: output[name] for name in ("pooler_output", "deepstack_features") if name in output}
    if len(group) == 1:
        group[0].output = type(output)(**kept)
        return
    # The output has an entry for each grid, or else for each entry of the pixels: an image, or one of its tiles.
    counts = [len(each.get("image_grid_thw", each["pixel_values"])) for each in visions]
    if sum(counts) != len(output.pooler_output):
        raise ValueError(
            f"the vision tower gave {len(output.pooler_output)} outputs for {sum(counts)} inputs"
        )
    start = 0
    for features, count in zip(group, counts, strict=True):
        span = slice(start, start + count)
        own = {"pooler_output": _copied(output.pooler_output[span])}
        if "deepstack_features" in kept:
            own["deepstack_features"] = [_copied(layer[span]) for layer in output.deepstack_features]
        features.output, start = type(output)(**own), span.stop


def _copied(part: torch.Tensor | Sequence[torch.Tensor]) -> torch.Tensor | list[torch.Tensor]:
    """A view would keep the whole pass's output in memory for as long as one image is kept."""
    return [each.clone() for each in part] if isinstance(part, Sequence) else part.clone()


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
