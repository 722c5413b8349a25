"""Referring expressions, each with its true mask."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from vl_harness_builtin.kinds.common.masks import check_stated_sizes, outlined_mask, predicted_mask
from vl_harness_builtin.kinds.common.regions import (
    SIZE_COLUMNS,
    LocatingKind,
    example_frame,
)
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_tasks import masks
from vl_tasks.errors import count_of, log
from vl_tasks.kind import (
    Answer,
    Column,
    Parse,
    Picture,
    Prediction,
    SampleLine,
    Setup,
    Skeleton,
    as_filled_text,
    from_json_text,
)
from vl_tasks.masks import Mask
from vl_tasks.types import Region, Sample


class ReferringSegmentation(LocatingKind):
    """Which pixels does an expression refer to?"""

    prediction_type = "mask"
    default_metrics = ("mean_iou", "overall_iou")

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "expression": Column(as_filled_text),
            "mask": Column(from_json_text, is_target=True),
            **SIZE_COLUMNS,
        }

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        check_stated_sizes(samples)
        if blank := [sample for sample in samples if masks.is_blank(sample.values.get("mask"))]:
            log.warning(
                "%s: the mask is empty, so no answer can match it. That holds for %d of the %s.",
                *(blank[0].where, len(blank), count_of(len(samples), "row")),
            )

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        counts: Counter[str] = Counter()
        if isinstance(answer.output, list | Mapping):
            mask = predicted_mask(answer.output, answer, counts)
        else:
            mask = outlined_mask(answer.output, answer, parse, counts)
        return Prediction(mask, {**counts, "unparsed": mask is None})

    def target(self, sample: Sample, answer: Answer) -> Mask:
        return masks.from_any(sample["mask"], answer.details["image_size"])

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        polygons = masks.polygons_of(sample["mask"])
        if not polygons:
            raise ValueError("its mask has no polygons for a reply to list")
        return setup.write_regions([Region(polygons=polygons)], example_frame(sample))

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        target, prediction = line["target"], line["prediction"]
        true = [Region(mask=target)] if target else []
        predicted = [Region(mask=prediction)] if prediction else []
        return [Picture(sample["image"], true=true, predicted=predicted)]

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(lambda square: {"expression": square.name, "mask": [square.outline]})
