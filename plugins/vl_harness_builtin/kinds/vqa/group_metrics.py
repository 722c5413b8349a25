"""The `vqa` metrics over groups and categories of rows, among them MME's totals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

from vl_harness_builtin.kinds.common.row_groups import RowScores, all_right, category_mean
from vl_harness_builtin.kinds.vqa import metrics, text_rules, yes_no_metrics
from vl_harness_builtin.kinds.vqa.metrics import Targets, share
from vl_harness_builtin.kinds.vqa.yes_no_metrics import says_yes, yes_is_true
from vl_tasks.errors import unknown_name
from vl_tasks.metric import Metric, Statistic, numbered

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.common.arrays import Floats

ALL_RIGHT, CATEGORY_MEAN = "all_right:", "category_mean:"

MME_TOTALS = {
    "perception": (
        "existence", "count", "position", "color", "posters", "celebrity", "scene", "landmark", "artwork", "OCR",
    ),
    "cognition": ("commonsense_reasoning", "numerical_calculation", "text_translation", "code_reasoning"),
}  # fmt: skip

_PLAIN = {each.name: each for each in (*metrics.METRICS, *text_rules.METRICS, *yes_no_metrics.METRICS)}
_BY_ROW = [name for name, metric in _PLAIN.items() if metric.rows_are_independent]


def _metric_among(names: Collection[str], name: str) -> Metric:
    if name not in names:
        raise ValueError(unknown_name("metric", name, names))
    return _PLAIN[name]


def _all_right(predictions: Sequence[str | None], targets: Targets, metric: Metric) -> Statistic | None:
    scores = cast("RowScores | None", metric.compute(predictions, targets))
    return None if scores is None else all_right([target.get("group") for target in targets], scores)


def _category_mean(predictions: Sequence[str | None], targets: Targets, metric: Metric) -> Statistic | None:
    categories = [target.get("category") for target in targets]
    result = cast("RowScores | Statistic | None", metric.compute(predictions, targets))
    return None if result is None or None in categories else category_mean(categories, result)


def counted_categories(total: str, present: Collection[str | None]) -> Sequence[str]:
    """The categories that an MME total adds up: all of its own, or the only one of the rows, as in a slice.

    Any other part would pass for a low total, and has none.
    """
    own = [category for category in MME_TOTALS[total] if category in present]
    return own if len(own) == len(MME_TOTALS[total]) or len(present) == 1 else ()


def _mme_total(total: str, predictions: Sequence[str | None], targets: Targets) -> Statistic | None:
    import numpy

    categories = [target.get("category") for target in targets]
    counted = counted_categories(total, set(categories))
    rows = [row for row, category in enumerate(categories) if category in counted]
    pairs = [targets[row].get("group") for row in rows]
    truths = [yes_is_true(targets[row]["answers"]) for row in rows]
    if None in pairs or None in truths or set(Counter(pairs).values()) != {2}:
        return None
    is_right = numpy.array(
        [says_yes(predictions[row]) == true for row, true in zip(rows, truths, strict=True)]
    )
    pair_numbers, labels = numbered(pairs), numbered(categories[row] for row in rows)
    is_pair_right = numpy.bincount(pair_numbers, is_right)[pair_numbers] == 2
    points, places = 100.0 * is_right + 100.0 * is_pair_right, numpy.array(rows)

    def statistic(weights: Floats) -> float | None:
        sizes = numpy.bincount(labels, weights[places])
        return (
            float((numpy.bincount(labels, weights[places] * points) / sizes).sum()) if sizes.all() else None
        )

    return statistic


_over_groups = partial(share, rows_are_independent=False)

METRICS = [
    _over_groups(
        name=ALL_RIGHT,
        argument=partial(_metric_among, _BY_ROW),
        compute=_all_right,
        allows_sampling=True,
        description="the share of groups in which every row has the full score in the metric X",
        undefined_when="unless the task has a group_column, and the metric itself is defined",
    ),
    _over_groups(
        name=CATEGORY_MEAN,
        argument=partial(_metric_among, _PLAIN),
        compute=_category_mean,
        description="the unweighted mean over categories of the metric X",
        undefined_when="unless the task has a category_column, and the metric is defined in every category",
    ),
    *(
        _over_groups(
            name=total,
            compute=partial(_mme_total, total),
            description=f"MME's sum over {len(own)} categories of accuracy and accuracy of pairs, in points",
            value_range=(0, 200 * len(own)),
            table_scale=1,
            undefined_when=f"without all {len(own)} of its categories, in whole pairs of yes/no questions",
        )
        for total, own in MME_TOTALS.items()
    ),
]
