"""Turns a chat completion into a `Generation`."""

import codecs
from collections.abc import Mapping, Sequence
from typing import TypedDict

from vl_tasks.types import Generation


class _Token(TypedDict):
    token: str
    logprob: float
    bytes: list[int] | None


class _Choice(TypedDict):
    message: Mapping[str, str | None]
    finish_reason: str | None
    logprobs: Mapping[str, list[_Token] | None] | None


ALL_REASONING = Generation("", truncated=True, starts_in_reasoning=True)
"""The answer of a model that reasons unseen, and used up the token limit on it."""


def generation_of(choice: _Choice) -> Generation:
    """The text of one choice of a completion, after any reasoning in `<think>` tags.

    Raises `LookupError`, `TypeError` or `AttributeError` if `choice` is not of the API's form.
    """
    message, is_truncated = choice["message"], choice.get("finish_reason") == "length"
    content = message.get("content") or ""  # none after a refusal, which then counts as unparsed
    # vLLM uses the first name. Its older releases, SGLang and DeepSeek use the second.
    reasoning = message.get("reasoning") or message.get("reasoning_content")
    reasoning = reasoning if isinstance(reasoning, str) else ""
    if is_truncated and not content.strip() and not message.get("refusal"):
        return Generation(reasoning, truncated=True, starts_in_reasoning=True)
    preamble = f"<think>{reasoning}</think>" if reasoning else ""
    tokens = (choice.get("logprobs") or {}).get("content")
    logprobs = _token_logprobs(content, tokens, len(preamble)) if tokens else None
    return Generation(preamble + content, truncated=is_truncated, token_logprobs=logprobs)


def _token_logprobs(content: str, tokens: Sequence[_Token], offset: int) -> list[tuple[int, float]] | None:
    """Where each token of the content starts in the text, and its log-probability.

    It is `None` if the tokens do not spell the content, as when a server leaves special tokens out of it.
    The content starts at `offset` in the text. If reasoning stands before it, the tokens may spell that too.
    """
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    spelt, logprobs = "", []
    for token in tokens:
        logprobs.append((len(spelt), token["logprob"]))
        spelt += decoder.decode(bytes(token.get("bytes") or token["token"].encode()))
    spelt += decoder.decode(b"", final=True)
    start = spelt.rfind(content) if offset else spelt.find(content, 0, len(content))
    if start < 0:
        return None
    return [(position - start + offset, logprob) for position, logprob in logprobs if position >= start]
