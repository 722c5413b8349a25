"""A chat model on the server: generation, and the likelihood of a text as the answer, with `hf`'s conventions."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from vl_harness_builtin.models.chat_inputs import Turn, question_images, turns_of
from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_harness_builtin.models.openai.images import data_url
from vl_harness_builtin.models.openai.model import CONTINUE
from vl_harness_builtin.models.openai.replies import generation_of
from vl_harness_builtin.models.vllm.connection import Connection
from vl_harness_builtin.models.vllm.decoding import Decoding
from vl_harness_builtin.models.vllm.input_size import RESIZING_TYPES, InputSize
from vl_harness_builtin.models.vllm.options import VllmOptions
from vl_harness_builtin.models.vllm.special_tokens import SpecialTokens
from vl_tasks.errors import InputRefused, UsageError, excerpt
from vl_tasks.types import Generation, Input, Json, LoadedImage, Message, Score

_COMPLETIONS = "/v1/chat/completions"
_ANY_QUESTION: Turn = Message("user", ("Go on.",))
"""How a reply opens does not depend on the question, so it is found out with this one, which has no image."""
_REPLIES_KEPT = 4096


class Chat:
    """Asks a served chat model."""

    def __init__(
        self, connection: Connection, checkpoint: Checkpoint, options: VllmOptions, has_vision: bool
    ) -> None:
        self._connection = connection
        self._decoding, self._special_tokens = Decoding(checkpoint), SpecialTokens(checkpoint)
        is_resized = checkpoint.config["model_type"] in RESIZING_TYPES
        self._input_size = InputSize(checkpoint, options) if is_resized else None
        self._tokens_with_reply = lru_cache(_REPLIES_KEPT)(self._tokenize_with_reply)

        opening = self._tokens_with_reply(None)
        self._opens_reasoning = self._text_of(opening).rstrip().endswith("<think>")
        # A processor adds the tokenizer's start token unless the template wrote it. vLLM never does unasked.
        framed = connection.tokens(_conversation([_ANY_QUESTION]) | {"add_special_tokens": True})
        self._adds_special_tokens = has_vision and framed[0] != opening[0]

    def generate(self, item: Input) -> Generation:
        """The reply; of a begun reply, only what the model adds."""
        turns, fields = turns_of(item), self._decoding.fields(item.settings)
        if item.settings.get("do_sample"):
            fields["seed"] = _seed(item.settings["seed"], turns)
        answer = self._complete(turns, fields | {"return_token_ids": self._input_size is not None})
        generation = self._generation(answer["choices"][0], turns)
        written = answer["usage"]["completion_tokens"]
        if generation.truncated and written < fields["max_tokens"]:
            raise InputRefused(
                f"The server cut the answer off after {written} of {fields['max_tokens']} tokens. "
                "Raise its max_model_len."
            )
        if self._input_size is None:
            return generation
        return replace(generation, input_size=self._input_size.of_question(turns, answer["prompt_token_ids"]))

    def _generation(self, choice: Any, turns: Sequence[Turn]) -> Generation:
        generation = generation_of(choice)
        if choice["message"].get("reasoning") is None:  # no reasoning parser has taken the text apart
            has_begun = turns[-1].role == "assistant"
            is_open = turns[-1].text.rstrip().endswith("<think>") if has_begun else self._opens_reasoning
            text = choice["message"]["content"] or ""
            generation = replace(generation, text=text, starts_in_reasoning=is_open)
        # vLLM also lists the end token, which is no part of the text.
        logprobs = [pair for pair in generation.token_logprobs or () if pair[0] < len(generation.text)]
        return replace(generation, token_logprobs=logprobs or None)

    def score(self, item: Input) -> Score:
        """The likelihood of the text's own tokens at the start of the reply, or after a begun one."""
        turns, text, begun = turns_of(item), item.text or "", None
        self._special_tokens.check_scored(text)
        if turns[-1].role == "assistant":
            begun = turns.pop().text.rstrip(" ")
        elif not self._writes_a_reply_where_it_opens_one:
            raise UsageError(
                "This chat template writes a given reply otherwise than it opens a new one, as those of reasoning "
                "models do. So vLLM cannot give the likelihood of a text as the reply. Run the task with hf."
            )
        reply = _continued(begun, text)
        before, whole = self._tokens_with_reply(begun), self._tokens_with_reply(reply)
        count = len(whole) - len(before)
        if count < 1 or whole[: len(before)] != before:
            raise _unscorable(text)
        fields = {"max_tokens": 1, "temperature": 0, "prompt_logprobs": 0, "return_token_ids": True}
        answer = self._complete(turns, fields, reply)
        if answer["prompt_token_ids"][-count - 1 :] != whole[-count - 1 :]:
            raise _unscorable(text)
        pairs = zip(whole[-count:], answer["prompt_logprobs"][-count:], strict=True)
        total = sum(candidates[str(token)]["logprob"] for token, candidates in pairs)
        return Score(total if item.settings.get("likelihood") == "sum" else total / count)

    @cached_property
    def _writes_a_reply_where_it_opens_one(self) -> bool:
        """Some templates put an empty reasoning block first, whose tokens would be scored with the text's."""
        opening, replied = self._tokens_with_reply(None), self._tokens_with_reply("Yes")
        return replied[: len(opening)] == opening and self._text_of(replied[len(opening) :]).strip() == "Yes"

    def _complete(self, turns: Sequence[Turn], fields: dict[str, Any], reply: str | None = None) -> Any:
        self._special_tokens.check_turns(turns)
        framing = {"add_special_tokens": self._adds_special_tokens}
        image_key = next((image.key for image in question_images(turns)), None)
        return self._connection.ask(_COMPLETIONS, _conversation(turns, reply) | framing | fields, image_key)

    def _text_of(self, tokens: list[int]) -> str:
        return str(self._connection.ask("/detokenize", {"tokens": tokens})["prompt"])

    def _tokenize_with_reply(self, reply: str | None) -> list[int]:
        return self._connection.tokens(_conversation([_ANY_QUESTION], reply))


def _unscorable(text: str) -> InputRefused:
    return InputRefused(
        f"{excerpt(text)} has no tokens of its own after the prompt, so vLLM cannot score it."
    )


def _continued(begun: str | None, text: str) -> str:
    """A space parts a text from a begun reply, as in the examples."""
    if begun is None:
        return text
    return begun + text if begun[-1:].isspace() or text[:1].isspace() else f"{begun} {text}"


def _seed(seed: int, turns: Sequence[Turn]) -> int:
    """One for each request. With the run's seed itself, all rows would draw the same random numbers."""
    content = [part if isinstance(part, str) else part.key for turn in turns for part in turn.parts]
    return zlib.crc32(repr((seed, content)).encode())


def _conversation(turns: Sequence[Turn], reply: str | None = None) -> dict[str, object]:
    """The fields that carry the turns, and any reply after them. A last turn of the assistant is left open."""
    if reply is not None:
        turns = [*turns, Message("assistant", (reply,))]
    messages = [{"role": turn.role, "content": [*map(content_part, turn.parts)]} for turn in turns]
    return {"messages": messages, **(CONTINUE if turns[-1].role == "assistant" else {})}


def content_part(part: str | LoadedImage) -> Json:
    """A text or an image as a part of a message."""
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": part.preprocessed or data_url(part.image)}}
