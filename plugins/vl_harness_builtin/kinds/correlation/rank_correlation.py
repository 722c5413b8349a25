"""Spearman's rho and Kendall's tau-b and tau-c of the same rows under many sets of whole weights.

All sorting is done once, so a resample costs a few passes over the rows; SciPy would sort again each time.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from functools import cached_property

import numpy

from vl_harness_builtin.kinds.common.arrays import Floats

NAMES = ("spearman", "kendall_b", "kendall_c")
RESAMPLES = 1000
_SHARE = 0.8


class Correlations:
    """The three rank correlations of some scores with their ratings."""

    def __init__(self, scores: Floats, ratings: Floats) -> None:
        self._x, self._y = (numpy.unique(side, return_inverse=True)[1] for side in (scores, ratings))
        self._both = numpy.unique(self._x * (self._y.max() + 1) + self._y, return_inverse=True)[1]
        self._known: dict[bytes, tuple[float, float, float] | None] = {}
        # With the rows in order of score, a discordant pair is a higher rating before a lower one. Each is
        # counted at the highest bit in which the two ratings' ranks differ.
        self._passes = []
        by_score = numpy.argsort(self._both, kind="stable")
        for bit in range(int(self._y.max()).bit_length()):
            higher_bits = self._y >> (bit + 1)
            order = by_score[numpy.argsort(higher_bits[by_score], kind="stable")]
            groups = higher_bits[order]
            is_high = (self._y[order] & (1 << bit)) != 0
            highs_before = is_high.cumsum() - is_high
            group_starts = highs_before[numpy.searchsorted(groups, groups[~is_high])]
            self._passes.append((order[is_high], order[~is_high], group_starts, highs_before[~is_high]))

    def at(self, weights: Floats) -> tuple[float, float, float] | None:
        """The three, as if each row stood there as often as its weight says. `None` if either side is constant."""
        # Each metric asks for the same resamples.
        key = hashlib.sha1(weights.data, usedforsecurity=False).digest()
        if key not in self._known:
            self._known[key] = self._compute(weights)
        return self._known[key]

    def _compute(self, weights: Floats) -> tuple[float, float, float] | None:
        total = weights.sum()
        xs, ys, both = (numpy.bincount(side, weights) for side in (self._x, self._y, self._both))
        levels = min(numpy.count_nonzero(xs), numpy.count_nonzero(ys))
        if levels < 2:
            return None
        x_ranks, y_ranks = (each.cumsum() - (each + total) / 2 for each in (xs, ys))
        covariance = (weights * x_ranks[self._x] * y_ranks[self._y]).sum()
        spearman = covariance / numpy.sqrt((xs * x_ranks**2).sum() * (ys * y_ranks**2).sum())

        discordant = 0.0
        for highs, lows, first, last in self._passes:
            running = numpy.concatenate([[0], weights[highs].cumsum()])
            discordant += (weights[lows] * (running[last] - running[first])).sum()
        x_untied, y_untied, either_untied = ((total**2 - (each**2).sum()) / 2 for each in (xs, ys, both))
        surplus = x_untied + y_untied - either_untied - 2 * discordant
        tau_c = 2 * surplus / (total**2 * (levels - 1) / levels)
        return float(spearman), float(surplus / numpy.sqrt(x_untied * y_untied)), float(tau_c)

    def stratified_weights(self) -> Iterator[Floats]:
        """Draws of 80% of each rating's rows, without replacement. They depend on the ratings alone."""
        generator = numpy.random.default_rng(0)
        strata = numpy.split(numpy.argsort(self._y, kind="stable"), numpy.bincount(self._y).cumsum()[:-1])
        for _ in range(RESAMPLES):
            weights = numpy.ones(len(self._y))
            for rows in (rows for rows in strata if len(rows) > 2):
                weights[generator.choice(rows, len(rows) - round(_SHARE * len(rows)), replace=False)] = 0
            yield weights

    @cached_property
    def resampled(self) -> Floats:
        """A row for each resample, and a column for each of `NAMES`."""
        defined = filter(None, map(self._compute, self.stratified_weights()))
        return numpy.array(list(defined)).reshape(-1, 3)
