"""lmms-eval's command, with its generic back end corrected so that it runs SmolVLM fairly.

As shipped it picks a class without a language head, forces bfloat16, passes empty lists that the processor rejects,
and pads on the right, which changes the answers in a batch.
"""

from typing import Any

import torch
import transformers
from lmms_eval.__main__ import cli_evaluate
from lmms_eval.models import MODEL_REGISTRY_V2
from lmms_eval.models.chat import huggingface
from lmms_eval.models.registry_v2 import ModelManifest


class InFloat32:
    @staticmethod
    def from_pretrained(name: str, **_: Any) -> Any:
        return transformers.AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)


class Corrected(huggingface.Huggingface):
    def __init__(self, **options: Any) -> None:
        huggingface.AutoModel = InFloat32
        super().__init__(**options)
        self.processor: Any = WithoutEmptyLists(self.processor)


class WithoutEmptyLists:
    def __init__(self, processor: Any) -> None:
        processor.tokenizer.padding_side = "left"
        self._processor = processor

    def __getattr__(self, name: str) -> Any:
        return getattr(self._processor, name)

    def __call__(self, images: list[Any], videos: list[Any], audios: list[Any], **options: Any) -> Any:
        return self._processor(images=[[image] for image in images], **options)


if __name__ == "__main__":
    MODEL_REGISTRY_V2.register_manifest(
        ModelManifest(model_id="corrected", chat_class_path="__main__.Corrected")
    )
    cli_evaluate()
