"""VALSE's metrics (Parcalabescu et al. 2022). A prediction holds the scores of a caption and its foil."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NotRequired, TypedDict

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_tasks.metric import Metric

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.common.arrays import Floats


class FoilScores(TypedDict):
    """The scores of a caption and its foil, and the same pair of probabilities if the model gives them."""

    caption: float
    foil: float
    match_probability: NotRequired[dict[str, float]]


Predictions = Sequence[FoilScores]


def pairwise_accuracy(predictions: Predictions, _: object) -> list[bool]:
    """Whether each caption scores strictly above its foil."""
    return [prediction["caption"] > prediction["foil"] for prediction in predictions]


def auroc(predictions: Predictions, _: object) -> Callable[[Floats], float]:
    """The area under the ROC curve of all captions against all foils."""
    import numpy

    scores = [each["caption"] for each in predictions] + [each["foil"] for each in predictions]
    levels, ranks = numpy.unique(scores, return_inverse=True)

    def area(weights: Floats) -> float:
        captions, foils = (numpy.bincount(side, weights, len(levels)) for side in ranks.reshape(2, -1))
        return float(captions @ (foils.cumsum() - foils / 2) / weights.sum() ** 2)

    return area


def captions_accepted(predictions: Predictions, _: object) -> list[bool]:
    """Whether each caption is taken to match its image."""
    return [prediction["match_probability"]["caption"] > 0.5 for prediction in predictions]


def foils_rejected(predictions: Predictions, _: object) -> list[bool]:
    """Whether each foil is taken not to match its image."""
    return [prediction["match_probability"]["foil"] <= 0.5 for prediction in predictions]


def accuracy(predictions: Predictions, targets: object) -> list[float]:
    """Each row's share of right decisions, of its two."""
    decisions = zip(
        captions_accepted(predictions, targets), foils_rejected(predictions, targets), strict=True
    )
    return [(accepted + rejected) / 2 for accepted, rejected in decisions]


def lower_recall(predictions: Predictions, targets: object) -> Callable[[Floats], float]:
    """The lower of the shares of accepted captions and of rejected foils."""
    import numpy

    hits = numpy.array([captions_accepted(predictions, targets), foils_rejected(predictions, targets)], float)
    return lambda weights: float((hits @ weights).min() / weights.sum())


_ranking = partial(Metric, kinds=["foil"], prediction_type="foil_scores", value_range=SHARE, chance=0.5)
_deciding = partial(
    Metric, kinds=["foil"], prediction_type="foil_scores", value_range=SHARE, needs_match_probability=True
)

METRICS = [
    _ranking(
        name="pairwise_accuracy",
        compute=pairwise_accuracy,
        rows_are_independent=True,
        description="acc_r: the caption scores strictly above its foil",
    ),
    _ranking(
        name="auroc",
        compute=auroc,
        allows_sampling=True,
        description="area under the ROC curve of all captions against all foils",
    ),
    _deciding(
        name="accuracy", compute=accuracy, rows_are_independent=True, description="the mean of p_c and p_f"
    ),
    _deciding(
        name="p_c",
        compute=captions_accepted,
        rows_are_independent=True,
        description="captions with a match probability above 0.5",
    ),
    _deciding(
        name="p_f",
        compute=foils_rejected,
        rows_are_independent=True,
        description="foils with a match probability of at most 0.5",
    ),
    _deciding(name="min_pc_pf", compute=lower_recall, description="the lower of p_c and p_f"),
]
