"""How often intervals cover the truth, and how often `compare` tells equal models apart, in seeded simulation.

Usage: interval_coverage.py [TRIALS [NAME...]]. Rows of one image share its difficulty, in all members of a group.
The truth is the metric on a very large sample.
"""

import sys
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy
from scipy.special import ndtr

from vl_harness_builtin.kinds.captioning import metrics as captions
from vl_harness_builtin.kinds.classification import metrics as classification
from vl_harness_builtin.kinds.correlation.metrics import METRICS as CORRELATIONS
from vl_harness_builtin.kinds.detection import metrics as coco
from vl_harness_builtin.kinds.detection.records import Instance, Target
from vl_harness_builtin.kinds.foil import metrics as foil
from vl_harness_builtin.kinds.retrieval import metrics as retrieval
from vl_harness_builtin.kinds.segmentation import metrics as segmentation
from vl_tasks._interfaces.metric import SHARE, Range
from vl_tasks._stats.differences import paired
from vl_tasks._stats.estimates import estimate
from vl_tasks._stats.groups import Members

Trial = tuple[Any, Any, Any]
"""What a metric computes for two equally good models on the same rows, and the rows' clusters."""

Outcome = tuple[tuple[float, float] | None, float | None]
"""The first model's interval, and the p-value of its difference from the second."""

IMAGES = 200
CLASSES = 100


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
    """Skewed row scores from 0 to 10. Real CIDEr needs text, and is a mean of such scores."""
    clusters, difficulty = _rows(rng, images)
    first, second = (
        numpy.exp(0.5 * _skill(rng, clusters, difficulty)).clip(max=10).tolist() for _ in range(2)
    )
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
    targets: list[Target] = [{"image_id": image, "objects": []} for image in range(images)]
    for image, category, left in zip(clusters, categories, lefts, strict=True):
        targets[image]["objects"].append({"category_id": category, "box": [left, 0, left + 100, 100]})

    def model() -> Any:
        found: list[list[Instance]] = [[] for _ in targets]
        for image, category, left, skill in zip(
            clusters, categories, lefts, _skill(rng, clusters, difficulty), strict=True
        ):
            box = [left, 0, left + 100 / (1 + numpy.exp(-skill - 0.5)), 100]
            found[image].append({"category_id": category, "box": box, "score": skill + rng.normal()})
        return coco.statistic("ap", coco.evaluated(found, targets, SimpleNamespace(iou_type="bbox")))

    return model(), model(), numpy.arange(images)


RANGES: dict[Callable[[Any, int], Trial], Range] = {cider_like: (0, 10), kendall_c: (-1, 1)}


def _value(result: Any, rows: int) -> float:
    return float(result(numpy.ones(rows)) if callable(result) else numpy.mean(result))


def _shares(outcomes: list[Outcome], truth: float) -> tuple[float | None, float | None]:
    """Of all trials, the intervals that cover the truth and the p-values below 0.05. `None` if none was given."""
    covered = [interval[0] <= truth <= interval[1] for interval, _ in outcomes if interval]
    alarms = [p_value < 0.05 for _, p_value in outcomes if p_value is not None]
    return (
        sum(covered) / len(outcomes) if covered else None,
        sum(alarms) / len(outcomes) if alarms else None,
    )


def _outcome(trial: Trial, seed: int, value_range: Range) -> Outcome:
    first, second, clusters = trial
    return estimate(first, clusters, seed, value_range).interval, paired(
        first, second, clusters, seed
    ).p_value


def simulate(metric: Callable[[Any, int], Trial], trials: int) -> tuple[float | None, float | None]:
    rng, value_range = numpy.random.default_rng(0), RANGES.get(metric, SHARE)
    *results, clusters = metric(rng, 200 * IMAGES)
    truth = float(numpy.mean([_value(each, len(clusters)) for each in results]))
    return _shares([_outcome(metric(rng, IMAGES), seed, value_range) for seed in range(trials)], truth)


def simulate_classes(sizes: list[int], trials: int) -> tuple[float | None, float | None]:
    """`mean_per_class` over fixed classes of unequal difficulty, whose numbers of images repeat `sizes`."""
    rng = numpy.random.default_rng(0)
    accuracies = rng.beta(3, 1.5, CLASSES)
    labels = numpy.repeat(numpy.arange(CLASSES), numpy.resize(sizes, CLASSES))

    def model() -> Any:
        answers = numpy.where(rng.random(len(labels)) < accuracies[labels], labels, -1)
        return classification.mean_per_class(answers[:, None].tolist(), labels.tolist())

    outcomes = [
        _outcome((model(), model(), numpy.arange(len(labels))), seed, SHARE) for seed in range(trials)
    ]
    return _shares(outcomes, float(accuracies.mean()))


def simulate_lopsided(share: float, trials: int, images: int = 50) -> tuple[float | None, float | None]:
    """Accuracy where one image has this share of the rows, and each other image has one row."""
    rng = numpy.random.default_rng(0)
    clusters = numpy.repeat(
        numpy.arange(images), [round((images - 1) * share / (1 - share)), *[1] * (images - 1)]
    )

    def trial() -> Trial:
        difficulty = rng.normal(size=images)[clusters]
        first, second = ((_skill(rng, clusters, difficulty) > 0).tolist() for _ in range(2))
        return first, second, clusters

    truth = float(ndtr(0.8 / numpy.sqrt(1 + 2 * 0.7**2)))
    return _shares([_outcome(trial(), seed, SHARE) for seed in range(trials)], truth)


def _group(rng: Any, images: int, members: int, held: float, noise: float, by_area: bool) -> list[Trial]:
    """Each member holds that share of the images. `noise` is how much a model's skill differs between members."""
    clusters, difficulty = _rows(rng, images)
    skills = [_skill(rng, clusters, difficulty) for _ in range(2)]
    areas = numpy.exp(0.7 * rng.normal(size=images))[clusters]

    def result(skill: Any, rows: Any) -> Any:
        own = skill[rows] + noise * rng.normal(size=rows.sum())
        if not by_area:
            return (own > 0).tolist()
        return segmentation.overall_iou(
            list(zip(areas[rows] / (1 + numpy.exp(-own)), areas[rows], strict=True))
        )

    chosen = [(rng.random(images) < held)[clusters] for _ in range(members)]
    return [(result(skills[0], rows), result(skills[1], rows), clusters[rows]) for rows in chosen]


def simulate_group(
    trials: int,
    *,
    members: int = 5,
    held: float = 1,
    noise: float = 0.7,
    by_area: bool = False,
    images: int = IMAGES,
) -> tuple[float | None, float | None]:
    """The mean of the members' accuracies, or of their overall IoUs."""
    rng = numpy.random.default_rng(0)
    large = _group(rng, 200 * IMAGES, members, held, noise, by_area)
    truth = float(numpy.mean([_value(each, len(rows)) for *results, rows in large for each in results]))
    outcomes: list[Outcome] = []
    for seed in range(trials):
        tasks = _group(rng, images, members, held, noise, by_area)
        group = Members([1 / members] * members, [rows[:, None].tolist() for _, _, rows in tasks], seed)
        tasks = [(first, second, numpy.unique(rows, return_inverse=True)[1]) for first, second, rows in tasks]
        mean = group.mean([estimate(first, clusters, seed, SHARE) for first, _, clusters in tasks])
        outcomes.append(
            (mean.interval, group.mean_difference([paired(*task, seed) for task in tasks]).p_value)
        )
    return _shares(outcomes, truth)


SIMULATIONS: dict[str, Callable[[int], tuple[float | None, float | None]]] = {
    **{
        metric.__name__: partial(simulate, metric)
        for metric in (accuracy, cider_like, recall, auroc, overall_iou, kendall_c, bleu4, ap)
    },
    **{f"one_image_has_{percent}": partial(simulate_lopsided, percent / 100) for percent in (20, 30, 60, 95)},
    "classes_of_1": partial(simulate_classes, [1]),
    "classes_of_2": partial(simulate_classes, [2]),
    "classes_of_1_to_10": partial(simulate_classes, list(range(1, 11))),
    "group_of_copies": partial(simulate_group, noise=0),
    "group_of_translations": simulate_group,
    "group_of_30_images": partial(simulate_group, images=30),
    "group_sharing_some": partial(simulate_group, held=0.4),
    "group_of_overall_iou": partial(simulate_group, members=2, held=0.7, by_area=True),
}

if __name__ == "__main__":
    print("| Metric | Intervals that cover the truth, % | Equal models told apart, % |\n|---|--:|--:|")
    for name in sys.argv[2:] or SIMULATIONS:
        shares = SIMULATIONS[name](int(sys.argv[1]) if sys.argv[1:] else 1000)
        cells = ("none given" if share is None else f"{100 * share:.1f}" for share in shares)
        print(f"| {' | '.join([name, *cells])} |", flush=True)
