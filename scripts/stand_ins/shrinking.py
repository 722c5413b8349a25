"""Makes a released config small. Every key stays, and so does every value that is not a size."""

from collections.abc import Mapping
from typing import Any

LARGE_ID = 1000
"""Token ids from here on are renumbered."""

_WIDTH, _HEADS, _LAYERS = 32, 2, 2
_SIZES = [
    (
        _WIDTH,
        "hidden_size d_model projection_dim project_dim projection_size out_hidden_size output_proj_dims",
    ),
    (_WIDTH, "hidden_dim conv_dim mask_dim mit_hidden_size encoder_hidden_dim text_encoder_width"),
    (_WIDTH, "pooler_output_size"),
    (2 * _WIDTH, "intermediate_size moe_intermediate_size mit_intermediate_size"),
    (2 * _WIDTH, "encoder_ffn_dim decoder_ffn_dim dim_feedforward encoder_feedforward_dim"),
    (_WIDTH // _HEADS, "head_dim global_head_dim hidden_size_per_layer_input"),
    (_HEADS, "num_attention_heads num_heads encoder_attention_heads decoder_attention_heads"),
    (_HEADS, "mit_num_attention_heads prompt_num_attention_heads num_key_value_heads"),
    (_LAYERS, "num_hidden_layers depth encoder_layers decoder_layers"),
    (2, "num_experts_per_tok"),
    (4, "num_experts num_local_experts"),
    (20, "num_queries"),
]
_SMALL: dict[str, object] = {
    **{key: size for size, keys in _SIZES for key in keys.split()},
    "fullatt_block_indexes": [1],
    "deepstack_visual_indexes": [0],
}
_STAGES = [8, 8, 16, 32]
# Where sizes depend on each other, or are lists. `None` leaves a value as it is.
_BY_TYPE: dict[str, dict[str, object]] = {
    "align_vision_model": {
        "width_coefficient": 0.1,
        "depth_coefficient": 0.1,
        "hidden_dim": _WIDTH,
        "num_hidden_layers": None,
    },
    "florence_vision": {
        "embed_dim": _STAGES,
        "dim_embed": _STAGES,
        "depths": [1] * 4,
        "num_heads": [_HEADS] * 4,
        "num_groups": [_HEADS] * 4,
    },
    "bridgetower": {"hidden_size": 64},  # its vision model has a head for each 64 dimensions
    "bridgetower_text_model": {"hidden_size": 64},
    "bridgetower_vision_model": {"hidden_size": 64},
    "gemma4_audio": {"subsampling_conv_channels": [128, 4]},
    "gemma4_text": {
        "num_hidden_layers": 4,
        "layer_types": ["sliding_attention", "full_attention"] * 2,
        "num_kv_shared_layers": 2,
        "num_global_key_value_heads": 1,
        "top_k_experts": 2,
    },
    "oneformer": {"num_hidden_layers": _LAYERS, "conv_dim": 64, "hidden_dim": 64, "mask_dim": 64},
    "rt_detr_resnet": {"embedding_size": 8, "hidden_sizes": _STAGES, "depths": [1] * 4},
    "rt_detr_v2": {"encoder_in_channels": _STAGES[1:], "decoder_in_channels": [_WIDTH] * 3},
    "swin": {"embed_dim": 4, "depths": [1] * 4, "num_heads": [1] * 4, "num_hidden_layers": None},
}
_TOWERS = ("text_config", "vision_config", "audio_config", "backbone_config")


def shrink(released: dict[str, Any], effective: Mapping[str, Any], vocabulary: int) -> None:
    """Makes a config small, in place. `effective` is it as transformers reads it, with the default sizes."""
    sizes = _SMALL | _BY_TYPE.get(effective.get("model_type", ""), {})
    sizes |= dict.fromkeys(
        ("vocab_size", "vocab_size_per_layer_input", "text_encoder_vocab_size"), vocabulary
    )
    for key, size in sizes.items():
        if size is not None and (released.get(key) or effective.get(key)):
            released[key] = size
    for key in ("rope_scaling", "rope_parameters"):
        if "mrope_section" in (released.get(key) or {}):
            released[key]["mrope_section"] = [2, 3, 3]  # half the width of a head
    for tower in _TOWERS:
        if not effective.get(tower):
            continue
        # Qwen2.5-VL keeps its text model's keys at the top. Early CLIPs repeat a tower's in `*_dict`.
        places = [released.get(tower, released), released.get(f"{tower}_dict")]
        for place in filter(None, places):
            shrink(place, effective[tower], vocabulary)


def renumbered(files: Mapping[str, Any], first: int) -> tuple[dict[str, Any], int]:
    """The files with their large token ids in the same order from `first` on, and the size of that vocabulary."""
    tokens = files["tokenizer_config"]["added_tokens_decoder"]
    large = sorted(number for number in map(int, tokens) if number >= LARGE_ID)
    new_ids = {number: first + place for place, number in enumerate(large)}

    def changed(key: str, value: Any) -> Any:
        if key == "added_tokens_decoder":
            return {str(new_ids.get(int(number), number)): token for number, token in value.items()}
        if isinstance(value, dict):
            return {name: changed(name, each) for name, each in value.items()}
        if isinstance(value, list):
            return [changed(key, each) for each in value]
        is_id = key.endswith(("_token_id", "_token_index")) and isinstance(value, int)
        return new_ids.get(value, value) if is_id else value

    return changed("", dict(files)), first + len(large)
