"""Image-text-to-text models: generation, and the likelihood of a text as the answer."""

import copy
import inspect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch

from vl_harness_builtin.models.hf import chat_features
from vl_harness_builtin.models.hf.adapter import Adapter, likelihood, log_probabilities, token_offsets
from vl_harness_builtin.models.hf.chat_prefix import with_cached_prefixes
from vl_harness_builtin.models.hf.chat_rows import LastImageMemo, Row, padded_tokens
from vl_tasks.errors import UsageError
from vl_tasks.types import Generation, Input, Score

_MAX_NEW_TOKENS = 256
_PER_TOKEN = (
    "input_ids",
    "attention_mask",
    "token_type_ids",
    "mm_token_type_ids",
    "image_embeds_position_mask",
)
_ANSWER_MARK = "\ue000"
_IMAGE_MEMO = "preparing an image once for all its prompts"
_FEATURES = "encoding an image once for all its prompts"
_PREFIXES = "running the start that prompts share once"


class Chat(Adapter):
    auto_class = "AutoModelForImageTextToText"

    @cached_property
    def _remembering_processor(self) -> Any:
        """A copy of the processor that prepares an image once for all its prompts."""
        processor = copy.copy(self.processor)
        processor.image_processor = copy.copy(self.processor.image_processor)
        processor.image_processor.preprocess = LastImageMemo(
            lambda *images, **options: self.processor.image_processor.preprocess(*images, **options)
        )
        return processor

    def _reuses_features(self) -> bool:
        """Whether an image goes through the vision tower once, and prompts through the rest in batches."""
        if self._type not in chat_features.BATCHED_TYPES:
            return False
        argument = chat_features.feature_argument(self.network)
        return self.fast_paths.allows(_FEATURES, needs=[(self.network.forward, argument)])

    def _with_cached_prefixes(
        self, rows: Sequence[Row], features: Sequence[Any], ends: Sequence[int], on_the_left: bool
    ) -> dict[str, Any] | None:
        if features[0] is None:
            return None
        needs = [(self.network.forward, "cache"), (self.network.base_model.forward, "cache")]
        if not self.fast_paths.allows(_PREFIXES, needs):
            return None
        return with_cached_prefixes(self.network, self.device, rows, features, ends, on_the_left)

    @property
    def _type(self) -> str:
        return self.network.config.model_type

    def generate(self, batch: Sequence[Input]) -> list[Generation]:
        if batch[0].settings.get("do_sample"):
            return self.seeded_one_by_one(batch, self._generate)
        return self._generate(batch)

    def _generate(self, batch: Sequence[Input]) -> list[Generation]:
        config = self.decoding(batch[0].settings, _MAX_NEW_TOKENS, room=None)
        if config.eos_token_id is None:
            config.eos_token_id = self.tokenizer.eos_token_id
        ends = torch.tensor(config.eos_token_id).flatten().tolist()
        rows = [self._prepare(item) for item in batch]
        features = self._features(rows)
        # These rules would see the padding, and Kosmos-2 miscounts positions after it.
        may_pad = not (config.no_repeat_ngram_size or config.min_length or self._type == "kosmos-2")
        answers: dict[int, Generation] = {}
        for part in self._parts(rows, may_pad):
            own = [rows[i] for i in part], [features[i] for i in part]
            inputs = None
            if may_pad and (config.num_beams or 1) == 1 and config.use_cache is not False:
                ends_at = [len(rows[i]) for i in part]
                inputs = self._with_cached_prefixes(*own, ends_at, on_the_left=True)
            inputs = inputs or self._collate(*own, on_the_left=True)
            continuations = self.generate_ids(config, **inputs)[:, inputs["input_ids"].shape[1] :]
            for index, ids in zip(part, continuations.tolist(), strict=True):
                end = next((position for position, token in enumerate(ids) if token in ends), None)
                # Special tokens stay: several models write their boxes with them.
                text = self.tokenizer.decode(
                    ids[:end], skip_special_tokens=False, clean_up_tokenization_spaces=False
                )
                logprobs = None
                if batch[0].settings.get("token_logprobs") and ids[:end]:
                    [values] = self._answer_logprobs([rows[index]], [features[index]], [ids[:end]])
                    logprobs = list(zip(token_offsets(self.tokenizer, ids[:end]), values, strict=True))
                answers[index] = Generation(
                    text,
                    truncated=end is None,
                    input_size=self._input_size(rows[index]),
                    token_logprobs=logprobs,
                    starts_in_reasoning=rows[index].prompt.rstrip().endswith("<think>"),
                )
        return [answers[index] for index in range(len(batch))]

    def score(self, batch: Sequence[Input]) -> list[Score]:
        """The likelihood of the text's own tokens, at the start of the answer to the prompt."""
        rows = [self._prepare(item) for item in batch]
        logprobs = self._answer_logprobs(rows, self._features(rows), [self._answer_ids(row) for row in rows])
        return [Score(likelihood(values, item)) for values, item in zip(logprobs, batch, strict=True)]

    def _answer_logprobs(
        self, prompts: Sequence[Row], features: Sequence[Any], answers: Sequence[list[int]]
    ) -> list[list[float]]:
        rows = [self._continued(*pair) for pair in zip(prompts, answers, strict=True)]
        logprobs: dict[int, list[float]] = {}
        for part in self._parts(rows, may_pad=True):
            own, ends = (
                ([rows[i] for i in part], [features[i] for i in part]),
                [len(prompts[i]) for i in part],
            )
            inputs = self._with_cached_prefixes(*own, ends, on_the_left=False)
            inputs = inputs or self._collate(*own, on_the_left=False)
            mask, width = inputs["attention_mask"], inputs["input_ids"].shape[1]
            # The column of each prompt's last token, whose logits are those of the answer's first.
            starts = [int(line.nonzero()[end - 1]) for line, end in zip(mask, ends, strict=True)]
            cached = inputs["cache"].get_seq_length() if "cache" in inputs else 0
            for name in inputs.keys() & {*_PER_TOKEN, "position_ids"} - {"attention_mask"}:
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
        more = {
            name: ids if name == "input_ids" else [fillers.get(name, 0)] * len(ids) for name in row.tokens
        }
        return replace(row, tokens={name: values + more[name] for name, values in row.tokens.items()})

    def _conversation(self, item: Input, answer: str | None = None) -> str:
        question = item.prompt or ""
        if self._type == "paligemma":
            return f"<image>{question}{answer or ''}"
        if self._type == "kosmos-2":
            return f"{question} {answer}" if answer else question
        if not getattr(self.processor, "chat_template", None):
            raise UsageError(
                f"This {self._type} checkpoint has no chat template, so its prompt format is unknown."
            )
        turns = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
        turns += [{"role": "assistant", "content": [{"type": "text", "text": answer}]}] if answer else []
        return self.processor.apply_chat_template(turns, add_generation_prompt=not answer, tokenize=False)

    def _prepare(self, item: Input) -> Row:
        self._refuse_placeholders(item.prompt or "")
        return self._row(item, self._conversation(item), {"images": [item.image]})

    def _refuse_placeholders(self, text: str) -> None:
        for name in ("image_token", "video_token"):
            if (placeholder := str(getattr(self.processor, name, "") or "")) and placeholder in text:
                raise UsageError(f"Remove {placeholder} from {text!r}: the image or video is placed for you.")

    def _row(self, item: Input, prompt: str, media: Mapping[str, Any]) -> Row:
        start = self.tokenizer.bos_token
        options = {"add_special_tokens": False} if start and prompt.startswith(start) else {}
        processor = self.processor
        # Only these processors are known to ask once for each prompt.
        if self._type in chat_features.BATCHED_TYPES and self.fast_paths.allows(_IMAGE_MEMO):
            processor = self._remembering_processor
            processor.image_processor.preprocess.key = item.image_key if item.image is not None else None
        inputs = dict(processor(text=[prompt], return_tensors="pt", **media, **options))
        inputs.pop("labels", None)
        tokens = {name: inputs.pop(name)[0].tolist() for name in _PER_TOKEN if name in inputs}
        return Row(item, prompt, tokens, self.on_device(inputs))

    def _answer_ids(self, row: Row) -> list[int]:
        """The text's tokens as they fall after the prompt, with any space that the template puts first."""
        before = self._conversation(row.item, _ANSWER_MARK).rpartition(_ANSWER_MARK)[0]
        lead = before.removeprefix(row.prompt)
        text = ("" if lead.strip() else lead) + (row.item.text or "")
        # Some tokenizers add a space at the start of a string, so the text goes after a throwaway line.
        alone, anchor, joined = self.tokenizer(
            [text, "a\n", f"a\n{text}"], add_special_tokens=False, split_special_tokens=True
        ).input_ids
        return joined[len(anchor) :] if joined[: len(anchor)] == anchor else alone

    def _features(self, rows: Sequence[Row]) -> list[Any]:
        if not self._reuses_features():
            return [None] * len(rows)
        return self.once_per_image(
            [row.item for row in rows],
            lambda positions: [chat_features.encode(self.network, rows[i].vision) for i in positions],
        )

    def _parts(self, rows: Sequence[Row], may_pad: bool) -> list[list[int]]:
        """The positions of the rows that may go through the model together."""
        if not self._reuses_features():
            return [[index] for index in range(len(rows))]
        parts = defaultdict(list)
        for index, row in enumerate(rows):
            parts[0 if may_pad else len(row)].append(index)
        return list(parts.values())

    def _collate(self, rows: Sequence[Row], features: Sequence[Any], on_the_left: bool) -> dict[str, Any]:
        inputs = padded_tokens(rows, self.device, on_the_left)
        if features[0] is None:
            return inputs | rows[0].vision
        return inputs | chat_features.merge(self.network, features, [row.vision for row in rows])

    def _input_size(self, row: Row) -> tuple[int, int] | None:
        if "image_grid_thw" not in row.vision:
            return None
        _, down, across = row.vision["image_grid_thw"][0].tolist()
        patch = self.processor.image_processor.patch_size
        return across * patch, down * patch
