"""What the example plugin offers beside its model: tasks, a parser, a kind and metrics."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import vl_tasks
from vl_harness_example.spotting import HIT_RATE, Spotting

Box = Sequence[float]


def corners(text: str, frame: vl_tasks.Frame) -> vl_tasks.Parsed:
    """Two corners in pixels, written as: from X,Y to X,Y."""
    found = re.findall(r"from (\d{1,6}),(\d{1,6}) to (\d{1,6}),(\d{1,6})", text)
    boxes = [(float(x1), float(y1), float(x2), float(y2)) for x1, y1, x2, y2 in found]
    return vl_tasks.Parsed(text=text, regions=tuple(vl_tasks.Region(box=box) for box in boxes))


def pointing_accuracy(predictions: Sequence[Box | None], targets: Sequence[Box]) -> list[bool]:
    """A metric for a built-in kind: whether each box's centre lies in the true box."""
    return [
        box is not None and x1 <= (box[0] + box[2]) / 2 <= x2 and y1 <= (box[1] + box[3]) / 2 <= y2
        for box, (x1, y1, x2, y2) in zip(predictions, targets, strict=True)
    ]


@vl_tasks.hookimpl
def vl_task_folders() -> list[Path]:
    return [Path(__file__).parent / "tasks"]


@vl_tasks.hookimpl
def vl_parsers() -> dict[str, Callable[..., vl_tasks.Parsed]]:
    return {"corners": corners}


@vl_tasks.hookimpl
def vl_kinds() -> dict[str, type[vl_tasks.Kind]]:
    return {"spotting": Spotting}


@vl_tasks.hookimpl
def vl_metrics() -> list[vl_tasks.Metric]:
    return [
        HIT_RATE,
        vl_tasks.Metric(
            name="pointing_accuracy",
            kinds=["grounding"],
            compute=pointing_accuracy,
            value_range=(0, 1),
            description="boxes whose centre lies in the true box",
        ),
    ]
