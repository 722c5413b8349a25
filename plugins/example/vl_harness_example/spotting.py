"""A kind of task, with its own metric, chance level, picture in the report and skeleton."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from vl_tasks import kind
from vl_tasks.metric import Metric
from vl_tasks.types import Box, Region, Sample


class Spotting(kind.GenerationKind):
    """Does the middle of the model's box lie on the thing that it was asked to spot?"""

    default_prompt = "Spot the {{ thing }} and give its box."
    default_metrics = ("hit_rate",)
    needs_image_size = True  # so that the model's dialect turns its coordinates into pixels

    @property
    def columns(self) -> Mapping[str, kind.Column]:
        return {
            "image": kind.Column(is_image=True),
            "width": kind.Column(kind.as_side),
            "height": kind.Column(kind.as_side),
            "thing": kind.Column(kind.as_filled_text),
            "box": kind.Column(kind.as_four_numbers, is_target=True),
        }

    def predict(self, sample: Sample, answer: kind.Answer, parse: kind.Parse) -> kind.Prediction:
        boxes = [region.box for region in parse(answer.output).regions if region.box]
        if not boxes:
            return kind.Prediction(None, {"unparsed": 1})
        x1, y1, x2, y2 = boxes[0]
        return kind.Prediction([(x1 + x2) / 2, (y1 + y2) / 2])

    def target(self, sample: Sample, answer: kind.Answer) -> list[float]:
        return list(sample["box"])

    def chance_of(self, metric: str, samples: Sequence[Sample]) -> float | None:
        return fmean(map(_share_of_image, samples)) if metric == "hit_rate" else None

    def report_pictures(self, sample: Sample, line: kind.SampleLine) -> list[kind.Picture]:
        true = [Region(box=tuple(line["target"]))] if line["target"] else []
        marks = []
        if line["prediction"]:
            x, y = line["prediction"]
            marks.append(Region(box=(x - 2, y - 2, x + 2, y + 2)))
        return [kind.Picture(sample["image"], true=true, predicted=marks)]

    @classmethod
    def task_skeleton(cls) -> kind.Skeleton:
        from PIL import Image

        image, box = Image.new("RGB", (160, 120), "white"), (10, 30, 70, 90)
        image.paste("red", box)
        row = {"id": 1, "image": image, "width": 160, "height": 120, "thing": "red square", "box": box}
        return kind.Skeleton([row])


def _share_of_image(sample: Sample) -> float:
    x1, y1, x2, y2 = sample["box"]
    return (x2 - x1) * (y2 - y1) / (sample["width"] * sample["height"])


def _hits(points: Sequence[Sequence[float] | None], boxes: Sequence[Box]) -> list[bool]:
    return [
        point is not None and x1 <= point[0] <= x2 and y1 <= point[1] <= y2
        for point, (x1, y1, x2, y2) in zip(points, boxes, strict=True)
    ]


HIT_RATE = Metric(
    name="hit_rate",
    kinds=["spotting"],
    compute=_hits,
    value_range=(0, 1),
    description="answers whose middle lies in the true box",
)
