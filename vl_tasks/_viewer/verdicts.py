"""Which rows are right or wrong, from their own scores in one metric."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy

from vl_tasks._results.record import MetricRecord
from vl_tasks._types.statistics import Floats
from vl_tasks._viewer.line_file import Mask

VERDICTS = {"right": "right", "partly": "partly right", "wrong": "wrong"}
TOLERANCE = 1e-9
"""As in `compare`, scores that are closer than this are equal."""


@dataclass(frozen=True)
class Scale:
    """The worst and the best score that a metric can give. An end that is unknown is infinite."""

    worst: float
    best: float

    @classmethod
    def of(cls, metric: MetricRecord, scores: Floats) -> Scale:
        """Without a declared range, scores from 0 to 1 are taken for shares if tables show them as percentages."""
        are_shares = metric.table_scale == 100 and not ((scores < 0) | (scores > 1)).any()
        lowest, highest = metric.value_range or ((0, 1) if are_shares else (-math.inf, math.inf))
        return cls(lowest, highest) if metric.higher_is_better else cls(highest, lowest)

    @property
    def sign(self) -> int:
        """What to multiply a score by, so that higher is better."""
        return 1 if self.best > self.worst else -1

    @property
    def has_verdicts(self) -> bool:
        return math.isfinite(self.best)

    def having(self, verdict: str, scores: Floats) -> Mask:
        """Where there is no worst score, as for a rank or an error, all but the best is wrong."""
        is_right = abs(scores - self.best) <= TOLERANCE
        is_other = ~numpy.isnan(scores) & ~is_right & self.has_verdicts
        is_wrong = (
            is_other & (abs(scores - self.worst) <= TOLERANCE) if math.isfinite(self.worst) else is_other
        )
        return {"right": is_right, "wrong": is_wrong, "partly": is_other & ~is_wrong}[verdict]

    def verdict(self, score: float) -> str | None:
        return next((each for each in VERDICTS if self.having(each, numpy.array([score]))[0]), None)
