"""VQA's soft accuracy, with the rules and the slips of the official evaluator."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import NotRequired, TypedDict

from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_harness_builtin.parsers.vqa_form import normalised, trimmed
from vl_tasks.metric import Metric


class Target(TypedDict):
    """What people answered to one question."""

    answers: list[str]
    answer_type: NotRequired[str]
    group: NotRequired[str]
    category: NotRequired[str]


Targets = Sequence[Target]

# Marks that VQA's rule would drop, although they tell two answers apart.
_SIGNS = [
    (re.compile(pattern), f" {word} ")
    for pattern, word in (
        (r"(?<![\w-])[-\u2212](?=[$\u20ac\u00a3]?\.?[0-9])", "minus"),
        (r"\+(?![0-9])|(?<=\w)\+", "plus"),
        ("<", "below"),
        (">", "above"),
        (r"(?<=[0-9])[/\u2044](?=[0-9])", "by"),
        (r"(?<=[0-9]),(?![0-9]{3}(?![0-9]))", ""),
    )
]
_LATEX_WRAPPER = re.compile(r"\\(?:boxed|text(?:bf)?|mathrm|mathbf)\b")
_TRAILING_ZEROS = re.compile(r"(?<![0-9.])([0-9]++)(?:\.0++|(\.[0-9]{0,20}[1-9])0++)(?!\.?[0-9])")


def _soft_score(prediction: str | None, answers: Sequence[str], always: bool) -> float:
    if prediction is None:
        return 0.0
    if not always:
        distinct = set(map(trimmed, set(answers)))
        if len(distinct) == 1:  # where people agree, the evaluator normalises nothing
            return float(trimmed(prediction) in distinct)
    matches = list(map(normalised, answers)).count(normalised(prediction))
    return leave_one_out_mean(matches, len(answers))


@cache
def leave_one_out_mean(matches: int, answers: int) -> float:
    """Each human answer is left out in turn, and three matches among the others earn a full point."""
    without_a_match = matches * min(1, (matches - 1) / 3)
    return (without_a_match + (answers - matches) * min(1, matches / 3)) / answers


def soft_accuracy(
    predictions: Sequence[str | None], targets: Targets, always: bool = False, only: str | None = None
) -> list[float | None] | None:
    """Each row's soft score, or `None` for a row of another answer type than `only`."""
    if any(len(target["answers"]) < 4 for target in targets):
        return None
    return [
        _soft_score(prediction, target["answers"], always)
        if only in (None, target.get("answer_type"))
        else None
        for prediction, target in zip(predictions, targets, strict=True)
    ]


def exact_match(predictions: Sequence[str | None], targets: Targets) -> list[bool]:
    """Whether each prediction equals an answer, but for case and surrounding space."""
    return [
        prediction is not None
        and prediction.strip().casefold() in map(str.casefold, map(str.strip, target["answers"]))
        for prediction, target in zip(predictions, targets, strict=True)
    ]


def normalized_match(predictions: Sequence[str | None], targets: Targets) -> list[bool]:
    """Whether each prediction equals an answer, but for case, punctuation, articles and number words."""
    return [
        prediction is not None and comparable(prediction) in map(comparable, target["answers"])
        for prediction, target in zip(predictions, targets, strict=True)
    ]


@lru_cache(maxsize=1 << 16)
def comparable(answer: str) -> str:
    """VQA's normal form, made to know Markdown and other scripts' marks, and to keep signs."""
    text = unicodedata.normalize("NFKC", answer).casefold().replace("\u2019", "'").replace("*", "")
    text = _TRAILING_ZEROS.sub(r"\1\2", _LATEX_WRAPPER.sub("", text))
    for sign, word in _SIGNS:
        text = sign.sub(word, text)
    text = "".join(" " if _is_foreign_mark(character) else character for character in text).strip(" ':")
    # The letter A is no article when it is the whole answer, and a lone sign is no punctuation.
    return normalised(text) or text.strip(' \n.()[]"') or answer.strip()


def _is_foreign_mark(character: str) -> bool:
    return not character.isascii() and unicodedata.category(character).startswith("P")


share = partial(Metric, prediction_type="answer", value_range=SHARE, rows_are_independent=True)
"""Makes a metric that is bound to the type alone, so that any plugin's own of the same name goes before it."""
_of_vqa = partial(share, kinds=["vqa"])
_soft = partial(_of_vqa, undefined_when="unless every question has four human answers or more")

METRICS = [
    _soft(
        name="vqa_accuracy",
        compute=soft_accuracy,
        description="official soft accuracy, which normalises only where the human answers differ",
    ),
    _soft(
        name="vqa_accuracy_normalized",
        compute=partial(soft_accuracy, always=True),
        description="soft accuracy that always normalises, as lmms-eval does",
    ),
    *(
        _soft(
            name=f"vqa_accuracy_{answer_type.replace('/', '_')}",
            compute=partial(soft_accuracy, only=answer_type),
            description=f"official soft accuracy where answer_type is {answer_type}",
            undefined_when=f"without rows of the answer_type {answer_type} that have four human answers or more",
        )
        for answer_type in ("yes/no", "number", "other")
    ),
    _of_vqa(
        name="exact_match",
        compute=exact_match,
        description="equal to any answer, but for case and surrounding space",
    ),
    _of_vqa(
        name="normalized_match",
        compute=normalized_match,
        description="equal to any answer, but for case, punctuation, articles and number words",
    ),
]
