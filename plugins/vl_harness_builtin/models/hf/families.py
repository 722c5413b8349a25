"""The families of checkpoints, and which of them serves a config. It imports no torch."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from vl_tasks.errors import UsageError
from vl_tasks.model import hash_files
from vl_tasks.types import Json


@dataclass(frozen=True, kw_only=True)
class Family:
    """Checkpoints that one adapter runs, with all that is known of them before weights load.

    Offer it through the hook `vl_model_families`. From `accepts` on, the fields are those of `Model`.
    """

    adapter: str
    """`package.module:Class`, a subclass of `Adapter`. It is imported only when weights load."""
    protocols: Collection[str]
    """The methods that the adapter answers by, such as "generate" and "score"."""
    model_types: Collection[str] = ()
    """It serves a checkpoint whose config has one of these as its `model_type`."""
    architectures: Collection[str] = ()
    """It also serves one that has one of these among its `architectures`."""
    dialect: str | None = None
    """The default is that of the model type."""
    version: str | None = None
    """Change it when the outputs change. A change to the adapter's own file is noticed without that."""
    uses_chat_template: bool = False
    """If true, it also accepts what each checkpoint's chat template and processor carry. For subclasses of `Chat`."""
    accepts: Collection[str] = ()
    uses_images: bool = True
    embeds: Collection[str] = ()
    takes_text: bool = True
    gives_match_probability: bool = False
    only_kinds: Collection[str] | None = None
    prompts: Mapping[str, str] | None = None
    """In place of the dialect's."""

    def __post_init__(self) -> None:
        if not isinstance(self.adapter, str) or ":" not in self.adapter:
            raise ValueError(f"a family's adapter is written 'package.module:Class', not {self.adapter!r}")
        for name in ("protocols", "model_types", "architectures", "accepts", "embeds", "only_kinds"):
            if isinstance(getattr(self, name), str):  # `in` would match any part of it
                raise ValueError(f"a family's {name} must be a list, not a text")


@dataclass(frozen=True)
class Architecture:
    """What a checkpoint's config says that it is."""

    model_type: str
    classes: Collection[str]
    keys: Collection[str]
    """Those of the config."""
    is_encoder_decoder: bool

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        """From the content of a `config.json`."""
        classes = tuple(config.get("architectures") or ())
        return cls(config["model_type"], classes, tuple(config), bool(config.get("is_encoder_decoder")))

    def is_served_by(self, family: Family) -> bool:
        """Whether the family names its model type or one of its classes."""
        return self.model_type in family.model_types or any(
            each in family.architectures for each in self.classes
        )


def _own(adapter: str) -> str:
    return f"{__package__}.{adapter}"


FAMILIES = {
    "florence2": Family(
        adapter=_own("florence2:Florence2"), protocols=("generate", "score"), model_types=("florence2",)
    ),
    "dual_encoder": Family(
        adapter=_own("dual_encoder:DualEncoder"),
        protocols=("embed", "trainable"),
        model_types=(
            "clip",
            "siglip",
            "siglip2",
            "align",
            "altclip",
            "chinese_clip",
            "vision-text-dual-encoder",
        ),
    ),
    "video_encoder": Family(
        adapter=_own("video_encoder:VideoEncoder"),
        protocols=("embed",),
        model_types=("xclip",),
        embeds=("video",),
    ),
    "vision_encoder": Family(
        adapter=_own("vision_encoder:VisionEncoder"), protocols=("embed", "trainable"), takes_text=False
    ),
    "matcher": Family(
        adapter=_own("fusion:Matcher"),
        protocols=("score",),
        model_types=("bridgetower",),
        architectures=("BlipForImageTextRetrieval", "ViltForImageAndTextRetrieval"),
        gives_match_probability=True,
        prompts={},
    ),
    "answer_classifier": Family(
        adapter=_own("fusion:AnswerClassifier"),
        protocols=("generate",),
        # The released checkpoint names a class that transformers has since renamed.
        architectures=("ViltForQuestionAnswering", "ViltForVisualQuestionAnswering"),
        only_kinds=("vqa",),
        prompts={"vqa": "{{ question }}"},
    ),
    "chat": Family(adapter=_own("chat:Chat"), protocols=("generate", "score"), uses_chat_template=True),
    "language_model": Family(
        adapter=_own("language_model:LanguageModel"), protocols=("score",), uses_images=False, prompts={}
    ),
    "embedder": Family(
        adapter=_own("embedder:Embedder"), protocols=("embed",), embeds=("video", "mix", "instruction")
    ),
    "translator": Family(
        adapter=_own("translator:Translator"), protocols=("translate",), uses_images=False, prompts={}
    ),
    "detector": Family(adapter=_own("specialists:Detector"), protocols=("detect",)),
    "zero_shot_detector": Family(
        adapter=_own("specialists:ZeroShotDetector"),
        protocols=("detect",),
        model_types=("owlvit", "owlv2", "grounding-dino", "mm-grounding-dino"),
    ),
    "semantic_segmenter": Family(adapter=_own("specialists:SemanticSegmenter"), protocols=("segment",)),
    "universal_segmenter": Family(
        adapter=_own("specialists:UniversalSegmenter"),
        protocols=("segment",),
        model_types=("maskformer", "mask2former"),
    ),
    "oneformer": Family(
        adapter=_own("specialists:OneFormer"), protocols=("segment",), model_types=("oneformer",)
    ),
}
"""The built-in families. Those that name no checkpoints are chosen by `_by_its_parts`."""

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
_DIALECT_OF_TYPE = {
    "florence2": "florence2",
    "internvl": "internvl",
    "kosmos-2": "kosmos2",
    "paligemma": "paligemma",
    "qwen2_vl": "qwen2_vl",
    "qwen2_5_vl": "qwen2_5_vl",
    "qwen3_vl": "qwen3_vl",
    "qwen3_vl_moe": "qwen3_vl",
}


def families_among(offered: Mapping[str, object] | None) -> dict[str, Family]:
    """The built-in families and the offered ones. An object of another class is for another model plugin."""
    return FAMILIES | {name: each for name, each in (offered or {}).items() if isinstance(each, Family)}


def dialect_of(architecture: Architecture, family: Family) -> str:
    """The dialect of a checkpoint for which the user names none."""
    return family.dialect or _DIALECT_OF_TYPE.get(architecture.model_type, "default")


def family_of(architecture: Architecture, families: Mapping[str, Family], label: str) -> str:
    """The name of the family that serves a checkpoint. A third party's comes before the built-in ones."""
    third_party = {name: each for name, each in families.items() if each is not FAMILIES.get(name)}
    for candidates in (third_party, FAMILIES):
        serving = [name for name, each in candidates.items() if architecture.is_served_by(each)]
        if len(serving) > 1:
            raise UsageError(
                f"The families {' and '.join(sorted(serving))} all serve {label}. Choose with --model_args family=NAME."
            )
        if serving:
            return serving[0]
    if name := _by_its_parts(architecture):
        return name
    raise UsageError(
        f"The hf plugin has no adapter for {label} ({' '.join(architecture.classes) or architecture.model_type}). "
        f"If one of these fits it, pass --model_args family=NAME: {', '.join(families)}."
    )


def built_in_family_of(architecture: Architecture) -> str | None:
    """The name of the built-in family that serves a checkpoint, if one does."""
    named = (name for name, each in FAMILIES.items() if architecture.is_served_by(each))
    return next(named, None) or _by_its_parts(architecture)


def _by_its_parts(architecture: Architecture) -> str | None:
    classes, keys = " ".join(architecture.classes), architecture.keys
    if "ForSemanticSegmentation" in classes:
        return "semantic_segmenter"
    if "ForObjectDetection" in classes and "text_config" not in keys:
        return "detector"
    generates = re.search("ForConditionalGeneration|ForCausalLM|LMHeadModel|UniteQwen2VL", classes)
    if generates and any(re.search("vision|visual|image_token", key) for key in keys):
        return "chat"
    if architecture.is_encoder_decoder and re.search("ForConditionalGeneration|MTModel", classes):
        return "translator"
    if re.search("ForCausalLM|LMHeadModel", classes) and not architecture.is_encoder_decoder:
        return "language_model"
    if architecture.model_type in _VISION_ENCODERS or "ForImageClassification" in classes:
        return "vision_encoder"
    return None


def family_identity(name: str, family: Family, cache_dir: Path | None) -> dict[str, Json]:
    """A family's part of the fingerprint. A third party's may have a built-in's name, so its code counts too."""
    if family is FAMILIES.get(name):
        return {"family": name}
    module = family.adapter.partition(":")[0]
    try:
        spec = find_spec(module)
    except ModuleNotFoundError:  # the package itself is missing
        spec = None
    if spec is None or spec.origin is None:
        raise UsageError(f"The family '{name}' names an adapter in {module}, but there is no such module.")
    code = {
        "adapter": family.adapter,
        "source": hash_files([spec.origin], cache_dir),
        "version": family.version,
        "embeds": sorted(family.embeds),
    }
    return {"family": name, "family_code": code}
