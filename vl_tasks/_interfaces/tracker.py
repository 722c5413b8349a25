"""What a plugin implements to send scores to an experiment tracker."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Scores:
    """One finished evaluation, as a tracker gets it."""

    values: Mapping[str, float]
    """`TASK/METRIC` and `TASK/METRIC_stderr` on their natural scales, where defined, and `TASK/rows`."""
    step: int | None
    """The model's training step, if it is known."""
    results: Mapping[str, Any]
    """What `results.json` holds."""
    series: str | None = None
    """In a sweep, a name for the model, or for the training run of a checkpoint. It can be a folder's name."""


class Tracker:
    """Sends scores somewhere. Its constructor gets the user's options, and should only check them.

    Only the first process logs. A sweep makes a tracker for each series, and closes it before the next.
    """

    def log(self, scores: Scores) -> None:
        """Called after each evaluation. An error becomes a warning, so that it ends no training run."""
        raise NotImplementedError(f"{type(self).__name__} defines no log")

    def close(self) -> None:
        """Called last, also if nothing was logged."""
