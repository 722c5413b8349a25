"""CLIP and its relatives. Text prepared unlike in training still embeds, only much worse."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from PIL.Image import Image
from transformers import PreTrainedConfig, PreTrainedTokenizerBase, ProcessorMixin

from vl_harness_builtin.models.hf.adapter import Adapter, text_length
from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_harness_builtin.models.hf.processors import ProcessorParts
from vl_tasks.model import Encoders
from vl_tasks.types import Embedding, Input

_ALIGN_LENGTH = 64
_BERT_LIKE = ("altclip", "chinese_clip", "vision-text-dual-encoder")
_SIGLIP2_VOCABULARY = 256_000


@dataclass(frozen=True)
class TextRules:
    """How a model's texts were prepared in training."""

    length: int
    full_padding: bool = False
    """SigLIP reads the last position and attends to its padding, so it gets all of it and no mask."""
    lower_case: bool = False


def text_rules(config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase) -> TextRules:
    """The rules of the model with this config."""
    length = config.text_config.max_position_embeddings
    if config.model_type in ("clip", "xclip"):
        return TextRules(length)
    if config.model_type in _BERT_LIKE:
        return TextRules(text_length(config.text_config, tokenizer))
    if config.model_type == "align":
        return TextRules(min(length, _ALIGN_LENGTH))
    # The fixed-resolution SigLIP 2 checkpoints have SigLIP's model type, but Gemma's cased vocabulary.
    is_second = config.model_type == "siglip2" or config.text_config.vocab_size == _SIGLIP2_VOCABULARY
    return TextRules(length, full_padding=True, lower_case=is_second)


class DualEncoder(Adapter):
    """The adapter of models with `get_image_features` and `get_text_features`."""

    auto_class = "AutoModel"

    @classmethod
    def load_processor(cls, checkpoint: Checkpoint, location: str, **source: object) -> ProcessorMixin:
        processor = super().load_processor(checkpoint, location, **source)
        # AltCLIP-m9 names a processor class that does not exist, and transformers then gives only a tokenizer.
        return processor if hasattr(processor, "image_processor") else ProcessorParts.load(location, **source)

    @property
    def _rules(self) -> TextRules:
        return text_rules(self.network.config, self.tokenizer)

    def preprocess(self, image: Image) -> object:
        return self.pixels(image)

    def embed(self, batch: Sequence[Input]) -> list[Embedding]:
        """The vector of each image, or of each text."""
        if batch[0].image is not None:
            vectors = self.network.get_image_features(**self.pixel_batch(batch)).pooler_output
            return [Embedding(vector) for vector in vectors.float().cpu()]
        texts, length = [item.text or "" for item in batch], self._rules.length
        uncut = self.tokenizer(self._cased(texts), verbose=False).input_ids
        return [
            Embedding(vector, truncated=len(ids) > length)
            for vector, ids in zip(self._encode_texts(texts).float().cpu(), uncut, strict=True)
        ]

    def encoders(self) -> Encoders:
        network = self.network.float()
        is_align = network.config.model_type == "align"
        return Encoders(
            network=network,
            encode_images=self._encode_images,
            encode_texts=self._encode_texts,
            logit_scale=lambda: 1 / network.temperature if is_align else network.logit_scale.exp(),
        )

    def _encode_images(self, images: list[Image]) -> torch.Tensor:
        inputs = self.processor.image_processor(images, return_tensors="pt")
        return self.network.get_image_features(**self.on_device(inputs)).pooler_output

    def _cased(self, texts: list[str]) -> list[str]:
        return [text.lower() for text in texts] if self._rules.lower_case else texts

    def _encode_texts(self, texts: list[str]) -> torch.Tensor:
        rules = self._rules
        inputs = self.tokenizer(
            self._cased(texts),
            padding="max_length" if rules.full_padding else "longest",
            padding_side="right",
            truncation=True,
            max_length=rules.length,
            return_attention_mask=not rules.full_padding,
            return_token_type_ids=False,
            return_tensors="pt",
        )
        return self.network.get_text_features(**self.on_device(inputs)).pooler_output
