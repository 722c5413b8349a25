"""A fine-tuned copy of a model. It is a model of its own, with its own fingerprint, for one task alone."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vl_tasks._data.media import Media
from vl_tasks._engine.world import World
from vl_tasks._files import hash_value
from vl_tasks._model import Input, Model
from vl_tasks._transfer.recipes import Recipe

if TYPE_CHECKING:
    from vl_tasks._transfer.trainer import Trainer

TRAINER_VERSION = 1

Lesson = tuple[Media, Any]
"""An image with its captions, or with its class and the number of classes."""


def tuning_identity(base: str | None, recipe: Recipe, lessons: Sequence[Lesson], seed: int) -> dict[str, Any]:
    return {
        "tuned_from": base,
        "recipe": recipe.model_dump(exclude={"checkpoint_every"}),
        "training_data": hash_value([hash_value([image.key, answer]) for image, answer in lessons]),
        "seed": seed,
        "trainer_version": TRAINER_VERSION,
    }


class TunedModel(Model):
    """Trains when it is loaded, so a task whose outputs are all cached trains nothing."""

    def __init__(
        self,
        base: Any,
        recipe: Recipe,
        lessons: Sequence[Lesson],
        *,
        seed: int,
        world: World,
        part_size: int,
        checkpoint: Path | None,
    ) -> None:
        self._base, self._arguments = base, (recipe, lessons, seed, world, part_size, checkpoint)

    def load(self, device: str) -> None:
        from vl_tasks._transfer.trainer import trainer_for

        self._trainer: Trainer = trainer_for(self._base.trainable(device), *self._arguments)
        self._trainer.train()

    def embed(self, batch: Sequence[Input]) -> Any:
        return self._trainer.embed(batch)
