"""Checkpoints without weights, for a stand-in of vLLM. Their settings are those of the releases."""

import json

from support.files import write

_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{% for part in turn.content %}"
    "{{ part.text if part.type == 'text' else '<|' + part.type + '_pad|>' }}{% endfor %}<|im_end|>\n{% endfor %}"
)
_TOKENS = {151644: "<|im_start|>", 151645: "<|im_end|>", 151648: "<|box_start|>", 151655: "<|image_pad|>"}


def write_checkpoint(folder, **files):
    """Each keyword is a JSON file."""
    for name, content in files.items():
        write(f"{folder}/{name}.json", json.dumps(content))
    return f"./{folder}"


def chat_checkpoint(model_type="idefics3", **generation):
    added = {id_: {"content": token, "special": True} for id_, token in _TOKENS.items()}
    config = {
        "architectures": ["AForConditionalGeneration"],
        "image_token_id": 151655,
        "video_token_id": 151656,
    }
    return write_checkpoint(
        "chat",
        config=config | {"model_type": model_type},
        chat_template={"chat_template": _TEMPLATE},
        tokenizer_config={"added_tokens_decoder": added, "eos_token": "<|im_end|>"},
        preprocessor_config={"min_pixels": 3136, "max_pixels": 12845056},
        generation_config={"eos_token_id": [151645, 151643], **generation},
    )
