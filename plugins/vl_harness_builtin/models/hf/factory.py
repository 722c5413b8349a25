"""Makes the model of `hf:NAME`, or of a network in memory. It decides all that it can from the config."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vl_harness_builtin.models.hf.chat_template import (
    accepted_by_checkpoint,
    accepted_by_processor,
    tokenizer_has_template,
)
from vl_harness_builtin.models.hf.checkpoint import ALIASES, find_model
from vl_harness_builtin.models.hf.embedding_prompts import EMBEDDING_PROMPTS, embedding_prompt
from vl_harness_builtin.models.hf.families import (
    FAMILIES,
    Architecture,
    dialect_of,
    families_among,
    family_identity,
    family_of,
)
from vl_harness_builtin.models.hf.model import TransformersModel, Usage
from vl_harness_builtin.models.hf.options import automatic_dtype, check_options, own_task_tokens, placement_of
from vl_tasks.errors import UsageError, unknown_name
from vl_tasks.model import Model
from vl_tasks.types import Json

if TYPE_CHECKING:
    from transformers import PreTrainedModel, ProcessorMixin

    from vl_harness_builtin.models.hf.adapter import Adapter

_XCLIP_FRAMES = 8  # where its config does not say
_UNITE_PIXELS: dict[str, Json] = {"min_pixels": 256 * 28 * 28, "max_pixels": 1280 * 28 * 28}


def from_checkpoint(
    pretrained: str | None = None,
    *,
    revision: str | None = None,
    peft: str | None = None,
    processor: str | None = None,
    dtype: str = "auto",
    family: str | None = None,
    dialect: str | None = None,
    embedder: str | None = None,
    task_tokens: str | Sequence[str] | None = None,
    fast: bool = True,
    trust_remote_code: bool = False,
    attn_implementation: str | None = None,
    device_map: str | Mapping[str, int | str] | None = None,
    max_memory: Mapping[str, int | str] | None = None,
    offload_folder: str | None = None,
    device: str = "cpu",
    cache_dir: Path | None = None,
    model_families: Mapping[str, object] | None = None,
    **image_options: Json,
) -> Model:
    """A transformers checkpoint or PEFT adapter: hf:HUB_ID, hf:FOLDER, or an alias (florence-2, clip, siglip,
    siglip2, align, smolvlm, gpt2).
    """
    if pretrained is None:
        raise UsageError(
            f"--model: write hf:HUB_ID, hf:FOLDER or hf:ALIAS. The aliases: {', '.join(ALIASES)}."
        )
    switches = {"trust_remote_code": trust_remote_code, "fast": fast}
    check_options(from_checkpoint, dtype, switches, image_options)
    placement = placement_of(device_map, max_memory, offload_folder)
    checkpoint = find_model(
        str(pretrained), revision and str(revision), peft and str(peft), processor and str(processor)
    )
    usage = _usage(
        checkpoint.config, str(pretrained), model_families, family, dialect, embedder, task_tokens, fast
    )
    if usage.embedding_prompt is EMBEDDING_PROMPTS["unite"] and checkpoint.config["model_type"] == "qwen2_vl":
        image_options = _UNITE_PIXELS | image_options
    if dtype == "auto" and not checkpoint.quantisation:
        dtype = automatic_dtype(checkpoint, device)

    identity = checkpoint.identity(cache_dir) | family_identity(usage.family_name, usage.family, cache_dir)
    identity |= {"dtype": dtype, "transformers": metadata.version("transformers")}
    if trust_remote_code:
        identity["trust_remote_code"] = True
    if attn_implementation:
        identity["attn_implementation"] = attn_implementation
    identity |= image_options
    if usage.embedding_prompt:
        identity["embedder"] = asdict(usage.embedding_prompt)
    if usage.task_tokens:
        identity["task_tokens"] = list(usage.task_tokens)
    if not fast:
        identity["fast"] = False
    if usage.family is FAMILIES["language_model"] and tokenizer_has_template(checkpoint):
        usage = _also_answering(usage)

    def make_adapter(adapter: type[Adapter], device: str, for_training: bool) -> Adapter:
        if for_training and checkpoint.quantisation:
            raise UsageError(f"{pretrained} is quantised, so it cannot be fine-tuned.")
        return adapter.from_checkpoint(
            checkpoint,
            device,
            "float32" if for_training else dtype,
            image_options,
            trust_remote_code,
            attn_implementation,
            placement={} if for_training else placement,
        )

    return TransformersModel(usage, identity, make_adapter, lambda: accepted_by_checkpoint(checkpoint))


def from_memory(
    network: PreTrainedModel,
    model_args: Mapping[str, Any],
    model_families: Mapping[str, object] | None = None,
) -> Model:
    """The model of a network that is loaded already. It stays on its device, in its dtype.

    It has no fingerprint, since training changes its weights.
    """

    def wrap(
        processor: ProcessorMixin,
        family: str | None = None,
        dialect: str | None = None,
        embedder: str | None = None,
        task_tokens: str | Sequence[str] | None = None,
        fast: bool = True,
    ) -> Model:
        def make_adapter(adapter: type[Adapter], _: str, for_training: bool) -> Adapter:
            return adapter(deepcopy(network) if for_training else network, processor)

        classes = [cls.__name__ for cls in type(network).__mro__]
        config = network.config.to_dict() | {"architectures": classes}
        usage = _usage(config, classes[0], model_families, family, dialect, embedder, task_tokens, fast)
        if usage.family is FAMILIES["language_model"] and getattr(processor, "chat_template", None):
            usage = _also_answering(usage)
        return TransformersModel(
            usage, None, make_adapter, lambda: accepted_by_processor(processor, config["model_type"])
        )

    where, known = "model_args for a transformers model in memory", inspect.signature(wrap).parameters
    for name in model_args:
        if name not in known:
            raise UsageError(f"{where}: {unknown_name('option', name, known)}")
    if "processor" not in model_args:
        raise UsageError(f"{where}: the option 'processor' is required.")
    return wrap(**model_args)


def _also_answering(usage: Usage) -> Usage:
    """A text-only model with a chat template also answers one question, as a grader has to."""
    return replace(
        usage, family=replace(usage.family, protocols=("score", "generate"), accepts=("no_image",))
    )


def _usage(
    config: Mapping[str, Any],
    label: str,
    model_families: Mapping[str, object] | None,
    family: str | None,
    dialect: str | None,
    embedder: str | None,
    task_tokens: str | Sequence[str] | None,
    fast: bool,
) -> Usage:
    architecture, families = Architecture.of(config), families_among(model_families)
    if family is not None and family not in families:
        raise UsageError(f"--model_args for hf: {unknown_name('family', family, families)}")
    prompt = embedding_prompt(embedder, architecture.classes)
    if prompt is None and family == "embedder":
        raise UsageError(
            f"--model_args: name the prompt with embedder={'|'.join(EMBEDDING_PROMPTS)}|TEMPLATE."
        )
    name = family or family_of(architecture, families, label)
    if embedder and name not in ("chat", "embedder"):
        raise UsageError(f"--model_args: 'embedder' is for image-text-to-text models, which {label} is not.")
    if prompt and name in FAMILIES:
        name = "embedder"
    frame_count = None
    if name == "video_encoder":
        frame_count = (config.get("vision_config") or {}).get("num_frames", _XCLIP_FRAMES)
    return Usage(
        family_name=name,
        family=families[name],
        dialect=dialect or dialect_of(architecture, families[name]),
        embedding_prompt=prompt,
        task_tokens=own_task_tokens(task_tokens, name),
        frame_count=frame_count,
        fast=fast,
    )
