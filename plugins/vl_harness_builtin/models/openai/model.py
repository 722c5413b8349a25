"""A model behind the chat completions API: vLLM, SGLang, `transformers serve` or a hosted service."""

import base64
import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from vl_harness_builtin.models.chat_inputs import MAX_NEW_TOKENS, at_qwen_size, prompts_of
from vl_harness_builtin.models.openai.client import Client
from vl_harness_builtin.models.openai.fields import RefusedFields, refused_field
from vl_harness_builtin.models.openai.replies import ALL_REASONING, generation_of
from vl_tasks._run.settings import as_count
from vl_tasks.errors import HarnessError, InputRefused, UsageError, excerpt, unknown_name
from vl_tasks.model import Model
from vl_tasks.types import Generation, Input

_OPENAI = "https://api.openai.com/v1"
_SENT = ("max_new_tokens", "do_sample", "temperature", "top_p", "seed", "token_logprobs")
_WITHOUT_EFFECT = {"num_beams": 1, "no_repeat_ngram_size": 0, "repetition_penalty": 1, "min_new_tokens": 0}
_LIMIT_REACHED = "max_tokens or model output limit was reached"
"""Some reasoning models say so with status 400, in place of an empty answer."""
_IMAGE_FORMATS: dict[str, dict[str, int]] = {"png": {"compress_level": 1}, "jpeg": {"quality": 95}}


class ServedModel(Model):
    """A model behind an OpenAI-compatible server: openai:NAME, with base_url in --model_args. The key is read
    from $OPENAI_API_KEY.
    """

    version = "1"

    def __init__(
        self,
        pretrained: str,
        *,
        base_url: str | None = None,
        api_key_env: str = "OPENAI_API_KEY",
        concurrency: int = 8,
        timeout: float = 300,
        max_retries: int = 8,
        dialect: str = "default",
        revision: str | None = None,
        image_format: str = "png",
        min_pixels: int = 3136,
        max_pixels: int = 12_845_056,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        for name, is_valid, expected in (
            ("timeout", isinstance(timeout, int | float) and timeout > 0, "a number of seconds"),
            ("max_retries", isinstance(max_retries, int) and max_retries >= 0, "a whole number"),
            ("extra_body", isinstance(extra_body or {}, Mapping), "a JSON object"),
        ):
            if not is_valid:
                raise UsageError(f"--model_args for openai: {name} must be {expected}.")
        if image_format not in _IMAGE_FORMATS:
            raise UsageError(
                f"--model_args for openai: {unknown_name('image_format', image_format, _IMAGE_FORMATS)}"
            )
        address = str(base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI)
        self._client = Client(address, str(api_key_env), timeout, max_retries)
        self.parallel_requests = as_count(concurrency, "--model_args for openai: concurrency")
        self.dialect, self.prompts = dialect, prompts_of(dialect)
        self._name, self._revision, self._image_format = str(pretrained), revision, image_format
        bounds = as_count(min_pixels, "min_pixels"), as_count(max_pixels, "max_pixels")
        self._pixel_bounds = bounds if dialect == "qwen2_5_vl" else None
        self._extra_body = dict(extra_body or {})
        self._refused_fields = RefusedFields(self._name, set_by_user=self._extra_body.keys())
        self._encoded = lru_cache(2 * self.parallel_requests)(self._encode)

    def fingerprint(self) -> Mapping[str, Any]:
        return {
            "base_url": self._client.base_url,
            "name": self._name,
            "revision": self._revision,
            "image_format": self._image_format,
            "pixel_bounds": self._pixel_bounds,
            "extra_body": self._extra_body,
        }

    def check(self, protocol: str, prompt: str | None, settings: Mapping[str, Any]) -> None:
        for name, value in settings.items():
            if name not in _SENT and _WITHOUT_EFFECT.get(name) != value:
                raise UsageError(f"the API has no '{name}'. If your server has, give it in extra_body.")

    def generate(self, batch: Sequence[Input]) -> list[Generation]:
        return [self._complete(item) for item in batch]

    def _complete(self, item: Input) -> Generation:
        url, size = self._encoded(_ByImage(item))
        limit = item.settings.get("max_new_tokens", MAX_NEW_TOKENS)
        try:
            answer = self._post(self._body(item, url, limit))
        except InputRefused as error:
            if _LIMIT_REACHED in str(error):
                return ALL_REASONING
            raise
        try:
            generation = generation_of(answer["choices"][0])
            written = (answer.get("usage") or {}).get("completion_tokens") or 0
        except (LookupError, TypeError, AttributeError):
            shown = excerpt(self._client.without_key(str(answer)), 300)
            raise HarnessError(f"{self._client.base_url} gave no chat completion but {shown}.") from None
        if written > limit and not self._extra_body.keys() & {"max_tokens", "max_completion_tokens"}:
            raise HarnessError(
                f"{self._client.base_url} wrote {written} tokens, so it ignores the limit of {limit}."
            )
        return replace(generation, input_size=size if self._pixel_bounds else None)

    def _post(self, body: Mapping[str, Any]) -> Any:
        """Each refusal takes one field out of the request or ends the run, so the loop ends."""
        while True:
            sent = self._refused_fields.fitted(body)
            try:
                return self._client.post("/chat/completions", sent)
            except UsageError as error:
                if (field := refused_field(str(error))) is None:
                    raise
                self._refused_fields.note(field, sent, error)

    def _body(self, item: Input, url: str, limit: int) -> dict[str, Any]:
        settings = item.settings
        content = [
            {"type": "image_url", "image_url": {"url": url}},
            {"type": "text", "text": item.prompt or ""},
        ]
        # OpenAI's newer models refuse the older name, which is the only one that all other servers know.
        is_openai = urlsplit(self._client.base_url).hostname == urlsplit(_OPENAI).hostname
        body = {
            "model": self._name,
            "messages": [{"role": "user", "content": content}],
            "max_completion_tokens" if is_openai else "max_tokens": limit,
            "temperature": settings.get("temperature", 1) if settings.get("do_sample") else 0,
            "top_p": settings.get("top_p"),
            "seed": settings.get("seed"),
            "logprobs": settings.get("token_logprobs"),
        }
        return {name: value for name, value in (body | self._extra_body).items() if value is not None}

    def _encode(self, key: "_ByImage") -> tuple[str, tuple[int, int]]:
        image = at_qwen_size(key.image, *self._pixel_bounds) if self._pixel_bounds else key.image.copy()
        stream = io.BytesIO()
        image.save(stream, self._image_format, **_IMAGE_FORMATS[self._image_format])
        return (
            f"data:image/{self._image_format};base64,{base64.b64encode(stream.getvalue()).decode()}",
            image.size,
        )


class _ByImage(str):
    """The image's key, with the image at hand."""

    image: Any

    def __new__(cls, item: Input) -> "_ByImage":
        key = super().__new__(cls, item.image_key)
        key.image = item.image
        return key
