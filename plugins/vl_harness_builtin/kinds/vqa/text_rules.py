"""The rules by which ChartQA, DocVQA, OCRBench, TextVQA and GQA compare an answer with the true ones."""

from collections.abc import Callable, Sequence
from functools import partial

from vl_harness_builtin.kinds.common.edit_distance import edit_distance
from vl_harness_builtin.kinds.vqa.metrics import Target, Targets, leave_one_out_mean, share
from vl_harness_builtin.parsers.vqa_form import normalised

Rule = Callable[[str, Target], float]
"""The score of one answer."""

_ANLS_THRESHOLD = 0.5
_RELAXED_TOLERANCE = 0.05
_FORMULAS = "HME100k"


def anls(prediction: str, target: Target) -> float:
    """One minus the least normalised edit distance to an answer, or 0 if that is below a half."""
    similarity = 1 - min(_normalised_distance(prediction, answer) for answer in target["answers"])
    return similarity if similarity >= _ANLS_THRESHOLD else 0.0


def _normalised_distance(prediction: str, answer: str) -> float:
    # The challenge's script measures the original texts, in upper case, where a German sharp s is two letters.
    length = max(len(prediction.upper()), len(answer.upper()))
    first, second = (" ".join(text.lower().split()) for text in (prediction, answer))
    if first == second:
        return 0.0
    if abs(len(first) - len(second)) > length * (1 - _ANLS_THRESHOLD):
        return 1.0  # it scores 0 in any case, and a long answer's distance is slow to find
    return edit_distance(first, second) / length


def relaxed_accuracy(prediction: str, target: Target) -> bool:
    """Pix2Struct's rule: a number within 5% of a true one that is not 0, or else the same text but for case."""
    return any(_is_near(prediction, answer) for answer in target["answers"])


def _is_near(prediction: str, answer: str) -> bool:
    said, true = _number(prediction), _number(answer)
    if said is None or not true:
        return prediction.lower() == answer.lower()
    return abs(said - true) / abs(true) <= _RELAXED_TOLERANCE


def _number(text: str) -> float | None:
    try:
        return float(text.rstrip("%")) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None


def contains(prediction: str, target: Target) -> bool:
    """Whether an answer occurs within the prediction, but for case and line breaks."""
    text = _on_one_line(prediction).lower()
    return any(_on_one_line(answer).lower() in text for answer in target["answers"])


def ocrbench_accuracy(prediction: str, target: Target) -> bool:
    """`contains`, except that handwritten formulas keep their case and lose all spaces."""
    if target.get("category") != _FORMULAS:
        return contains(prediction, target)
    text = _on_one_line(prediction).replace(" ", "")
    return any(_on_one_line(answer).replace(" ", "") in text for answer in target["answers"])


def _on_one_line(text: str) -> str:
    return text.strip().replace("\n", " ")


def textvqa_form(answer: str) -> str:
    """The normal form of TextVQA's evaluator, which takes a few steps before VQA's."""
    text = answer.lower().replace(",", "").replace("?", "").replace("'s", " 's")
    return normalised(text, knows_all_digits=True)


def textvqa_accuracy(prediction: str, target: Target) -> float:
    """Soft accuracy, with both sides in TextVQA's normal form."""
    answers = [textvqa_form(answer) for answer in target["answers"]]
    return leave_one_out_mean(answers.count(textvqa_form(prediction)), len(answers))


def strict_match(prediction: str, target: Target) -> bool:
    """Whether the prediction is an answer, character for character."""
    return prediction in target["answers"]


def gqa_accuracy(prediction: str, target: Target) -> bool:
    """GQA's equality, after the conversion that LLaVA applies to a prediction."""
    return strict_match(prediction.rstrip(".").lower(), target)


def _scores(
    rule: Rule, predictions: Sequence[str | None], targets: Targets, least_answers: int = 1
) -> list[float] | None:
    if any(len(target["answers"]) < least_answers for target in targets):
        return None
    pairs = zip(predictions, targets, strict=True)
    return [0.0 if prediction is None else float(rule(prediction, target)) for prediction, target in pairs]


RULES_THAT_COUNT_SPACES: dict[str, Rule] = {
    rule.__name__: rule for rule in (anls, relaxed_accuracy, gqa_accuracy, strict_match)
}

METRICS = [
    *(
        share(name=rule.__name__, compute=partial(_scores, rule), description=description)
        for rule, description in (
            (anls, "DocVQA's similarity by edit distance, which is 0 below a half"),
            (relaxed_accuracy, "ChartQA's rule: a number within 5%, or else the same text but for case"),
            (contains, "any answer occurs within the prediction, but for case"),
            (ocrbench_accuracy, "contains, but with case and without spaces in the category HME100k"),
            (gqa_accuracy, "strict_match of the prediction in lower case and without final full stops"),
            (strict_match, "equal to any answer, character for character"),
        )
    ),
    share(
        name="textvqa_accuracy",
        compute=partial(_scores, textvqa_accuracy, least_answers=4),
        description="soft accuracy that always normalises, as TextVQA's evaluator does",
        undefined_when="unless every question has four human answers or more",
    ),
]
