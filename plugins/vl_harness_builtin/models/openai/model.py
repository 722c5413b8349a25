"""A model behind the chat completions API: vLLM, SGLang, `transformers serve` or a hosted service."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from vl_harness_builtin.models.chat_inputs import MAX_NEW_TOKENS, Turn, at_qwen_size, question_size, turns_of
from vl_harness_builtin.models.openai.endpoint import Endpoint
from vl_harness_builtin.models.openai.fields import RefusedFields, refused_field
from vl_harness_builtin.models.openai.images import data_url
from vl_harness_builtin.models.openai.replies import ALL_REASONING, generation_of
from vl_tasks.errors import HarnessError, InputRefused, UsageError, excerpt
from vl_tasks.model import Model, Options
from vl_tasks.types import Generation, Input, Json, LoadedImage, Message, Settings

if TYPE_CHECKING:
    from PIL.Image import Image

_SENT = ("max_new_tokens", "do_sample", "temperature", "top_p", "seed", "token_logprobs")
_WITHOUT_EFFECT = {"num_beams": 1, "no_repeat_ngram_size": 0, "repetition_penalty": 1, "min_new_tokens": 0}
_LIMIT_REACHED = "max_tokens or model output limit was reached"
"""Some reasoning models say so with status 400, in place of an empty answer."""
_ALWAYS_ACCEPTED = ("no_image", "several_images", "placed_images", "video", "system", "earlier_turns")
CONTINUE = {"continue_final_message": True, "add_generation_prompt": False}
"""The fields with which vLLM and SGLang go on from a last turn of the assistant."""


class ServedOptions(Options):
    """The `--model_args` of `openai`."""

    base_url: str | None = None
    api_key_env: str = "OPENAI_API_KEY"
    concurrency: PositiveInt = 8
    timeout: PositiveFloat = 300
    max_retries: NonNegativeInt = 8
    dialect: str = "default"
    revision: object = None
    """Any label. It enters the fingerprint as it was given, so a number stays a number."""
    image_format: Literal["png", "jpeg"] = "png"
    min_pixels: PositiveInt = 3136
    max_pixels: PositiveInt = 12_845_056
    extra_body: Mapping[str, object] | None = None
    continues_replies: bool | None = None
    """Whether the server goes on from a begun reply. By default it is asked to show that it does."""


class ServedModel(Model):
    """A model behind an OpenAI-compatible server: openai:NAME, with base_url in --model_args. The key is read
    from $OPENAI_API_KEY.
    """

    Options = ServedOptions
    takes_dialect_prompts = True
    uses_device = False
    version = "1"

    def __init__(self, pretrained: str, *, options: ServedOptions) -> None:
        self._name, self._options = str(pretrained), options
        self._endpoint = Endpoint(options.base_url, options.api_key_env)
        self.parallel_requests, self.dialect = options.concurrency, options.dialect
        is_resized = options.dialect == "qwen2_5_vl"
        self._pixel_bounds = (options.min_pixels, options.max_pixels) if is_resized else None
        self._extra_body = dict(options.extra_body or {})
        self._refused_fields = RefusedFields(self._name, set_by_user=self._extra_body.keys())
        self._continues = False if self._endpoint.is_openai else options.continues_replies
        self._trial_lock = threading.Lock()
        self.accepts = _ALWAYS_ACCEPTED if self._continues is False else (*_ALWAYS_ACCEPTED, "reply_start")

    def fingerprint(self) -> Mapping[str, object]:
        return {
            "base_url": self._endpoint.base_url,
            "name": self._name,
            "revision": self._options.revision,
            "image_format": self._options.image_format,
            "pixel_bounds": self._pixel_bounds,
            "extra_body": self._extra_body,
        }

    def check(self, protocol: str, prompt: str | None, settings: Settings) -> None:
        for name, value in settings.items():
            if name not in _SENT and _WITHOUT_EFFECT.get(name) != value:
                raise UsageError(f"the API has no '{name}'. If your server has, give it in extra_body.")

    def load(self, device: str) -> None:
        from vl_harness_builtin.models.openai.client import Client  # the SDK takes a second to import

        self._client = Client(self._endpoint, self._options.timeout, self._options.max_retries)

    def preprocess_ahead(self, image: Image) -> str:
        """The image as a data URL."""
        if self._pixel_bounds:
            image = at_qwen_size(image, *self._pixel_bounds)
        return data_url(image, self._options.image_format)

    def generate(self, batch: Sequence[Input]) -> list[Generation]:
        return [self._complete(item) for item in batch]

    def _complete(self, item: Input) -> Generation:
        turns, limit = turns_of(item), item.settings.get("max_new_tokens", MAX_NEW_TOKENS)
        body = self._body(turns, item.settings, limit)
        if turns[-1].role == "assistant":
            self._require_continuing()
            body = CONTINUE | body
        try:
            answer = self._post(body)
        except InputRefused as error:
            if _LIMIT_REACHED in str(error):
                return ALL_REASONING
            raise
        base_url = self._endpoint.base_url
        try:
            generation = generation_of(answer["choices"][0])
            written = (answer.get("usage") or {}).get("completion_tokens") or 0
        except (LookupError, TypeError, AttributeError):
            shown = excerpt(self._endpoint.without_key(str(answer)), 300)
            raise HarnessError(f"{base_url} gave no chat completion but {shown}.") from None
        if written > limit and not self._extra_body.keys() & {"max_tokens", "max_completion_tokens"}:
            raise HarnessError(f"{base_url} wrote {written} tokens, so it ignores the limit of {limit}.")
        if self._pixel_bounds:
            return replace(generation, input_size=question_size(turns, *self._pixel_bounds))
        return generation

    def _require_continuing(self) -> None:
        """A server that does not know the fields starts a new reply, and its answers would look plausible."""
        with self._trial_lock:
            if self._continues is None:
                self._continues = self._shows_that_it_continues()
        if not self._continues:
            raise UsageError(
                f"{self._endpoint.base_url} does not show that it continues a begun reply, so it would answer "
                "another question. Run the task without its reply_start. If you know that the server "
                "continues, pass --model_args continues_replies=true."
            )

    def _shows_that_it_continues(self) -> bool:
        """A turn that is left open lacks its end and the start of a new one, so the prompt is shorter."""
        body = self._body([Message("user", ("Count.",)), Message("assistant", ("One, two,",))], {}, limit=1)
        try:
            left_open = self._post(CONTINUE | body)["usage"]["prompt_tokens"]
            closed = self._post(body)["usage"]["prompt_tokens"]
            return bool(left_open < closed)
        except (InputRefused, LookupError, TypeError):
            return False

    def _post(self, body: Mapping[str, object]) -> Any:
        """Each refusal takes one field out of the request or ends the run, so the loop ends."""
        while True:
            sent = self._refused_fields.fitted(body)
            try:
                return self._client.ask("/chat/completions", sent)
            except UsageError as error:
                if (field := refused_field(str(error))) is None:
                    raise
                self._refused_fields.note(field, sent, error)

    def _body(self, turns: Sequence[Turn], settings: Settings, limit: int) -> dict[str, object]:
        # OpenAI's newer models refuse the older name, which is the only one that all other servers know.
        limit_name = "max_completion_tokens" if self._endpoint.is_openai else "max_tokens"
        body: dict[str, object] = {
            "model": self._name,
            "messages": [{"role": turn.role, "content": self._content(turn)} for turn in turns],
            limit_name: limit,
            "temperature": settings.get("temperature", 1) if settings.get("do_sample") else 0,
            "top_p": settings.get("top_p"),
            "seed": settings.get("seed"),
            "logprobs": settings.get("token_logprobs"),
        }
        return {name: value for name, value in (body | self._extra_body).items() if value is not None}

    def _content(self, turn: Turn) -> Json:
        """A turn without images is a plain string, which is the one form that every server takes for it."""
        if all(isinstance(part, str) for part in turn.parts):
            return turn.text
        return [self._part(part) for part in turn.parts]

    def _part(self, part: str | LoadedImage) -> Json:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        url = part.preprocessed or self.preprocess_ahead(part.image)
        return {"type": "image_url", "image_url": {"url": url}}
