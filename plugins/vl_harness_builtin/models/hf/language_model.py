"""Text-only language models, as a baseline that cannot see the image."""

import math
import sys
from collections.abc import Sequence

from vl_harness_builtin.models.hf.adapter import Adapter, likelihood, log_probabilities, padded
from vl_tasks.errors import UsageError
from vl_tasks.types import Input, Score

_STRIDE = 3


class LanguageModel(Adapter):
    """The adapter of causal language models."""

    auto_class = "AutoModelForCausalLM"
    processor_class = "AutoTokenizer"

    def score(self, batch: Sequence[Input]) -> list[Score]:
        """The likelihood of each text after its prompt."""
        as_in_paper = batch[0].settings.get("likelihood") == "valse_paper"
        room = getattr(self.network.config, "max_position_embeddings", None) or sys.maxsize
        contexts = [[] if as_in_paper else self._start() + self._ids(item.prompt or "") for item in batch]
        texts = [f" {item.text}" if item.prompt and not as_in_paper else item.text or "" for item in batch]
        rows = [context + self._ids(text) for context, text in zip(contexts, texts, strict=True)]
        if max(map(len, contexts)) >= room:
            raise UsageError(f"The prompt leaves no room for the text in the model's {room} positions.")
        ids, mask = padded([row[:room] for row in rows], 0, self.device)
        logits = self.network(input_ids=ids, attention_mask=mask).logits
        scores = []
        for item, context, row, own in zip(batch, contexts, rows, logits, strict=True):
            first, end = max(1, len(context)), min(len(row), room)
            values = log_probabilities(own[first - 1 : end - 1], row[first:end])
            value = valse_paper_score(values) if as_in_paper else likelihood(values, item)
            scores.append(Score(value, truncated=len(row) > room))
        return scores

    def _ids(self, text: str) -> list[int]:
        return self.tokenizer(
            text, add_special_tokens=False, split_special_tokens=True, verbose=False
        ).input_ids

    def _start(self) -> list[int]:
        """The start token, if there is one. Without it a model cannot score the text's first token."""
        for token in (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id):
            if token is not None:
                return [token]
        return []


def valse_paper_score(values: Sequence[float]) -> float:
    """Minus the log of the "perplexity" of VALSE's script, from the log-probabilities of tokens 2 to L.

    The script scores the last three tokens of every third prefix, and divides by one pass too few. With
    three tokens or fewer that is a division by zero; the lowest float stands for its infinite perplexity.
    """
    length = len(values) + 1
    ends = [min(step * _STRIDE, length) - 1 for step in range(1, math.ceil(length / _STRIDE) + 1)]
    if len(ends) < 2:
        return -sys.float_info.max
    windows = [values[max(0, end - _STRIDE) : end] for end in ends]
    return sum(sum(window) / len(window) for window in windows) / (len(windows) - 1)
