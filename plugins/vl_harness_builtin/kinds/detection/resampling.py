"""COCO's figures at any weights of the images, from the matches that pycocotools has made once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy

from vl_harness_builtin.kinds.common.arrays import Floats, Integers

_RECALL_LEVELS = numpy.linspace(0, 1, 101)


class Matches:
    """The matches of one range of areas, at some IoU thresholds, up to `limit` for each image and category."""

    def __init__(
        self,
        records: Sequence[Mapping[str, Any]],
        row_of_image: Mapping[int, int],
        limit: int,
        thresholds: slice,
        each_image_apart: bool = False,
    ) -> None:
        """A curve is that of one threshold and one category, or with `each_image_apart` one category in one image."""
        rows = numpy.array([row_of_image[record["image_id"]] for record in records])
        categories = numpy.unique([record["category_id"] for record in records], return_inverse=True)[1]
        groups = numpy.arange(len(records)) if each_image_apart else categories
        self.record_rows, self._record_groups = rows, groups
        self._objects = numpy.array(
            [len(each["gtIgnore"]) - sum(each["gtIgnore"]) for each in records], float
        )

        owners = numpy.repeat(numpy.arange(len(records)), [len(each["dtScores"][:limit]) for each in records])
        scores = numpy.concatenate([each["dtScores"][:limit] for each in records])
        matched, ignored = (
            numpy.concatenate([each[key][thresholds, :limit] for each in records], axis=1).astype(bool)
            for key in ("dtMatches", "dtIgnore")
        )
        order = numpy.lexsort((-scores, groups[owners]))
        order = order[~ignored[:, order].all(0)]
        matched, ignored, owners = matched[:, order], ignored[:, order], owners[order]
        self._shape = len(matched), int(groups.max()) + 1
        self._rows = rows[owners]

        # Precision matters only at true positives. Each gets the stretches that lie before it on its curve.
        levels, places = numpy.nonzero(matched & ~ignored)
        starts = numpy.searchsorted(groups[owners], groups[owners[places]])
        self._hit_rows, self._hit_groups = self._rows[places], groups[owners[places]]
        self._curves = levels * self._shape[1] + self._hit_groups
        self._first_hits = numpy.searchsorted(self._curves, self._curves)
        self._stretches = starts, places + 1
        flat = numpy.flatnonzero(ignored)
        self._ignored_rows = self._rows[flat % max(1, len(order))]
        self._ignored_stretches = [
            numpy.searchsorted(flat, levels * len(order) + at) for at in self._stretches
        ]

    def precisions(self, weights: Floats) -> Floats:
        """Each group's AP, or NaN if it has no object."""
        totals, count = self._totals(weights), len(self._curves)
        hits = _sums(weights[self._hit_rows], self._first_hits, numpy.arange(1, count + 1))
        detections = _sums(weights[self._rows], *self._stretches)
        detections -= _sums(weights[self._ignored_rows], *self._ignored_stretches)
        # The offset keeps the running maximum from crossing into another curve.
        shifted = hits / numpy.maximum(detections, 1e-12) - 2 * self._curves
        envelope = numpy.maximum.accumulate(shifted[::-1])[::-1] + 2 * self._curves
        recalls = hits / numpy.maximum(totals[self._hit_groups], 1e-12)
        reached = numpy.searchsorted(_RECALL_LEVELS, recalls, side="right")
        gained = numpy.where(
            self._first_hits == numpy.arange(count), reached, reached - numpy.roll(reached, 1)
        )
        areas = numpy.bincount(self._hit_groups, envelope * gained, self._shape[1])
        return numpy.where(totals > 0, areas / len(_RECALL_LEVELS) / self._shape[0], numpy.nan)

    def recalls(self, weights: Floats) -> Floats:
        """Each group's recall, or NaN if it has no object."""
        totals = self._totals(weights)
        hits = numpy.bincount(self._hit_groups, weights[self._hit_rows], self._shape[1]) / self._shape[0]
        return hits / numpy.where(totals > 0, totals, numpy.nan)

    def _totals(self, weights: Floats) -> Floats:
        totals = numpy.bincount(self._record_groups, weights[self.record_rows] * self._objects)
        return totals.astype(float, copy=False)


def _sums(values: Floats, starts: Integers, ends: Integers) -> Floats:
    running = numpy.concatenate([[0.0], values.cumsum()])
    return running[ends] - running[starts]
