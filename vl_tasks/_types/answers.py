"""What a model answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from vl_tasks._types import reasoning
from vl_tasks._types.regions import Parsed


@dataclass(frozen=True)
class Generation:
    """An answer of `generate`. A plain string will do where the other fields do not matter."""

    text: str
    truncated: bool = field(default=False, kw_only=True)
    """The token limit ended the answer."""
    input_size: tuple[int, int] | None = field(default=None, kw_only=True)
    """Width and height of the image as the model saw it, if its coordinates refer to that."""
    token_logprobs: Sequence[tuple[int, float]] | None = field(default=None, kw_only=True)
    """Where each token starts in `text`, and its log-probability. Wanted if `settings["token_logprobs"]`."""
    starts_in_reasoning: bool = field(default=False, kw_only=True)
    """The prompt ended in an open `<think>`, so `text` is reasoning until it closes that."""

    @property
    def is_all_reasoning(self) -> bool:
        """Whether it starts inside reasoning that it never closes."""
        return self.starts_in_reasoning and not reasoning.closes_reasoning(self.text)

    @property
    def tagged_text(self) -> str:
        """The text, with an opening tag if it is all reasoning, so that it shows that on its own."""
        return reasoning.OPENING + self.text if self.is_all_reasoning else self.text


@dataclass(frozen=True)
class Score:
    """An answer of `score`: higher is a better match. A plain number will do."""

    value: float
    match_probability: float | None = field(default=None, kw_only=True)
    truncated: bool = field(default=False, kw_only=True)
    """The text was cut to fit the model."""


@dataclass(frozen=True)
class Embedding:
    """An answer of `embed`. A plain vector will do; it need not be normalised."""

    vector: Any
    truncated: bool = field(default=False, kw_only=True)
    """The text was cut to fit the model."""

    def cosine(self, other: Embedding) -> float:
        """The cosine of the two vectors, computed in float64."""
        a, b = self.vector.astype("float64"), other.vector.astype("float64")
        return float(a @ b / ((a @ a) * (b @ b)) ** 0.5)


Output = Generation | Score | Embedding | Parsed
"""A checked answer, as the engine stores it and sends it to a kind."""
