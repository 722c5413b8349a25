"""Runs the start that an image's prompts share, which holds the image's tokens, once for all of them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch

from vl_harness_builtin.models.hf import chat_features
from vl_harness_builtin.models.hf.chat_rows import Row, padded_tokens

# PaliGemma's prompt attends forwards too, and Kosmos-2 miscounts positions after padding.
_TYPES = chat_features.BATCHED_TYPES - {"paligemma", "kosmos-2"}


def with_cached_prefixes(
    network: Any,
    device: Any,
    rows: Sequence[Row],
    features: Sequence[Any],
    ends: Sequence[int],
    on_the_left: bool,
) -> dict[str, Any] | None:
    """The model's inputs, with a `cache` of each row's prefix; `None` where that is not possible or gains nothing.

    A prefix stops before `ends`. Prefixes and the rests are padded apart, so there can be padding between them.
    """
    by_image = defaultdict(list)
    for index, row in enumerate(rows):
        by_image[row.item.image_key].append(index)
    if len(by_image) == len(rows) or not _allows_gaps(network.config):
        return None
    firsts = [own[0] for own in by_image.values()]
    lengths = {
        key: _shared_length([rows[index].tokens["input_ids"][: ends[index] - 1] for index in own])
        for key, own in by_image.items()
    }
    rests = [row[lengths[row.item.image_key] :] for row in rows]
    if any(network.config.image_token_id in rest.tokens["input_ids"] for rest in rests):
        return None
    prefixes = [rows[index][: lengths[rows[index].item.image_key]] for index in firsts]
    owners = torch.tensor([list(by_image).index(row.item.image_key) for row in rows], device=device)

    starts, remainders = padded_tokens(prefixes, device, True), padded_tokens(rests, device, on_the_left)
    width = starts["input_ids"].shape[1]
    inputs = {name: torch.cat([starts[name][owners], remainders[name]], dim=1) for name in starts}
    inputs["position_ids"] = _positions(network, inputs, rows)
    cache = network.base_model(
        **starts,
        **chat_features.merge(network, [features[i] for i in firsts], [row.vision for row in prefixes]),
        position_ids=inputs["position_ids"][..., firsts, :width],
        use_cache=True,
    ).cache
    cache.reorder_cache(owners)
    return inputs | {"cache": cache}


def _shared_length(rows: Sequence[Sequence[int]]) -> int:
    differences = (at for at, column in enumerate(zip(*rows, strict=False)) if len({*column}) > 1)
    return next(differences, min(map(len, rows)))


def _allows_gaps(config: Any) -> bool:
    text = config.get_text_config()
    layers = getattr(text, "layer_types", None)
    has_window = {*layers} != {"full_attention"} if layers else bool(getattr(text, "sliding_window", None))
    return config.model_type in _TYPES and not has_window and text._attn_implementation in ("sdpa", "eager")


def _positions(network: Any, inputs: dict[str, Any], rows: Sequence[Row]) -> Any:
    mask = inputs["attention_mask"]
    if "image_grid_thw" not in rows[0].vision:
        return (mask.cumsum(-1) - 1).clamp(min=0)
    grids = torch.cat([row.vision["image_grid_thw"] for row in rows])
    return network.base_model.get_rope_index(
        inputs["input_ids"], inputs["mm_token_type_ids"], image_grid_thw=grids, attention_mask=mask
    )[0]
