"""The mean of a group's tasks, whose errors are correlated as far as the tasks share images.

Each task keeps its own error. Only the correlations come from sampling the images of all tasks together, so
tasks with no image in common combine as independent ones, and copies of one task give that task's figures.
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy

from vl_tasks._stats.differences import Difference, rounded
from vl_tasks._stats.estimates import NEGLIGIBLE, Estimate, resampled_batches
from vl_tasks._stats.means import Mean
from vl_tasks._stats.resampling import values_at
from vl_tasks._types.statistics import Floats, Indices, Statistic

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Images = Sequence[Iterable[Hashable]]
"""For each row of a task, keys that it has in common with the rows that it is not independent of."""

Variation = Mean | Statistic | None


class Members:
    """The tasks of one group, with the share of each in its mean."""

    def __init__(self, shares: Sequence[float], images: Sequence[Images], seed: int) -> None:
        self._shares, self._seed = numpy.array(shares), seed
        self._units = _joint_units(images)
        presence = self._by_unit([numpy.ones(len(own)) for own in self._units]).sign()
        self._overlaps = _cosines((presence @ presence.T).toarray())

    def mean(self, parts: Sequence[Estimate]) -> Estimate:
        """The group's estimate, from that of each task."""
        if any(part.value is None for part in parts):
            return Estimate(None)
        values = numpy.array([part.value for part in parts])
        value = math.fsum(self._shares * values)
        if any(part.interval is None for part in parts):
            return Estimate(value)
        correlations = self._correlations([part.variation for part in parts])
        errors = self._shares * [part.stderr for part in parts]
        variance = float(errors @ correlations @ errors)
        if variance <= NEGLIGIBLE * (errors @ errors):
            # Errors that cancel in every image of a sample need not in the next, so the interval is not empty.
            variance, correlations = 0.0, self._overlaps

        def combined(distances: Floats) -> float:
            weighted = self._shares * distances
            return math.sqrt(max(0, weighted @ correlations @ weighted))

        # Each side comes from the parts' own sides, which keeps their asymmetry and their range.
        lows, highs = numpy.array([part.interval for part in parts]).T
        low, high = value - combined(values - lows), value + combined(highs - values)
        interval = max(low, float(lows.min())), min(high, float(highs.max()))
        return Estimate(value, math.sqrt(variance), interval)

    def mean_difference(self, parts: Sequence[Difference]) -> Difference:
        """The group's difference between two runs, from that of each task."""
        value = math.fsum(self._shares * [part.value for part in parts])
        if any(part.stderr is None for part in parts):
            return Difference(value, None, 1)
        errors = self._shares * [part.stderr for part in parts]
        variances = errors * (self._correlations([part.variation for part in parts]) @ errors)
        variance = float(variances.sum())
        if variance <= NEGLIGIBLE * (errors @ errors):
            return rounded(Difference(value, 0.0, min(part.clusters for part in parts)))
        # Satterthwaite's degrees of freedom, to which an image adds once however many tasks have it.
        noise = numpy.abs(variances) / numpy.sqrt([part.clusters - 1 for part in parts])
        degrees = numpy.abs(variances).sum() ** 2 / (noise @ self._overlaps @ noise)
        return rounded(Difference(value, math.sqrt(variance), 1 + max(1, round(degrees))))

    def _correlations(self, variations: Sequence[Variation]) -> Floats:
        means = [each for each in variations if isinstance(each, Mean)]
        if len(means) == len(variations):
            influences = self._by_unit([mean.influences for mean in means])
            covariances = (influences @ influences.T).toarray()
        else:
            covariances = self._resampled_covariances(variations)
        # Where a task's rows all agree, nothing can be measured, and a shared image counts in full.
        varies = covariances.diagonal() > NEGLIGIBLE**2
        is_measured = numpy.outer(varies, varies) & (self._overlaps > 0)
        return numpy.where(is_measured, _cosines(covariances), self._overlaps)

    def _resampled_covariances(self, variations: Sequence[Variation]) -> Floats:
        """The covariances of the tasks' values. Only tasks that share images are resampled."""
        covariances = numpy.zeros_like(self._overlaps)
        sharing = numpy.flatnonzero((self._overlaps > 0).sum(1) > 1).tolist()
        if not sharing:
            return covariances
        units = [self._units[task] for task in sharing]
        ends = numpy.cumsum([len(own) for own in units])[:-1]
        all_units = numpy.unique(numpy.concatenate(units), return_inverse=True)[1]
        draws: list[tuple[float | None, ...]] = []
        for batch in resampled_batches(all_units, self._seed):
            by_task = zip(sharing, numpy.split(batch, ends, axis=1), strict=True)
            draws += zip(*(_values_in_resamples(variations[task], own) for task, own in by_task), strict=True)
        defined = numpy.ma.masked_invalid(numpy.array(draws, dtype=float))
        deviations = (defined - defined.mean(0)).filled(0)
        covariances[numpy.ix_(sharing, sharing)] = deviations.T @ deviations / len(draws)
        return covariances

    def _by_unit(self, row_values: Sequence[Floats]) -> csr_array:
        """A sparse matrix of each task's sums over the rows of each unit."""
        from scipy.sparse import csr_array

        tasks = numpy.repeat(numpy.arange(len(self._units)), [len(own) for own in self._units])
        return csr_array((numpy.concatenate(row_values), (tasks, numpy.concatenate(self._units))))


def _joint_units(images: Sequence[Images]) -> list[Indices]:
    """For each task, the unit of sampling of each row. Rows that are linked through any keys are one unit."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    row_count = sum(map(len, images))
    first_rows: dict[Hashable, int] = {}
    sources, targets = array("q"), array("q")
    for row, keys in enumerate(chain.from_iterable(images)):
        for key in keys:
            sources.append(row)
            targets.append(first_rows.setdefault(key, row))
    links = numpy.asarray(sources), numpy.asarray(targets)
    graph = coo_array((numpy.ones(len(sources)), links), shape=(row_count, row_count))
    units = connected_components(graph, directed=False)[1]
    return numpy.split(units, numpy.cumsum([len(task) for task in images])[:-1])


def _values_in_resamples(variation: Variation, batch: Floats) -> list[float | None]:
    """A task's value in each resample, but for a constant. It has none in one that holds none of its rows."""
    if isinstance(variation, Mean):
        return [float(weights @ variation.influences) for weights in batch]
    has_rows = numpy.count_nonzero(batch, axis=1) > 0
    if not (variation and has_rows.any()):
        return [None] * len(batch)
    values = iter(values_at(variation, batch[has_rows]))
    return [next(values) if is_held else None for is_held in has_rows]


def _cosines(products: Floats) -> Floats:
    """The cosines between vectors, from their inner products. Those of a zero vector are 0."""
    lengths = numpy.sqrt(numpy.outer(products.diagonal(), products.diagonal()))
    return numpy.divide(products, lengths, out=numpy.zeros_like(lengths), where=lengths > 0)
