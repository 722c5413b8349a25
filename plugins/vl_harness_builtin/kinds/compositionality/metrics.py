"""The metrics of the compositionality kinds. Every comparison is strict, and a failed row is wrong."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypedDict, TypeVar

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_tasks.metric import Metric

T = TypeVar("T")
Scores = Mapping[str, float]

MATCHES = ("c0_i0", "c0_i1", "c1_i0", "c1_i1")
"""The scores of two captions on two images, under the names that Winoground's authors give them."""
SIMILARITIES = ("caption_paraphrase", "caption_foil", "paraphrase_foil")


class ChoiceScores(TypedDict):
    """The scores of an image's true captions and of its foils."""

    captions: list[float]
    foils: list[float]


def text_contests(scores: Scores) -> list[tuple[float, float]]:
    """For each image, the scores of its own caption and of the other."""
    return [(scores["c0_i0"], scores["c1_i0"]), (scores["c1_i1"], scores["c0_i1"])]


def image_contests(scores: Scores) -> list[tuple[float, float]]:
    """For each caption, its scores on its own image and on the other."""
    return [(scores["c0_i0"], scores["c0_i1"]), (scores["c1_i1"], scores["c1_i0"])]


def _texts_are_right(scores: Scores) -> bool:
    return all(own > other for own, other in text_contests(scores))


def _images_are_right(scores: Scores) -> bool:
    return all(own > other for own, other in image_contests(scores))


def _both_are_right(scores: Scores) -> bool:
    return _texts_are_right(scores) and _images_are_right(scores)


def _captions_lead(scores: ChoiceScores) -> bool:
    return min(scores["captions"]) > max(scores["foils"])


def _paraphrases_are_closest(cosines: Scores) -> bool:
    return cosines["caption_paraphrase"] > max(cosines["caption_foil"], cosines["paraphrase_foil"])


def _by_row(is_right: Callable[[T], bool], predictions: Sequence[T | None], _: object) -> list[bool]:
    return [prediction is not None and is_right(prediction) for prediction in predictions]


def _metric(
    prediction_type: str, name: str, is_right: Callable[[T], bool], chance: float | None, description: str
) -> Metric:
    return Metric(
        name=name,
        prediction_type=prediction_type,
        compute=partial(_by_row, is_right),
        rows_are_independent=True,
        value_range=SHARE,
        chance=chance,
        description=description,
    )


METRICS = [
    _metric(
        "caption_choice_scores",
        "accuracy",
        _captions_lead,
        None,
        "every true caption scores above every foil",
    ),
    _metric(
        "caption_matching_scores", "text_score", _texts_are_right, 1 / 4, "each image prefers its own caption"
    ),
    _metric(
        "caption_matching_scores",
        "image_score",
        _images_are_right,
        1 / 4,
        "each caption prefers its own image",
    ),
    _metric("caption_matching_scores", "group_score", _both_are_right, 1 / 6, "both of those hold"),
    _metric(
        "paraphrase_cosines",
        "accuracy",
        _paraphrases_are_closest,
        1 / 3,
        "the two true texts are the closest pair of the three",
    ),
]
