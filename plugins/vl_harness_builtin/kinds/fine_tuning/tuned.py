"""A fine-tuned copy of a model. It is a model of its own, with its own fingerprint, for one task alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from vl_harness_builtin.kinds.fine_tuning.recipes import Recipe
from vl_tasks.kind import (
    Training,
)
from vl_tasks.model import Model
from vl_tasks.tools import hash_value
from vl_tasks.types import Input, Json, Media

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.fine_tuning.trainer import Trainer

TRAINER_VERSION = 1

TrainingPair = tuple[Media, Any]
"""An image with its captions, or with its class and the number of classes."""


def tuning_fingerprint(recipe: Recipe, pairs: Sequence[TrainingPair]) -> dict[str, Json]:
    return {
        "recipe": recipe.model_dump(exclude={"checkpoint_every"}),
        "training_data": hash_value([hash_value([image.key, answer]) for image, answer in pairs]),
        "trainer_version": TRAINER_VERSION,
    }


class TunedModel(Model):
    """Trains when it is loaded, so a task whose outputs are all cached trains nothing."""

    def __init__(self, base: Any, recipe: Recipe, pairs: Sequence[TrainingPair], training: Training) -> None:
        self._base = base
        self._arguments = (
            recipe,
            pairs,
            training.seed,
            training.processes,
            training.part_size,
            training.checkpoint,
        )

    def load(self, device: str) -> None:
        from vl_harness_builtin.kinds.fine_tuning.trainer import trainer_for

        self._trainer: Trainer = trainer_for(self._base.trainable(device), *self._arguments)
        self._trainer.train()

    def embed(self, batch: Sequence[Input]) -> Any:
        return self._trainer.embed(batch)
