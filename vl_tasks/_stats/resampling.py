"""The bootstrap's resamples, in batches for the statistics that take many at once."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy
from numpy.typing import NDArray

from vl_tasks._types.statistics import Floats, Indices, ManyAtOnce, Statistic, WithRows

_BATCH_SIZE = 125
_MOST_WEIGHTS_IN_A_BATCH = 1_000_000
_MOST_CLUSTERS_KEPT = 10_000


def batches(clusters: Indices, seed: int, resamples: int) -> Iterator[Floats]:
    """Matrices with a row for each resample of the clusters: how often it holds each of the task's rows."""
    count = int(clusters.max()) + 1
    size = max(1, min(_BATCH_SIZE, _MOST_WEIGHTS_IN_A_BATCH // len(clusters)))
    drawn = _kept_counts if count <= _MOST_CLUSTERS_KEPT else _drawn_counts
    rows_are_clusters = numpy.array_equal(clusters, numpy.arange(count))
    for counts in drawn(count, seed, resamples, size):
        yield (counts if rows_are_clusters else counts.take(clusters, axis=1)).astype(float)


def _drawn_counts(count: int, seed: int, resamples: int, size: int) -> Iterator[NDArray[numpy.uint8]]:
    """A byte holds any count that will ever be drawn: they are about Poisson's with a mean of 1."""
    generator = numpy.random.default_rng(seed)
    for start in range(0, resamples, size):
        draws = generator.integers(count, size=(min(size, resamples - start), count))
        yield numpy.array([numpy.bincount(each, minlength=count) for each in draws], numpy.uint8)


@lru_cache(maxsize=1)
def _kept_counts(count: int, seed: int, resamples: int, size: int) -> list[NDArray[numpy.uint8]]:
    """All the metrics of a task ask for the same ones."""
    return list(_drawn_counts(count, seed, resamples, size))


def values_at(statistic: Statistic, batch: Floats) -> list[float | None]:
    """The statistic's value in each resample of the batch."""
    inner = statistic.statistic if isinstance(statistic, WithRows) else statistic
    return inner.at_each(batch) if isinstance(inner, ManyAtOnce) else list(map(statistic, batch))
