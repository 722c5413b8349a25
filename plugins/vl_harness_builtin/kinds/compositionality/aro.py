"""ARO's relation and attribution tasks: foils on a part of a photo, with a mean over the types of foil."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pydantic import PositiveInt

from vl_harness_builtin.kinds.common.boxes import corners_of
from vl_harness_builtin.kinds.common.ranges import SHARE
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.compositionality.cropped import Corners, CroppedImage
from vl_harness_builtin.kinds.foil.kind import Foil
from vl_harness_builtin.kinds.foil.metrics import Predictions, pairwise_accuracy
from vl_tasks.errors import excerpt
from vl_tasks.kind import Answer, Column, Picture, SampleLine, Skeleton, as_filled_text, as_texts
from vl_tasks.metric import ClassMeans, Metric, Statistic, numbered
from vl_tasks.types import Media, Region, Sample

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.common.arrays import Floats

_MOST_PIXELS = 2**26


class Aro(Foil):
    """Does the model score a caption above its foil, on average over the types of relation or of attributes?"""

    default_metrics = ("mean_over_types", "pairwise_accuracy")

    class Options(Foil.Options):
        left_out_types: tuple[str, ...] = ()
        min_rows_of_type: PositiveInt = 1

    options: Options

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            **super().columns,
            "crop": Column(_crop, required=False),
            "relation_name": Column(as_filled_text, required=False),
            "attributes": Column(lambda cell: "_".join(as_texts(cell)), required=False),
        }

    def shown_image(self, sample: Sample) -> Media:
        if "crop" in sample.values:
            return CroppedImage(sample["image"], sample["crop"])
        return super().shown_image(sample)

    def target(self, sample: Sample, answer: Answer) -> str | None:
        """The row's type, if the source gives it."""
        return sample.values.get("relation_name") or sample.values.get("attributes")

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        crops = [Region(label="shown", box=sample["crop"])] if "crop" in sample.values else []
        return [Picture(sample["image"], true=crops)]

    def export_refusal(self) -> str | None:
        return "a host would neither crop its images nor take the mean over types."

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(
            lambda square: {
                "caption": square.caption,
                "foil": f"a white square on a {square.colour} background",
                "attributes": [square.colour, "white"],
            }
        )


def _crop(cell: object) -> Corners:
    left, top, right, bottom = map(round, corners_of(cell, "xywh"))
    if not 0 < (right - left) * (bottom - top) <= _MOST_PIXELS:
        raise ValueError(
            f"expected x, y, width and height of 1 to {_MOST_PIXELS:,} pixels, not {excerpt(cell)}"
        )
    return left, top, right, bottom


def _mean_over_types(
    predictions: Predictions, types: Sequence[str | None], options: Aro.Options
) -> Statistic | None:
    import numpy

    sizes = Counter(types)
    counted = {name for name, size in sizes.items() if size >= options.min_rows_of_type}
    counted -= set(options.left_out_types)
    if None in sizes or not counted:
        return None
    rows = [row for row, name in enumerate(types) if name in counted]
    is_right = numpy.array(pairwise_accuracy(predictions, types), dtype=float)
    means = ClassMeans(numbered(types[row] for row in rows), is_right[rows])
    places = numpy.array(rows)

    def mean(weights: Floats) -> float | None:
        return means(weights[places]) if weights[places].any() else None

    return mean


METRICS = [
    Metric(
        name="mean_over_types",
        kinds=["aro"],
        prepare=_mean_over_types,
        compute=lambda statistic: statistic,
        value_range=SHARE,
        chance=0.5,
        description="ARO's macro accuracy: the mean of pairwise_accuracy over the relations or pairs of attributes",
        undefined_when="if a row has no relation_name or attributes, or no type that counts has min_rows_of_type rows",
    )
]
