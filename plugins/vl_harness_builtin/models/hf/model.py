"""The `Model` of the hf plugin, which knows what its family can do and leaves the work to an adapter."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from vl_harness_builtin.models.hf.embedding_prompts import EmbeddingPrompt
from vl_harness_builtin.models.hf.families import Family
from vl_harness_builtin.models.hf.florence2_prompts import florence2_sentence
from vl_tasks.errors import HarnessError, UsageError
from vl_tasks.model import Encoders, Model
from vl_tasks.types import Embedding, Generation, Input, Json, Region, Score, Settings

if TYPE_CHECKING:
    from PIL.Image import Image

    from vl_harness_builtin.models.hf.adapter import Adapter


@dataclass(frozen=True, kw_only=True)
class Usage:
    """How a checkpoint is run, as its config and the user's options decide."""

    family_name: str
    family: Family
    dialect: str
    embedding_prompt: EmbeddingPrompt | None
    task_tokens: Sequence[str]
    frame_count: int | None
    fast: bool


class TransformersModel(Model):
    """A transformers model of any family. It imports torch only to load."""

    # Not the package's version, or every release would empty the users' caches.
    version = "1"

    def __init__(
        self,
        usage: Usage,
        identity: Mapping[str, Json] | None,
        make_adapter: Callable[[type[Adapter], str, bool], Adapter],
        template_features: Callable[[], Collection[str]],
    ) -> None:
        """`make_adapter` gets the adapter's class, the device, and whether the model is to be trained."""
        self._usage, self._identity = usage, identity
        self._make_adapter = make_adapter
        family = usage.family
        self.dialect = usage.dialect
        self.prompts = family.prompts or {}
        self.takes_dialect_prompts = family.prompts is None
        self.accepts = frozenset(family.accepts)
        if family.uses_chat_template:
            self.accepts = frozenset({*family.accepts, *template_features()})
        self.embeds = family.embeds
        self.uses_images = family.uses_images
        self.takes_text = family.takes_text
        self.gives_match_probability = family.gives_match_probability
        self.only_kinds = family.only_kinds
        self.required_frame_count = usage.frame_count

    @property
    def protocols(self) -> frozenset[str]:
        return frozenset(self._usage.family.protocols)

    def fingerprint(self) -> Mapping[str, Json] | None:
        return self._identity

    def check(self, protocol: str, prompt: str | None, settings: Settings) -> None:
        family = self._usage.family_name
        if family == "florence2":
            florence2_sentence(prompt or "", self._usage.task_tokens)
        if family == "matcher":
            super().check(protocol, prompt, settings)
        if settings.get("likelihood") == "valse_paper" and family != "language_model":
            raise UsageError("likelihood=valse_paper is defined for text-only language models.")
        if settings.get("mode") == "instances" and family == "semantic_segmenter":
            raise UsageError("it labels pixels, and does not tell instances apart.")

    def load(self, device: str) -> None:
        self._adapter = self._make_adapter(self._adapter_class(), device, False)
        self._adapter.fast_paths.enabled = self._usage.fast
        self._adapter.task_tokens = self._usage.task_tokens
        self._adapter.embedding_prompt = self._usage.embedding_prompt

    def preprocess_ahead(self, image: Image) -> object:
        return self._adapter.preprocess(image)

    def trainable(self, device: str) -> Encoders:
        """A float32 copy of the model, for fine-tuning."""
        return self._make_adapter(self._adapter_class(), device, True).encoders()

    def _adapter_class(self) -> type[Adapter]:
        try:
            return resolve_name(self._usage.family.adapter)
        except (ImportError, AttributeError) as error:
            raise HarnessError(
                f"The adapter of the family '{self._usage.family_name}' cannot be imported: {error}"
            ) from error

    def generate(self, batch: Sequence[Input]) -> list[Generation]:
        return self._adapter.run("generate", batch)

    def score(self, batch: Sequence[Input]) -> list[Score]:
        return self._adapter.run("score", batch)

    def embed(self, batch: Sequence[Input]) -> list[Embedding]:
        return self._adapter.run("embed", batch)

    def translate(self, batch: Sequence[Input]) -> list[Generation]:
        return self._adapter.run("translate", batch)

    def detect(self, batch: Sequence[Input]) -> list[list[Region]]:
        return self._adapter.run("detect", batch)

    def segment(self, batch: Sequence[Input]) -> list[list[Region]]:
        return self._adapter.run("segment", batch)
