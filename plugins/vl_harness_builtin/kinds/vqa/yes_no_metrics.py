"""The metrics of questions whose answer is yes or no. Yes is the positive class."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from vl_harness_builtin.kinds.vqa.metrics import Targets, comparable, share
from vl_tasks.metric import Statistic

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.common.arrays import Floats

Labels = Sequence[tuple[bool | None, bool]]
"""For each row, whether the model said yes (`None` if neither yes nor no), and whether yes is true."""

_IS_YES = {"yes": True, "no": False}


def says_yes(text: str | None) -> bool | None:
    """Whether the text is yes or no, but for case and punctuation. `None` if it is neither."""
    return None if text is None else _IS_YES.get(comparable(text))


def yes_is_true(answers: Sequence[str]) -> bool | None:
    """The same for the answer that most people gave."""
    [(commonest, _)] = Counter(map(says_yes, answers)).most_common(1)
    return commonest


def accuracy(labels: Labels) -> list[bool]:
    """Whether each answer is right."""
    return [said == true for said, true in labels]


def precision(labels: Labels) -> list[bool | None]:
    """Whether each yes is right."""
    return [true if said else None for said, true in labels]


def recall(labels: Labels) -> list[bool | None]:
    """Whether the model said yes, wherever that is true."""
    return [bool(said) if true else None for said, true in labels]


def yes_ratio(labels: Labels) -> list[bool]:
    """Whether each answer is yes."""
    return [bool(said) for said, _ in labels]


def f1(labels: Labels) -> Statistic:
    """The harmonic mean of precision and recall. It is 0 for a model that never says yes."""
    import numpy

    said = numpy.array(yes_ratio(labels), dtype=float)
    true = numpy.array([true for _, true in labels], dtype=float)
    twice_found, either = 2 * said * true, said + true

    def statistic(weights: Floats) -> float | None:
        total = weights @ either
        return float(weights @ twice_found / total) if total else None

    return statistic


def _of_texts(
    compute: Callable[[Labels], object], predictions: Sequence[str | None], targets: Targets
) -> object:
    labels = []
    for prediction, target in zip(predictions, targets, strict=True):
        if (true := yes_is_true(target["answers"])) is None:
            return None
        labels.append((says_yes(prediction), true))
    return compute(labels)


METRICS = [
    share(
        name=compute.__name__,
        compute=partial(_of_texts, compute),
        description=f"of yes/no questions: {description}",
        rows_are_independent=compute is not f1,
        allows_sampling=True,
        undefined_when=f"unless every true answer is yes or no{further_need}",
    )
    for compute, description, further_need in (
        (accuracy, "the share of right answers", ""),
        (f1, "the harmonic mean of precision and recall", ", and one of them or of the model's is yes"),
        (precision, "the share of the model's yeses that are right", ", and the model says yes to one"),
        (recall, "the share of the true yeses that the model gives", ", and one is yes"),
        (yes_ratio, "the share of the model's answers that are yes", ""),
    )
]
