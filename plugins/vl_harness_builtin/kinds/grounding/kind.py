from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

from pydantic import PositiveFloat

from vl_harness_builtin.kinds.common.regions import box_order_warnings, written_answer
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_tasks.kind import (
    Answer,
    Column,
    GenerationKind,
    Kind,
    Parse,
    Picture,
    Prediction,
    SampleLine,
    Skeleton,
    as_filled_text,
    as_four_numbers,
    as_side,
)
from vl_tasks.types import Box, Frame, Json, Region, Sample

SIZE_COLUMNS = {"width": Column(as_side, required=False), "height": Column(as_side, required=False)}


class Grounding(GenerationKind):
    """Which box does an expression refer to? The first box of the answer counts."""

    needs_image_size = True
    default_metrics = ("accuracy@0.5", "mean_iou")
    default_prompt = (
        "Give the bounding box of: {{ expression }}\n"
        "Answer with [x1, y1, x2, y2], the top left and bottom right corners."
    )

    class Options(Kind.Options):
        box_format: Literal["xyxy", "xywh", "cxcywh", "yxyx"]
        box_scale: Literal["pixels"] | PositiveFloat = "pixels"

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "expression": Column(as_filled_text),
            "box": Column(partial(corners_of, box_format=self.options.box_format), is_target=True),
            **SIZE_COLUMNS,
        }

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        if isinstance(answer.output, list):
            boxes, malformed = [as_four_numbers(answer.output)], 0
        else:
            parsed = parse(answer.output)
            boxes, malformed = [region.box for region in parsed.regions if region.box], parsed.malformed
        counts = {"unparsed": not boxes, "malformed": malformed} | oddities(boxes[:1], answer)
        return Prediction(list(boxes[0]) if boxes else None, counts)

    def target(self, sample: Sample, answer: Answer) -> list[float]:
        return in_pixels(sample["box"], self.options.box_scale, answer)

    def prediction_on_failure(self, sample: Sample) -> Json:
        return None

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        target, prediction = line["target"], line["prediction"]
        true = [Region(box=tuple(target))] if target else []
        return [
            Picture(
                sample["image"], true=true, predicted=[Region(box=tuple(prediction))] if prediction else []
            )
        ]

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return written_answer(line)

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        return box_order_warnings(lines)

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(
            lambda square: {"expression": square.name, "box": square.box},
            keys="box_format: xywh          # or xyxy, cxcywh, yxyx; in pixels unless you set box_scale\n",
        )


def corners_of(cell: Any, box_format: str) -> Box:
    a, b, c, d = numbers = as_four_numbers(cell)
    box = {
        "xyxy": (a, b, c, d),
        "xywh": (a, b, a + c, b + d),
        "cxcywh": (a - c / 2, b - d / 2, a + c / 2, b + d / 2),
        "yxyx": (b, a, d, c),
    }[box_format]
    if is_inverted(box):
        raise ValueError(f"{list(numbers)} has a negative size when read as {box_format}; check box_format")
    return box


def in_pixels(box: Box, scale: Literal["pixels"] | float, answer: Answer) -> list[float]:
    width, height = answer.details["image_size"]
    pixels = box if scale == "pixels" else Frame(width, height).to_pixels(box, scale, scale)
    if _is_within_first_pixel(pixels) or pixels[2] > 2 * width or pixels[3] > 2 * height:
        raise ValueError(
            f"{list(box)} is no plausible box in an image of {width} x {height}; check box_scale"
        )
    return list(pixels)


def _is_within_first_pixel(box: Box) -> bool:
    """The mark of fractions that were read as pixels."""
    return max(box) <= 1 and any(0 < value < 1 for value in box)


def is_inverted(box: Box) -> bool:
    return box[2] < box[0] or box[3] < box[1]


def oddities(boxes: Sequence[Box], answer: Answer) -> dict[str, int]:
    """Such boxes are scored as written. Many of them mean that the parser is not the model's convention."""
    width, height = answer.details["image_size"]
    outside = (min(box) < -1 or max(box[::2]) > width + 1 or max(box[1::2]) > height + 1 for box in boxes)
    return {
        "inverted": sum(map(is_inverted, boxes)),
        "out_of_range": sum(outside),
        "under_one_pixel": sum(map(_is_within_first_pixel, boxes)),
    }
