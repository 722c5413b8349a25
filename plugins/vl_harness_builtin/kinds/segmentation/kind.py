"""Kinds whose answer is masks: of the thing that an expression names, or of every class."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

from vl_harness_builtin.kinds.common.regions import (
    box_order_warnings,
    regions_as_output,
    unmatched_label_warnings,
    why_refused,
    written_answer,
)
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.grounding.kind import SIZE_COLUMNS
from vl_tasks import masks as rle
from vl_tasks.errors import excerpt, log
from vl_tasks.kind import (
    Answer,
    Column,
    GenerationKind,
    Inference,
    Kind,
    Parse,
    Picture,
    Prediction,
    SampleLine,
    Setup,
    Skeleton,
    as_filled_text,
    as_names,
    as_records,
    as_text,
    from_json_text,
)
from vl_tasks.masks import Mask
from vl_tasks.model import Model
from vl_tasks.types import Json, Region, Request, Sample


def predicted_mask(value: Any, answer: Answer, counts: Counter[str]) -> Mask | None:
    """An answer's mask, in any of COCO's forms. One past the limit on outlines is counted as malformed."""
    try:
        return rle.from_any(value, answer.details["image_size"])
    except rle.OutlineTooLong:
        counts["malformed"] += 1
        return None


def check_stated_sizes(samples: Sequence[Sample]) -> None:
    for sample in samples:
        try:
            rle.check_size((sample.values.get("width", 1), sample.values.get("height", 1)))
        except ValueError as error:
            raise ValueError(f"{sample.where}: {error}") from error


def _outline(text: str, answer: Answer, parse: Parse, counts: Counter[str]) -> Mask | None:
    """The union of all polygons of an answer."""
    parsed = parse(text, shapes="polygons")
    polygons = [polygon for region in parsed.regions for polygon in region.polygons]
    counts["malformed"] += parsed.malformed
    return predicted_mask(polygons, answer, counts) if polygons else None


class ReferringSegmentation(GenerationKind):
    """Which pixels does an expression refer to?"""

    needs_image_size = True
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
        if blank := [sample for sample in samples if rle.is_blank(sample.values.get("mask"))]:
            log.warning(
                "%s: the mask is empty, so no answer can match it. That holds for %d of the %d rows.",
                *(blank[0].where, len(blank), len(samples)),
            )

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        counts: Counter[str] = Counter()
        if isinstance(answer.output, list | Mapping):
            mask = predicted_mask(answer.output, answer, counts)
        else:
            mask = _outline(answer.output, answer, parse, counts)
        return Prediction(mask, {**counts, "unparsed": mask is None})

    def target(self, sample: Sample, answer: Answer) -> Mask:
        return rle.from_any(sample["mask"], answer.details["image_size"])

    def prediction_on_failure(self, sample: Sample) -> Json:
        return None

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        target, prediction = line["target"], line["prediction"]
        true = [Region(mask=target)] if target else []
        return [
            Picture(sample["image"], true=true, predicted=[Region(mask=prediction)] if prediction else [])
        ]

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return written_answer(line)

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        return box_order_warnings(lines)

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(lambda square: {"expression": square.name, "mask": [square.outline]})


class SemanticSegmentation(Kind):
    """Which class does each pixel have?"""

    protocols: Sequence[str] = ("segment", "generate")
    parses_text = True
    needs_image_size = True
    default_metrics = ("mean_iou", "mean_iou_present", "pixel_accuracy")
    prompt_name = "referring_segmentation"
    prompt_variables = ("expression",)

    class Options(Kind.Options):
        method: Literal["direct", "referring"] = "direct"
        classes: tuple[str, ...] | None = None
        first_label: int
        unlabelled: int | None = None

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self.protocols = ("segment",) if options.method == "direct" else ("generate",)

    @property
    def columns(self) -> Mapping[str, Column]:
        columns = {"image": Column(is_image=True), "label_map": Column(is_image=True, is_target=True)}
        return columns if self.options.classes else columns | {"classes": Column(as_names, is_shared=True)}

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        for sample in samples:
            if "label_map" in sample.values and sample["label_map"] is not sample["image"]:
                sample["label_map"].holds_labels = True

    def _classes(self, sample: Sample) -> list[str]:
        classes = list(self.options.classes or sample["classes"])
        if len(set(classes)) < len(classes):
            raise ValueError(f"the class name '{Counter(classes).most_common(1)[0][0]}' is repeated")
        return classes

    def refusal(self, model: Model, protocol: str) -> str | None:
        return why_refused(model, protocol, {"mode": "classes"}) if protocol == "segment" else None

    def infer(self, samples: Sequence[Sample], setup: Setup) -> Inference:
        classes = self._classes(samples[0])
        if any(self._classes(sample) != classes for sample in samples):
            raise ValueError("every row must have the same classes")
        if setup.protocol == "segment":
            settings = {"labels": classes, "mode": "classes"}
            found = yield [Request("segment", image=sample["image"], settings=settings) for sample in samples]
            return [Answer(regions_as_output(each)) for each in found]

        # Every class is asked for in every image: asking only for those present would give the target away.
        names = [name.split(",")[0] for name in classes]
        generations = yield [
            Request(
                "generate",
                image=sample["image"],
                prompt=setup.prompt(sample, expression=name),
                settings=setup.generation,
            )
            for sample in samples
            for name in names
        ]
        by_sample = (
            generations[start : start + len(names)] for start in range(0, len(generations), len(names))
        )
        return [
            Answer(
                {name: each.tagged_text for name, each in zip(classes, own, strict=True)},
                {"truncated": any(each.truncated for each in own)},
            )
            for own in by_sample
        ]

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        import numpy

        counts: Counter[str] = Counter()
        size, positions = (
            answer.details["image_size"],
            {name: n for n, name in enumerate(self._classes(sample))},
        )
        rle.check_size(size)
        if isinstance(answer.output, Mapping):
            masks = [(name, _outline(text, answer, parse, counts)) for name, text in answer.output.items()]
        elif isinstance(answer.output, list):
            records = as_records(answer.output, "label", "mask")
            masks = [
                (as_text(each["label"]), predicted_mask(each["mask"], answer, counts)) for each in records
            ]
        else:
            raise ValueError(
                f"expected masks with labels, or a text for each class, not {excerpt(answer.output)}"
            )
        found = [(name, mask) for name, mask in masks if mask]
        answer.details["unmatched_labels"] = unmatched = [name for name, _ in found if name not in positions]
        painted = numpy.full(size[::-1], -1, numpy.int32, order="F")
        # Where masks overlap, the smaller one wins, so that a wall does not hide the picture on it.
        for name, mask in sorted(found, key=lambda pair: -rle.area(pair[1])):
            painted[rle.to_array(mask)] = positions.get(name, -1)
        return Prediction(
            _by_class(painted), {**counts, "unparsed": not found, "unmatched_labels": len(unmatched)}
        )

    def target(self, sample: Sample, answer: Answer) -> dict[str, Any]:
        import numpy

        values, count = sample["label_map"].load_values(), len(self._classes(sample))
        if list(values.shape[::-1]) != answer.details["image_size"]:
            raise ValueError(
                f"the label map is {values.shape[::-1]}, but the image is {answer.details['image_size']}"
            )
        indices, is_labelled = values - self.options.first_label, values != self.options.unlabelled
        if (strange := values[is_labelled & ((indices < 0) | (indices >= count))]).size:
            raise ValueError(
                f"the label map has the value {strange[0]}, which is none of the {count} classes from "
                f"first_label {self.options.first_label} on, nor 'unlabelled'"
            )
        return {"classes": count, "masks": _by_class(numpy.where(is_labelled, indices, -1))}

    def prediction_on_failure(self, sample: Sample) -> Json:
        return {}

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        image, classes, pictures = sample["image"], self._classes(sample), []

        def regions(by_class: Mapping[str, Mask]) -> list[Region]:
            return [Region(label=classes[int(index)], mask=mask) for index, mask in by_class.items()]

        if line["target"] and line["target"]["masks"]:
            pictures.append(
                Picture(image, title="true", true=regions(line["target"]["masks"]), classes=classes)
            )
        if line["prediction"]:
            predicted = regions(line["prediction"])
            pictures.append(Picture(image, title="predicted", predicted=predicted, classes=classes))
        return pictures or [Picture(image)]

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return written_answer(line)

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        yield from unmatched_label_warnings(lines)
        yield from box_order_warnings(lines)


def _by_class(indices: Any) -> dict[str, Mask]:
    import numpy

    return {str(index): rle.from_array(indices == index) for index in numpy.unique(indices) if index >= 0}
