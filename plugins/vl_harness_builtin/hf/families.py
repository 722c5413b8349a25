"""Which adapter serves a checkpoint, and the prompts and box convention of each known architecture."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vl_tasks import UsageError
from vl_tasks._errors import unknown


@dataclass(frozen=True)
class Family:
    adapter: str
    """`module:Class` in this package. It is imported only when weights load."""
    protocols: frozenset[str]
    uses_images: bool = True


FAMILIES = {
    "florence2": Family("florence2:Florence2", frozenset({"generate", "score"})),
    "dual_encoder": Family("dual_encoder:DualEncoder", frozenset({"embed"})),
    "chat": Family("chat:Chat", frozenset({"generate", "score"})),
    "language_model": Family("language_model:LanguageModel", frozenset({"score"}), uses_images=False),
}

DUAL_ENCODERS = ("clip", "siglip", "siglip2", "align")

_CHAT_PROMPTS = {"foil": "Describe this image in one sentence."}
_REGION_PROMPT = "Please provide the bounding box coordinate of the region this sentence describes: "
_JSON_PROMPT = "Locate {{ expression }} in this image and output the bbox coordinates in JSON format."

# A prompt's wording is what the model was tuned or evaluated with, so it is not ours to improve.
PROMPTS: dict[str, dict[str, str]] = {
    "default": _CHAT_PROMPTS,
    "florence2": {"foil": "<CAPTION>", "grounding": "<CAPTION_TO_PHRASE_GROUNDING>{{ expression }}"},
    "qwen2_vl": _CHAT_PROMPTS | {"grounding": _REGION_PROMPT + "{{ expression }}"},
    "qwen2_5_vl": _CHAT_PROMPTS | {"grounding": _JSON_PROMPT},
    "qwen3_vl": _CHAT_PROMPTS | {"grounding": _JSON_PROMPT},
    "internvl": _CHAT_PROMPTS | {"grounding": _REGION_PROMPT + "<ref>{{ expression }}</ref>"},
    "paligemma": {"foil": "caption en", "grounding": "detect {{ expression }}"},
    "kosmos2": {"foil": "An image of", "grounding": "<grounding><phrase> {{ expression }}</phrase>"},
}
_DIALECT_OF_TYPE = {name: name for name in PROMPTS} | {"qwen3_vl_moe": "qwen3_vl", "kosmos-2": "kosmos2"}

FLORENCE2_WHOLE_PROMPTS = {
    "<CAPTION>": "What does the image describe?",
    "<DETAILED_CAPTION>": "Describe in detail what is shown in the image.",
    "<MORE_DETAILED_CAPTION>": "Describe with a paragraph what is shown in the image.",
    "<OD>": "Locate the objects with category name in the image.",
    "<DENSE_REGION_CAPTION>": "Locate the objects in the image, with their descriptions.",
    "<REGION_PROPOSAL>": "Locate the region proposals in the image.",
    "<OCR>": "What is the text in the image?",
    "<OCR_WITH_REGION>": "What is the text in the image, with regions?",
}
FLORENCE2_OPEN_PROMPTS = {
    "<CAPTION_TO_PHRASE_GROUNDING>": "Locate the phrases in the caption: {}",
    "<OPEN_VOCABULARY_DETECTION>": "Locate {} in the image.",
    "<REFERRING_EXPRESSION_SEGMENTATION>": "Locate {} in the image with mask",
    "<REGION_TO_SEGMENTATION>": "What is the polygon mask of region {}",
    "<REGION_TO_CATEGORY>": "What is the region {}?",
    "<REGION_TO_DESCRIPTION>": "What does the region {} describe?",
    "<REGION_TO_OCR>": "What text is in the region {}?",
}


def florence2_sentence(prompt: str) -> str:
    """The sentence that a leading task token stands for. A token further on is the user's text."""
    token = re.match(r"\s*(<[A-Z_]+>)", prompt)
    if token is None:
        return prompt
    name, rest = token[1], prompt[token.end() :].strip()
    if name in FLORENCE2_OPEN_PROMPTS:
        return FLORENCE2_OPEN_PROMPTS[name].format(rest)
    if name not in FLORENCE2_WHOLE_PROMPTS:
        # The model would read it as plain characters and answer with something plausible.
        raise UsageError(
            unknown("Florence-2 task token", name, FLORENCE2_WHOLE_PROMPTS | FLORENCE2_OPEN_PROMPTS)
        )
    if rest:
        raise UsageError(f"the task token {name} must be the whole prompt.")
    return FLORENCE2_WHOLE_PROMPTS[name]


def dialect_of(config: Mapping[str, Any]) -> str:
    return _DIALECT_OF_TYPE.get(config["model_type"], "default")


def family_of(config: Mapping[str, Any], name: str) -> str:
    model_type, architectures = config["model_type"], " ".join(config.get("architectures") or ())
    if model_type == "florence2":
        # That layout would load with the wrong widths and with most weights left random.
        if "dim_embed" in (config.get("vision_config") or {}):
            raise UsageError(
                f"{name} is in Microsoft's remote-code layout, which current transformers cannot run. "
                "Convert it with transformers' Florence-2 conversion script, or use a florence-community model."
            )
        return "florence2"
    if model_type in DUAL_ENCODERS:
        return "dual_encoder"
    generates = re.search("ForConditionalGeneration|ForCausalLM|LMHeadModel", architectures)
    if generates and any("vision" in key or "visual" in key or "image_token" in key for key in config):
        return "chat"
    if re.search("ForCausalLM|LMHeadModel", architectures) and not config.get("is_encoder_decoder"):
        return "language_model"
    raise UsageError(
        f"The hf plugin has no adapter for {name} ({architectures or model_type}). It runs Florence-2, "
        f"the dual encoders {', '.join(DUAL_ENCODERS)}, image-text-to-text models and causal language models. "
        "If it is one of the last two, pass --model_args family=chat or family=language_model."
    )
