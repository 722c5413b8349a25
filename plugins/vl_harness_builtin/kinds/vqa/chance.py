"""What a coin scores on questions whose answer is yes or no."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean

from vl_harness_builtin.kinds.vqa.group_metrics import (
    ALL_RIGHT,
    CATEGORY_MEAN,
    MME_TOTALS,
    counted_categories,
)
from vl_harness_builtin.kinds.vqa.metrics import Target
from vl_harness_builtin.kinds.vqa.yes_no_metrics import yes_is_true

_MME_CATEGORY = 100 * (1 / 2 + 1 / 4)


def coin_score(metric: str, targets: Sequence[Target]) -> float | None:
    """The metric's chance level, if it is known."""
    if metric in ("accuracy", "recall", "exact_match", "normalized_match"):
        return 1 / 2
    if metric in ("precision", "f1"):
        yes_share = fmean(bool(yes_is_true(target["answers"])) for target in targets)
        return yes_share if metric == "precision" else yes_share / (yes_share + 1 / 2)
    if metric in MME_TOTALS:
        return (
            _MME_CATEGORY * len(counted_categories(metric, {each.get("category") for each in targets}))
            or None
        )
    if metric == f"{ALL_RIGHT}accuracy":
        return all_right_by_coin(target.get("group") for target in targets)
    if metric.startswith(CATEGORY_MEAN):
        categories = defaultdict(list)
        for target in targets:
            categories[target.get("category")].append(target)
        scores = [coin_score(metric.removeprefix(CATEGORY_MEAN), own) for own in categories.values()]
        known = [score for score in scores if score is not None]
        return fmean(known) if known else None
    return None


def all_right_by_coin(groups: Iterable[Hashable | None]) -> float | None:
    """The expected share of groups in which every row is right."""
    sizes = Counter(group for group in groups if group is not None)
    return fmean(0.5**size for size in sizes.values()) if sizes else None
