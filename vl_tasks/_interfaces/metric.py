"""A metric: a pure function of predictions and targets."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Range = tuple[float, float]
"""The lowest and the highest possible value. Either may be infinite."""

SHARE: Range = (0, 1)
UNBOUNDED: Range = (-math.inf, math.inf)


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A pure function of predictions and targets, as they stand in the samples file.

    `compute(predictions, targets)` returns one of:

    - a score for each row, or `None` for a row that does not count: the metric is their mean;
    - a function of an array of row weights: the metric is its value at equal weights, and resampled
      weights give its interval;
    - a number, which gets no interval, or `None` for undefined.
    """

    name: str
    kinds: Sequence[str] = ()
    """The kinds that it applies to, by name."""
    prediction_type: str | None = None
    """It also applies to every kind that declares this `prediction_type`."""
    compute: Callable[..., object]
    description: str = ""
    higher_is_better: bool = True
    rows_are_independent: bool = False
    """`compute` returns a score for each row from that row alone, or `None`, so it may get a chunk at a time."""
    value_range: Range | Callable[[Any], Range] | None = None
    """The lowest and highest possible score, such as `(0, 1)` or `(1, math.inf)`, or a function of the kind's
    options that gives them. It shapes and bounds the interval. If it is not declared, scores that all lie
    from 0 to 1 are taken for shares."""
    table_scale: float = 100
    """What tables multiply it by: 100 as in papers, or 1 for a rank or a count."""
    argument: Callable[..., object] | None = None
    """Makes `name` a prefix, such as `accuracy@`. Converts the rest into `compute`'s last argument, or raises
    `ValueError`. It also gets the task file's `folder` and `trust_remote_code`, if it has such parameters."""
    prepare: Callable[..., object] | None = None
    """`prepare(predictions, targets, the kind's options)` runs once for all metrics that share it, and
    `compute` takes its result in place of predictions and targets."""
    check: Callable[..., None] | None = None
    """Called before inference, with the argument if there is one. Raises `UsageError` if a need is unmet."""
    chance: float | None = None
    """What independent random scores get, where that is a constant."""
    needs_match_probability: bool = False
    needs_judge: bool = False
    """What `Kind.judge_predictions` said of each row takes the place of its prediction in `prepare`."""
    undefined_when: str = ""
    """Completes the warning "METRIC is undefined ..."."""
    allows_sampling: bool = False
    """Its value on a random sample of the rows estimates that on all rows, as with a ratio.
    `rows_are_independent` implies it."""

    def __post_init__(self) -> None:
        ends = self.value_range
        if ends is not None and not callable(ends) and not (len(ends) == 2 and ends[0] < ends[1]):
            raise ValueError(
                f"{self.name}: value_range must be the lowest and the highest score, not {ends}."
            )

    @property
    def example(self) -> str:
        """Its name as a task writes it, with an X for any argument."""
        return self.name if self.argument is None else f"{self.name}X"
