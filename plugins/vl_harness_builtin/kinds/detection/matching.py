"""COCO's matching of detections to true objects, for all images, thresholds and ranges of area at once.

The overlaps are pycocotools'. Its loops over them are replaced by arrays, which is also what resampling needs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, pairwise
from operator import itemgetter

import numpy
from numpy.typing import NDArray
from pycocotools import mask as coco_masks

from vl_harness_builtin.kinds.common.arrays import Floats, Integers
from vl_harness_builtin.kinds.detection.records import Instance, Target
from vl_tasks import masks

Flags = NDArray[numpy.bool_]

THRESHOLDS = numpy.linspace(0.5, 0.95, 10)
_AREAS = numpy.array([[0, 1e10], [0, 32**2], [32**2, 96**2], [96**2, 1e10]])
"""All, small, medium and large. Both ends belong to a range."""
_MOST_DETECTIONS = 100
"""For each image and category."""


@dataclass(frozen=True)
class Instances:
    """True or detected objects, as columns."""

    rows: Integers
    categories: Integers
    """Positions among the categories that have a true object."""
    cells: Integers
    """A number for each pair of a row and a category."""
    shapes: Floats | NDArray[numpy.object_]
    """Boxes as x, y, width and height, or masks."""
    is_in_range: Flags
    """By instance and range of area."""

    def __getitem__(self, chosen: Integers) -> Instances:
        return Instances(*(column[chosen] for column in vars(self).values()))


class Matching:
    """What became of each detection. They are in the order of COCO's curves: by category, and then by score."""

    def __init__(self, predictions: Sequence[Sequence[Instance]], targets: Sequence[Target]) -> None:
        true = [target["objects"] for target in targets]
        self.row_count = len(targets)
        self.category_ids = sorted({each["category_id"] for own in true for each in own})
        positions = {category: position for position, category in enumerate(self.category_ids)}
        with_masks = any("mask" in each for own in true for each in own)

        objects, listed = _columns(true, positions, with_masks)
        order = numpy.argsort(objects.cells, kind="stable")
        self.objects = objects[order]
        is_crowd = numpy.array([bool(each.get("iscrowd")) for each in listed])[order]
        self.is_counted = self.objects.is_in_range & ~is_crowd[:, None]
        """By true object and range of area."""

        found, listed = _columns(predictions, positions, with_masks)
        scores = numpy.array([each["score"] for each in listed], float)
        kept = numpy.lexsort((-scores, found.cells))
        ranks = _ranks(found.cells[kept])
        kept, ranks = kept[ranks < _MOST_DETECTIONS], ranks[ranks < _MOST_DETECTIONS]
        found, scores = found[kept], scores[kept]
        pairs = _overlapping_pairs(found, self.objects, is_crowd)
        candidates, self.is_hit, self.is_matched = _greedy(pairs, found.cells, self.is_counted, is_crowd)
        """By candidate, range of area and threshold. A match with an object that does not count is no hit."""

        order = numpy.lexsort((_image_order(targets)[found.rows], -scores, found.categories))
        self.rows, self.categories, self.cells = (
            found.rows[order],
            found.categories[order],
            found.cells[order],
        )
        self.ranks, self.is_in_range = ranks[order], found.is_in_range[order]
        self.candidates = numpy.argsort(order)[candidates]
        """The detections that overlap a true object enough to match it at the lowest threshold."""


def _image_order(targets: Sequence[Target]) -> Integers:
    """Each row's place among equal scores: by its id if all ids are numbers, as in pycocotools."""
    ids = [target["image_id"] for target in targets]
    if not all(isinstance(each, int) for each in ids):
        return numpy.arange(len(ids))
    return numpy.argsort(sorted(range(len(ids)), key=ids.__getitem__))


def _columns(
    by_row: Sequence[Sequence[Instance]], positions: Mapping[int, int], with_masks: bool
) -> tuple[Instances, list[Instance]]:
    """The instances of the categories in `positions`, as columns and as they were given."""
    listed = list(chain.from_iterable(by_row))
    rows = numpy.repeat(numpy.arange(len(by_row)), list(map(len, by_row)))
    categories = numpy.array([positions.get(each["category_id"], -1) for each in listed], numpy.intp)
    is_kept = categories >= 0
    listed, rows, categories = list(compress(listed, is_kept.tolist())), rows[is_kept], categories[is_kept]
    if with_masks:
        shapes = numpy.array([each["mask"] for each in listed], object)
        areas = numpy.array([masks.area(each["mask"]) for each in listed], float)
    else:
        shapes = numpy.fromiter(chain.from_iterable(map(itemgetter("box"), listed)), float).reshape(-1, 4)
        with numpy.errstate(over="ignore", invalid="ignore"):
            shapes[:, 2:] = numpy.maximum(0, shapes[:, 2:] - shapes[:, :2])
            areas = shapes[:, 2] * shapes[:, 3]
    stated = [place for place, each in enumerate(listed) if "area" in each]
    areas[stated] = [listed[place]["area"] for place in stated]
    is_outside = (areas[:, None] < _AREAS[:, 0]) | (areas[:, None] > _AREAS[:, 1])
    return Instances(rows, categories, rows * len(positions) + categories, shapes, ~is_outside), listed


def _ranks(cells: Integers) -> Integers:
    """Each item's place within its cell, of items that are sorted by cell."""
    return numpy.arange(len(cells)) - numpy.searchsorted(cells, cells)


def _overlapping_pairs(
    found: Instances, objects: Instances, is_crowd: Flags
) -> tuple[Integers, Integers, Floats]:
    """The detection, the object and the IoU of each pair that reaches the lowest threshold."""
    # Boxes cost less than the call that compares them, so an image's are all compared at once.
    are_masks = objects.shapes.dtype == object
    groups = (found.cells, objects.cells) if are_masks else (found.rows, objects.rows)
    shared = numpy.intersect1d(*groups)
    ends = [numpy.searchsorted(each, shared, side).tolist() for each in groups for side in ("left", "right")]
    pairs = [(numpy.zeros(0, numpy.intp), numpy.zeros(0, numpy.intp), numpy.zeros(0))]
    for start, end, first, last in zip(*ends, strict=True):
        shapes = found.shapes[start:end], objects.shapes[first:last]
        given = [each.tolist() if are_masks else each for each in shapes]
        ious = coco_masks.iou(*given, is_crowd[first:last].tolist())
        ours, theirs = numpy.nonzero(ious >= THRESHOLDS[0])
        pairs.append((start + ours, first + theirs, ious[ours, theirs]))
    detections, true, ious = map(numpy.concatenate, zip(*pairs, strict=True))
    are_alike = found.categories[detections] == objects.categories[true]
    return detections[are_alike], true[are_alike], ious[are_alike]


def _greedy(
    pairs: tuple[Integers, Integers, Floats], cells: Integers, is_counted: Flags, is_crowd: Flags
) -> tuple[Integers, Flags, Flags]:
    """The detections of the pairs, and for each range and threshold whether they hit, and whether they match.

    In the order of their scores, each takes the free object that it overlaps most, and the later of equal ones.
    It prefers any that counts. A crowd stays free. The first detections of all cells take their turn together,
    then the second ones, and so on.
    """
    detections, objects, ious = pairs
    candidates, owners = numpy.unique(detections, return_inverse=True)
    turns = _ranks(cells[candidates])[owners]
    order = numpy.lexsort((objects, ious, owners, turns))
    lanes = len(_AREAS), len(THRESHOLDS)
    is_free = numpy.ones((len(is_crowd), *lanes), bool)
    is_hit, is_matched = numpy.zeros((2, len(candidates), *lanes), bool)
    for start, end in pairwise([0, *numpy.bincount(turns).cumsum().tolist()]):
        now, count = order[start:end], end - start
        own, true = owners[now], objects[now]
        # A later pair is better, and one that counts is better than all others. 0 is no match.
        merits = (numpy.arange(1, count + 1)[:, None] + count * is_counted[true]).astype(numpy.int32)
        is_open = is_free[true] & (ious[now, None, None] >= THRESHOLDS)
        firsts = numpy.flatnonzero(_ranks(own) == 0)
        best = numpy.maximum.reduceat(merits[:, :, None] * is_open, firsts)
        is_hit[own[firsts]], is_matched[own[firsts]] = best > count, best > 0
        _, areas, thresholds = numpy.nonzero(best)
        taken = true[(best[best > 0] - 1) % count]
        is_free[taken, areas, thresholds] = is_crowd[taken]
    return candidates, is_hit, is_matched
