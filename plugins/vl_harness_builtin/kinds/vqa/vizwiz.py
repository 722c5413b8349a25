"""VizWiz's soft accuracy."""

from collections.abc import Sequence

from vl_harness_builtin.kinds.vqa.metrics import Targets, leave_one_out_mean, share
from vl_harness_builtin.parsers.vqa_form import vizwiz_form


def vizwiz_accuracy(predictions: Sequence[str | None], targets: Targets) -> list[float] | None:
    """Soft accuracy of the prediction in VQA's normal form, against the human answers as they are written."""
    answers = [target["answers"] for target in targets]
    if any(len(each) < 4 for each in answers):
        return None
    return [
        0.0 if prediction is None else leave_one_out_mean(each.count(vizwiz_form(prediction)), len(each))
        for prediction, each in zip(predictions, answers, strict=True)
    ]


METRICS = [
    share(
        name="vizwiz_accuracy",
        compute=vizwiz_accuracy,
        description="soft accuracy that normalises the prediction alone, as VizWiz's evaluator does",
        undefined_when="unless every question has four human answers or more",
    )
]
