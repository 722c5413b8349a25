"""A fine-tuned copy of a model. It is a model of its own, with its own fingerprint, for one task alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from vl_harness_builtin.kinds.fine_tuning.recipes import Recipe, TrainingPair
from vl_tasks.kind import Training
from vl_tasks.model import Encoders, Model
from vl_tasks.tools import hash_value
from vl_tasks.types import Input, Json

if TYPE_CHECKING:
    from torch import Tensor

TRAINER_VERSION = 1


def tuning_fingerprint(recipe: Recipe, pairs: Sequence[TrainingPair]) -> dict[str, Json]:
    """What decides the tuned weights, beside the base model and the seed."""
    return {
        "recipe": recipe.model_dump(exclude={"checkpoint_every"}),
        "training_data": hash_value([hash_value([image.key, answer]) for image, answer in pairs]),
        "trainer_version": TRAINER_VERSION,
    }


class TunedModel(Model):
    """A model that trains when it is loaded, so that a task whose outputs are all cached trains nothing."""

    def __init__(
        self, base: Model, recipe: Recipe, pairs: Sequence[TrainingPair], training: Training
    ) -> None:
        # `Model` does not declare its protocols' methods, since a model has only some.
        self._trainable: Callable[[str], Encoders] = getattr(base, "trainable")  # noqa: B009
        self._recipe, self._pairs, self._training = recipe, pairs, training

    def load(self, device: str) -> None:
        import torch

        from vl_harness_builtin.kinds.fine_tuning.trainer import trainer_for

        with torch.inference_mode(False), torch.enable_grad():  # a training loop evaluates without gradients
            self._trainer = trainer_for(self._trainable(device), self._recipe, self._pairs, self._training)
            self._trainer.train()

    def embed(self, batch: Sequence[Input]) -> Tensor:
        return self._trainer.embed(batch)
