"""Kinds whose answer is masks: of the thing that an expression names, or of every class."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from vl_tasks import _masks
from vl_tasks._data.columns import Column, as_filled_text, as_names, as_records, as_text, from_json_text
from vl_tasks._data.sample import Sample
from vl_tasks._engine.requests import Request
from vl_tasks._errors import excerpt
from vl_tasks._kinds.base import Answer, Asking, Inference, Kind, Parse, Prediction, objection
from vl_tasks._kinds.generation import GenerationKind, regions_as_output, tagged_text
from vl_tasks._kinds.grounding import SIZE_COLUMNS
from vl_tasks._masks import Mask
from vl_tasks._model import Model
from vl_tasks._progress import log


def predicted_mask(value: Any, answer: Answer, counts: Counter[str]) -> Mask | None:
    """An answer's mask, in any of COCO's forms. One past the limit on outlines is counted as malformed."""
    try:
        return _masks.from_any(value, answer.details["image_size"])
    except _masks.OutlineTooLong:
        counts["malformed"] += 1
        return None


def check_stated_sizes(samples: Sequence[Sample]) -> None:
    for sample in samples:
        try:
            _masks.check_size((sample.values.get("width", 1), sample.values.get("height", 1)))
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

    def survey(self, samples: Sequence[Sample], is_whole: bool) -> None:
        check_stated_sizes(samples)
        if blank := [sample for sample in samples if _masks.is_blank(sample.values.get("mask"))]:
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
        return _masks.from_any(sample["mask"], answer.details["image_size"])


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

    def survey(self, samples: Sequence[Sample], is_whole: bool) -> None:
        for sample in samples:
            if "label_map" in sample.values and sample["label_map"] is not sample["image"]:
                sample["label_map"].holds_labels = True

    def _classes(self, sample: Sample) -> list[str]:
        classes = list(self.options.classes or sample["classes"])
        if len(set(classes)) < len(classes):
            raise ValueError(f"the class name '{Counter(classes).most_common(1)[0][0]}' is repeated")
        return classes

    def refusal(self, model: Model, protocol: str) -> str | None:
        return objection(model, protocol, {"mode": "classes"}) if protocol == "segment" else None

    def infer(self, samples: Sequence[Sample], asking: Asking) -> Inference:
        classes = self._classes(samples[0])
        if any(self._classes(sample) != classes for sample in samples):
            raise ValueError("every row must have the same classes")
        if asking.protocol == "segment":
            settings = {"labels": classes, "mode": "classes"}
            found = yield [Request("segment", image=sample["image"], settings=settings) for sample in samples]
            return [Answer(regions_as_output(each)) for each in found]

        # Every class is asked for in every image: asking only for those present would give the target away.
        names = [name.split(",")[0] for name in classes]
        generations = yield [
            Request(
                "generate",
                image=sample["image"],
                prompt=asking.prompt(sample, expression=name),
                settings=asking.generation,
            )
            for sample in samples
            for name in names
        ]
        by_sample = (
            generations[start : start + len(names)] for start in range(0, len(generations), len(names))
        )
        return [
            Answer(
                {name: tagged_text(each) for name, each in zip(classes, own, strict=True)},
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
        _masks.check_size(size)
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
        for name, mask in sorted(found, key=lambda pair: -_masks.area(pair[1])):
            painted[_masks.to_array(mask)] = positions.get(name, -1)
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


def _by_class(indices: Any) -> dict[str, Mask]:
    import numpy

    return {str(index): _masks.from_array(indices == index) for index in numpy.unique(indices) if index >= 0}
