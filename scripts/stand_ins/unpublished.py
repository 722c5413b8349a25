"""What a stand-in needs and no released file at hand says: some tokenizers, processors and chat templates.

These follow transformers' classes and each model's config. They were not compared with a release.
"""

from typing import Any

from vl_harness_builtin.models.hf.florence2_layout import ADDED_TOKENS

_BERT = "BertTokenizer", {0: "[PAD]", 100: "[UNK]", 101: "[CLS]", 102: "[SEP]", 103: "[MASK]"}
_CLIP = "CLIPTokenizer", {49406: "<|startoftext|>", 49407: "<|endoftext|>"}
_ROBERTA = {0: "<s>", 1: "<pad>", 2: "</s>", 3: "<unk>", 50264: "<mask>"}
_GEMMA = {0: "<pad>", 1: "<eos>", 2: "<bos>", 3: "<unk>", 4: "<mask>"}
_GEMMA4_MARKS = {
    "boi_token": (255999, "<|image>"),
    "boa_token": (256000, "<|audio>"),
    "image_token": (258880, "<|image|>"),
    "audio_token": (258881, "<|audio|>"),
    "eoi_token": (258882, "<image|>"),
    "eoa_token": (258883, "<audio|>"),
    "video_token": (258884, "<|video|>"),
}
_TOKENIZERS: dict[str, tuple[str, dict[int, str]]] = {
    **dict.fromkeys(("align", "chinese_clip", "vilt"), _BERT),
    **dict.fromkeys(("clip", "oneformer", "xclip"), _CLIP),
    "altclip": ("XLMRobertaTokenizer", _ROBERTA),
    "bridgetower": ("RobertaTokenizer", _ROBERTA),
    "florence2": ("BartTokenizer", _ROBERTA | dict(enumerate([*ADDED_TOKENS, "<image>"], start=50265))),
    "gemma4": ("GemmaTokenizer", _GEMMA | dict(_GEMMA4_MARKS.values())),
    "mistral3": (
        "GPT2Tokenizer",
        {0: "<unk>", 1: "<s>", 2: "</s>", 10: "[IMG]", 11: "<pad>", 12: "[IMG_BREAK]", 13: "[IMG_END]"},
    ),
    "paligemma": ("GemmaTokenizer", _GEMMA | {257152: "<image>"}),
    "vision-text-dual-encoder": (
        "BertTokenizer",
        dict(enumerate(["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]"])),
    ),
}
_TOKENIZER_SETTINGS: dict[str, dict[str, object]] = {
    "clip": {"model_max_length": 77},
    "florence2": {"extra_special_tokens": {"image_token": "<image>"}},
    "gemma4": {"extra_special_tokens": {role: token for role, (_, token) in _GEMMA4_MARKS.items()}},
    "mistral3": {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"},
    "paligemma": {"extra_special_tokens": {"image_token": "<image>"}},
}
_IMAGE_PROCESSORS: dict[str, dict[str, object]] = {
    "clip": {"image_processor_type": "CLIPImageProcessor"},
    "paligemma": {"image_processor_type": "SiglipImageProcessor", "image_seq_length": 256},
    "vision-text-dual-encoder": {"image_processor_type": "CLIPImageProcessor"},
}
_QWEN_IMAGE = "<|vision_start|><|image_pad|><|vision_end|>"
_IMAGE_IN_CHAT = {
    **dict.fromkeys(("qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe"), _QWEN_IMAGE),
    "gemma4": "<|image|>",
    "internvl": "<IMG_CONTEXT>",
    "llava_onevision": "<image>",
    "mistral3": "[IMG]",
    "smolvlm": "<image>",
}

_VIDEO_IN_CHAT = {"gemma4": "<|video|>", "internvl": "<video>", "llava_onevision": "<video>"}


def with_unpublished_files(files: dict[str, Any], model_type: str) -> dict[str, Any]:
    """The files, with those added that a stand-in needs. What they do say wins."""
    name, tokens = _TOKENIZERS.get(model_type, _BERT)
    files["tokenizer_config"] = {
        "tokenizer_class": name,
        "added_tokens_decoder": {str(n): {"content": token, "special": True} for n, token in tokens.items()},
        **_TOKENIZER_SETTINGS.get(model_type, {}),
        **files.get("tokenizer_config", {}),
    }
    if model_type in _IMAGE_PROCESSORS:
        files.setdefault("preprocessor_config", dict(_IMAGE_PROCESSORS[model_type]))
    if model_type == "internvl":  # its frames have to be of the size of its tiles
        frames = {
            "video_processor_type": "InternVLVideoProcessor",
            "size": files["preprocessor_config"]["size"],
        }
        files.setdefault("video_preprocessor_config", frames)
    if model_type in _IMAGE_IN_CHAT:
        template = files["tokenizer_config"].get("chat_template")
        if not template or model_type == "llava_onevision":  # its tokenizer's is for text alone
            end = files["tokenizer_config"].get("eos_token", "")
            template = chat_template(_IMAGE_IN_CHAT[model_type], end, _VIDEO_IN_CHAT.get(model_type))
        files["chat_template"] = {"text": template}
    return files


def chat_template(image: str, end: str, video: str | None = None) -> str:
    """A plain chat template with these placeholders. Qwen's for a video follows from that for an image."""
    video = video or image.replace("image_pad", "video_pad")
    return (
        "{% for m in messages %}{{ m.role }}\n{% for c in m.content %}"
        "{{ c.text if c.type == 'text' else '" + image + "' if c.type == 'image' else '" + video + "' }}"
        "{% endfor %}" + end + "{% endfor %}"
        "{% if add_generation_prompt %}assistant\n{% endif %}"
    )
