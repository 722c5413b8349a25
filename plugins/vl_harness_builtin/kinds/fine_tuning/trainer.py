"""Fine-tunes a model's encoders.

A batch is worked through in parts, on any number of processes, and the gradients are summed: neither
changes the result beyond rounding. For that the network stays in evaluation mode, with its batch-norm
statistics frozen and no dropout.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import safetensors.torch
import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn import functional
from torch.optim import Optimizer

from vl_harness_builtin.kinds.fine_tuning.batches import Batches, Example
from vl_harness_builtin.kinds.fine_tuning.recipes import ClassificationRecipe, Recipe, TrainingPair
from vl_tasks.errors import HarnessError, log
from vl_tasks.kind import Training
from vl_tasks.model import Encoders
from vl_tasks.tools import can_keep, progress, write_atomically
from vl_tasks.types import Input


@dataclass(frozen=True)
class Stage:
    """Some steps of a training, with what they train."""

    steps: range
    groups: list[tuple[list[Tensor], float]]
    """Parameters to train, each list with its learning rate."""


class Trainer(ABC):
    """The training loop with its checkpoints. A subclass gives the stages and the loss."""

    def __init__(
        self, encoders: Encoders, recipe: Recipe, pairs: Sequence[TrainingPair], training: Training
    ) -> None:
        self.encoders, self.recipe, self.processes = encoders, recipe, training.processes
        self.part_size, self.checkpoint = training.part_size, training.checkpoint
        self.batches = Batches(pairs, recipe, training.seed, self.processes)
        self.trained = torch.nn.ModuleDict({"network": encoders.network.eval()})
        self.device = next(encoders.network.parameters()).device
        if self.batches.size < self.processes.size:
            raise HarnessError(
                f"A batch of {self.batches.size} cannot be shared among {self.processes.size} processes."
            )

    @abstractmethod
    def stages(self) -> list[Stage]:
        """The stages of the training, in order."""

    @abstractmethod
    def backward(self, examples: Sequence[Example]) -> float:
        """Adds this process's share of the gradients, and returns its share of the loss."""

    @abstractmethod
    def outputs(self, batch: Sequence[Input]) -> Tensor:
        """The network's vector for each input."""

    def embed(self, batch: Sequence[Input]) -> Tensor:
        """The tuned network's vectors, on the CPU."""
        with torch.no_grad():
            return self.outputs(batch).float().cpu()

    def train(self) -> None:
        """Runs all steps, or those after the checkpoint."""
        stages, saved = self.stages(), self._saved_state()
        done = int(saved.pop("step", 0))
        if done:
            log.info("Fine-tuning goes on from step %d of %d.", done, stages[-1].steps.stop)
            self.trained.load_state_dict({name: saved[f"model.{name}"] for name in self.trained.state_dict()})
        with progress("Fine-tuning", stages[-1].steps.stop) as advance:
            advance(done)
            for stage in (stage for stage in stages if stage.steps and stage.steps.stop > done):
                optimiser = self._optimiser(stage, saved if done > stage.steps.start else {})
                steps = range(max(done, stage.steps.start), stage.steps.stop)
                with closing(self.batches.own_shares(steps)) as shares:
                    for step, examples in zip(steps, shares, strict=True):
                        self._step(optimiser, stage, step, examples)
                        if (step + 1) % self.recipe.checkpoint_every == 0 or step + 1 == steps.stop:
                            self._save(optimiser, step + 1)
                        advance(1)
        self.trained.zero_grad()

    def _optimiser(self, stage: Stage, saved: dict[str, Tensor]) -> Optimizer:
        self.trained.requires_grad_(False)
        groups = [
            {"params": [p.requires_grad_() for p in parameters], "lr": rate}
            for parameters, rate in stage.groups
        ]
        if self.recipe.optimizer == "sgd":
            optimiser = torch.optim.SGD(
                groups, momentum=self.recipe.momentum, weight_decay=self.recipe.weight_decay
            )
        else:
            optimiser = torch.optim.AdamW(groups, weight_decay=self.recipe.weight_decay)
        state = optimiser.state_dict()
        for name, tensor in saved.items():
            if name.startswith("optimizer."):
                _, index, field = name.split(".")
                state["state"].setdefault(int(index), {})[field] = tensor
        optimiser.load_state_dict(state)
        return optimiser

    def _step(self, optimiser: Optimizer, stage: Stage, step: int, examples: Sequence[Example]) -> None:
        factor = self.recipe.rate_factor(step - stage.steps.start, len(stage.steps))
        for group, (_, rate) in zip(optimiser.param_groups, stage.groups, strict=True):
            group["lr"] = rate * factor
        self.trained.zero_grad()
        loss = torch.tensor(self.backward(examples), device=self.device)
        self.processes.add_up([loss, *(p.grad for p in self.trained.parameters() if p.grad is not None)])
        if not loss.isfinite():
            raise HarnessError(f"Fine-tuning diverged at step {step}. Lower the recipe's learning rate.")
        optimiser.step()

    def parts(self, examples: Sequence[Example]) -> Iterator[tuple[list[Image], list[str | int]]]:
        """The images and answers of as many examples at a time as the network takes."""
        for start in range(0, len(examples), self.part_size):
            part = examples[start : start + self.part_size]
            yield [image for image, _ in part], [answer for _, answer in part]

    def in_precision(self) -> torch.autocast:
        """A context in which the network computes in the recipe's precision."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.recipe.precision == "bfloat16")

    def _saved_state(self) -> dict[str, Tensor]:
        """The first process's, since the others may not share its disk."""
        state = {}
        if self.processes.rank == 0 and self.checkpoint and self.checkpoint.is_file():
            try:
                state = safetensors.torch.load_file(self.checkpoint)
            except safetensors.SafetensorError:
                log.warning("The checkpoint %s is damaged, so fine-tuning starts again.", self.checkpoint)
        return self.processes.gather(state)[0]

    def _save(self, optimiser: Optimizer, step: int) -> None:
        """As safetensors, so that resuming loads no pickle."""
        if self.checkpoint is None or self.processes.rank != 0 or not can_keep(self.checkpoint):
            return
        tensors = {f"model.{name}": tensor for name, tensor in self.trained.state_dict().items()}
        for index, fields in optimiser.state_dict()["state"].items():
            tensors |= {
                f"optimizer.{index}.{field}": value for field, value in fields.items() if value is not None
            }
        copies = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
        write_atomically(self.checkpoint, safetensors.torch.save(copies | {"step": torch.tensor(step)}))


class ClassificationTrainer(Trainer):
    """Trains a new linear head on the image encoder, by cross-entropy."""

    recipe: ClassificationRecipe

    def stages(self) -> list[Stage]:
        image, (_, classes) = self.batches.training_pairs[0]
        with torch.no_grad():
            width = self.encoders.encode_images([image.load()]).shape[1]
        # `skip_init`, since the random state is the caller's. Zeros are a sound start for a last layer.
        head = self.trained["head"] = torch.nn.utils.skip_init(
            torch.nn.Linear, width, classes, device=self.device
        )
        for parameter in head.parameters():
            torch.nn.init.zeros_(parameter)
        recipe, own, encoder = self.recipe, list(head.parameters()), list(self.encoders.network.parameters())
        return [
            Stage(range(recipe.head_steps), [(own, recipe.head_learning_rate)]),
            Stage(
                range(recipe.head_steps, recipe.head_steps + recipe.steps),
                [(own, recipe.learning_rate), (encoder, recipe.learning_rate * recipe.encoder_rate_factor)],
            ),
        ]

    def backward(self, examples: Sequence[Example]) -> float:
        total = 0.0
        for images, labels in self.parts(examples):
            with self.in_precision():
                features = self.encoders.encode_images(images)
            logits, truth = self.trained["head"](features.float()), torch.tensor(labels, device=self.device)
            loss = functional.cross_entropy(logits, truth, reduction="sum") / self.batches.size
            loss.backward()
            total += loss.item()
        return total

    def outputs(self, batch: Sequence[Input]) -> Tensor:
        return self.trained["head"](self.encoders.encode_images([item.image for item in batch if item.image]))


class ContrastiveTrainer(Trainer):
    """Trains both encoders with the contrastive loss over the whole batch."""

    def stages(self) -> list[Stage]:
        return [
            Stage(range(self.recipe.steps), [(list(self.trained.parameters()), self.recipe.learning_rate)])
        ]

    def backward(self, examples: Sequence[Example]) -> float:
        """The loss needs the whole batch at once, so each part is encoded twice: first for the loss's gradient
        at its embeddings, then to carry that gradient into the weights.
        """
        parts = list(self.parts(examples))
        encodes_once = len(parts) == 1
        with torch.set_grad_enabled(encodes_once):
            own = torch.cat([self._encode(*part) for part in parts])
        shares = self.processes.gather(own.detach().cpu())
        everyone = torch.cat(shares).to(self.device).requires_grad_()
        images, texts = functional.normalize(everyone, dim=-1).unbind(1)
        logits = self.encoders.logit_scale() * images @ texts.T
        truth = torch.arange(len(logits), device=self.device)
        loss = (functional.cross_entropy(logits, truth) + functional.cross_entropy(logits.T, truth)) / 2
        # Every process has the whole loss, and the gradients of the temperature are summed afterwards.
        (loss / self.processes.size).backward()
        gradients = (
            self.processes.size * everyone.grad.split([len(share) for share in shares])[self.processes.rank]
        )
        for part, gradient in zip(parts, gradients.split(self.part_size), strict=True):
            (own if encodes_once else self._encode(*part)).backward(gradient)
        return loss.item() / self.processes.size

    def _encode(self, images: list[Image], captions: Sequence[str | int]) -> Tensor:
        with self.in_precision():
            of_images = self.encoders.encode_images(images)
            of_texts = self.encoders.encode_texts(list(map(str, captions)))
            return torch.stack([of_images, of_texts], 1).float()

    def outputs(self, batch: Sequence[Input]) -> Tensor:
        if batch[0].image is not None:
            return self.encoders.encode_images([item.image for item in batch if item.image])
        return self.encoders.encode_texts([item.text or "" for item in batch])


def trainer_for(
    encoders: Encoders, recipe: Recipe, pairs: Sequence[TrainingPair], training: Training
) -> Trainer:
    """The trainer that suits the recipe."""
    trainer = ClassificationTrainer if isinstance(recipe, ClassificationRecipe) else ContrastiveTrainer
    return trainer(encoders, recipe, pairs, training)
