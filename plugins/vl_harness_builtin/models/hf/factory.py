"""The `hf` model plugin. It decides all that it can from the config, and imports torch only to load."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from vl_harness_builtin.dialects.prompts import PROMPTS
from vl_harness_builtin.models.hf.checkpoint import ALIASES, find_model
from vl_harness_builtin.models.hf.families import (
    EMBEDDING_PROMPTS,
    FAMILIES,
    EmbeddingPrompt,
    dialect_of,
    embedding_prompt,
    family_of,
    florence2_sentence,
)
from vl_harness_builtin.models.hf.options import automatic_dtype, check_options, own_task_tokens, placement_of
from vl_tasks._base.errors import option_problem
from vl_tasks.errors import UsageError
from vl_tasks.model import Encoders, Model
from vl_tasks.types import Input

_XCLIP_FRAMES = 8  # where its config does not say


class TransformersModel(Model):
    # Not the package's version, or every release would empty the users' caches.
    version = "1"

    def __init__(
        self,
        family: str,
        dialect: str,
        identity: Mapping[str, Any] | None,
        make_adapter: Callable[[Any, str, bool], Any],
        prompt: EmbeddingPrompt | None,
        *,
        config: Mapping[str, Any] | None = None,
        task_tokens: Sequence[str] = (),
        fast: bool = True,
    ) -> None:
        traits = FAMILIES[family]
        self._family, self._identity, self._make_adapter = family, identity, make_adapter
        self._embedding_prompt, self._task_tokens, self._fast = prompt, task_tokens, fast
        self.dialect = dialect
        self.prompts = PROMPTS.get(dialect, PROMPTS["default"]) if traits.prompts is None else traits.prompts
        self.embeds, self.uses_images, self.takes_text = traits.embeds, traits.uses_images, traits.takes_text
        self.gives_match_probability, self.only_kinds = traits.gives_match_probability, traits.only_kinds
        if config and family == "video_encoder":
            self.required_frame_count = (config.get("vision_config") or {}).get("num_frames", _XCLIP_FRAMES)

    @property
    def protocols(self) -> frozenset[str]:
        return FAMILIES[self._family].protocols

    def fingerprint(self) -> Mapping[str, Any] | None:
        return self._identity

    def check(self, protocol: str, prompt: str | None, settings: Mapping[str, Any]) -> None:
        if self._family == "florence2":
            florence2_sentence(prompt or "", self._task_tokens)
        if self._family == "matcher":
            super().check(protocol, prompt, settings)
        if settings.get("likelihood") == "valse_paper" and self._family != "language_model":
            raise UsageError("likelihood=valse_paper is defined for text-only language models.")
        if settings.get("mode") == "instances" and self._family == "semantic_segmenter":
            raise UsageError("it labels pixels, and does not tell instances apart.")

    def load(self, device: str) -> None:
        self._adapter = self._new_adapter(device, for_training=False)
        self._adapter.fast_paths.enabled = self._fast
        if self._task_tokens:
            self._adapter.task_tokens = self._task_tokens
        if self._embedding_prompt:
            self._adapter.prompt = self._embedding_prompt

    def preprocess_ahead(self, image: Any) -> Any:
        return self._adapter.preprocess(image)

    def trainable(self, device: str) -> Encoders:
        return self._new_adapter(device, for_training=True).encoders()

    def _new_adapter(self, device: str, for_training: bool) -> Any:
        module, _, name = FAMILIES[self._family].adapter.partition(":")
        return self._make_adapter(
            getattr(import_module(f"{__package__}.{module}"), name), device, for_training
        )

    def generate(self, batch: Sequence[Input]) -> Any:
        return self._adapter.run("generate", batch)

    def score(self, batch: Sequence[Input]) -> Any:
        return self._adapter.run("score", batch)

    def embed(self, batch: Sequence[Input]) -> Any:
        return self._adapter.run("embed", batch)

    def translate(self, batch: Sequence[Input]) -> Any:
        return self._adapter.run("translate", batch)

    def detect(self, batch: Sequence[Input]) -> Any:
        return self._adapter.run("detect", batch)

    def segment(self, batch: Sequence[Input]) -> Any:
        return self._adapter.run("segment", batch)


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
    device_map: str | Mapping[str, Any] | None = None,
    max_memory: Mapping[str, Any] | None = None,
    offload_folder: str | None = None,
    device: str = "cpu",
    cache_dir: Path | None = None,
    **image_options: Any,
) -> Model:
    """A transformers checkpoint or PEFT adapter: hf:HUB_ID, hf:FOLDER, or an alias (florence-2, clip, siglip,
    siglip2, align, smolvlm, gpt2).
    """
    if pretrained is None:
        raise UsageError(
            f"--model: write hf:HUB_ID, hf:FOLDER or hf:ALIAS. The aliases: {', '.join(ALIASES)}."
        )
    check_options(from_checkpoint, dtype, family, trust_remote_code, image_options, fast)
    placement = placement_of(device_map, max_memory, offload_folder)
    checkpoint = find_model(
        str(pretrained), revision and str(revision), peft and str(peft), processor and str(processor)
    )
    family, prompt = _family_and_prompt(checkpoint.config, str(pretrained), family, embedder)
    if prompt is EMBEDDING_PROMPTS["unite"] and checkpoint.config["model_type"] == "qwen2_vl":
        image_options = {"min_pixels": 256 * 28 * 28, "max_pixels": 1280 * 28 * 28} | image_options
    own_tokens = own_task_tokens(task_tokens, family)
    if dtype == "auto" and not checkpoint.quantisation:
        dtype = automatic_dtype(checkpoint.config, device)
    options = {"trust_remote_code": trust_remote_code, "attn_implementation": attn_implementation}
    identity = checkpoint.identity(cache_dir) | {
        "family": family,
        "dtype": dtype,
        "transformers": metadata.version("transformers"),
        **{name: value for name, value in options.items() if value},
        **image_options,
        **({"embedder": asdict(prompt)} if prompt else {}),
        **({"task_tokens": list(own_tokens)} if own_tokens else {}),
        **({} if fast else {"fast": False}),
    }

    def make_adapter(adapter: Any, device: str, for_training: bool) -> Any:
        if for_training and checkpoint.quantisation:
            raise UsageError(f"{pretrained} is quantised, so it cannot be fine-tuned.")
        if for_training:
            return adapter.from_checkpoint(
                checkpoint, device, "float32", image_options, **options, placement={}
            )
        return adapter.from_checkpoint(
            checkpoint, device, dtype, image_options, **options, placement=placement
        )

    return TransformersModel(
        family,
        dialect or dialect_of(checkpoint.config),
        identity,
        make_adapter,
        prompt,
        config=checkpoint.config,
        task_tokens=own_tokens,
        fast=fast,
    )


def _family_and_prompt(
    config: Mapping[str, Any], name: str, family: str | None, embedder: str | None
) -> tuple[str, EmbeddingPrompt | None]:
    prompt = embedding_prompt(embedder, config)
    if prompt is None and family == "embedder":
        raise UsageError(
            f"--model_args: name the prompt with embedder={'|'.join(EMBEDDING_PROMPTS)}|TEMPLATE."
        )
    if embedder and (family or family_of(config, name)) not in ("chat", "embedder"):
        raise UsageError(f"--model_args: 'embedder' is for image-text-to-text models, which {name} is not.")
    return "embedder" if prompt else family or family_of(config, name), prompt


def from_memory(network: Any, model_args: Mapping[str, Any]) -> Model:
    """It has no fingerprint, since training changes its weights. It stays on its device, in its dtype."""

    def wrap(
        processor: Any,
        family: str | None = None,
        dialect: str | None = None,
        embedder: str | None = None,
        task_tokens: str | Sequence[str] | None = None,
        fast: bool = True,
    ) -> Model:
        config = network.config.to_dict() | {"architectures": [cls.__name__ for cls in type(network).__mro__]}
        family, prompt = _family_and_prompt(config, type(network).__name__, family, embedder)
        return TransformersModel(
            family,
            dialect or dialect_of(config),
            None,
            lambda adapter, _, for_training: adapter(
                deepcopy(network) if for_training else network, processor
            ),
            prompt,
            config=config,
            task_tokens=own_task_tokens(task_tokens, family),
            fast=fast,
        )

    if problem := option_problem(wrap, model_args):
        raise UsageError(f"model_args for a transformers model in memory: {problem}")
    return wrap(**model_args)
