"""How often intervals cover the truth, and how often `compare` tells equal models apart, in seeded simulation.

Rows of one image share its difficulty. The truth is the metric on a very large sample.
"""

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy

from vl_tasks._metrics import captions, coco, foil, retrieval, segmentation
from vl_tasks._metrics.correlation import METRICS as CORRELATIONS
from vl_tasks._metrics.differences import paired
from vl_tasks._metrics.estimates import estimate

Trial = tuple[Any, Any, Any]
"""What a metric computes for two equally good models on the same rows, and the rows' clusters."""

IMAGES = 200


def _rows(rng: Any, images: int) -> tuple[Any, Any]:
    clusters = numpy.repeat(numpy.arange(images), rng.integers(1, 8, images))
    return clusters, rng.normal(size=images)[clusters]


def _skill(rng: Any, clusters: Any, difficulty: Any) -> Any:
    """Each model has its own luck with each image, and with each row."""
    return (
        0.8
        - difficulty
        + 0.7 * rng.normal(size=clusters[-1] + 1)[clusters]
        + 0.7 * rng.normal(size=len(clusters))
    )


def accuracy(rng: Any, images: int) -> Trial:
    clusters, difficulty = _rows(rng, images)
    first, second = ((_skill(rng, clusters, difficulty) > 0).tolist() for _ in range(2))
    return first, second, clusters


def cider_like(rng: Any, images: int) -> Trial:
    """Skewed and unbounded row scores. Real CIDEr needs text, and is a mean of such scores."""
    clusters, difficulty = _rows(rng, images)
    first, second = (numpy.exp(0.5 * _skill(rng, clusters, difficulty)).tolist() for _ in range(2))
    return first, second, clusters


def recall(rng: Any, images: int) -> Trial:
    clusters, difficulty = _rows(rng, images)

    def model() -> Any:
        ranks = 1 + numpy.exp(1 - _skill(rng, clusters, difficulty)).astype(int)
        by_image = numpy.split(ranks, numpy.flatnonzero(numpy.diff(clusters)) + 1)
        return retrieval.recall("t2i", [{"t2i": own.tolist()} for own in by_image], None, 1)

    return model(), model(), numpy.arange(images)


def auroc(rng: Any, images: int) -> Trial:
    clusters, difficulty = _rows(rng, images)

    def model() -> Any:
        pairs = zip(_skill(rng, clusters, difficulty), rng.normal(size=len(clusters)), strict=True)
        return foil.auroc([{"caption": caption, "foil": other} for caption, other in pairs], None)

    return model(), model(), clusters


def overall_iou(rng: Any, images: int) -> Trial:
    clusters, difficulty = _rows(rng, images)
    unions = numpy.exp(0.7 * rng.normal(size=images))[clusters]

    def model() -> Any:
        common = unions / (1 + numpy.exp(-_skill(rng, clusters, difficulty)))
        return segmentation.overall_iou(list(zip(common, unions, strict=True)))

    return model(), model(), clusters


def kendall_c(rng: Any, images: int) -> Trial:
    clusters, difficulty = _rows(rng, images)
    ratings = [
        [each] for each in numpy.digitize(rng.normal(size=len(clusters)) - difficulty, [-1, 0, 1]).tolist()
    ]
    metric = next(each for each in CORRELATIONS if each.name == "kendall_c")
    assert metric.prepare is not None
    scores = ([{"score": each} for each in _skill(rng, clusters, difficulty)] for _ in range(2))
    first, second = (metric.compute(metric.prepare(own, ratings, None)) for own in scores)
    return first, second, clusters


def bleu4(rng: Any, images: int) -> Trial:
    sentences, difficulty = rng.integers(500, size=(images, 10)), rng.normal(size=images)

    def model() -> Any:
        is_right = rng.normal(size=sentences.shape) < _skill(rng, numpy.arange(images), difficulty)[:, None]
        texts = (
            [[" ".join(map(str, row))] for row in side]
            for side in (sentences, numpy.where(is_right, sentences, -1))
        )
        return captions.bleu(captions.Corpus(*(dict(enumerate(side)) for side in texts)), 4)

    return model(), model(), numpy.arange(images)


def ap(rng: Any, images: int) -> Trial:
    clusters, difficulty = _rows(rng, images)
    categories, lefts = (
        rng.integers(3, size=len(clusters)).tolist(),
        (200 * (numpy.arange(len(clusters)) % 8)).tolist(),
    )
    targets: list[dict[str, Any]] = [{"image_id": image, "objects": []} for image in range(images)]
    for image, category, left in zip(clusters, categories, lefts, strict=True):
        targets[image]["objects"].append({"category_id": category, "box": [left, 0, left + 100, 100]})

    def model() -> Any:
        found: list[list[dict[str, Any]]] = [[] for _ in targets]
        for image, category, left, skill in zip(
            clusters, categories, lefts, _skill(rng, clusters, difficulty), strict=True
        ):
            box = [left, 0, left + 100 / (1 + numpy.exp(-skill - 0.5)), 100]
            found[image].append({"category_id": category, "box": box, "score": skill + rng.normal()})
        return coco.statistic("ap", coco.evaluated(found, targets, SimpleNamespace(iou_type="bbox")))

    return model(), model(), numpy.arange(images)


METRICS = [accuracy, cider_like, recall, auroc, overall_iou, kendall_c, bleu4, ap]


def simulate(metric: Callable[[Any, int], Trial], trials: int) -> tuple[float, float]:
    """The share of intervals that cover the truth, and of comparisons with p below 0.05."""
    rng = numpy.random.default_rng(0)
    *results, clusters = metric(rng, 200 * IMAGES)
    truth = numpy.mean(
        [each(numpy.ones(len(clusters))) if callable(each) else numpy.mean(each) for each in results]
    )
    covered = alarms = 0
    for seed in range(trials):
        first, second, clusters = metric(rng, IMAGES)
        low, high = estimate(first, clusters, seed).interval or (0, 0)
        covered += low <= truth <= high
        alarms += (paired(first, second, clusters, seed).p_value or 0) < 0.05
    return covered / trials, alarms / trials


if __name__ == "__main__":
    print("| Metric | Intervals that cover the truth, % | Equal models told apart, % |\n|---|--:|--:|")
    for each in METRICS:
        if each.__name__ in (sys.argv[2:] or [each.__name__]):
            shares = simulate(each, int(sys.argv[1]) if sys.argv[1:] else 1000)
            print(f"| {each.__name__} | {100 * shares[0]:.1f} | {100 * shares[1]:.1f} |", flush=True)
