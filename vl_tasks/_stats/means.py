"""Means, whose standard errors need no resampling."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy

from vl_tasks._types.statistics import Cases, ClassMeans, Floats, Indices

# The spread within a class of one image cannot be seen. A few such classes are given the spread of all rows.
_MOST_CLASSES_WITH_ONE_IMAGE = 0.1
# An image that holds much of a mean draws the mean to itself, which hides its deviation. Beyond this factor, which
# is a fifth of many rows on one image, the usual error is too small.
_MOST_HIDING = 1.25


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
    """The mean with its cluster-robust error, which is the usual one where each image has one row.

    If one image holds much of the mean, the error is the jackknife's, and Kish's effective number of images gives
    the degrees of freedom.
    """
    if isinstance(statistic, ClassMeans):
        return _mean_of_classes(statistic, clusters)
    values = statistic.values.astype(float, copy=False)
    own_clusters = _without_gaps(clusters[statistic.rows])
    sizes = numpy.bincount(own_clusters)
    mean, count = math.fsum(values) / len(values), len(sizes)
    if count < 2:
        return Mean(mean, None, count)
    deviations = values - mean
    hiding, effective = _hiding(sizes, len(values), count), count
    if hiding.max() > _MOST_HIDING:
        deviations = deviations * hiding[own_clusters]
        effective = max(2, round(len(values) ** 2 / (sizes**2).sum()))
    squares = (numpy.bincount(own_clusters, deviations) ** 2).sum()
    influences = numpy.bincount(statistic.rows, deviations, len(clusters)) / len(values)
    return Mean(mean, math.sqrt(count / (count - 1) * squares) / len(values), effective, influences)


def _without_gaps(numbers: Indices) -> Indices:
    """Each number's rank among the distinct ones. `numpy.unique` would sort them, in five times the memory."""
    return (numpy.cumsum(numpy.bincount(numbers) > 0) - 1)[numbers]


def _hiding(sizes: Indices, rows: int | Indices, images: int | Indices) -> Floats:
    """The factors that turn images' deviations into the jackknife's. They are 1 if all have as many rows."""
    return numpy.where(sizes < rows, rows * (images - 1) / (images * numpy.maximum(rows - sizes, 1)), 1.0)


def _mean_of_classes(statistic: ClassMeans, clusters: Indices) -> Mean:
    """The classes are fixed, and each has its own sample of images."""
    value, values = statistic(numpy.ones(len(clusters))), statistic.values
    labels = numpy.unique(statistic.labels, return_inverse=True)[1]
    rows = numpy.bincount(labels)
    (classes, _), cells, sizes = numpy.unique(
        numpy.stack([labels, clusters]), axis=1, return_inverse=True, return_counts=True
    )
    images = numpy.bincount(classes)
    if (images == 1).mean() > _MOST_CLASSES_WITH_ONE_IMAGE:
        return Mean(value, None, 1)
    centres = numpy.where(images > 1, numpy.bincount(labels, values) / rows, value)
    deviations = values - centres[labels]
    if not deviations.any():  # a few images that agree in every class do not prove that there is no spread
        deviations = values - value
    hiding = _hiding(sizes, rows[classes], images[classes])
    is_lopsided = numpy.bincount(classes, hiding > _MOST_HIDING) > 0
    deviations = deviations * numpy.where(is_lopsided[labels], hiding[cells.ravel()], 1)
    freedom = numpy.maximum(images - 1, 1)
    influences = deviations * (numpy.sqrt(images / freedom) / (rows * len(rows)))[labels]
    stderr = float(numpy.linalg.norm(numpy.bincount(clusters, influences)))
    # Satterthwaite's degrees of freedom for classes of equal spread: the smallest ones decide.
    effective = numpy.where(is_lopsided, rows**2 / numpy.bincount(classes, sizes**2), images)
    degrees = (1 / effective).sum() ** 2 / (1 / effective**2 / numpy.maximum(effective - 1, 1)).sum()
    return Mean(value, stderr, 1 + round(degrees), influences)
