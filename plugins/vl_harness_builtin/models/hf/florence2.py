"""Florence-2 through transformers' native classes."""

import copy
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import torch
import transformers
from transformers import PreTrainedModel, ProcessorMixin
from transformers.modeling_outputs import BaseModelOutput

from vl_harness_builtin.models.hf import florence2_layout
from vl_harness_builtin.models.hf.adapter import Adapter, likelihood, log_probabilities, padded, token_offsets
from vl_harness_builtin.models.hf.beam_attention import shared_cross_attention
from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_harness_builtin.models.hf.finished_rows import OnDrop
from vl_harness_builtin.models.hf.florence2_prompts import florence2_sentence
from vl_harness_builtin.models.hf.processors import ProcessorParts
from vl_tasks.types import Generation, Input, Score

_MAX_NEW_TOKENS = 1024  # as on the model card
_ENCODER = "encoding an image once for all its prompts"
_BEAMS = "letting beams share their prompt"


@dataclass
class _Prompts:
    """A batch's images and prompts as the network takes them: encoded already, or as ids and pixels."""

    tensors: dict[str, torch.Tensor]
    is_cut: list[bool]

    def arguments(self, rows: Sequence[int] | slice = slice(None)) -> dict[str, torch.Tensor]:
        chosen = {name: tensor[rows] for name, tensor in self.tensors.items()}
        if "encoder_outputs" in chosen:
            chosen["encoder_outputs"] = BaseModelOutput(chosen["encoder_outputs"])
        return chosen


class Florence2(Adapter):
    """The adapter of Florence-2, in its native layout or in Microsoft's."""

    auto_class = "AutoModelForImageTextToText"
    preprocess = Adapter.pixels

    def __init__(self, network: PreTrainedModel, processor: ProcessorMixin) -> None:
        super().__init__(network, processor)
        # Microsoft's tokenizer files lack the location tokens, which its processor adds as it loads.
        if florence2_layout.lacks_added_tokens(self.tokenizer, network.config.text_config.vocab_size):
            self.tokenizer = copy.deepcopy(self.tokenizer)
            self.tokenizer.add_tokens(florence2_layout.ADDED_TOKENS, special_tokens=True)

    @classmethod
    def load_processor(cls, checkpoint: Checkpoint, location: str, **source: object) -> ProcessorMixin:
        """The processor in parts: transformers' class demands an image token, which Microsoft's files lack."""
        return ProcessorParts.load(
            location, transformers.BartConfig(), **source | {"trust_remote_code": False}
        )

    @classmethod
    def load_network(cls, checkpoint: Checkpoint, **options: object) -> PreTrainedModel:
        if florence2_layout.is_microsoft_layout(checkpoint.config):
            return florence2_layout.load_converted(checkpoint, options)
        return super().load_network(checkpoint, **options)

    @staticmethod
    def peft_name(network: PreTrainedModel, name: str) -> str:
        return florence2_layout.native_name(name)

    @property
    def _positions(self) -> int:
        return self.network.config.text_config.max_position_embeddings

    def _reuses_encoder(self) -> bool:
        return self.fast_paths.allows(_ENCODER, needs=[(self.network.forward, "encoder_outputs")])

    def _parts(self, batch: Sequence[Input]) -> list[Sequence[Input]]:
        """The stock path takes one item at a time, as the model card does."""
        return [batch] if self._reuses_encoder() else [[item] for item in batch]

    def generate(self, batch: Sequence[Input]) -> list[Generation]:
        """The answer to each prompt, with its special tokens."""
        if batch[0].settings.get("do_sample"):
            return self.seeded_one_by_one(batch, self._generate)
        return [answer for part in self._parts(batch) for answer in self._generate(part)]

    def _generate(self, batch: Sequence[Input]) -> list[Generation]:
        prompts = self._prompts(batch)
        config = self.decoding(batch[0].settings, _MAX_NEW_TOKENS, room=self._positions)
        with self._shared_beams(prompts) as keep, self._dropping_finished_rows(config, len(batch), keep):
            sequences = self.generate_ids(config, **prompts.arguments())
        answers = []
        for row, ids in enumerate(sequences.tolist()):
            end = self.tokenizer.eos_token_id
            ids = ids[: ids.index(end, 1) + 1] if end in ids[1:] else ids
            # Location tokens are special tokens. A cut-off answer also ends in </s>, so only length tells.
            text = self.tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False)
            wanted = batch[0].settings.get("token_logprobs")
            logprobs = self._token_logprobs(ids, prompts.arguments([row])) if wanted else None
            truncated = prompts.is_cut[row] or len(ids) > config.max_new_tokens
            answers.append(Generation(text, truncated=truncated, token_logprobs=logprobs))
        return answers

    def _shared_beams(self, prompts: _Prompts) -> AbstractContextManager[OnDrop | None]:
        if "encoder_outputs" not in prompts.tensors or not self.fast_paths.allows(_BEAMS):
            return nullcontext()
        return shared_cross_attention(
            self.network.model.language_model.decoder,
            prompts.tensors["encoder_outputs"],
            prompts.tensors["attention_mask"],
        )

    def _token_logprobs(self, ids: list[int], prompt: dict[str, torch.Tensor]) -> list[tuple[int, float]]:
        """From one more pass over the answer: keeping every step's scores for every beam would take gigabytes."""
        decoder_ids = torch.tensor([ids[:-1]], device=prompt["attention_mask"].device)
        logits = self.network(**prompt, decoder_input_ids=decoder_ids, use_cache=False).logits
        return list(
            zip(token_offsets(self.tokenizer, ids)[1:], log_probabilities(logits[0], ids[1:]), strict=True)
        )

    def score(self, batch: Sequence[Input]) -> list[Score]:
        """The likelihood of the text and its end token, as the answer to the prompt."""
        return [score for part in self._parts(batch) for score in self._score(part)]

    def _score(self, batch: Sequence[Input]) -> list[Score]:
        contexts = {(item.image_key, item.prompt): item for item in batch}
        prompts = self._prompts(list(contexts.values()))
        rows = [list(contexts).index((item.image_key, item.prompt)) for item in batch]
        labels, cut_texts = self._tokenize(
            [item.text or "" for item in batch], self._positions, as_plain=True
        )
        start = self.network.config.text_config.decoder_start_token_id
        decoder_ids, _ = padded(
            [[start, *ids[:-1]] for ids in labels],
            self.tokenizer.pad_token_id,
            prompts.tensors["attention_mask"].device,
        )
        logits = self.network(
            **prompts.arguments(rows), decoder_input_ids=decoder_ids, use_cache=False
        ).logits
        return [
            # From position 1: generation forces the leading <s>, so it says nothing about the text.
            Score(
                likelihood(log_probabilities(own[1 : len(ids)], ids[1:]), item),
                truncated=cut or prompts.is_cut[row],
            )
            for item, ids, own, cut, row in zip(batch, labels, logits, cut_texts, rows, strict=True)
        ]

    def _prompts(self, batch: Sequence[Input]) -> _Prompts:
        """Padding must be on the right: positions are absolute."""
        sentences = [florence2_sentence(item.prompt or "", self.task_tokens) for item in batch]
        if self._reuses_encoder():
            return self._encoded(batch, sentences)
        slots = [self.network.config.image_token_id] * self.image_processor.image_seq_length
        prompts, is_cut = self._tokenize(sentences, self._positions - len(slots))
        ids, mask = padded([slots + each for each in prompts], self.tokenizer.pad_token_id, self.device)
        pixels = self.pixel_batch(batch)["pixel_values"]
        return _Prompts({"input_ids": ids, "attention_mask": mask, "pixel_values": pixels}, is_cut)

    def _encoded(self, batch: Sequence[Input], sentences: list[str]) -> _Prompts:
        def encode_images(positions: list[int]) -> torch.Tensor:
            # On a CPU the activations of several 768-pixel images overflow its caches, and run slower.
            parts = [[each] for each in positions] if self.device.type == "cpu" else [positions]
            pixels = (self.pixel_batch([batch[each] for each in part])["pixel_values"] for part in parts)
            return torch.cat([self.network.get_image_features(each).pooler_output for each in pixels])

        features = torch.stack(self.once_per_image(batch, encode_images))
        prompts, is_cut = self._tokenize(sentences, self._positions - features.shape[1])
        ids, mask = padded(prompts, self.tokenizer.pad_token_id, features.device)
        embeddings = torch.cat(
            [features, self.network.get_input_embeddings()(ids).to(features.device)], dim=1
        )
        mask = torch.cat([mask.new_ones(features.shape[:2]), mask], dim=1)
        states = self.network.get_encoder()(inputs_embeds=embeddings, attention_mask=mask)[0]
        return _Prompts({"encoder_outputs": states, "attention_mask": mask}, is_cut)

    def _tokenize(
        self, texts: list[str], room: int, as_plain: bool = False
    ) -> tuple[list[list[int]], list[bool]]:
        tokenizer = self.tokenizer
        encoded = tokenizer(
            texts, add_special_tokens=False, split_special_tokens=as_plain, verbose=False
        ).input_ids
        framed = [[tokenizer.bos_token_id, *ids[: room - 2], tokenizer.eos_token_id] for ids in encoded]
        return framed, [len(ids) > room - 2 for ids in encoded]
