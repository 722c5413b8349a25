"""Loads a Florence-2 that is saved in Microsoft's original layout into transformers' native classes."""

import json
import re
from collections.abc import Mapping
from typing import Any

import torch
import transformers
from safetensors.torch import load_file

from vl_harness_builtin.models.hf.checkpoint import WEIGHT_FILES, Checkpoint
from vl_harness_builtin.models.hf.loading import LoadingReport
from vl_tasks.errors import UsageError, first_few

_MARKERS = (
    "<cap> </cap> <ncap> </ncap> <dcap> </dcap> <grounding> </grounding> <seg> </seg> <sep> <region_cap> "
    "</region_cap> <region_to_desciption> </region_to_desciption> <proposal> </proposal> <poly> </poly> <and>"
)
# What Microsoft's processor adds to BART's vocabulary each time that it loads, in the order of their ids.
ADDED_TOKENS = ["<od>", "</od>", "<ocr>", "</ocr>", *(f"<loc_{n}>" for n in range(1000)), *_MARKERS.split()]

# A saved config may leave out what equals the defaults of Microsoft's classes. These differ from transformers'.
_VISION_DEFAULTS: dict[str, Any] = {
    "dim_embed": [256, 512, 1024, 2048],
    "num_heads": [8, 16, 32, 64],
    "num_groups": [8, 16, 32, 64],
    "image_pos_embed": {"type": "learned_abs_2d", "max_pos_embeddings": 50},
    "visual_temporal_embedding": {"type": "COSINE", "max_temporal_embeddings": 100},
}
_TEXT_DEFAULTS = {
    "vocab_size": 51289,
    "bos_token_id": 0,
    "pad_token_id": 1,
    "eos_token_id": 2,
    "decoder_start_token_id": 2,
    "forced_eos_token_id": 2,
}
_FEATURE_SOURCES = ["spatial_avg_pool", "temporal_avg_pool"]
_DECODING_KEYS = (
    *(f"{name}_token_id" for name in ("bos", "pad", "eos", "decoder_start", "forced_bos", "forced_eos")),
    *("num_beams", "early_stopping", "no_repeat_ngram_size", "length_penalty", "repetition_penalty"),
)

_RENAMES = [
    (r"^(vision_tower\.convs\.\d+)\.proj\b", r"\1.conv"),
    (r"\.(conv[12])\.fn\.dw\b", r".\1"),
    (r"\.(window|channel)_attn\.norm\b", ".norm1"),
    (r"\.(window|channel)_attn\.fn\b", r".\1_attn"),
    (r"\.ffn\.norm\b", ".norm2"),
    (r"\.ffn\.fn\.net\b", ".ffn"),
    (r"^vision_tower\.", "model.vision_tower."),
    (r"^image_projection$", "model.multi_modal_projector.image_projection.weight"),
    (r"^image_pos_embed\.", "model.multi_modal_projector.image_position_embed."),
    (r"^(image_proj_norm|visual_temporal_embed)\.", r"model.multi_modal_projector.\1."),
    (r"^language_model\.model\.", "model.language_model."),
    (r"^language_model\.lm_head\b", "lm_head"),
]
_LOGIT_BIAS = "language_model.final_logits_bias"
# One matrix under four names, of which a safetensors file keeps any. Training can part the last from the rest.
_EMBEDDINGS = (
    "language_model.model.shared.weight",
    "language_model.model.encoder.embed_tokens.weight",
    "language_model.model.decoder.embed_tokens.weight",
    "language_model.lm_head.weight",
)


def is_microsoft_layout(config: Mapping[str, Any]) -> bool:
    """Whether a config is of Microsoft's classes. The conversions keep its `dim_embed` beside `embed_dim`."""
    text, vision = config.get("text_config") or {}, config.get("vision_config") or {}
    if "embed_dim" in vision:
        return False
    return "dim_embed" in vision or text.get("model_type") == "florence2_language"


def lacks_added_tokens(tokenizer: transformers.PreTrainedTokenizerBase, embedding_rows: int) -> bool:
    """Whether the model has rows for the added tokens that the tokenizer does not know."""
    return (
        "<loc_0>" not in tokenizer.get_added_vocab() and len(tokenizer) + len(ADDED_TOKENS) <= embedding_rows
    )


def native_name(name: str) -> str:
    """The name in transformers of one of Microsoft's tensors. A native name stays as it is."""
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


def load_converted(checkpoint: Checkpoint, options: Mapping[str, object]) -> transformers.PreTrainedModel:
    """The native network with the checkpoint's weights. `options` are those of `from_pretrained`."""
    if checkpoint.quantisation:
        raise UsageError(
            f"{checkpoint.location} is quantised in Microsoft's layout, which cannot be converted. "
            "Evaluate the checkpoint that it was made from."
        )
    config = _native_config(checkpoint)
    saved = _read_weights(checkpoint)
    if (bias := saved.pop(_LOGIT_BIAS, None)) is not None and bias.any():
        raise UsageError(
            f"{checkpoint.location}: {_LOGIT_BIAS} is not zero, and transformers has no such bias."
        )
    if present := [name for name in _EMBEDDINGS if name in saved]:
        saved = dict.fromkeys(_EMBEDDINGS, saved[present[0]]) | saved
    if "image_projection" in saved:  # Microsoft multiplies by it from the right
        saved["image_projection"] = saved["image_projection"].t().contiguous()

    network, report = transformers.Florence2ForConditionalGeneration.from_pretrained(
        None, config=config, state_dict={native_name(name): each for name, each in saved.items()}, **options
    )
    _require_one_to_one(checkpoint.location, list(saved), network, report)
    network.generation_config = _generation_config(checkpoint)
    return network


def _native_config(checkpoint: Checkpoint) -> transformers.Florence2Config:
    vision = {**_VISION_DEFAULTS, **(checkpoint.config.get("vision_config") or {})}
    text = _TEXT_DEFAULTS | (checkpoint.config.get("text_config") or {})
    text.pop("num_hidden_layers", None)  # Microsoft ignores it; BART would take it for `encoder_layers`
    if vision.get("image_feature_source", _FEATURE_SOURCES) != _FEATURE_SOURCES:
        raise UsageError(
            f"{checkpoint.location}: transformers' Florence-2 has only the image_feature_source "
            f"{_FEATURE_SOURCES}, not {vision['image_feature_source']}."
        )
    vision |= {
        "model_type": "florence_vision",
        "embed_dim": vision["dim_embed"],
        "max_position_embeddings": vision["image_pos_embed"]["max_pos_embeddings"],
        "max_temporal_embeddings": vision["visual_temporal_embedding"]["max_temporal_embeddings"],
    }
    # Microsoft's vocabulary has no image token. Any id will do, since the features take its place.
    return transformers.Florence2Config(
        vision_config=vision, text_config=text | {"model_type": "bart"}, image_token_id=text["pad_token_id"]
    )


def _generation_config(checkpoint: Checkpoint) -> transformers.GenerationConfig:
    """The text config comes first: Microsoft's `generate` is that of the inner language model."""
    file = checkpoint.file("generation_config.json")
    stated = (json.loads(file.read_bytes()) if file else {}) | (checkpoint.config.get("text_config") or {})
    settings = _TEXT_DEFAULTS | stated
    return transformers.GenerationConfig(**{key: settings[key] for key in _DECODING_KEYS if key in settings})


def _read_weights(checkpoint: Checkpoint) -> dict[str, torch.Tensor]:
    first = next(filter(None, map(checkpoint.file, WEIGHT_FILES)), None)
    if first is None:
        raise UsageError(f"{checkpoint.location} has none of the files {', '.join(WEIGHT_FILES)}.")
    names = [first.name]
    if first.suffix == ".json":
        names = sorted(set(json.loads(first.read_bytes())["weight_map"].values()))
    tensors: dict[str, torch.Tensor] = {}
    for name in names:
        if (path := checkpoint.file(name)) is None:
            raise UsageError(f"{checkpoint.location} lacks {name}, which {first.name} lists.")
        is_pickle = path.suffix == ".bin"
        tensors |= torch.load(path, map_location="cpu", weights_only=True) if is_pickle else load_file(path)
    return tensors


def _require_one_to_one(
    location: str, names: list[str], network: transformers.PreTrainedModel, report: LoadingReport
) -> None:
    wanted = network.state_dict()
    saved_as = {native_name(name): name for name in names}
    problems = {
        "missing (as transformers names them)": sorted(wanted.keys() - saved_as.keys()),
        "unused": [
            name for name in names if native_name(name) not in wanted or saved_as[native_name(name)] != name
        ],
        "of the wrong shape": sorted(
            f"{saved_as.get(name, name)} is {list(found)}, not {list(expected)}"
            for name, found, expected in report["mismatched_keys"]
        ),
    }
    if found := [f"{label}: {first_few(tensors)}" for label, tensors in problems.items() if tensors]:
        raise UsageError(
            f"{location} cannot be converted from Microsoft's layout. Tensors {'; '.join(found)}."
        )
