"""Plain transformers scripts: NAME MODEL ROWS OUTPUT. They write their answers, and how long the model took."""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image
from transformers.modeling_outputs import BaseModelOutput

Rows = list[dict[str, Any]]

TOKENS = 12
_LENGTH = {"max_new_tokens": TOKENS, "min_new_tokens": TOKENS}
_TASK = "<CAPTION_TO_PHRASE_GROUNDING>"
_BATCH = 16


def florence2_loop(model: Any, processor: Any, rows: Rows) -> tuple[Any, float]:
    """One request at a time, as on the model card."""
    start, answers = time.perf_counter(), []
    for row in rows:
        image = Image.open(row["image"]).convert("RGB")
        inputs = processor(text=_TASK + row["expression"], images=image, return_tensors="pt")
        answers += processor.batch_decode(model.generate(**inputs, **_LENGTH), skip_special_tokens=False)
    return answers, time.perf_counter() - start


def florence2_bare(model: Any, processor: Any, rows: Rows) -> tuple[Any, float]:
    """One vision pass and one batch for each image. Decoding and preprocessing are not timed."""
    prompts = defaultdict(list)
    for row in rows:
        prompts[row["image"]].append(_TASK + row["expression"])
    batches = [
        processor(
            text=own, images=[Image.open(path).convert("RGB")] * len(own), padding=True, return_tensors="pt"
        )
        for path, own in prompts.items()
    ]
    start, sequences = time.perf_counter(), []
    for batch in batches:
        features = model.get_image_features(batch.pixel_values[:1]).pooler_output
        embeddings = model.get_input_embeddings()(batch.input_ids)
        embeddings[:, : features.shape[1]] = features
        states = model.get_encoder()(inputs_embeds=embeddings, attention_mask=batch.attention_mask)[0]
        inputs = {"encoder_outputs": BaseModelOutput(states), "attention_mask": batch.attention_mask}
        sequences += model.generate(**inputs, **_LENGTH).tolist()
    return processor.batch_decode(sequences, skip_special_tokens=False), time.perf_counter() - start


def embedding_bare(model: Any, processor: Any, rows: Rows) -> tuple[Any, float]:
    """Each distinct input once, with CLIP's texts sorted and trimmed. Decoding and preprocessing are not timed."""
    texts = sorted({text for row in rows for text in row["captions"]}, key=len)
    padding = "longest" if model.config.model_type == "clip" else "max_length"
    images = processor.image_processor(
        [Image.open(row["image"]).convert("RGB") for row in rows], return_tensors="pt"
    )
    ids = [
        processor.tokenizer(
            texts[at : at + _BATCH], padding=padding, truncation=True, return_tensors="pt"
        ).input_ids
        for at in range(0, len(texts), _BATCH)
    ]
    start = time.perf_counter()
    of_images = torch.cat(
        [model.get_image_features(each).pooler_output for each in images.pixel_values.split(_BATCH)]
    )
    of_texts = torch.cat([model.get_text_features(each).pooler_output for each in ids])
    seconds = time.perf_counter() - start
    of_texts = of_texts[[texts.index(text) for row in rows for text in row["captions"]]]
    scores = torch.nn.functional.normalize(of_texts) @ torch.nn.functional.normalize(of_images).T
    is_own = torch.tensor([[row is other for other in rows] for row in rows for _ in row["captions"]])
    recalls = {
        f"{direction}_recall@{k}": right.gather(1, side.topk(k).indices).any(1).float().mean().item()
        for direction, side, right in (("t2i", scores, is_own), ("i2t", scores.T, is_own.T))
        for k in (1, 5)
    }
    return recalls, seconds


if __name__ == "__main__":
    name, folder, file, output = sys.argv[1:]
    loader = transformers.AutoModel if name == "embedding_bare" else transformers.AutoModelForImageTextToText
    with torch.no_grad():
        answers, seconds = globals()[name](
            loader.from_pretrained(folder, dtype=torch.float32),  # as ours on a CPU, whatever the config says
            transformers.AutoProcessor.from_pretrained(folder),
            [json.loads(line) for line in Path(file).read_text().splitlines()],
        )
    Path(output).write_text(json.dumps({"answers": answers, "after_loading": seconds}))
