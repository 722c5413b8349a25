"""Saves a Florence-2 as Microsoft's own code would.

The names and shapes follow the modules of its `modeling_florence2.py`, and the files those of a published
fine-tune, MiaoshouAI's Florence-2-base-PromptGen-v2.0. Nothing here comes from our converter.
"""

import json

import torch
import transformers as tf
from safetensors.torch import save_file

from support.files import write

SHARED_TEXT_KEYS = """
activation_dropout activation_function attention_dropout d_model decoder_attention_heads decoder_ffn_dim
decoder_layers dropout encoder_attention_heads encoder_ffn_dim encoder_layers init_std max_position_embeddings
scale_embedding
"""
SHARED_VISION_KEYS = """
drop_path_rate patch_size patch_stride patch_padding patch_prenorm num_heads num_groups depths window_size
projection_dim
"""
VOCABULARY = 51289  # no image token


def microsoft_modules(network):
    """Each module or parameter of the native network, under the name that Microsoft's model has for it."""
    tower, projector = network.model.vision_tower, network.model.multi_modal_projector
    modules = {
        "image_proj_norm": projector.image_proj_norm,
        "image_pos_embed.row_embeddings": projector.image_position_embed.row_embeddings,
        "image_pos_embed.column_embeddings": projector.image_position_embed.column_embeddings,
        "visual_temporal_embed": projector.visual_temporal_embed,
        "language_model.model": network.model.language_model,
    }
    for stage, (embedding, blocks) in enumerate(zip(tower.convs, tower.blocks, strict=True)):
        modules[f"vision_tower.convs.{stage}.proj"] = embedding.conv
        modules[f"vision_tower.convs.{stage}.norm"] = embedding.norm
        for depth, block in enumerate(blocks):
            for half, attention in (("spatial_block", "window_attn"), ("channel_block", "channel_attn")):
                own, start = getattr(block, half), f"vision_tower.blocks.{stage}.{depth}.{half}"
                modules |= {
                    f"{start}.conv1.fn.dw": own.conv1,
                    f"{start}.{attention}.norm": own.norm1,
                    f"{start}.{attention}.fn.qkv": getattr(own, attention).qkv,
                    f"{start}.{attention}.fn.proj": getattr(own, attention).proj,
                    f"{start}.conv2.fn.dw": own.conv2,
                    f"{start}.ffn.norm": own.norm2,
                    f"{start}.ffn.fn.net.fc1": own.ffn.fc1,
                    f"{start}.ffn.fn.net.fc2": own.ffn.fc2,
                }
    return modules


def microsoft_tensors(network):
    tensors = {
        f"{name}.{key}": tensor
        for name, module in microsoft_modules(network).items()
        for key, tensor in module.state_dict().items()
        if "embed_tokens" not in key  # safetensors keeps one of the tied names
    }
    tensors["language_model.model.shared.weight"] = network.get_input_embeddings().weight[:VOCABULARY]
    tensors["language_model.final_logits_bias"] = torch.zeros(1, VOCABULARY)
    # A bare parameter of the vision width by the text width.
    tensors["image_projection"] = network.model.multi_modal_projector.image_projection.weight.T
    return {name: tensor.detach().clone().contiguous() for name, tensor in tensors.items()}


def microsoft_config(config):
    text, vision = config.text_config.to_dict(), config.vision_config.to_dict()
    return {
        "architectures": ["Florence2ForConditionalGeneration"],
        "auto_map": {
            "AutoConfig": "configuration_florence2.Florence2Config",
            "AutoModelForCausalLM": "modeling_florence2.Florence2ForConditionalGeneration",
        },
        "model_type": "florence2",
        "is_encoder_decoder": True,
        "projection_dim": vision["projection_dim"],
        "torch_dtype": "float32",
        "vocab_size": VOCABULARY,
        "text_config": {key: text[key] for key in SHARED_TEXT_KEYS.split()}
        | {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
        | {"forced_bos_token_id": 0, "forced_eos_token_id": 2, "early_stopping": True}
        | {"num_beams": 3, "no_repeat_ngram_size": 3, "num_hidden_layers": 6}
        | {"model_type": "florence2_language", "vocab_size": VOCABULARY},
        "vision_config": {key: vision[key] for key in SHARED_VISION_KEYS.split()}
        | {
            "model_type": "davit",
            "dim_embed": vision["embed_dim"],
            "visual_temporal_embedding": {"type": "COSINE", "max_temporal_embeddings": 100},
            "image_pos_embed": {"type": "learned_abs_2d", "max_pos_embeddings": 50},
            "image_feature_source": ["spatial_avg_pool", "temporal_avg_pool"],
        },
    }


def save_in_microsoft_layout(native, folder):
    network = tf.AutoModelForImageTextToText.from_pretrained(native)
    write(folder / "config.json", json.dumps(microsoft_config(network.config)))
    save_file(microsoft_tensors(network), folder / "model.safetensors", metadata={"format": "pt"})
    for name in ("configuration", "modeling", "processing"):
        write(folder / f"{name}_florence2.py", "raise SystemExit('remote code was run')")
    # BART's own tokenizer: Microsoft's processor adds the location tokens when it loads.
    tf.AutoTokenizer.from_pretrained("facebook/bart-large-cnn").backend_tokenizer.save(
        str(folder / "tokenizer.json")
    )
    write(folder / "tokenizer_config.json", json.dumps({"model_max_length": 1024}))
    images = tf.AutoImageProcessor.from_pretrained(native).to_dict()
    images |= {"auto_map": {"AutoProcessor": "processing_florence2.Florence2Processor"}}
    write(folder / "preprocessor_config.json", json.dumps(images))
    return folder
