"""clip-benchmark's command, with a loader for transformers checkpoints. Like its own, it pads texts fully."""

from typing import Any

import transformers
from clip_benchmark import cli, models


def load(pretrained: str, **_: Any) -> tuple[Any, Any, Any]:
    model = transformers.AutoModel.from_pretrained(pretrained)
    processor = transformers.AutoProcessor.from_pretrained(pretrained)
    model.encode_image = lambda pixels: model.get_image_features(pixel_values=pixels).pooler_output
    model.encode_text = lambda ids: model.get_text_features(input_ids=ids).pooler_output
    padding = {"padding": "max_length", "max_length": model.config.text_config.max_position_embeddings}
    return (
        model,
        lambda image: processor.image_processor(image, return_tensors="pt").pixel_values[0],
        lambda texts: processor.tokenizer(texts, truncation=True, return_tensors="pt", **padding).input_ids,
    )


if __name__ == "__main__":
    models.TYPE2FUNC["hf"] = load
    models.MODEL_TYPES.append("hf")
    cli.main()
