"""A class for every pixel, from a segmenter or by asking for each class's outline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from vl_harness_builtin.kinds.common.masks import outlined_mask, predicted_mask
from vl_harness_builtin.kinds.common.regions import (
    box_order_warnings,
    regions_as_output,
    unmatched_label_warnings,
    why_refused,
    written_answer,
)
from vl_harness_builtin.kinds.segmentation.metrics import ClassMasks
from vl_tasks import masks
from vl_tasks.errors import count_of, excerpt
from vl_tasks.kind import (
    Answer,
    Column,
    Inference,
    Kind,
    Parse,
    Picture,
    Prediction,
    SampleLine,
    Setup,
    as_names,
    as_records,
    as_text,
)
from vl_tasks.masks import Mask
from vl_tasks.model import Model
from vl_tasks.types import Json, Region, Request, Sample

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray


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

    options: Options

    def __init__(self, options: Options) -> None:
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
        size = answer.details["image_size"]
        positions = {name: position for position, name in enumerate(self._classes(sample))}
        masks.check_size(size)
        if isinstance(answer.output, Mapping):
            labelled = [
                (name, outlined_mask(text, answer, parse, counts)) for name, text in answer.output.items()
            ]
        elif isinstance(answer.output, list):
            records = as_records(answer.output, "label", "mask")
            labelled = [
                (as_text(each["label"]), predicted_mask(each["mask"], answer, counts)) for each in records
            ]
        else:
            raise ValueError(
                f"expected masks with labels, or a text for each class, not {excerpt(answer.output)}"
            )
        found = [(name, mask) for name, mask in labelled if mask]
        answer.details["unmatched_labels"] = unmatched = [name for name, _ in found if name not in positions]
        painted = numpy.full(size[::-1], -1, numpy.int32, order="F")
        # Where masks overlap, the smaller one wins, so that a wall does not hide the picture on it.
        for name, mask in sorted(found, key=lambda pair: -masks.area(pair[1])):
            painted[masks.to_array(mask)] = positions.get(name, -1)
        return Prediction(
            _by_class(painted), {**counts, "unparsed": not found, "unmatched_labels": len(unmatched)}
        )

    def target(self, sample: Sample, answer: Answer) -> ClassMasks:
        import numpy

        values, count = sample["label_map"].load_values(), len(self._classes(sample))
        if list(values.shape[::-1]) != answer.details["image_size"]:
            raise ValueError(
                f"the label map is {values.shape[::-1]}, but the image is {answer.details['image_size']}"
            )
        indices, is_labelled = values - self.options.first_label, values != self.options.unlabelled
        strange = values[is_labelled & ((indices < 0) | (indices >= count))]
        if strange.size:
            raise ValueError(
                f"the label map has the value {strange[0]}, "
                f"which is none of the {count_of(count, 'class', 'classes')} "
                f"from first_label {self.options.first_label} on, nor 'unlabelled'"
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


def _by_class(indices: NDArray[numpy.integer]) -> dict[str, Mask]:
    import numpy

    return {str(index): masks.from_array(indices == index) for index in numpy.unique(indices) if index >= 0}
