"""A back end of lmms-eval as one of our models."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from vl_harness_builtin.models.chat_inputs import MAX_NEW_TOKENS, at_qwen_size, prompts_of
from vl_harness_builtin.models.hf.checkpoint import find_checkpoint
from vl_tasks._base.errors import wanted_by
from vl_tasks.errors import UsageError, unknown_name
from vl_tasks.model import Model
from vl_tasks.tools import without_credentials
from vl_tasks.types import Generation, Input

_TASK, _SPLIT = "vl_harness", "test"


class LmmsBackend(Model):
    """A back end of lmms-eval: lmms:NAME, with its own options in --model_args. It needs the lmms_eval extra."""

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
        if dialect == "qwen2_5_vl" and not options.keys() >= {"min_pixels", "max_pixels"}:
            raise UsageError("--model_args for lmms: the dialect qwen2_5_vl needs min_pixels and max_pixels.")
        manifest = models.get_model_manifest(backend)
        self._is_simple = bool(manifest.simple_class_path and (force_simple or not manifest.chat_class_path))
        self._name, self._options = backend, options
        self.dialect, self.prompts = dialect, prompts_of(dialect)
        weights: Mapping[str, str] | None = None if "pretrained" in options else {}
        with suppress(UsageError, KeyError):  # weights that cannot be identified get no cache
            weights = find_checkpoint(str(options["pretrained"]), None, aliases=False).identity(cache_dir)
        choice = {"backend": backend, "simple": self._is_simple, "resized": dialect == "qwen2_5_vl"}
        self._identity = (
            None if weights is None else {**libraries, **without_credentials(options), **choice, **weights}
        )

    @property
    def protocols(self) -> frozenset[str]:
        """The host gives its chat back ends no likelihood requests."""
        return frozenset({"generate", "score"} if self._is_simple else {"generate"})

    def fingerprint(self) -> Mapping[str, Any] | None:
        return self._identity

    def load(self, device: str) -> None:
        with _contained():
            from lmms_eval.models import get_model

            backend = get_model(self._name, force_simple=self._is_simple)
            places = wanted_by(backend.__init__, {"device": device, "device_map": device})
            self._backend = backend(**places | self._options)

    def generate(self, batch: Sequence[Input]) -> list[Generation]:
        from lmms_eval.api.instance import unwrap_generation_output

        settings = {"max_new_tokens": MAX_NEW_TOKENS, "do_sample": False, **batch[0].settings}
        settings = {name: value for name, value in settings.items() if name not in ("seed", "token_logprobs")}
        settings.setdefault("temperature", 1.0 if settings["do_sample"] else 0)
        docs = self._docs(batch)
        middles = [
            (settings | {"until": []}, _visuals) if self._is_simple else (_messages, settings | {"until": []})
            for _ in batch
        ]
        answers = map(unwrap_generation_output, self._ask("generate_until", docs, middles))
        return [
            Generation(
                text,
                # A back end that batches counts its padding too.
                truncated=self._options.get("batch_size", 1) == 1
                and ((counts and counts.output_tokens) or 0) >= settings["max_new_tokens"],
                input_size=doc["image"].size if self.dialect == "qwen2_5_vl" else None,
            )
            for doc, (text, counts) in zip(docs, answers, strict=True)
        ]

    def score(self, batch: Sequence[Input]) -> list[float]:
        answers = self._ask("loglikelihood", self._docs(batch), [(item.text, _visuals) for item in batch])
        return [-float(getattr(answer, "text", answer)[0]) for answer in answers]

    def _docs(self, batch: Sequence[Input]) -> list[dict[str, Any]]:
        def image_of(item: Input) -> Any:
            assert item.image is not None
            if self.dialect == "qwen2_5_vl":
                return at_qwen_size(item.image, self._options["min_pixels"], self._options["max_pixels"])
            return item.image.copy()  # some back ends resize in place

        return [{"image": image_of(item), "prompt": item.prompt or ""} for item in batch]

    def _ask(self, method: str, docs: list[dict[str, Any]], middles: Sequence[tuple[Any, Any]]) -> list[Any]:
        from lmms_eval.api.instance import Instance

        self._backend.task_dict = {_TASK: {_SPLIT: docs}}
        requests = [
            Instance(
                request_type=method,
                arguments=(doc["prompt"], *middle, index, _TASK, _SPLIT),
                idx=0,
                metadata={"task": _TASK, "doc_id": index, "repeats": 1, "split": _SPLIT},
            )
            for index, (doc, middle) in enumerate(zip(docs, middles, strict=True))
        ]
        try:
            with _contained():
                return getattr(self._backend, method)(requests)
        except NotImplementedError as error:
            raise UsageError(f"lmms:{self._name} has no {method}: {error}") from error


def _visuals(doc: Mapping[str, Any]) -> list[Any]:
    return [doc["image"]]


def _messages(doc: Mapping[str, Any]) -> list[dict[str, Any]]:
    content = [{"type": "image", "url": doc["image"]}, {"type": "text", "text": doc["prompt"]}]
    return [{"role": "user", "content": content}]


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
