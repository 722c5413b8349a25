"""A chat model's prompts, each as its processor prepares it alone, and their padding into a batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from vl_harness_builtin.models.hf.chat_features import Features
from vl_harness_builtin.models.hf.chat_turns import Turn

PER_TOKEN = (
    "input_ids",
    "attention_mask",
    "token_type_ids",
    "mm_token_type_ids",
    "image_embeds_position_mask",
)
"""The outputs of processors that have a value for each token."""


@dataclass
class Row:
    """One conversation, ready for the network."""

    turns: Sequence[Turn]
    prompt: str
    """As the chat template wrote it."""
    tokens: dict[str, list[int]]
    vision: dict[str, torch.Tensor]
    """The processor's other outputs. Beside `features`, only the grids."""
    features: Sequence[Features] | None = None
    """Of each image and video, in order. With `None` the row goes through the network alone, with its pixels."""

    def __len__(self) -> int:
        return len(self.tokens["input_ids"])


def padded_tokens(
    rows: Sequence[Row], device: torch.device, on_the_left: bool, spans: Sequence[slice] | None = None
) -> dict[str, torch.Tensor]:
    """The rows' tokens, or a span of each, as a batch. Padding is ours, since processors differ in it."""
    inputs = {}
    for name in rows[0].tokens:
        lines = [row.tokens[name] for row in rows]
        if spans:
            lines = [line[span] for line, span in zip(lines, spans, strict=True)]
        width, padded = max(map(len, lines)), []
        for row, line in zip(rows, lines, strict=True):
            # A token that the row has anyway, so that a repetition penalty is the same with padding.
            filler = row.tokens[name][-1] if name == "input_ids" else 0
            padding = [filler] * (width - len(line))
            padded.append(padding + line if on_the_left else line + padding)
        inputs[name] = torch.tensor(padded, device=device, dtype=torch.long)
    return inputs
