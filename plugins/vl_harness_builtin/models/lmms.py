"""A back end of lmms-eval as one of our models."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from vl_harness_builtin.models.chat_inputs import MAX_NEW_TOKENS, at_qwen_size, question_size, turns_of
from vl_harness_builtin.models.hf.checkpoint import find_checkpoint
from vl_tasks.errors import UsageError, unknown_name
from vl_tasks.model import Model
from vl_tasks.tools import without_credentials
from vl_tasks.types import Generation, Input, Message

if TYPE_CHECKING:
    from PIL.Image import Image

_TASK, _SPLIT = "vl_harness", "test"

# What the back ends of lmms-eval 0.7.3 take, by their source. Many others keep only a first image or a last turn.
# None continues a begun reply. They would sample a video file by their own rule, so they get its frames.
_TURNS = ("no_image", "several_images", "placed_images", "video", "earlier_turns")
_PASS_ALL_TURNS = (
    "async_hf_model", "async_openai", "gemini", "huggingface", "internvl_hf", "lfm2_5_vl", "litellm", "llava_hf",
    "llava_onevision1_5", "openai", "qwen2_5_vl", "sglang", "vllm", "vllm_generate",
)  # fmt: skip
_ADD_A_SYSTEM_TURN = ("qwen2_5_omni", "qwen3_5", "qwen3_omni", "qwen3_vl")
_SIMPLE_WITH_ANY_IMAGES = ("qwen2_vl", "qwen2_5_vl", "qwen3_vl")


class _Doc(TypedDict):
    """A row, as a back end looks it up."""

    turns: list[Message[str | Image]]
    prompt: str


class LmmsBackend(Model):
    """A back end of lmms-eval: lmms:NAME, with its own options in --model_args. It needs the lmms_eval extra."""

    takes_dialect_prompts = True
    version = "1"

    def __init__(
        self,
        backend: str,
        /,
        dialect: str = "default",
        force_simple: bool = False,
        cache_dir: Path | None = None,
        **options: Any,
    ) -> None:
        try:
            libraries = {name: metadata.version(name) for name in ("lmms-eval", "transformers")}
        except metadata.PackageNotFoundError:
            raise UsageError(
                "lmms-eval is not installed. In the clone, run: pip install '.[lmms_eval]'"
            ) from None
        with _contained():
            from lmms_eval import models
        if backend not in (names := models.list_available_models(include_aliases=True)):
            raise UsageError(f"--model: {unknown_name('lmms-eval back end', backend, names)}")
        is_resized = dialect == "qwen2_5_vl"
        if is_resized and not options.keys() >= {"min_pixels", "max_pixels"}:
            raise UsageError("--model_args for lmms: the dialect qwen2_5_vl needs min_pixels and max_pixels.")
        self._name, self._options, self.dialect = backend, options, dialect
        self._pixel_bounds = (options["min_pixels"], options["max_pixels"]) if is_resized else None
        manifest = models.get_model_manifest(backend)
        self._is_simple = bool(manifest.simple_class_path and (force_simple or not manifest.chat_class_path))
        if self._is_simple:
            self.accepts = _accepted_by_simple(manifest.simple_class_path)
        else:
            self.accepts = _accepted_by_chat(manifest.chat_class_path, bool(options.get("system_prompt")))
        self._identity: dict[str, object] | None = None
        if (weights := _identity_of_weights(options, cache_dir)) is not None:
            choice = {"backend": backend, "simple": self._is_simple, "resized": is_resized}
            self._identity = {**libraries, **without_credentials(options), **choice, **weights}

    @property
    def protocols(self) -> frozenset[str]:
        """The host gives its chat back ends no likelihood requests."""
        return frozenset({"generate", "score"} if self._is_simple else {"generate"})

    def fingerprint(self) -> Mapping[str, object] | None:
        return self._identity

    def load(self, device: str) -> None:
        with _contained():
            from lmms_eval.models import get_model

            backend = get_model(self._name, force_simple=self._is_simple)
            parameters = inspect.signature(backend.__init__).parameters
            devices = {name: device for name in ("device", "device_map") if name in parameters}
            self._backend = backend(**devices | self._options)

    def generate(self, batch: Sequence[Input]) -> list[Generation]:
        from lmms_eval.api.instance import unwrap_generation_output

        settings = {"max_new_tokens": MAX_NEW_TOKENS, "do_sample": False, **batch[0].settings}
        settings = {name: value for name, value in settings.items() if name not in ("seed", "token_logprobs")}
        settings.setdefault("temperature", 1.0 if settings["do_sample"] else 0)
        arguments: list[tuple[object, object]] = []
        for _ in batch:
            own: dict[str, object] = settings | {"until": []}  # back ends change it in place
            arguments.append((own, _visuals) if self._is_simple else (_messages, own))
        # A back end that batches counts its padding too.
        counts_are_exact = self._options.get("batch_size", 1) == 1
        generations = []
        for item, answer in zip(batch, self._ask("generate_until", batch, arguments), strict=True):
            text, counts = unwrap_generation_output(answer)
            written = (counts.output_tokens or 0) if counts else 0
            is_truncated = counts_are_exact and written >= settings["max_new_tokens"]
            size = question_size(turns_of(item), *self._pixel_bounds) if self._pixel_bounds else None
            generations.append(Generation(text, truncated=is_truncated, input_size=size))
        return generations

    def score(self, batch: Sequence[Input]) -> list[float]:
        answers = self._ask("loglikelihood", batch, [(item.text, _visuals) for item in batch])
        # Each is a pair of a loss and a flag, bare or as the text of a `GenerationResult`.
        return [-float(getattr(answer, "text", answer)[0]) for answer in answers]

    def _doc(self, item: Input) -> _Doc:
        turns: list[Message[str | Image]] = []
        for turn in turns_of(item):
            parts = (part if isinstance(part, str) else self._own_copy(part.image) for part in turn.parts)
            turns.append(Message(turn.role, tuple(parts)))
        return {"turns": turns, "prompt": turns[-1].text}

    def _own_copy(self, image: Image) -> Image:
        """Some back ends resize in place."""
        return at_qwen_size(image, *self._pixel_bounds) if self._pixel_bounds else image.copy()

    def _ask(
        self, method: str, batch: Sequence[Input], arguments: Sequence[tuple[object, object]]
    ) -> list[Any]:
        """`arguments` are the two of each request that differ by method and by the style of the back end."""
        from lmms_eval.api.instance import Instance

        docs = [self._doc(item) for item in batch]
        self._backend.task_dict = {_TASK: {_SPLIT: docs}}
        requests = [
            Instance(
                request_type=method,
                arguments=(doc["prompt"], *own, index, _TASK, _SPLIT),
                idx=0,
                metadata={"task": _TASK, "doc_id": index, "repeats": 1, "split": _SPLIT},
            )
            for index, (doc, own) in enumerate(zip(docs, arguments, strict=True))
        ]
        try:
            with _contained():
                return getattr(self._backend, method)(requests)
        except NotImplementedError as error:
            raise UsageError(f"lmms:{self._name} has no {method}: {error}") from error


def _accepted_by_simple(class_path: str) -> tuple[str, ...]:
    """Such a back end gets one prompt and a list of images, and nothing says what it does with several or none."""
    package, _, module = class_path.rpartition(".")[0].rpartition(".")
    if package == "lmms_eval.models.simple" and module in _SIMPLE_WITH_ANY_IMAGES:
        return "no_image", "several_images"
    return ()


def _accepted_by_chat(class_path: str, has_system_prompt: bool) -> tuple[str, ...]:
    """Another package's back end is held to the host's chat protocol, which has all of these."""
    package, _, module = class_path.rpartition(".")[0].rpartition(".")
    if package != "lmms_eval.models.chat" or module in _PASS_ALL_TURNS:
        # The option `system_prompt` would take the place of the task's system turn.
        return _TURNS if has_system_prompt else (*_TURNS, "system")
    return _TURNS if module in _ADD_A_SYSTEM_TURN else ()


def _identity_of_weights(
    options: Mapping[str, object], cache_dir: Path | None
) -> Mapping[str, object] | None:
    """It is `None` for weights that cannot be identified, which then get no cache."""
    if "pretrained" not in options:
        return {}
    with suppress(UsageError, KeyError):
        return find_checkpoint(str(options["pretrained"]), None, aliases=False).identity(cache_dir)
    return None


def _visuals(doc: _Doc) -> list[Image]:
    return [part for part in doc["turns"][-1].parts if not isinstance(part, str)]


def _messages(doc: _Doc) -> list[dict[str, object]]:
    return [{"role": turn.role, "content": [_content(part) for part in turn.parts]} for turn in doc["turns"]]


def _content(part: str | Image) -> dict[str, object]:
    return {"type": "text", "text": part} if isinstance(part, str) else {"type": "image", "url": part}


@contextmanager
def _contained() -> Iterator[None]:
    """lmms-eval logs to standard output, and on import tells Pillow to accept cut-off files."""
    from PIL import ImageFile

    accepts_truncated = ImageFile.LOAD_TRUNCATED_IMAGES
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = accepts_truncated
