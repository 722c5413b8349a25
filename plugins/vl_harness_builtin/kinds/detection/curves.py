"""COCO's figures at any weights of the images, from matches that are made once.

A weight of 2 gives what a second copy of the image would. Weights come as a matrix with a row for each resample.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy
from numpy.typing import NDArray
from scipy.sparse import csr_array

from vl_harness_builtin.kinds.common.arrays import Floats, Integers
from vl_harness_builtin.kinds.detection.matching import THRESHOLDS, Flags, Matching
from vl_tasks.metric import Cases

Counts = NDArray[numpy.float32]
"""Whole numbers, which this type holds exactly up to 16 million."""

_RECALL_STEPS = 100
_MOST_BYTES_KEPT = 20_000_000
"""Of one figure's resamples, which its slices and other figures then reuse."""
_MOST_SUMS_AT_ONCE = 17_000_000
_PEAKS_IN_A_BLOCK = 512
"""Enough to pay for NumPy's calls, and few enough for the processor's cache."""
_AT_50, _AT_75 = 0, 5


class Curves:
    """Each category's precision and recall as functions of the weights. NaN where it has no object."""

    def __init__(self, matching: Matching) -> None:
        self._matching = matching
        self._precisions: dict[int, Callable[[Floats], Floats]] = {}

    def has_objects(self, area: int) -> bool:
        return bool(self._matching.is_counted[:, area].any())

    def precisions(self, area: int, figure: int) -> Callable[[Floats], Floats]:
        """AP over all thresholds (figure 0), at 0.5 (1) or at 0.75 (2)."""
        if area not in self._precisions:
            self._precisions[area] = _remembering(_Precisions(self._matching, area))
        return lambda weights: self._precisions[area](weights)[figure]

    def recalls(self, area: int, limit: int) -> Callable[[Floats], Floats]:
        """With at most `limit` detections for each image and category."""
        matching = self._matching
        objects, shape = matching.objects, (len(matching.category_ids), matching.row_count)
        is_counted = matching.is_counted[:, area]
        true = _counter(objects.categories[is_counted], objects.rows[is_counted], shape)
        found = numpy.repeat(matching.candidates, matching.is_hit[:, area].sum(1))
        found = found[matching.ranks[found] < limit]
        hits = _counter(matching.categories[found], matching.rows[found], shape)

        def at(weights: Floats) -> Floats:
            counts = _as_columns(weights)
            totals = (true @ counts).astype(float)
            recalls: Floats = hits @ counts / numpy.where(totals > 0, totals * len(THRESHOLDS), numpy.nan)
            return recalls.T

        return at

    @cached_property
    def rows_by_category(self) -> dict[str, Integers]:
        """By each category's id, the rows in which it has an object that counts."""
        objects = self._matching.objects[numpy.flatnonzero(self._matching.is_counted[:, 0])]
        return {
            str(category): numpy.unique(objects.rows[objects.categories == position])
            for position, category in enumerate(self._matching.category_ids)
        }

    def precision_of_each_row(self, figure: int) -> list[float | None]:
        """The AP that each image would have alone."""
        [values] = self._precisions_of_cells[figure]
        objects, is_defined = self._matching.objects, ~numpy.isnan(values)
        rows = objects.rows[numpy.unique(objects.cells, return_index=True)[1]]
        return Cases(rows[is_defined], values[is_defined].round(6), self._matching.row_count).by_row()

    @cached_property
    def _precisions_of_cells(self) -> Floats:
        return _Precisions(self._matching, 0, each_image_apart=True)(
            numpy.ones((1, self._matching.row_count))
        )


def _remembering(compute: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    known: dict[int, Floats] = {}

    def remembered(weights: Floats) -> Floats:
        key = hash(weights.astype(numpy.float32).tobytes())
        if (found := known.get(key)) is None:
            found = compute(weights)
            if len(known) * found[0].nbytes < _MOST_BYTES_KEPT:
                known[key] = found
        return found

    return remembered


def _as_columns(weights: Floats) -> Counts:
    return numpy.ascontiguousarray(weights.T, numpy.float32)


def _counter(groups: Integers, items: Integers, shape: tuple[int, int]) -> csr_array:
    """A matrix whose product with the items' weights is the weight of each group."""
    places = groups.astype(numpy.int32), items.astype(numpy.int32)
    return csr_array((numpy.ones(len(items), numpy.float32), places), shape)


class _Precisions:
    """The precision-recall curves of one range of area: one for each threshold and group.

    A group is a category, or with `each_image_apart` a category in one image. Only the peaks of a curve matter to
    AP: the hits after which comes a false positive, or nothing. All curves and resamples are walked together, a
    step for each peak. The longest curves come first, so that those which have an n-th peak are always the first
    few. Where only a few are left, several steps form one block, in which a curve that ends repeats its last peak.
    """

    def __init__(self, matching: Matching, area: int, each_image_apart: bool = False) -> None:
        objects, is_counted = matching.objects, matching.is_counted[:, area]
        owners, groups = objects.categories, matching.categories
        group_count = len(matching.category_ids)
        if each_image_apart:
            cells, owners = numpy.unique(objects.cells, return_inverse=True)
            group_count = len(cells)
            has_objects = numpy.isin(matching.cells, cells)
            groups = numpy.where(has_objects, numpy.searchsorted(cells, matching.cells), group_count)
        self._objects = _counter(
            owners[is_counted], objects.rows[is_counted], (group_count, matching.row_count)
        )

        kept, is_hit, is_false = _outcomes(matching, area, groups)
        # Neighbours that fare alike at every threshold, as most false positives do, are weighed as one run.
        is_start = numpy.diff(groups[kept], prepend=-1) != 0
        is_start[1:] |= (numpy.diff(is_hit) | numpy.diff(is_false)).any(0)
        shape = int(is_start.sum()), matching.row_count
        self._runs = _counter(is_start.cumsum() - 1, matching.rows[kept], shape)
        self._find_peaks(groups[kept[is_start]], is_hit[:, is_start], is_false[:, is_start])

    def _find_peaks(self, groups: Integers, is_hit: Flags, is_false: Flags) -> None:
        """Lays out, for each peak, the runs of hits and of all detections since the peak before it."""
        thresholds, runs = numpy.nonzero(is_hit | is_false)
        curves, are_hits = thresholds * self._objects.shape[0] + groups[runs], is_hit[thresholds, runs]
        is_last = numpy.diff(curves, append=-1) != 0
        is_peak = are_hits & (is_last | ~numpy.roll(are_hits, -1))
        lengths = numpy.bincount(curves[is_peak], minlength=len(THRESHOLDS) * self._objects.shape[0])
        self._curves = numpy.argsort(-lengths, kind="stable")
        self._block_shapes = _block_shapes(lengths)
        widths = [width for steps, width in self._block_shapes for _ in range(steps)]
        starts = numpy.cumsum([0, *widths])

        peaks_before = is_peak.cumsum() - is_peak - (lengths.cumsum() - lengths)[curves]
        counts = peaks_before < lengths[curves]
        places = starts[peaks_before[counts]] + numpy.argsort(self._curves)[curves[counts]]
        runs, are_hits, shape = runs[counts], are_hits[counts], (int(starts[-1]), len(groups))
        self._hits = _counter(places[are_hits], runs[are_hits], shape)
        self._detections = _counter(places, runs, shape)

    def __call__(self, weights: Floats) -> Floats:
        """By figure, resample and group."""
        at_once = max(1, _MOST_SUMS_AT_ONCE // max(1, *self._hits.shape))
        parts = numpy.array_split(weights, -(-len(weights) // at_once))
        by_threshold = numpy.concatenate([self._by_threshold(_as_columns(each)) for each in parts], axis=2)
        figures = by_threshold.mean(0), by_threshold[_AT_50], by_threshold[_AT_75]
        return numpy.array([each.T for each in figures])

    def _by_threshold(self, weights: Counts) -> Floats:
        """AP by threshold, group and resample."""
        resamples, runs = weights.shape[1], self._runs @ weights
        hits = self._running_sums(self._hits @ runs, 0)
        detections = self._running_sums(self._detections @ runs, 1e-12)  # so that nothing is divided by 0
        totals = (self._objects @ weights).astype(float)
        objects = numpy.maximum(totals, 1e-12)[self._curves % len(totals)]

        # From the last peak to the first. Where the best precision rises, it does so for all levels up to there.
        best, areas = numpy.zeros((2, len(self._curves), resamples))
        for block_hits, block_detections in zip(reversed(hits), reversed(detections), strict=True):
            width, found = block_hits.shape[1], block_hits.astype(float)
            rises = _rises(found / block_detections, best[:width])
            found /= objects[:width]
            areas[:width] += numpy.einsum("scr,scr->cr", rises, _levels_reached(found))
        by_curve = areas[numpy.argsort(self._curves)].reshape(len(THRESHOLDS), -1, resamples)
        return numpy.where(totals > 0, numpy.minimum(1, by_curve / (_RECALL_STEPS + 1)), numpy.nan)

    def _running_sums(self, counts: Counts, first: float) -> list[Counts]:
        """Adds up the peaks' counts along each curve, in place. Each block is by step, curve and resample."""
        before = numpy.full((len(self._curves), counts.shape[1]), first, numpy.float32)
        blocks = []
        for steps, width in self._block_shapes:
            blocks.append(counts[: steps * width].reshape(steps, width, -1))
            counts, before = counts[steps * width :], before[:width]
            for step in blocks[-1]:  # `cumsum` is several times as slow along a first axis
                step += before
                before = step
        return blocks


def _block_shapes(lengths: Integers) -> list[tuple[int, int]]:
    """The number of steps and of curves in each block, for curves with these numbers of peaks."""
    widths = (len(lengths) - numpy.bincount(lengths).cumsum()[:-1]).tolist()
    shapes, done = [], 0
    while done < len(widths):
        steps = min(max(1, _PEAKS_IN_A_BLOCK // widths[done]), len(widths) - done)
        shapes.append((steps, widths[done]))
        done += steps
    return shapes


def _rises(precisions: Floats, best: Floats) -> Floats:
    """How far each step of a block lies above all later ones. `best` holds those after it, and is updated."""
    later = best
    for step in precisions[::-1]:
        later = numpy.maximum(step, later, out=step)
    rises = numpy.empty_like(precisions)
    numpy.subtract(precisions[:-1], precisions[1:], out=rises[:-1])
    numpy.subtract(precisions[-1], best, out=rises[-1])
    best[:] = later
    return rises


def _outcomes(matching: Matching, area: int, groups: Integers) -> tuple[Integers, Flags, Flags]:
    """The detections that matter, in the order of the curves, and by threshold which are hits and which false."""
    is_hit = numpy.zeros((len(THRESHOLDS), len(groups)), bool)
    is_hit[:, matching.candidates] = matching.is_hit[:, area].T
    is_false = numpy.tile(matching.is_in_range[:, area], (len(THRESHOLDS), 1))
    is_false[:, matching.candidates] &= ~matching.is_matched[:, area].T
    # What follows a group's last hit changes nothing.
    last_hits = numpy.full(groups.max(initial=0) + 1, -1)
    ever_hit = numpy.flatnonzero(is_hit.any(0))
    numpy.maximum.at(last_hits, groups[ever_hit], ever_hit)
    kept = numpy.flatnonzero((is_hit | is_false).any(0) & (numpy.arange(len(groups)) <= last_hits[groups]))
    kept = kept[numpy.argsort(groups[kept], kind="stable")]
    return kept, is_hit[:, kept], is_false[:, kept]


def _levels_reached(recalls: Floats) -> Floats:
    """How many of the levels 0, 0.01 ... 1 are at most each recall.

    A level such as 0.35 lies a rounding error above its fraction, and pycocotools compares with that.
    """
    nearest: Floats = recalls * _RECALL_STEPS
    numpy.rint(nearest, out=nearest)
    nearest += recalls >= nearest * (1 / _RECALL_STEPS)
    return nearest
