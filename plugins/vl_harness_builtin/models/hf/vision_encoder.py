"""Encoders that take images alone, such as DINOv2, ViT and timm's models."""

from collections.abc import Mapping, Sequence
from typing import NoReturn

import torch
from PIL.Image import Image
from transformers import PreTrainedModel

from vl_harness_builtin.models.hf.adapter import Adapter
from vl_harness_builtin.models.hf.checkpoint import Checkpoint
from vl_tasks.errors import UsageError
from vl_tasks.model import Encoders
from vl_tasks.types import Embedding, Input

# Their classifiers read the class token. The pooler is one more layer, which most checkpoints lack.
_CLASS_TOKEN_TYPES = ("deit", "vit")
_HEADS = ("classifier", "cls_classifier", "distillation_classifier")


class VisionEncoder(Adapter):
    """The adapter of image encoders. The embedding is what the model's own classifier would read."""

    auto_class = "AutoModel"
    processor_class = "AutoImageProcessor"
    preprocess = Adapter.pixels

    @classmethod
    def load_network(cls, checkpoint: Checkpoint, **options: object) -> PreTrainedModel:
        if checkpoint.config["model_type"] in _CLASS_TOKEN_TYPES:
            options["add_pooling_layer"] = False
        return super().load_network(checkpoint, **options)

    @staticmethod
    def peft_name(network: PreTrainedModel, name: str) -> str | None:
        """An adapter is usually trained on the encoder within a classifier."""
        if name.partition(".")[0] in _HEADS:
            return None
        return name.removeprefix(f"{network.base_model_prefix}.") if network.base_model is network else name

    def embed(self, batch: Sequence[Input]) -> list[Embedding]:
        return [Embedding(vector) for vector in self._encode(self.pixel_batch(batch)).float().cpu()]

    def encoders(self) -> Encoders:
        def encode_images(images: list[Image]) -> torch.Tensor:
            return self._encode(self.on_device(self.image_processor(images, return_tensors="pt")))

        return Encoders(
            network=self.network.float(),
            encode_images=encode_images,
            encode_texts=_refuse_text,
            logit_scale=_refuse_text,
        )

    def _encode(self, inputs: Mapping[str, torch.Tensor]) -> torch.Tensor:
        # A timm model's `base_model` is not a transformers model.
        is_timm = self.network.config.model_type == "timm_wrapper"
        output = (self.network if is_timm else self.network.base_model)(**inputs)
        if self.network.config.model_type in _CLASS_TOKEN_TYPES:
            return output.last_hidden_state[:, 0]
        if getattr(output, "pooler_output", None) is None:
            raise UsageError(f"{type(self.network).__name__} gives no single vector for an image.")
        return output.pooler_output.flatten(1)


def _refuse_text(*_: object) -> NoReturn:
    raise UsageError("This model takes no text.")
