"""A metric on some of a task's rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy

from vl_tasks._stats.estimates import Estimate, MetricResult
from vl_tasks._types.arrays import numbered
from vl_tasks._types.statistics import Cases, ClassMeans, Indices


@dataclass(frozen=True)
class SliceEstimates:
    """The scores of one slice of a task."""

    rows: Indices
    """The positions of its rows, in order."""
    estimates: Mapping[str, Estimate]
    is_part: bool = False
    """It is a part of a `PartMeans`: `rows` hold some of it, but its scores rest on all rows."""


def on_rows(whole: MetricResult, rows: Indices, compute_again: Callable[[], MetricResult]) -> MetricResult:
    """A metric's result on these rows, as if they were all. Row scores have to come as `Cases`.

    A mean is taken over the scores that the rows have in the whole task. Anything else is computed again.
    """
    if isinstance(whole, Cases):
        places = numpy.full(whole.row_count, -1)
        places[rows] = numpy.arange(len(rows))
        own = places[whole.rows]
        return Cases(own[own >= 0], whole.values[own >= 0], len(rows))
    if isinstance(whole, ClassMeans):
        return ClassMeans(whole.labels[rows], whole.values[rows])
    return None if whole is None else compute_again()


def clusters_of_rows(clusters: Indices, rows: Indices) -> Indices:
    """The clusters of these rows, numbered as if they were all."""
    return numbered(clusters[rows].tolist())


def merged_clusters(first: Indices, second: Indices) -> Indices:
    """The clusters in which rows are together if they are so in either of these."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(first)
    graph = coo_array((numpy.ones(count), (first, count + second)), shape=(2 * count, 2 * count))
    return numbered(connected_components(graph, directed=False)[1][first].tolist())


def label_order(label: str) -> tuple[bool, float, str]:
    """A key that sorts numbers by size, then texts, and last what stands in brackets, as the empty slice does."""
    try:
        number = float(label)
    except ValueError:
        number = math.inf
    return label.startswith("("), number if math.isfinite(number) else math.inf, label.casefold()
