"""Florence-2 through transformers' native classes."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutput

from vl_harness_builtin.hf.adapter import Adapter, likelihood, log_probabilities, padded, token_offsets
from vl_harness_builtin.hf.beam_attention import shared_cross_attention
from vl_harness_builtin.hf.families import florence2_sentence
from vl_tasks import Generation, Input, Score

_MAX_NEW_TOKENS = 1024  # as on the model card


class Florence2(Adapter):
    auto_class = "AutoModelForImageTextToText"
    preprocess = Adapter.pixels

    @property
    def _positions(self) -> int:
        return self.network.config.text_config.max_position_embeddings

    def generate(self, batch: Sequence[Input]) -> list[Generation]:
        if batch[0].settings.get("do_sample"):
            return self.seeded_one_by_one(batch, self._generate)
        return self._generate(batch)

    def _generate(self, batch: Sequence[Input]) -> list[Generation]:
        states, mask, cut_prompts = self._encode(batch)
        config = self.decoding(batch[0].settings, _MAX_NEW_TOKENS, room=self._positions)
        with shared_cross_attention(self.network.model.language_model.decoder, states, mask):
            sequences = self.generate_ids(
                config, encoder_outputs=BaseModelOutput(states), attention_mask=mask
            )
        answers = []
        for row, (ids, cut_prompt) in enumerate(zip(sequences.tolist(), cut_prompts, strict=True)):
            end = self.tokenizer.eos_token_id
            ids = ids[: ids.index(end, 1) + 1] if end in ids[1:] else ids
            # Location tokens are special tokens. A cut-off answer also ends in </s>, so only length tells.
            text = self.tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False)
            wanted = batch[0].settings.get("token_logprobs")
            logprobs = (
                self._token_logprobs(ids, states[row : row + 1], mask[row : row + 1]) if wanted else None
            )
            truncated = cut_prompt or len(ids) > config.max_new_tokens
            answers.append(Generation(text, truncated=truncated, token_logprobs=logprobs))
        return answers

    def _token_logprobs(self, ids: list[int], states: Any, mask: Any) -> list[tuple[int, float]]:
        """From one more pass over the answer: keeping every step's scores for every beam would take gigabytes."""
        decoder_ids = torch.tensor([ids[:-1]], device=mask.device)
        logits = self.network(
            encoder_outputs=BaseModelOutput(states),
            attention_mask=mask,
            decoder_input_ids=decoder_ids,
            use_cache=False,
        ).logits
        return list(
            zip(token_offsets(self.tokenizer, ids)[1:], log_probabilities(logits[0], ids[1:]), strict=True)
        )

    def score(self, batch: Sequence[Input]) -> list[Score]:
        """The likelihood of the text and its end token, as the answer to the prompt."""
        contexts = {(item.image_key, item.prompt): item for item in batch}
        states, mask, cut_prompts = self._encode(list(contexts.values()))
        rows = [list(contexts).index((item.image_key, item.prompt)) for item in batch]
        labels, cut_texts = self._tokenize(
            [item.text or "" for item in batch], self._positions, as_plain=True
        )
        start = self.network.config.text_config.decoder_start_token_id
        decoder_ids, _ = padded(
            [[start, *ids[:-1]] for ids in labels], self.tokenizer.pad_token_id, mask.device
        )
        logits = self.network(
            encoder_outputs=BaseModelOutput(states[rows]),
            attention_mask=mask[rows],
            decoder_input_ids=decoder_ids,
            use_cache=False,
        ).logits
        return [
            # From position 1: generation forces the leading <s>, so it says nothing about the text.
            Score(
                likelihood(log_probabilities(own[1 : len(ids)], ids[1:]), item),
                truncated=cut or cut_prompts[row],
            )
            for item, ids, own, cut, row in zip(batch, labels, logits, cut_texts, rows, strict=True)
        ]

    def _encode(self, batch: Sequence[Input]) -> tuple[Any, Any, list[bool]]:
        """The text encoder's states and mask. Padding must be on the right: positions are absolute."""

        def encode_images(positions: list[int]) -> Any:
            # On a CPU the activations of several 768-pixel images overflow its caches, and run slower.
            parts = [[each] for each in positions] if self.device.type == "cpu" else [positions]
            pixels = (self.pixel_batch([batch[each] for each in part])["pixel_values"] for part in parts)
            return torch.cat([self.network.get_image_features(each).pooler_output for each in pixels])

        features = torch.stack(self.once_per_image(batch, encode_images))
        sentences = [florence2_sentence(item.prompt or "") for item in batch]
        prompts, cut = self._tokenize(sentences, self._positions - features.shape[1])
        ids, mask = padded(prompts, self.tokenizer.pad_token_id, features.device)
        embeddings = torch.cat(
            [features, self.network.get_input_embeddings()(ids).to(features.device)], dim=1
        )
        mask = torch.cat([mask.new_ones(features.shape[:2]), mask], dim=1)
        return self.network.get_encoder()(inputs_embeds=embeddings, attention_mask=mask)[0], mask, cut

    def _tokenize(
        self, texts: list[str], room: int, as_plain: bool = False
    ) -> tuple[list[list[int]], list[bool]]:
        tokenizer = self.tokenizer
        encoded = tokenizer(
            texts, add_special_tokens=False, split_special_tokens=as_plain, verbose=False
        ).input_ids
        framed = [[tokenizer.bos_token_id, *ids[: room - 2], tokenizer.eos_token_id] for ids in encoded]
        return framed, [len(ids) > room - 2 for ids in encoded]
