"""Fine-tuning recipes. The defaults are those of ALIGN (Jia et al. 2021), where the paper states them."""

import math
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from vl_tasks.kind import Options
from vl_tasks.types import Media

TrainingPair = tuple[Media, list[str] | tuple[int, int]]
"""An image with its captions, or with its class and the number of classes."""


class Recipe(Options):
    """How to train: the steps, the optimiser and the augmentation."""

    steps: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    optimizer: Literal["sgd", "adamw"]
    schedule: Literal["cosine", "linear", "constant", "step"]
    warmup_steps: NonNegativeInt = 0
    decay_every: PositiveInt = 1000
    decay_factor: PositiveFloat = 0.2
    momentum: NonNegativeFloat = 0.9
    weight_decay: NonNegativeFloat = 1e-5
    min_crop: Annotated[float, Field(gt=0, le=1)] = 1
    flip: bool = False
    precision: Literal["float32", "bfloat16"] = "float32"
    checkpoint_every: PositiveInt = 200

    def rate_factor(self, step: int, steps: int) -> float:
        """What the learning rate is multiplied by at this step of a stage."""
        factors = {
            "cosine": (1 + math.cos(math.pi * step / steps)) / 2,
            "linear": 1 - step / steps,
            "constant": 1,
            "step": self.decay_factor ** (step // self.decay_every),
        }
        return factors[self.schedule] * min(1, (step + 1) / (self.warmup_steps + 1))


class ClassificationRecipe(Recipe):
    """A recipe that trains first the new head alone, then everything."""

    head_steps: NonNegativeInt = 20_000
    head_learning_rate: PositiveFloat = 0.01
    encoder_rate_factor: PositiveFloat = 1
    steps: PositiveInt = 20_000
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 0.001
    optimizer: Literal["sgd", "adamw"] = "sgd"
    schedule: Literal["cosine", "linear", "constant", "step"] = "cosine"
    min_crop: Annotated[float, Field(gt=0, le=1)] = 0.35
    flip: bool = True


class RetrievalRecipe(Recipe):
    """A recipe for the contrastive loss."""

    steps: PositiveInt = 3000
    batch_size: Annotated[int, Field(ge=2)] = 2048
    learning_rate: PositiveFloat = 1e-5
    optimizer: Literal["sgd", "adamw"] = "adamw"
    schedule: Literal["cosine", "linear", "constant", "step"] = "linear"
