"""A third party's kind, which scores any number of options for each row."""

from PIL import Image

from vl_tasks import hookimpl
from vl_tasks.kind import Answer, Column, Kind, Prediction, Skeleton, as_texts
from vl_tasks.metric import Metric
from vl_tasks.types import Request

ROWS = [["red", "blue"], ["green", "red", "grey", "pink"], ["blue", "grey", "red"], ["grey", "red", "blue"]]
"""Each row's options. The first is right."""


class BestOption(Kind):
    protocols = ("score",)
    columns = {"image": Column(is_image=True), "options": Column(as_texts)}
    default_metrics = ("picked",)
    rows_are_independent = True

    def infer(self, samples, setup):
        scores = iter((yield [request for sample in samples for request in self.requests_for(sample)]))
        return [Answer([next(scores).value for _ in sample["options"]]) for sample in samples]

    def requests_for(self, sample):
        return [Request("score", image=sample["image"], text=text) for text in sample["options"]]

    def predict(self, sample, answer, parse):
        return Prediction(sample["options"][answer.output.index(max(answer.output))])

    def target(self, sample, answer):
        return sample["options"][0]

    def prediction_on_failure(self, sample):
        return None

    def export_refusal(self):
        return None

    @classmethod
    def task_skeleton(cls):
        images = (Image.new("RGB", (8, 8), options[0]) for options in ROWS)
        return Skeleton([{"id": n, "image": next(images), "options": each} for n, each in enumerate(ROWS)])


def picked(predictions, targets):
    return [float(prediction == target) for prediction, target in zip(predictions, targets, strict=True)]


class Plugin:
    def __init__(self, kind=BestOption, compute=picked):
        self._kind, self._compute = kind, compute

    @hookimpl
    def vl_kinds(self):
        return {"best_option": self._kind}

    @hookimpl
    def vl_metrics(self):
        return [
            Metric(name="picked", kinds=["best_option"], compute=self._compute, rows_are_independent=True)
        ]


PLUGIN = Plugin()
