"""The chance level: what a letter scores that is drawn anew for each request."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from vl_harness_builtin.kinds.multiple_choice.metrics import METRICS, by_question
from vl_harness_builtin.kinds.multiple_choice.options import ChoiceOptions
from vl_tasks.types import Sample


def chance_level(metric: str, samples: Sequence[Sample], options: ChoiceOptions) -> float | None:
    """The chance level of one of the kind's metrics, if the rows show how many options they offer."""
    if metric not in (each.name for each in METRICS):
        return None
    if not any(map(options.listed_letters, samples)):
        return None  # `letters` may be more than the rows offer
    once, always, questions, categories = [], [], [], []
    for sample in samples:
        count = len(options.offered_letters(sample))
        once.append(1 / count if count else 0.0)  # an open question cannot be guessed
        always.append(once[-1] ** options.rotations_of(sample))
        questions.append(options.rotated_question(sample))
        categories.append(str(sample.values.get("category")) if metric == "mean_category_accuracy" else "")
    if metric == "rotation_accuracy":
        return fmean(once)
    by_category = defaultdict(list)
    for row, chance in enumerate(by_question(always, questions)):
        if chance is not None:
            by_category[categories[row]].append(once[row] if metric == "first_rotation_accuracy" else chance)
    return fmean(map(fmean, by_category.values()))
