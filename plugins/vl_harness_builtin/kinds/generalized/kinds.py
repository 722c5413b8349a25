"""The boxes or the mask of all that an expression refers to.

A prediction is a list of shapes, which is empty if the model says that there is no target, or else `None` if the
answer cannot be read. A target is such a list too.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Annotated

from pydantic import Field

from vl_harness_builtin.dialects.boxes import ends_in_empty_answer
from vl_harness_builtin.kinds.common.boxes import BoxOptions, corners_of, in_pixels, oddities
from vl_harness_builtin.kinds.common.finding import NO_SUCH_CLASS, FindingKind
from vl_harness_builtin.kinds.common.masks import check_stated_sizes, outlined_mask, predicted_mask
from vl_harness_builtin.kinds.common.regions import (
    SIZE_COLUMNS,
    LocatingKind,
    box_order_warnings,
    example_frame,
    written_answer,
)
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.generalized.metrics import BOX_LIST, MASK_LIST
from vl_harness_builtin.parsers.prose import without_markup
from vl_tasks import masks
from vl_tasks.errors import excerpt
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
    as_records,
)
from vl_tasks.masks import Mask
from vl_tasks.types import Box, Json, Region, Sample

_NOTHING = "[]"
_NO_TARGET = re.compile(
    r"(?:json\s)?(?:(?:final )?answer:\s?)?"
    r"(?:\[\s?\]|(?:there (?:is|are) )?(?:none|no[- ](?:such )?(?:target|object)s?))\.?",
    re.IGNORECASE,
)
_EMPTY_LIST = re.compile(r"(?:(?:final )?answer: ?)?\[ ?\]", re.IGNORECASE)


def says_no_target(text: str | None) -> bool:
    """Whether the whole answer is "none" or "no target", or it ends in an empty one. A blank one says nothing."""
    if ends_in_empty_answer(text or ""):
        return True
    words = without_markup(text or "")
    return bool(_NO_TARGET.fullmatch(words) or _EMPTY_LIST.fullmatch(words.rpartition("\n")[2]))


class GeneralizedGrounding(FindingKind):
    """Which boxes does an expression refer to? There may be several, or none."""

    prediction_type = BOX_LIST
    needs_image_size = True
    fallback_prompt_names = ("built-in:generalized_grounding",)
    default_metrics = ("accuracy", "no_target_accuracy", "target_accuracy")
    default_prompt = (
        "Find every object that this describes: {{ expression }}\n"
        "Answer with a list of boxes, each as [x1, y1, x2, y2], or with [] if there is no such object."
    )

    class Options(BoxOptions):
        min_confidence: Annotated[float, Field(ge=0, le=1)] = 0.7

    options: Options

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "expression": Column(as_filled_text),
            "boxes": Column(self._as_boxes, is_target=True),
            **SIZE_COLUMNS,
        }

    def _as_boxes(self, cell: object) -> list[Box]:
        return [corners_of(each, self.options.box_format) for each in as_records(cell)]

    def phrase_of(self, sample: Sample) -> str:
        return sample["expression"]

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        if isinstance(answer.output, list):
            boxes = self.listed_boxes(sample, answer.output, self.options.min_confidence)
            counts = {NO_SUCH_CLASS: int(boxes is None)}
        else:
            parsed = parse(answer.output)
            found = [region.box for region in parsed.regions if region.box]
            boxes = found if found or says_no_target(parsed.text) else None
            counts = {"malformed": parsed.malformed}
        counts |= {"unparsed": boxes is None, **oddities(boxes or (), answer)}
        return Prediction(None if boxes is None else [list(box) for box in boxes], counts)

    def target(self, sample: Sample, answer: Answer) -> list[list[float]]:
        scale, size = self.options.box_scale, answer.details["image_size"]
        return [list(in_pixels(box, scale, size)) for box in sample["boxes"]]

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        frame = example_frame(sample)
        boxes = (
            in_pixels(box, self.options.box_scale, (frame.width, frame.height)) for box in sample["boxes"]
        )
        regions = [Region(label=sample["expression"], box=box) for box in boxes]
        return setup.write_regions(regions, frame) if regions else _NOTHING

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        yield from super().answer_warnings(lines, metrics)
        yield from box_order_warnings(lines)

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        true = [Region(box=tuple(box)) for box in line["target"] or ()]
        predicted = [Region(box=tuple(box)) for box in line["prediction"] or ()]
        return [Picture(sample["image"], true=true, predicted=predicted)]

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return written_answer(line)

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(
            lambda square: {"expression": "red squares", "boxes": [square.box] * (square.colour == "red")},
            keys="box_format: xywh          # or xyxy, cxcywh, yxyx; in pixels unless you set box_scale\n",
        )


class GeneralizedSegmentation(LocatingKind):
    """Which pixels does an expression refer to? They may be those of several objects, or there may be none."""

    prediction_type = MASK_LIST
    fallback_prompt_names = ("referring_segmentation",)
    default_metrics = ("mean_iou", "overall_iou", "no_target_accuracy", "target_accuracy")

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "expression": Column(as_filled_text),
            "masks": Column(_as_masks, is_target=True),
            **SIZE_COLUMNS,
        }

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        check_stated_sizes(samples)

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        output = answer.output
        counts: Counter[str] = Counter()
        if isinstance(output, list | Mapping):
            mask = predicted_mask(output, answer, counts)
            # Run lengths that cover nothing are how a segmenter says so. A polygon without area is a poor answer.
            has_none = output == [] or (isinstance(output, Mapping) and masks.is_blank(output))
        else:
            mask = outlined_mask(output, answer, parse, counts)
            has_none = mask is None and says_no_target(parse(output, shapes="polygons").text)
        if has_none:
            return Prediction([], counts)
        return Prediction(None if mask is None else [mask], {**counts, "unparsed": mask is None})

    def target(self, sample: Sample, answer: Answer) -> list[Mask]:
        parts = [masks.from_any(each, answer.details["image_size"]) for each in sample["masks"]]
        return [masks.union(parts)] if parts else []

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        outlines = [masks.polygons_of(each) for each in sample["masks"]]
        if not all(outlines):
            raise ValueError("a mask of it has no polygons for a reply to list")
        regions = [Region(polygons=polygons) for polygons in outlines]
        return setup.write_regions(regions, example_frame(sample)) if regions else _NOTHING

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        true = [Region(mask=mask) for mask in line["target"] or ()]
        predicted = [Region(mask=mask) for mask in line["prediction"] or ()]
        return [Picture(sample["image"], true=true, predicted=predicted)]

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(
            lambda square: {
                "expression": "red squares",
                "masks": [[square.outline]] * (square.colour == "red"),
            }
        )


def _as_masks(cell: object) -> list[Json]:
    for each in (listed := as_records(cell)):
        if not isinstance(each, list | tuple | Mapping) or not each:
            raise ValueError(f"expected a mask for each object, or [] for no object, not {excerpt(cell)}")
    return listed
