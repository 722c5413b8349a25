"""CLIP, SigLIP, SigLIP 2 and ALIGN. Text prepared unlike in training still embeds, only much worse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vl_harness_builtin.hf.adapter import Adapter
from vl_tasks import Embedding, Input, UsageError

_ALIGN_LENGTH = 64
_SIGLIP2_VOCABULARY = 256_000


@dataclass(frozen=True)
class TextRules:
    length: int
    full_padding: bool = False
    """SigLIP reads the last position and attends to its padding, so it gets all of it and no mask."""
    lower_case: bool = False


def text_rules(config: Any) -> TextRules:
    length = config.text_config.max_position_embeddings
    if config.model_type == "clip":
        return TextRules(length)
    if config.model_type == "align":
        return TextRules(min(length, _ALIGN_LENGTH))
    # The fixed-resolution SigLIP 2 checkpoints have SigLIP's model type, but Gemma's cased vocabulary.
    is_second = config.model_type == "siglip2" or config.text_config.vocab_size == _SIGLIP2_VOCABULARY
    return TextRules(length, full_padding=True, lower_case=is_second)


class DualEncoder(Adapter):
    auto_class = "AutoModel"

    def embed(self, batch: Sequence[Input]) -> list[Embedding]:
        if batch[0].image is None:
            return self._embed_texts([item.text or "" for item in batch])
        if batch[0].text is not None:
            raise UsageError("A dual encoder embeds an image or a text, not both together.")
        inputs = self.processor.image_processor([item.image for item in batch], return_tensors="pt")
        features = self.network.get_image_features(**self.on_device(inputs)).pooler_output
        return [Embedding(vector) for vector in features.float().cpu()]

    def _embed_texts(self, texts: list[str]) -> list[Embedding]:
        rules = text_rules(self.network.config)
        texts = [text.lower() for text in texts] if rules.lower_case else texts
        inputs = self.tokenizer(
            texts,
            padding="max_length" if rules.full_padding else "longest",
            padding_side="right",
            truncation=True,
            max_length=rules.length,
            return_attention_mask=not rules.full_padding,
            return_token_type_ids=False,
            return_tensors="pt",
        )
        features = self.network.get_text_features(**self.on_device(inputs)).pooler_output
        uncut = self.tokenizer(texts, verbose=False).input_ids
        return [
            Embedding(vector, truncated=len(ids) > rules.length)
            for vector, ids in zip(features.float().cpu(), uncut, strict=True)
        ]
