"""Build a small Florence-2 from the real transformers classes and train it on drawn scenes.

    python scripts/train_small_florence2.py FOLDER [--steps N] [--seed N]

It stands in for the released checkpoints in tests. It has their files, with smaller sizes (3.6 M parameters), no
dropout and larger initial weights.
`--steps 0` saves it untrained. The demo tasks use another series of scenes than it trains on.
"""

import argparse
import math
import random
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import torch
import transformers
from PIL import Image
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from stand_ins import as_config, restated
from vl_harness_builtin.datasets.scenes import COLOURS, FORMS, Scene, make_scene
from vl_harness_builtin.models.hf.florence2_layout import ADDED_TOKENS

BINS = 1000
IMAGE_SIDE = 64
GRID = 4
IMAGE_TOKENS = GRID * GRID + 1  # the cells, after their mean
WIDTH = 64
DEFAULT_STEPS = 1200
SCENES, SCENES_PER_STEP = 6000, 16
LOCATION_BLUR = 15  # bins

LOCATIONS = [f"<loc_{index}>" for index in range(BINS)]
RELEASED = "florence-community/Florence-2-base"

Example = tuple[list[int], list[int]]
Florence2: TypeAlias = transformers.Florence2ForConditionalGeneration


def build_tokenizer() -> transformers.PreTrainedTokenizerBase:
    """BART's tokenizer with Florence-2's added tokens."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        "facebook/bart-large-cnn", extra_special_tokens=None
    )
    tokenizer.add_tokens([*ADDED_TOKENS, "<image>"], special_tokens=True)
    tokenizer._set_model_specific_special_tokens({"image_token": "<image>"})
    return tokenizer


def build_processor() -> transformers.Florence2Processor:
    """The released processor, for small images."""
    side = {"height": IMAGE_SIDE, "width": IMAGE_SIDE}
    sizes = {"size": side, "crop_size": side, "image_seq_length": IMAGE_TOKENS}
    images = transformers.CLIPImageProcessor.from_dict(restated(RELEASED)["preprocessor_config"] | sizes)
    return transformers.Florence2Processor(images, build_tokenizer())


def build_model(tokenizer: transformers.PreTrainedTokenizerBase) -> Florence2:
    """The released architecture with small sizes and random weights."""
    files = restated(RELEASED)
    config = files["config"]
    config["vision_config"] |= {
        "embed_dim": [32, WIDTH],
        "dim_embed": [32, WIDTH],
        "depths": [1, 1],
        "num_heads": [2, 4],
        "num_groups": [2, 4],
        "patch_size": [8, 3],
        "patch_stride": [8, 2],
        "patch_padding": [0, 1],
        "patch_prenorm": [False, True],
        "window_size": 4,
        "projection_dim": WIDTH,
        "drop_path_rate": 0.0,
        "initializer_range": 0.08,
    }
    config["text_config"] |= {
        "vocab_size": len(tokenizer),
        "d_model": WIDTH,
        "encoder_layers": 1,
        "num_hidden_layers": 1,
        "decoder_layers": 2,
        "encoder_attention_heads": 4,
        "decoder_attention_heads": 4,
        "encoder_ffn_dim": 2 * WIDTH,
        "decoder_ffn_dim": 2 * WIDTH,
        "max_position_embeddings": 256,
        **dict.fromkeys(("dropout", "activation_dropout", "attention_dropout"), 0.0),
        "init_std": 0.08,
    }
    model = transformers.Florence2ForConditionalGeneration(as_config(config | {"dtype": "float32"}))
    model.generation_config = transformers.GenerationConfig.from_dict(files["generation_config"])
    return model


def prompts_and_answers(scene: Scene) -> list[tuple[str, str]]:
    """Prompts and answers about one scene. The first two ground its shapes."""

    def locate(points: Iterable[tuple[float, float]]) -> str:
        return "".join(
            LOCATIONS[min(BINS - 1, int(BINS * value / side))]
            for point in points
            for value, side in zip(point, scene.size, strict=True)
        )

    boxes = {shape: locate([shape.box[:2], shape.box[2:]]) for shape in scene.shapes}
    return [
        *((f"Locate the phrases in the caption: {s.name}", s.name + boxes[s]) for s in scene.shapes),
        ("What does the image describe?", scene.caption),
        ("Locate the objects with category name in the image.", "".join(s.form + boxes[s] for s in boxes)),
        *((f"Locate {s.name} in the image with mask", locate(s.outline)) for s in scene.shapes),
        *((f"What is the polygon mask of region {boxes[s]}", locate(s.outline)) for s in scene.shapes),
    ]


class UsedEmbeddings(torch.nn.Module):
    """Only the rows that the examples use: ten times faster to train than BART's whole table.

    Locations are a learned mix of sines and cosines, so that neighbouring bins start out alike.
    """

    def __init__(self, word_ids: list[int], location_ids: list[int]) -> None:
        super().__init__()
        self.token_ids = torch.tensor(location_ids + word_ids)
        angles = torch.arange(BINS)[:, None] / BINS * math.pi * torch.tensor([0.5, 1, 2, 3, 4, 6, 8, 12])
        self.waves = torch.cat([angles.sin(), angles.cos(), torch.ones(BINS, 1)], dim=1)
        self.mix = torch.nn.Parameter(0.03 * torch.randn(self.waves.shape[1], WIDTH))
        self.words = torch.nn.Parameter(0.08 * torch.randn(len(word_ids), WIDTH))

    def forward(self) -> Tensor:
        return torch.cat([self.waves @ self.mix, self.words])


def cell_targets(scene: Scene) -> list[list[float]]:
    """For each cell of the grid: the colour, form and box of the shape that covers most of it."""
    masks = [shape.mask(scene.size).convert("L") for shape in scene.shapes]
    covers = [mask.resize((GRID, GRID), Image.Resampling.BOX).tobytes() for mask in masks]
    targets = []
    for cover in zip(*covers, strict=True):
        shape = scene.shapes[cover.index(max(cover))]
        box = [value / side - 0.5 for value, side in zip(shape.box, scene.size * 2, strict=True)]
        colour = list(COLOURS).index(shape.colour) if max(cover) > 30 else len(COLOURS)
        targets.append([colour, FORMS.index(shape.form), *box])
    return targets


class CellHead(torch.nn.Linear):
    """Supervises the vision tower directly and is then thrown away.

    With the text loss alone, training stalls for a number of steps that varies widely with the seed.
    """

    def __init__(self) -> None:
        self.sizes = [len(COLOURS) + 1, len(FORMS), 4]
        super().__init__(WIDTH, sum(self.sizes))

    def loss(self, features: Tensor, targets: Tensor) -> Tensor:
        colour, form, box = self(features[:, 1:]).flatten(0, 1).split(self.sizes, dim=-1)
        targets = targets.flatten(0, 1)
        covered = targets[:, 0] < len(COLOURS)
        return (
            functional.cross_entropy(colour, targets[:, 0].long())
            + functional.cross_entropy(form[covered], targets[covered, 1].long())
            + 2 * functional.l1_loss(box[covered], 4 * targets[covered, 2:])
        )


def train(
    model: Florence2, processor: transformers.Florence2Processor, steps: int, rng: random.Random
) -> None:
    """Trains the model in place, on drawn scenes."""
    tokenizer = processor.tokenizer
    scenes = [make_scene("training", index) for index in range(SCENES)]
    pixels = processor.image_processor([scene.image for scene in scenes], return_tensors="pt").pixel_values
    texts = [text for scene in scenes for pair in prompts_and_answers(scene) for text in pair]
    encoded = tokenizer(texts).input_ids

    location_ids = tokenizer.convert_tokens_to_ids(LOCATIONS)
    word_ids = sorted(
        {tokenizer.pad_token_id, *(token for ids in encoded for token in ids)} - {*location_ids}
    )
    embeddings = UsedEmbeddings(word_ids, location_ids)
    row_of = {token: row for row, token in enumerate(embeddings.token_ids.tolist())}
    rows = [[row_of[token] for token in ids] for ids in encoded]
    examples = list(zip(rows[::2], rows[1::2], strict=True))
    per_scene = len(examples) // SCENES

    cells, head = torch.tensor([cell_targets(scene) for scene in scenes]), CellHead()

    full_table = model.get_input_embeddings().weight
    parameters = [p for part in (model, embeddings, head) for p in part.parameters() if p is not full_table]
    optimiser = torch.optim.AdamW(parameters, lr=3e-3, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, 100, steps)
    targets = blurred_targets(len(row_of))
    pad, start = row_of[tokenizer.pad_token_id], row_of[tokenizer.eos_token_id]
    # Unused rows are saved as zeros. One softmax entry stands for all of their zero logits.
    unused_logit = torch.tensor(math.log(len(tokenizer) - len(row_of)))

    def loss_of(batch: list[Example], features: Tensor, table: Tensor) -> Tensor:
        prompts, answers = (
            pad_sequence([torch.tensor(ids) for ids in side], batch_first=True, padding_value=pad)
            for side in zip(*batch, strict=True)
        )
        decoder_inputs = functional.pad(answers[:, :-1], (1, 0), value=start)
        hidden = model.model.language_model(
            inputs_embeds=torch.cat([features, functional.embedding(prompts, table)], dim=1),
            attention_mask=functional.pad(prompts != pad, (IMAGE_TOKENS, 0), value=True),
            decoder_inputs_embeds=functional.embedding(decoder_inputs, table),
            use_cache=False,
        ).last_hidden_state
        logits = hidden[answers != pad] @ table.T
        normaliser = torch.logaddexp(logits.logsumexp(-1), unused_logit)
        return (normaliser - (logits * targets[answers[answers != pad]]).sum(-1)).mean()

    for step in range(steps):
        chosen = rng.sample(range(SCENES), SCENES_PER_STEP)
        features, table = model.get_image_features(pixels[chosen]).pooler_output, embeddings()
        # Two batches, so that the short examples are not padded to the length of a polygon.
        short = [examples[scene * per_scene + k] for scene in chosen for k in (0, 1, rng.choice((2, 3)))]
        long = [examples[scene * per_scene + rng.randrange(4, per_scene)] for scene in chosen]
        loss = loss_of(short, features.repeat_interleave(3, 0), table) + 0.4 * loss_of(long, features, table)
        optimiser.zero_grad()
        (loss + head.loss(features, cells[chosen])).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        schedule.step()
        if step % 200 == 0:
            print(f"step {step} of {steps}: loss {loss.item():.3f}", flush=True)

    with torch.no_grad():
        full_table.zero_()
        full_table[embeddings.token_ids] = embeddings()


def blurred_targets(rows: int) -> Tensor:
    """Row k is the training target for token k: itself, or for a location a bell curve around it."""
    targets = torch.eye(rows)
    distance = torch.arange(BINS)[:, None] - torch.arange(BINS)
    targets[:BINS, :BINS] = (-0.5 * (distance / LOCATION_BLUR) ** 2).softmax(-1)
    return targets


def make_checkpoint(folder: Path, steps: int = DEFAULT_STEPS, seed: int = 0) -> None:
    """Builds, trains and saves the model with its processor."""
    torch.manual_seed(seed)
    processor = build_processor()
    model = build_model(processor.tokenizer)
    if steps:
        train(model, processor, steps, random.Random(seed))
    model.save_pretrained(folder)
    processor.save_pretrained(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=DEFAULT_STEPS)
    parser.add_argument("--seed", type=int, default=0)
    make_checkpoint(**vars(parser.parse_args()))
