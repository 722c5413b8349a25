"""Text-only language models, as a baseline that cannot see the image, or as a grader."""

import math
import sys
from collections.abc import Sequence

import torch

from vl_harness_builtin.models.hf.adapter import Adapter, likelihood, log_probabilities, padded
from vl_tasks.errors import UsageError
from vl_tasks.types import Generation, Input, Score

_STRIDE = 3
_MAX_NEW_TOKENS = 256
_QUESTION_MARK = "\ue000"
# Their recurrent state takes in the padding before a prompt, whatever the mask says.
_READ_PADDING = ("recurrent_gemma", "rwkv", "xlstm")


class LanguageModel(Adapter):
    """The adapter of causal language models."""

    auto_class = "AutoModelForCausalLM"
    processor_class = "AutoTokenizer"

    def generate(self, batch: Sequence[Input]) -> list[Generation]:
        """The reply to each question, for a checkpoint with a chat template."""
        if batch[0].settings.get("do_sample"):
            return self.seeded_one_by_one(batch, self._generate)
        return self._generate(batch)

    def _generate(self, batch: Sequence[Input]) -> list[Generation]:
        config = self.decoding(batch[0].settings, _MAX_NEW_TOKENS, room=None)
        if config.eos_token_id is None:
            config.eos_token_id = self.tokenizer.eos_token_id
        end_tokens = torch.tensor(config.eos_token_id).flatten().tolist()
        rows = [self._question_ids(item.conversation[-1].text) for item in batch]
        sees_padding = (
            config.no_repeat_ngram_size
            or config.min_length
            or config.repetition_penalty not in (None, 1)
            or self.network.config.model_type in _READ_PADDING
        )
        if len(batch) > 1 and (sees_padding or not self._may_batch(rows, config.max_new_tokens)):
            return [answer for item in batch for answer in self._generate([item])]
        ids, mask = padded([row[::-1] for row in rows], end_tokens[0], self.device)
        with self._dropping_finished_rows(config, len(rows)):
            replies = self.generate_ids(config, input_ids=ids.flip(1), attention_mask=mask.flip(1))
        opens_reasoning = self._in_template(_QUESTION_MARK).rstrip().endswith("<think>")
        answers = []
        for reply in replies[:, ids.shape[1] :].tolist():
            end = next((position for position, token in enumerate(reply) if token in end_tokens), None)
            text = self.tokenizer.decode(reply[:end], clean_up_tokenization_spaces=False)
            answers.append(Generation(text, truncated=end is None, starts_in_reasoning=opens_reasoning))
        return answers

    def _may_batch(self, rows: Sequence[Sequence[int]], new_tokens: int = 0) -> bool:
        longest = max(map(len, rows)) + new_tokens
        return self.fast_paths.enabled and longest <= self._most_tokens_in_a_batched_row

    def _in_template(self, question: str) -> str:
        turns = [{"role": "user", "content": question}]
        return self.tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)

    def _question_ids(self, question: str) -> list[int]:
        """The tokens of the turn. A special token that the question spells out stays text."""

        def as_markup(text: str) -> list[int]:
            return self.tokenizer(text, add_special_tokens=False, verbose=False).input_ids

        if as_markup(question) == self._ids(question):
            return as_markup(self._in_template(question))
        before, _, after = self._in_template(_QUESTION_MARK).partition(_QUESTION_MARK)
        return as_markup(before) + self._ids(question) + as_markup(after)

    def score(self, batch: Sequence[Input]) -> list[Score]:
        """The likelihood of each text after its prompt."""
        as_in_paper = batch[0].settings.get("likelihood") == "valse_paper"
        room = getattr(self.network.config, "max_position_embeddings", None) or sys.maxsize
        contexts = [[] if as_in_paper else self._start() + self._ids(item.prompt or "") for item in batch]
        texts = [f" {item.text}" if item.prompt and not as_in_paper else item.text or "" for item in batch]
        rows = [context + self._ids(text) for context, text in zip(contexts, texts, strict=True)]
        if max(map(len, contexts)) >= room:
            raise UsageError(f"The prompt leaves no room for the text in the model's {room} positions.")
        if len(batch) > 1 and not self._may_batch(rows):
            return [score for item in batch for score in self.score([item])]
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
