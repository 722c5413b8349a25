"""Multinomial logistic regression with scikit-learn's objective.

The loss is summed block by block on the run's device. scikit-learn keeps several arrays of rows by classes,
each 5 GB or more for ImageNet, and cannot use a GPU.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch

from vl_harness_builtin.kinds.common.arrays import Vectors
from vl_tasks.tools import progress

_BLOCK_ROWS = 8192
_MAX_SEARCH_ROWS = 100_000


@dataclass(frozen=True)
class Classifier:
    """A fitted linear layer."""

    weights: torch.Tensor
    bias: torch.Tensor
    converged: bool


class Problem:
    """Features to fit and to score, of which the first rows have `labels`."""

    def __init__(
        self, features: Vectors, labels: Sequence[int], classes: int, iterations: int, device: str
    ) -> None:
        self.features = torch.from_numpy(features).to(device)
        # Centring changes only the bias, which is not penalised, and speeds the search up many times.
        self.features -= self.features[: len(labels)].mean(0)
        self.labels = torch.tensor(labels, device=device)
        self.classes, self.iterations = classes, iterations

    def best_strength(
        self, choices: Sequence[float], fitted: Sequence[int], held_out: Sequence[int]
    ) -> float:
        """The value of C with the best held-out accuracy; of equals, the one that regularises most."""
        if len(choices) == 1:
            return choices[0]
        fitted = random.Random(0).sample(fitted, min(len(fitted), _MAX_SEARCH_ROWS))
        truth, right, classifier = self.labels[list(held_out)].cpu(), {}, None
        for strength in sorted(choices):
            classifier = self.fit(fitted, strength, start=classifier)
            guesses = torch.cat(
                [torch.from_numpy(block.argmax(1)) for block in self.scores(classifier, held_out)]
            )
            right[strength] = int((guesses == truth).sum())
        return max(right, key=right.__getitem__)

    def fit(self, rows: Sequence[int], strength: float, start: Classifier | None = None) -> Classifier:
        """The classifier of these rows at this value of C, searched from `start` or from zeros."""
        weights = (
            start.weights.clone() if start else self.features.new_zeros(self.features.shape[1], self.classes)
        )
        bias = start.bias.clone() if start else self.features.new_zeros(self.classes)
        blocks, decay = self._blocks(rows), 1 / (strength * len(rows))
        optimiser = torch.optim.LBFGS(
            [weights, bias],
            max_iter=self.iterations,
            max_eval=3 * self.iterations + 20,
            history_size=20,
            tolerance_grad=1e-6,
            line_search_fn="strong_wolfe",
        )
        exact = torch.float32 if weights.device.type == "mps" else torch.float64  # MPS has no float64

        def objective() -> torch.Tensor:
            loss = decay / 2 * weights.to(exact).square().sum()
            weights.grad, bias.grad = decay * weights, torch.zeros_like(bias)
            for block in blocks:
                features, truth = self.features[block], self.labels[block][:, None]
                log_probabilities = torch.addmm(bias, features, weights).log_softmax(1)
                loss -= log_probabilities.gather(1, truth).to(exact).sum() / len(rows)
                errors = log_probabilities.exp_().scatter_add_(1, truth, features.new_full(truth.shape, -1))
                weights.grad.addmm_(features.T, errors, alpha=1 / len(rows))
                bias.grad += errors.sum(0) / len(rows)
            advance(1)
            return loss

        with progress(f"Fitting the probe with C={strength:g}", None) as advance:
            optimiser.step(objective)
        return Classifier(weights, bias, converged=optimiser.state[weights]["n_iter"] < self.iterations)

    def scores(self, classifier: Classifier, rows: Sequence[int]) -> Iterator[Vectors]:
        """Blocks of these rows' scores for every class."""
        for block in self._blocks(rows):
            yield torch.addmm(classifier.bias, self.features[block], classifier.weights).cpu().numpy()

    def _blocks(self, rows: Sequence[int]) -> Sequence[torch.Tensor]:
        return torch.tensor(rows, device=self.features.device).split(_BLOCK_ROWS)
