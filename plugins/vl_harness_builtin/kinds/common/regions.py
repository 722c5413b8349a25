"""What the kinds share whose answers are boxes or masks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from vl_harness_builtin.dialects import DIALECTS, boxes
from vl_tasks.errors import UsageError, first_few
from vl_tasks.kind import (
    SampleLine,
)
from vl_tasks.model import Model
from vl_tasks.tools import without_reasoning
from vl_tasks.types import Json, Parsed


def regions_as_output(found: Parsed) -> list[dict[str, Any]]:
    """What a detector or segmenter said, as JSON data."""
    records = (
        {
            "label": region.label,
            "score": region.score,
            "box": region.box and list(region.box),
            "mask": region.mask,
        }
        for region in found.regions
    )
    return [{key: value for key, value in record.items() if value is not None} for record in records]


def unmatched_label_warnings(lines: Sequence[SampleLine]) -> Iterator[str]:
    labels = Counter(label for line in lines for label in line["details"].get("unmatched_labels", ()))
    if labels:
        commonest = first_few([f"{label!r} ({count})" for label, count in labels.most_common()])
        yield f"these labels match no category and were dropped: {commonest}."


def why_refused(model: Model, protocol: str, settings: Mapping[str, Any]) -> str | None:
    """The model's reason for not taking these settings, if it has one."""
    try:
        model.check(protocol, None, settings)
    except UsageError as error:
        return str(error)
    return None


def written_answer(line: SampleLine) -> dict[str, Json]:
    """The report's field for a row whose shapes are drawn: only the text that they were read from."""
    output = line["output"]
    return {"answer": (without_reasoning(output) or output) if isinstance(output, str) else None}


def box_order_warnings(lines: Sequence[SampleLine]) -> Iterator[str]:
    """The key of a box names its convention. The declared parser still stands."""
    texts_by_parser = defaultdict(list)
    for line in lines:
        if isinstance(line["output"], str) and "parser" in line["details"]:
            texts_by_parser[str(line["details"]["parser"])].append(line["output"])
    for name in sorted(texts_by_parser.keys() & DIALECTS.keys()):
        if DIALECTS[name].parser is boxes.y_first:
            key, meaning = "bbox_2d", "x first, as in the dialects qwen2_5_vl and qwen3_vl"
        elif DIALECTS[name].parser in (boxes.unit, boxes.per_mille, boxes.pixels, boxes.input_pixels):
            key, meaning = "box_2d", "y first, as in the dialect gemini"
        else:
            continue
        if count := sum(
            bool(re.search(rf"\b{key}\b", without_reasoning(text))) for text in texts_by_parser[name]
        ):
            yield (
                f"{count} of {len(lines)} answers have the key {key}, which usually means {meaning}. "
                f"The parser {name} read them in the other order."
            )
