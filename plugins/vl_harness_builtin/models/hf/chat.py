"""Image-text-to-text models: generation, and the likelihood of a text as the answer."""

import inspect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import torch

from vl_harness_builtin.models.hf.adapter import likelihood, log_probabilities, token_offsets
from vl_harness_builtin.models.hf.chat_prefix import with_cached_prefixes
from vl_harness_builtin.models.hf.chat_prompts import ChatPrompts
from vl_harness_builtin.models.hf.chat_rows import PER_TOKEN, Row
from vl_harness_builtin.models.hf.chat_turns import (
    before_question,
    media_in,
    ready_for_text,
    turns_of,
    with_reply,
)
from vl_tasks.types import Generation, Input, LoadedImage, Score, Settings

_MAX_NEW_TOKENS = 256
_ANSWER_MARK = "\ue000"
_PREFIXES = "running the start that prompts share once"


class Chat(ChatPrompts):
    """The adapter of image-text-to-text models, which answers and scores conversations."""

    def generate(self, batch: Sequence[Input]) -> list[Generation]:
        """The reply to each conversation; of a begun reply, only what the model adds."""
        if batch[0].settings.get("do_sample"):
            return self.seeded_one_by_one(batch, self._generate)
        return self._generate(batch)

    def _generate(self, batch: Sequence[Input]) -> list[Generation]:
        settings = batch[0].settings
        config = self.decoding(settings, _MAX_NEW_TOKENS, room=None)
        if config.eos_token_id is None:
            config.eos_token_id = self.tokenizer.eos_token_id
        end_tokens = torch.tensor(config.eos_token_id).flatten().tolist()
        rows = self._rows([turns_of(item) for item in batch])
        # These rules would see the padding, and Kosmos-2 miscounts positions after it.
        may_pad = not (config.no_repeat_ngram_size or config.min_length or self._type == "kosmos-2")
        may_share = may_pad and (config.num_beams or 1) == 1 and config.use_cache is not False
        answers: dict[int, Generation] = {}
        for part in _parts(rows, may_pad, self._most_tokens_in_a_batched_row - config.max_new_tokens):
            own = [rows[index] for index in part]
            inputs = (
                self._with_cached_prefixes(own, [*map(len, own)], on_the_left=True) if may_share else None
            )
            inputs = inputs or self._collate(own, on_the_left=True)
            with self._dropping_finished_rows(config, len(own)):
                continuations = self.generate_ids(config, **inputs)[:, inputs["input_ids"].shape[1] :]
            for index, ids in zip(part, continuations.tolist(), strict=True):
                answers[index] = self._generation(rows[index], ids, end_tokens, settings)
        return [answers[index] for index in range(len(batch))]

    def _generation(self, row: Row, ids: list[int], end_tokens: list[int], settings: Settings) -> Generation:
        end = next((position for position, token in enumerate(ids) if token in end_tokens), None)
        ids, logprobs = ids[:end], None
        if settings.get("token_logprobs") and ids:
            [values] = self._answer_logprobs([row], [ids])
            logprobs = list(zip(token_offsets(self.tokenizer, ids), values, strict=True))
        return Generation(
            # Special tokens stay: several models write their boxes with them.
            self.tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False),
            truncated=end is None,
            input_size=self._input_size(row),
            token_logprobs=logprobs,
            starts_in_reasoning=row.prompt.rstrip().endswith("<think>"),
        )

    def score(self, batch: Sequence[Input]) -> list[Score]:
        """The likelihood of the text's own tokens at the start of the reply, or after a begun one."""
        rows = self._rows([ready_for_text(turns_of(item)) for item in batch])
        answers = [self._answer_ids(row, item.text or "") for row, item in zip(rows, batch, strict=True)]
        logprobs = self._answer_logprobs(rows, answers)
        return [Score(likelihood(values, item)) for values, item in zip(logprobs, batch, strict=True)]

    def _answer_logprobs(self, prompts: Sequence[Row], answers: Sequence[list[int]]) -> list[list[float]]:
        rows = [self._continued(*pair) for pair in zip(prompts, answers, strict=True)]
        logprobs: dict[int, list[float]] = {}
        for part in _parts(rows, may_pad=True, most_tokens=self._most_tokens_in_a_batched_row):
            own, ends = [rows[index] for index in part], [len(prompts[index]) for index in part]
            inputs = self._with_cached_prefixes(own, ends, on_the_left=False)
            inputs = inputs or self._collate(own, on_the_left=False)
            mask, width = inputs["attention_mask"], inputs["input_ids"].shape[1]
            # The column of each prompt's last token, whose logits are those of the answer's first.
            starts = [int(line.nonzero()[end - 1]) for line, end in zip(mask, ends, strict=True)]
            cached = inputs["cache"].get_seq_length() if "cache" in inputs else 0
            for name in (*PER_TOKEN, "position_ids"):
                if name in inputs and name != "attention_mask":
                    inputs[name] = inputs[name][..., cached:]
            if "logits_to_keep" in inspect.signature(self.network.forward).parameters:
                inputs["logits_to_keep"] = width - min(starts)
            logits = self.network(**inputs, use_cache=bool(cached)).logits
            for index, start, line in zip(part, starts, logits, strict=True):
                first = start - (width - len(line))
                logprobs[index] = log_probabilities(line[first : first + len(answers[index])], answers[index])
        return [logprobs[index] for index in range(len(rows))]

    def _continued(self, row: Row, ids: list[int]) -> Row:
        # PaliGemma attends in both directions wherever the type is 0, and so would see the answer.
        fillers = {"attention_mask": 1, "token_type_ids": int(self._type == "paligemma")}
        tokens = {name: values + [fillers.get(name, 0)] * len(ids) for name, values in row.tokens.items()}
        return replace(row, tokens=tokens | {"input_ids": row.tokens["input_ids"] + ids})

    def _answer_ids(self, row: Row, text: str) -> list[int]:
        """The text's tokens as they fall after the prompt, with any space that comes first."""
        is_spaced_already = row.turns[-1].role == "assistant" and text[:1].isspace()
        if not is_spaced_already:
            text = self._space_before_answer(row) + text
        # Some tokenizers add a space at the start of a string, so the text goes after a throwaway line.
        alone, anchor, joined = self.tokenizer(
            [text, "a\n", f"a\n{text}"], add_special_tokens=False, split_special_tokens=True
        ).input_ids
        return joined[len(anchor) :] if joined[: len(anchor)] == anchor else alone

    def _space_before_answer(self, row: Row) -> str:
        try:
            answered = self.prompt_text(with_reply(row.turns, _ANSWER_MARK))
        except ValueError:  # the template writes no replies
            return ""
        between = answered.rpartition(_ANSWER_MARK)[0].removeprefix(row.prompt)
        return "" if between.strip() else between

    def _with_cached_prefixes(
        self, rows: Sequence[Row], ends: Sequence[int], on_the_left: bool
    ) -> dict[str, torch.Tensor] | None:
        needs = [(self.network.forward, "cache"), (self.network.base_model.forward, "cache")]
        if rows[0].features is None or not self.fast_paths.allows(_PREFIXES, needs):
            return None
        return with_cached_prefixes(self.network, self.device, rows, ends, on_the_left)

    def _input_size(self, row: Row) -> tuple[int, int] | None:
        """The size to which the question's first image was resized, for a model that writes pixels of that."""
        examples = media_in(before_question(row.turns))
        grids = row.vision.get("image_grid_thw", ())[
            sum(isinstance(each, LoadedImage) for each in examples) :
        ]
        if len(grids) == 0:
            return None
        _, down, across = grids[0].tolist()
        patch = self.processor.image_processor.patch_size
        return across * patch, down * patch


def _parts(rows: Sequence[Row], may_pad: bool, most_tokens: int) -> list[list[int]]:
    """The positions of the rows that may go through the model together."""
    alone, by_length = [], defaultdict(list)
    for index, row in enumerate(rows):
        if row.features is None or len(row) > most_tokens:
            alone.append([index])
        else:
            by_length[0 if may_pad else len(row)].append(index)
    return [*alone, *by_length.values()]
