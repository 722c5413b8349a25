"""The usual values of `Metric.value_range`."""

import math

Range = tuple[float, float]
SHARE: Range = (0, 1)
UNBOUNDED: Range = (-math.inf, math.inf)
