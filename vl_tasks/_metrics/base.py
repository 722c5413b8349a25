from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A pure function of predictions and targets, as they stand in the samples file.

    `compute(predictions, targets)` returns one of:

    - a score for each row: the metric is their mean;
    - a function of an array of row weights: the metric is its value at equal weights, and resampled
      weights give its interval;
    - a number, which gets no interval, or `None` for undefined.
    """

    name: str
    kinds: Sequence[str]
    compute: Callable[..., Any]
    description: str = ""
    higher_is_better: bool = True
    argument: Callable[[str], Any] | None = None
    """Makes `name` a prefix, such as `accuracy@`. Converts the rest into `compute`'s third argument."""
    needs_match_probability: bool = False

    @property
    def example(self) -> str:
        return self.name if self.argument is None else f"{self.name}X"
