"""Means, whose standard errors need no resampling."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy

from vl_tasks._types.statistics import Cases, ClassMeans, Floats, Indices

# The spread within a class of one image cannot be seen. A few such classes are given the spread of all rows.
_MOST_CLASSES_WITH_ONE_IMAGE = 0.1


@dataclass(frozen=True)
class Mean:
    """A mean with its standard error, which is `None` if the rows cannot give one."""

    value: float
    stderr: float | None
    clusters: int
    """One more than the degrees of freedom."""
    influences: Floats = field(default_factory=lambda: numpy.zeros(0))
    """How far each row pulls the mean from its value. Empty if there is no standard error."""


def mean_of(statistic: Cases | ClassMeans, clusters: Indices) -> Mean:
    """The mean with its cluster-robust error, which is the usual one where each image has one row."""
    if isinstance(statistic, ClassMeans):
        return _mean_of_classes(statistic, clusters)
    values = statistic.values.astype(float)
    labels, own_clusters = numpy.unique(clusters[statistic.rows], return_inverse=True)
    mean, count = math.fsum(values) / len(values), len(labels)
    if count < 2:
        return Mean(mean, None, count)
    squares = (numpy.bincount(own_clusters, values - mean) ** 2).sum()
    influences = numpy.bincount(statistic.rows, values - mean, len(clusters)) / len(values)
    return Mean(mean, math.sqrt(count / (count - 1) * squares) / len(values), count, influences)


def _mean_of_classes(statistic: ClassMeans, clusters: Indices) -> Mean:
    """The classes are fixed, and each has its own sample of images."""
    value, values = statistic(numpy.ones(len(clusters))), statistic.values
    labels = numpy.unique(statistic.labels, return_inverse=True)[1]
    rows = numpy.bincount(labels)
    images = numpy.bincount(numpy.unique(numpy.stack([labels, clusters]), axis=1)[0])
    if (images == 1).mean() > _MOST_CLASSES_WITH_ONE_IMAGE:
        return Mean(value, None, 1)
    centres = numpy.where(images > 1, numpy.bincount(labels, values) / rows, value)
    deviations = values - centres[labels]
    if not deviations.any():  # a few images that agree in every class do not prove that there is no spread
        deviations = values - value
    freedom = numpy.maximum(images - 1, 1)
    influences = deviations * (numpy.sqrt(images / freedom) / (rows * len(rows)))[labels]
    stderr = float(numpy.linalg.norm(numpy.bincount(clusters, influences)))
    # Satterthwaite's degrees of freedom for classes of equal spread: the smallest ones decide.
    degrees = (1 / images).sum() ** 2 / (1 / images**2 / freedom).sum()
    return Mean(value, stderr, 1 + round(degrees), influences)
