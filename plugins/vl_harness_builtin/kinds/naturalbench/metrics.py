"""NaturalBench's four accuracies (Li et al. 2024). A prediction and a target are each a row's four answers."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_tasks.metric import Metric


def _share_all_right(
    groups: Sequence[Sequence[int]],
    predictions: Sequence[Sequence[str | None]],
    targets: Sequence[Sequence[str]],
) -> list[float]:
    """For each row, the share of these groups of its answers that are wholly right."""
    return [
        fmean(all(said[place] == true[place] for place in group) for group in groups)
        for said, true in zip(predictions, targets, strict=True)
    ]


# The answers are those to question 0 on images 0 and 1, and then to question 1.
METRICS = [
    Metric(
        name=name,
        prediction_type="naturalbench_answers",
        compute=partial(_share_all_right, groups),
        rows_are_independent=True,
        value_range=SHARE,
        chance=0.5 ** len(groups[0]),
        description=description,
    )
    for name, groups, description in (
        ("group_accuracy", [[0, 1, 2, 3]], "G-Acc: all four answers are right"),
        ("question_accuracy", [[0, 1], [2, 3]], "Q-Acc: a question is right on both images"),
        ("image_accuracy", [[0, 2], [1, 3]], "I-Acc: both questions are right on an image"),
        ("accuracy", [[0], [1], [2], [3]], "Acc: the share of right answers"),
    )
]
