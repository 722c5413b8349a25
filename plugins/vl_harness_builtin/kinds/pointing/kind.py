"""Expressions, each with the box or mask that a point has to hit."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import fmean
from typing import Literal

from pydantic import PositiveFloat

from vl_harness_builtin.dialects.prompts import POINT_PROMPT, asks_for_a_label, asks_only_for_a_box
from vl_harness_builtin.kinds.common.boxes import check_sides_are_the_images, corners_of, in_pixels
from vl_harness_builtin.kinds.common.masks import check_stated_sizes
from vl_harness_builtin.kinds.common.regions import SIZE_COLUMNS, LocatingKind, example_frame
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.pointing.doubts import convention_warnings
from vl_harness_builtin.kinds.pointing.targets import (
    Point,
    Target,
    centre_of,
    right_answer,
    rounded,
    share_of_image,
)
from vl_tasks import masks
from vl_tasks.errors import UsageError, count_of, excerpt, log
from vl_tasks.kind import (
    Answer,
    Column,
    Kind,
    Parse,
    Picture,
    Prediction,
    SampleLine,
    Setup,
    Skeleton,
    as_filled_text,
    as_four_numbers,
    as_number,
    from_json_text,
)
from vl_tasks.types import Box, Json, Region, Sample


class Pointing(LocatingKind):
    """Does the answer's first point, or else the centre of its first box, lie in the true box or mask?"""

    prediction_type = "point"
    default_metrics = ("accuracy",)
    # Every parser reads boxes, so a box is asked for unless the model or its dialect has a prompt for points.
    fallback_prompt_names = (POINT_PROMPT, "grounding")
    default_prompt = (
        "Give the bounding box of: {{ expression }}\n"
        "Answer with [x1, y1, x2, y2], the top left and bottom right corners."
    )

    class Options(Kind.Options):
        box_format: Literal["xyxy", "xywh", "cxcywh", "yxyx"] | None = None
        """Left out if the rows have masks alone."""
        box_scale: Literal["pixels"] | PositiveFloat = "pixels"

    options: Options

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.scores_without_image_size = options.box_format is not None and options.box_scale == "pixels"

    @property
    def columns(self) -> Mapping[str, Column]:
        has_boxes = self.options.box_format is not None
        return {
            "image": Column(is_image=True, for_prompt_only=True),
            "expression": Column(as_filled_text, for_prompt_only=True),
            "box": Column(self._box, is_target=True, required=has_boxes),
            "mask": Column(from_json_text, is_target=True, required=not has_boxes),
            **SIZE_COLUMNS,
        }

    def _box(self, cell: object) -> Box | None:
        if self.options.box_format is None:
            raise ValueError("say how the box is written, with `box_format`: xyxy, xywh, cxcywh or yxyx")
        return None if cell in (None, "") else corners_of(cell, self.options.box_format)

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        for sample in samples:
            if sample.values.get("box", ()) is None and "mask" not in sample.values:
                raise ValueError(f"{sample.where}: the row has neither a box nor a mask")
        check_sides_are_the_images(samples)
        masked = [sample for sample in samples if "mask" in sample.values]
        check_stated_sizes(masked)
        if blank := [sample for sample in masked if masks.is_blank(sample["mask"])]:
            log.warning(
                "%s: the mask is empty, so no point can hit it. That holds for %d of the %s.",
                *(blank[0].where, len(blank), count_of(len(samples), "row")),
            )

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        points, malformed = _points_in(answer.output, parse)
        counts = {"unparsed": not points, "malformed": malformed, "several_points": len(points) > 1}
        if not points:
            return Prediction(None, counts)
        x, y = point = rounded(points[0])
        width, height = answer.details["image_size"] or (math.inf, math.inf)
        counts["out_of_range"] = not (-1 <= x <= width + 1 and -1 <= y <= height + 1)
        counts["under_one_pixel"] = max(point) <= 1 and any(0 < each < 1 for each in point)
        return Prediction(point, counts)

    def target(self, sample: Sample, answer: Answer) -> Target:
        return self._target(sample, answer.details["image_size"])

    def _target(self, sample: Sample, size: Sequence[int] | None) -> Target:
        if "mask" in sample.values:
            if size is None:
                raise ValueError(
                    "a mask needs the image's size. Add the image, or the columns width and height"
                )
            return masks.from_any(sample["mask"], size)
        return rounded(in_pixels(sample["box"], self.options.box_scale, size))

    def chance_of(self, metric: str, samples: Sequence[Sample]) -> float | None:
        """That of a point drawn evenly from the image. Unknown if the size of an image is."""
        if metric != "accuracy":
            return None
        shares = []
        for sample in samples:
            if (size := _size_of(sample)) is None:
                return None
            shares.append(share_of_image(self._target(sample, size), size))
        return fmean(shares)

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        frame = example_frame(sample)
        region = right_answer(self._target(sample, (frame.width, frame.height)))
        wording = setup.prompt(sample, expression="thing") or ""
        if asks_only_for_a_box(wording):
            region = replace(region, point=None)
        if asks_for_a_label(wording):
            region = replace(region, label=sample["expression"])
        return setup.write_regions([region], frame)

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        yield from super().answer_warnings(lines, metrics)
        yield from convention_warnings(lines)

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        if "image" not in sample.values:
            return []
        target, prediction, true = line["target"], line["prediction"], []
        if target:
            true = [Region(mask=target) if isinstance(target, dict) else Region(box=tuple(target))]
        predicted = [Region(point=tuple(prediction))] if prediction else []
        return [Picture(sample["image"], true=true, predicted=predicted)]

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return {**super().report_fields(sample, line), "point": line["prediction"]}

    def read_saved_output(self, value: Json, *, is_table_cell: bool) -> Json:
        """A table's pair of numbers stays text, as its boxes do, since only a parser can say what its scale is."""
        if is_table_cell and isinstance(value, str):
            with suppress(ValueError):
                x, y = map(float, value.strip("[]() ").replace(",", " ").split())
                return f"[{x:.10f}, {y:.10f}]"
        return super().read_saved_output(value, is_table_cell=is_table_cell)

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(
            lambda square: {"expression": square.name, "box": square.box},
            keys="box_format: xywh          # or xyxy, cxcywh, yxyx; leave it out if the rows have a mask instead\n",
        )


def _points_in(output: object, parse: Parse) -> tuple[list[Point], int]:
    """An output's points in pixels, or else the centres of its boxes, and how many pieces could not be used."""
    if output in ("", []):
        return [], 0
    if not isinstance(output, list):
        parsed = parse(output, with_points=True)
        points: list[Point] = [each.point for each in parsed.regions if each.point is not None]
        return points or [centre_of(each.box) for each in parsed.regions if each.box], parsed.malformed
    if len(output) == 4:
        return [centre_of(as_four_numbers(output))], 0
    if len(output) != 2:
        raise ValueError(f"expected a point [x, y] or a box [x1, y1, x2, y2], not {excerpt(output)}")
    return [list(map(as_number, output))], 0


def _size_of(sample: Sample) -> Sequence[int] | None:
    """The size that the row states, or that of its image if that is at hand."""
    if "width" in sample.values and "height" in sample.values:
        return sample["width"], sample["height"]
    if "image" in sample.values and sample["image"].path:
        with suppress(UsageError):
            return sample["image"].size
    return None
