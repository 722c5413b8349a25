"""The `Model` of the vllm plugin. All that a run checks beforehand comes from the checkpoint's files, not a server."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from vl_harness_builtin.models.hf.chat_template import accepted_by_checkpoint, tokenizer_has_template
from vl_harness_builtin.models.hf.checkpoint import Checkpoint, find_model
from vl_harness_builtin.models.hf.embedding_prompts import embedding_prompt
from vl_harness_builtin.models.hf.families import FAMILIES, Architecture, built_in_family_of, dialect_of
from vl_harness_builtin.models.openai.endpoint import Endpoint
from vl_harness_builtin.models.openai.images import data_url
from vl_harness_builtin.models.vllm.decoding import Decoding
from vl_harness_builtin.models.vllm.input_size import RESIZING_TYPES
from vl_harness_builtin.models.vllm.installation import Installation, gpu_count
from vl_harness_builtin.models.vllm.options import VllmOptions
from vl_harness_builtin.models.vllm.replicas import REQUESTS_FOR_EACH
from vl_tasks.errors import UsageError
from vl_tasks.model import Model, hash_files
from vl_tasks.tools import is_launched
from vl_tasks.types import Embedding, Generation, Input, Score, Settings

if TYPE_CHECKING:
    from PIL.Image import Image

    from vl_harness_builtin.models.vllm.connection import Connection


class VllmModel(Model):
    """A checkpoint on vLLM: vllm:HUB_ID, vllm:FOLDER or an alias of hf. It starts the server, or asks the one at
    base_url in --model_args.
    """

    Options = VllmOptions
    takes_dialect_prompts = True
    uses_device = False
    version = "1"

    def __init__(
        self,
        pretrained: str,
        *,
        options: VllmOptions,
        cache_dir: Path | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        if conflict := options.find_conflict():
            raise UsageError(f"--model_args for vllm: {conflict}")
        if trust_remote_code:
            options = options.model_copy(update={"trust_remote_code": True})
        if is_launched() and not options.base_url:
            raise UsageError(
                "vllm uses all GPUs from one process, so leave --num_processes or the launcher out. "
                "data_parallel_size and tensor_parallel_size in --model_args say how it uses them."
            )
        self._options, self._cache_dir = options, cache_dir
        self._checkpoint = checkpoint = find_model(str(pretrained), options.revision, None, None)
        self._family = _family_of(checkpoint, str(pretrained))
        self._source = _source_of(options, checkpoint, cache_dir)
        self._connection: Connection | None = None
        self._decoding = Decoding(checkpoint)

        self.dialect = options.dialect or dialect_of(
            Architecture.of(checkpoint.config), FAMILIES[self._family]
        )
        self.parallel_requests = options.concurrency or REQUESTS_FOR_EACH
        if self._family == "chat":
            # vLLM would get a clip's frames without their times, and so answer otherwise than hf.
            self.accepts = accepted_by_checkpoint(checkpoint) - {"video"}
        elif self._family == "language_model":
            self.accepts, self.uses_images, self.takes_dialect_prompts = ("no_image",), False, False

    @property
    def protocols(self) -> frozenset[str]:
        if self._family == "dual_encoder":
            return frozenset({"embed"})
        # A scored text is sent as a begun reply.
        return frozenset({"generate", "score"} if "reply_start" in self.accepts else {"generate"})

    def fingerprint(self) -> Mapping[str, object]:
        options = self._options
        identity = self._checkpoint.identity(self._cache_dir) | options.image_options
        if isinstance(self._source, Endpoint):
            return identity | {"base_url": self._source.base_url, "served_name": options.served_name}
        started = options.model_dump(mode="json", include={"dtype", "server_args", "trust_remote_code"})
        if files := options.files_in_server_args:
            started["server_files"] = hash_files(files, self._cache_dir)
        return identity | started | {"vllm": self._source.version}

    def check(self, protocol: str, prompt: str | None, settings: Settings) -> None:
        if protocol == "generate":
            self._decoding.check(settings)
        if settings.get("likelihood") == "valse_paper":
            raise UsageError("likelihood=valse_paper is defined for text-only language models.")

    def load(self, device: str) -> None:
        # The SDK takes a second to import.
        from vl_harness_builtin.models.vllm.chat import Chat
        from vl_harness_builtin.models.vllm.connection import Connection, serve_arguments
        from vl_harness_builtin.models.vllm.dual_encoder import DualEncoder

        checkpoint, options, embeds = self._checkpoint, self._options, self._family == "dual_encoder"
        self.release_resources()
        replicas = self._replica_count()
        self.parallel_requests = options.concurrency or REQUESTS_FOR_EACH * replicas
        self._connection = connection = Connection(replicas)
        try:
            if isinstance(self._source, Endpoint):
                connection.join(self._source, checkpoint, options)
            else:
                takes_parts = self._family == "chat" and bool(self.accepts)
                arguments = serve_arguments(
                    checkpoint, options, replicas, embeds=embeds, takes_parts=takes_parts
                )
                connection.start(self._source, arguments, options)
            if embeds:
                self._encoder = DualEncoder(connection, checkpoint)
            else:
                self._chat = Chat(connection, checkpoint, options, has_vision=self.uses_images)
        except BaseException:
            self.release_resources()
            raise

    def _replica_count(self) -> int:
        if self._options.data_parallel_size:
            return self._options.data_parallel_size
        if isinstance(self._source, Endpoint):
            return 1
        return max(1, gpu_count() // self._options.tensor_parallel_size)

    def release_resources(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def preprocess_ahead(self, image: Image) -> str:
        """The image as a data URL."""
        return data_url(image)

    def generate(self, batch: Sequence[Input]) -> list[Generation]:
        return [self._chat.generate(item) for item in batch]

    def score(self, batch: Sequence[Input]) -> list[Score]:
        return [self._chat.score(item) for item in batch]

    def embed(self, batch: Sequence[Input]) -> list[Embedding]:
        return [self._encoder.embed(item) for item in batch]


def _family_of(checkpoint: Checkpoint, name: str) -> str:
    """The family of `hf` whose conventions apply, if vLLM can follow them."""
    if checkpoint.peft:
        raise UsageError(f"--model: {name} is a PEFT adapter. Merge it into its base, or run hf:{name}.")
    architecture = Architecture.of(checkpoint.config)
    family = built_in_family_of(architecture)
    is_served = {
        "chat": architecture.model_type != "kosmos-2" and not embedding_prompt(None, architecture.classes),
        "language_model": family == "language_model" and tokenizer_has_template(checkpoint),
        "dual_encoder": architecture.model_type in ("clip", "siglip"),
    }
    if family is None or not is_served.get(family):
        raise UsageError(
            f"--model: vllm runs chat models, CLIP and SigLIP, and {name} ({architecture.model_type}) is none of "
            f"those. Run hf:{name}, or start its server yourself and ask that with openai:{name}."
        )
    return family


def _source_of(
    options: VllmOptions, checkpoint: Checkpoint, cache_dir: Path | None
) -> Endpoint | Installation:
    """The server that is up, or the command that starts one."""
    if not options.base_url:
        return Installation(options.executable, cache_dir)
    if options.image_options and checkpoint.config["model_type"] not in RESIZING_TYPES:
        raise UsageError(
            "--model_args for vllm: a server that is up prepares images as it was started to. Leave "
            f"{' and '.join(options.image_options)} out."
        )
    # /tokenize lies outside /v1.
    return Endpoint(options.base_url.rstrip("/").removesuffix("/v1"), options.api_key_env, "vllm")
