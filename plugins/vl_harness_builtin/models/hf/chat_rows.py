"""A chat model's prompts, each as its processor prepares it alone, and their padding into a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch

from vl_tasks.types import Input


@dataclass
class Row:
    item: Input
    prompt: str
    tokens: dict[str, list[int]]
    vision: dict[str, Any]

    def __len__(self) -> int:
        return len(self.tokens["input_ids"])

    def __getitem__(self, span: slice) -> Self:
        return replace(self, tokens={name: values[span] for name, values in self.tokens.items()})


def padded_tokens(rows: Sequence[Row], device: Any, on_the_left: bool) -> dict[str, Any]:
    """Padding is ours, since processors differ in it."""
    width, inputs = max(map(len, rows)), {}
    for name in rows[0].tokens:
        lines = []
        for row in rows:
            # A token that the row has anyway, so that a repetition penalty is the same with padding.
            padding = [row.tokens[name][-1] if name == "input_ids" else 0] * (width - len(row))
            lines.append(padding + row.tokens[name] if on_the_left else row.tokens[name] + padding)
        inputs[name] = torch.tensor(lines, device=device)
    return inputs


class LastImageMemo:
    """Stands in for an image processor's `preprocess`, so that the prompts of one image share that work."""

    def __init__(self, preprocess: Any) -> None:
        self._preprocess = preprocess
        self.key: str | None = None
        """Of the image that the next call is about."""
        self._last: tuple[str | None, Mapping[str, Any], Any] = (None, {}, None)

    def __call__(self, *images: Any, **options: Any) -> Any:
        settings = {name: value for name, value in options.items() if name != "images"}
        if self.key is None or self._last[:2] != (self.key, settings):
            self._last = self.key, settings, self._preprocess(*images, **options)
        return type(self._last[2])(dict(self._last[2]))  # a copy, since processors take entries out of it
