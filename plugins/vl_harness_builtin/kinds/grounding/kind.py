"""Referring expressions, each with its one true box."""

from collections.abc import Mapping, Sequence
from functools import partial

from vl_harness_builtin.dialects.prompts import asks_for_a_label
from vl_harness_builtin.kinds.common.boxes import (
    BoxOptions,
    check_sides_are_the_images,
    corners_of,
    in_pixels,
    oddities,
)
from vl_harness_builtin.kinds.common.regions import (
    SIZE_COLUMNS,
    LocatingKind,
    example_frame,
)
from vl_harness_builtin.kinds.common.skeletons import squares_task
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
    as_four_numbers,
)
from vl_tasks.types import Region, Sample


class Grounding(LocatingKind):
    """Which box does an expression refer to? The first box of the answer counts."""

    prediction_type = "box"
    default_metrics: Sequence[str] = ("accuracy@0.5", "mean_iou")
    default_prompt = (
        "Give the bounding box of: {{ expression }}\n"
        "Answer with [x1, y1, x2, y2], the top left and bottom right corners."
    )

    class Options(BoxOptions):
        pass

    options: BoxOptions

    def __init__(self, options: BoxOptions) -> None:
        super().__init__(options)
        self.scores_without_image_size = options.box_scale == "pixels"

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "expression": Column(as_filled_text),
            "box": Column(partial(corners_of, box_format=self.options.box_format), is_target=True),
            **SIZE_COLUMNS,
        }

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        super().inspect_rows(samples, is_whole)
        check_sides_are_the_images(samples)

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        if isinstance(answer.output, list):
            boxes, malformed = [as_four_numbers(answer.output)] if answer.output else [], 0
        else:
            parsed = parse(answer.output)
            boxes, malformed = [region.box for region in parsed.regions if region.box], parsed.malformed
        counts = {"unparsed": not boxes, "malformed": malformed} | oddities(boxes[:1], answer)
        return Prediction(list(boxes[0]) if boxes else None, counts)

    def target(self, sample: Sample, answer: Answer) -> object:
        return self.true_box(sample, answer)

    def true_box(self, sample: Sample, answer: Answer) -> list[float]:
        """The row's box in pixels."""
        return list(in_pixels(sample["box"], self.options.box_scale, answer.details["image_size"]))

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        frame = example_frame(sample)
        box = in_pixels(sample["box"], self.options.box_scale, (frame.width, frame.height))
        wording = setup.prompt(sample, expression="thing") or ""
        label = sample["expression"] if asks_for_a_label(wording) else ""
        return setup.write_regions([Region(label=label, box=box)], frame)

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        target, prediction = line["target"], line["prediction"]
        true = [Region(box=tuple(target))] if target else []
        predicted = [Region(box=tuple(prediction))] if prediction else []
        return [Picture(sample["image"], true=true, predicted=predicted)]

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(
            lambda square: {"expression": square.name, "box": square.box},
            keys="box_format: xywh          # or xyxy, cxcywh, yxyx; in pixels unless you set box_scale\n",
        )
