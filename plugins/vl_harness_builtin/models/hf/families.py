"""Which adapter serves a checkpoint, and the prompts and box convention of each known architecture."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from vl_harness_builtin.dialects.prompts import PROMPTS
from vl_tasks._base.templates import template
from vl_tasks.errors import UsageError, unknown_name


@dataclass(frozen=True)
class Family:
    adapter: str
    """`module:Class` in this package. It is imported only when weights load."""
    protocols: frozenset[str]
    uses_images: bool = True
    embeds: tuple[str, ...] = ()
    takes_text: bool = True
    gives_match_probability: bool = False
    only_kinds: tuple[str, ...] | None = None
    prompts: Mapping[str, str] | None = None
    """In place of the dialect's."""


@dataclass(frozen=True)
class EmbeddingPrompt:
    template: str
    """Jinja over `instruction`, `text` and `modalities`. It follows the image or video."""
    as_chat: bool = True
    ending: str = ""
    frame_pixels: int | None = None


_WORDS = "{{ [instruction, text] | select | join(' ') }}"
EMBEDDING_PROMPTS = {
    "unite": EmbeddingPrompt(
        _WORDS + "\nSummary above {{ modalities }} in one word:",
        ending="<|endoftext|>",
        frame_pixels=360 * 420,
    ),
    "vlm2vec": EmbeddingPrompt(_WORDS, as_chat=False),
}


FAMILIES = {
    "florence2": Family("florence2:Florence2", frozenset({"generate", "score"})),
    "dual_encoder": Family("dual_encoder:DualEncoder", frozenset({"embed", "trainable"})),
    "video_encoder": Family("video_encoder:VideoEncoder", frozenset({"embed"}), embeds=("video",)),
    "vision_encoder": Family(
        "vision_encoder:VisionEncoder", frozenset({"embed", "trainable"}), takes_text=False
    ),
    "matcher": Family("fusion:Matcher", frozenset({"score"}), gives_match_probability=True, prompts={}),
    "answer_classifier": Family(
        "fusion:AnswerClassifier",
        frozenset({"generate"}),
        only_kinds=("vqa",),
        prompts={"vqa": "{{ question }}"},
    ),
    "chat": Family("chat:Chat", frozenset({"generate", "score"})),
    "language_model": Family(
        "language_model:LanguageModel", frozenset({"score"}), uses_images=False, prompts={}
    ),
    "embedder": Family("embedder:Embedder", frozenset({"embed"}), embeds=("video", "mix", "instruction")),
    "translator": Family("translator:Translator", frozenset({"translate"}), uses_images=False, prompts={}),
    "detector": Family("specialists:Detector", frozenset({"detect"})),
    "zero_shot_detector": Family("specialists:ZeroShotDetector", frozenset({"detect"})),
    "semantic_segmenter": Family("specialists:SemanticSegmenter", frozenset({"segment"})),
    "universal_segmenter": Family("specialists:UniversalSegmenter", frozenset({"segment"})),
    "oneformer": Family("specialists:OneFormer", frozenset({"segment"})),
}

DUAL_ENCODERS = ("clip", "siglip", "siglip2", "align", "altclip", "chinese_clip", "vision-text-dual-encoder")
_VISION_ENCODERS = (
    "beit",
    "convnext",
    "convnextv2",
    "deit",
    "dinov2",
    "dinov2_with_registers",
    "dinov3_vit",
    "resnet",
    "swin",
    "swinv2",
    "timm_wrapper",
    "vit",
)
_FAMILY_OF_TYPE = {
    "florence2": "florence2",
    "xclip": "video_encoder",
    "bridgetower": "matcher",
    "oneformer": "oneformer",
}
# ViLT's released VQA checkpoint names a class that transformers has since renamed.
_FAMILY_OF_ARCHITECTURE = {
    "BlipForImageTextRetrieval": "matcher",
    "ViltForImageAndTextRetrieval": "matcher",
    "ViltForQuestionAnswering": "answer_classifier",
    "ViltForVisualQuestionAnswering": "answer_classifier",
}
_ZERO_SHOT_DETECTORS = ("owlvit", "owlv2", "grounding-dino", "mm-grounding-dino")
_UNIVERSAL_SEGMENTERS = ("maskformer", "mask2former")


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


def florence2_sentence(prompt: str, own_tokens: Collection[str] = ()) -> str:
    """The sentence that a leading task token stands for. A token further on is the user's text.

    A prompt that starts with one of `own_tokens`, on which the model was tuned, stays as it is.
    """
    token = re.match(r"\s*(<[A-Z_]+>)", prompt)
    if token is None or token[1] in own_tokens:
        return prompt
    name, rest = token[1], prompt[token.end() :].strip()
    if name in FLORENCE2_OPEN_PROMPTS:
        return FLORENCE2_OPEN_PROMPTS[name].format(rest)
    if name not in FLORENCE2_WHOLE_PROMPTS:
        # The model would read it as plain characters and answer with something plausible.
        problem = unknown_name(
            "Florence-2 task token", name, FLORENCE2_WHOLE_PROMPTS | FLORENCE2_OPEN_PROMPTS
        )
        raise UsageError(
            f"{problem} If the model was tuned on it, send the prompt as written with "
            f"--model_args task_tokens={name.strip('<>')}"
        )
    if rest:
        raise UsageError(f"the task token {name} must be the whole prompt.")
    return FLORENCE2_WHOLE_PROMPTS[name]


def embedding_prompt(choice: object, config: Mapping[str, Any]) -> EmbeddingPrompt | None:
    """A preset or a template. UNITE's checkpoints name themselves."""
    if choice is None:
        return EMBEDDING_PROMPTS["unite"] if "UniteQwen2VL" in (config.get("architectures") or ()) else None
    if "{{" not in str(choice) and choice not in EMBEDDING_PROMPTS:
        raise UsageError(
            f"--model_args: {unknown_name('embedder', choice, EMBEDDING_PROMPTS)} Or give a template."
        )
    prompt = EMBEDDING_PROMPTS.get(str(choice)) or EmbeddingPrompt(str(choice))
    try:
        template(prompt.template).render(dict.fromkeys(("instruction", "text", "modalities"), ""))
    except ValueError as error:
        raise UsageError(f"--model_args: embedder: {error}.") from error
    return prompt


def dialect_of(config: Mapping[str, Any]) -> str:
    return _DIALECT_OF_TYPE.get(config["model_type"], "default")


def family_of(config: Mapping[str, Any], name: str) -> str:
    model_type, architectures = config["model_type"], " ".join(config.get("architectures") or ())
    if model_type in _FAMILY_OF_TYPE:
        return _FAMILY_OF_TYPE[model_type]
    for architecture in architectures.split():
        if architecture in _FAMILY_OF_ARCHITECTURE:
            return _FAMILY_OF_ARCHITECTURE[architecture]
    if model_type in DUAL_ENCODERS:
        return "dual_encoder"
    if model_type in _ZERO_SHOT_DETECTORS:
        return "zero_shot_detector"
    if model_type in _UNIVERSAL_SEGMENTERS:
        return "universal_segmenter"
    if "ForSemanticSegmentation" in architectures:
        return "semantic_segmenter"
    if "ForObjectDetection" in architectures and "text_config" not in config:
        return "detector"
    generates = re.search("ForConditionalGeneration|ForCausalLM|LMHeadModel|UniteQwen2VL", architectures)
    if generates and any("vision" in key or "visual" in key or "image_token" in key for key in config):
        return "chat"
    if config.get("is_encoder_decoder") and re.search("ForConditionalGeneration|MTModel", architectures):
        return "translator"
    if re.search("ForCausalLM|LMHeadModel", architectures) and not config.get("is_encoder_decoder"):
        return "language_model"
    if model_type in _VISION_ENCODERS or "ForImageClassification" in architectures:
        return "vision_encoder"
    raise UsageError(
        f"The hf plugin has no adapter for {name} ({architectures or model_type}). "
        f"If one of these fits it, pass --model_args family=NAME: {', '.join(FAMILIES)}."
    )
