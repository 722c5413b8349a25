"""Referring expressions whose objects have classes, with Ref-L4's scores and result files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NotRequired, TypedDict

from vl_harness_builtin.kinds.common.boxes import BoxOptions, as_threshold
from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_harness_builtin.kinds.grounding import metrics
from vl_harness_builtin.kinds.grounding.kind import Grounding
from vl_harness_builtin.kinds.grounding.metrics import Box
from vl_tasks.errors import excerpt
from vl_tasks.kind import Answer, Column, Picture, SampleLine, as_filled_text, as_four_numbers
from vl_tasks.metric import ClassMeans, Metric
from vl_tasks.types import Json, Sample

_PREDICTION_TYPE = "box_by_class"
_NO_BOX = [0.0, 0.0, 0.0, 0.0]


class Target(TypedDict):
    """The true box, and its object's class if the row gives one."""

    box: list[float]
    category: NotRequired[str]


class GroundingByClass(Grounding):
    """Which box does an expression refer to? Scores are also averaged over the objects' classes."""

    fallback_prompt_names = ("grounding",)
    prediction_type = _PREDICTION_TYPE
    default_metrics = ("accuracy_above@0.5", "mean_accuracy_above")

    class Options(BoxOptions):
        aliases: dict[str, str] = {}

    options: Options

    @property
    def columns(self) -> Mapping[str, Column]:
        return {**super().columns, "category": Column(as_filled_text, is_target=True, required=False)}

    def target(self, sample: Sample, answer: Answer) -> Target:
        target = Target(box=self.true_box(sample, answer))
        if category := sample.values.get("category"):
            target["category"] = self.options.aliases.get(category, category)
        return target

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        with_box = line.copy()
        with_box["target"] = line["target"] and line["target"]["box"]
        return super().report_pictures(sample, with_box)

    def write_submission(self, samples: Sequence[Sample], predictions: Sequence[Box | None]) -> list[Json]:
        """The authors' evaluator wants a box for every row, so an unread answer gets one without area."""
        pairs = zip(samples, predictions, strict=True)
        return [{"id": sample.id, "pred_bbox": box or _NO_BOX, "format": "xyxy"} for sample, box in pairs]

    def read_submission(self, records: Sequence[Mapping[str, Json]]) -> list[tuple[Json, list[float]]] | None:
        if not all({"id", "pred_bbox"} <= record.keys() for record in records):
            return None
        return [(record["id"], _submitted_box(record)) for record in records]


def _submitted_box(record: Mapping[str, Json]) -> list[float]:
    if record.get("format") not in ("xyxy", "xywh"):
        raise ValueError(f"id {excerpt(record['id'])}: 'format' has to be xyxy or xywh")
    a, b, c, d = as_four_numbers(record["pred_bbox"])
    return [a, b, c, d] if record["format"] == "xyxy" else [a, b, a + c, b + d]


def _of_rows(
    score: Callable[..., object],
    predictions: Sequence[Box | None],
    targets: Sequence[Target],
    *more: float,
) -> object:
    return score(predictions, [target["box"] for target in targets], *more)


def _of_classes(
    score: Callable[..., object],
    predictions: Sequence[Box | None],
    targets: Sequence[Target],
    *more: float,
) -> ClassMeans | None:
    import numpy

    if not all("category" in target for target in targets):
        return None
    _, labels = numpy.unique([target["category"] for target in targets], return_inverse=True)
    return ClassMeans(labels, numpy.array(_of_rows(score, predictions, targets, *more), dtype=float))


_metric = partial(Metric, prediction_type=_PREDICTION_TYPE, value_range=SHARE)
_class_mean = partial(_metric, undefined_when="unless every row has a category")

METRICS = [
    *(
        replace(each, kinds=(), prediction_type=_PREDICTION_TYPE, compute=partial(_of_rows, each.compute))
        for each in metrics.METRICS
        if each.prediction_type == "box"
    ),
    _class_mean(
        name="class_accuracy_above@",
        compute=partial(_of_classes, metrics.accuracy_above),
        argument=as_threshold,
        description="the mean over classes of accuracy_above@X",
    ),
    _class_mean(
        name="class_mean_accuracy_above",
        compute=partial(_of_classes, metrics.mean_accuracy_above),
        description="the mean over classes of mean_accuracy_above",
    ),
]
