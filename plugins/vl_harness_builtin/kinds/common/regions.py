"""What the kinds share whose answers are boxes or masks."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from vl_harness_builtin.dialects import DIALECTS, boxes
from vl_tasks.errors import UsageError, by_count, count_of, first_few
from vl_tasks.kind import (
    Column,
    GenerationKind,
    SampleLine,
    as_side,
)
from vl_tasks.model import Model
from vl_tasks.tools import without_reasoning
from vl_tasks.types import Frame, Json, Parsed, Sample, Settings

SIZE_COLUMNS = {"width": Column(as_side, required=False), "height": Column(as_side, required=False)}


class LocatingKind(GenerationKind):
    """A kind whose prediction is one box or mask, read from the model's text, or else `None`."""

    needs_image_size = True
    rows_are_independent = True

    def prediction_on_failure(self, sample: Sample) -> Json:
        return None

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return written_answer(line)

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        return box_order_warnings(lines)


def example_frame(sample: Sample) -> Frame:
    """The size of an example's image. Raises `ValueError` if its row was annotated at another."""
    size = list(sample["image"].size)
    if "width" in sample.values and "height" in sample.values:
        stated = [sample["width"], sample["height"]]
        if stated != size:
            raise ValueError(f"the row gives the size {stated}, but its image is {size} when upright")
    return Frame(*size)


def regions_as_output(found: Parsed) -> list[dict[str, object]]:
    """What a detector or segmenter said, as JSON data."""
    records = []
    for region in found.regions:
        box = region.box and list(region.box)
        fields = {"label": region.label, "score": region.score, "box": box, "mask": region.mask}
        records.append({key: value for key, value in fields.items() if value is not None})
    return records


def unmatched_label_warnings(lines: Sequence[SampleLine]) -> Iterator[str]:
    """A warning that names the commonest labels which match no category."""
    labels = Counter(label for line in lines for label in line["details"].get("unmatched_labels", ()))
    if labels:
        commonest = first_few([f"{label!r} ({count})" for label, count in labels.most_common()])
        yield f"these labels match no category and were dropped: {commonest}."


def why_refused(model: Model, protocol: str, settings: Settings) -> str | None:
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
    """Warnings of answers whose key names another order of coordinates than their parser reads."""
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
        answers = map(without_reasoning, texts_by_parser[name])
        count = sum(1 for text in answers if re.search(rf"\b{key}\b", text))
        if count:
            yield (
                f"{count} of {count_of(len(lines), 'answer')} {by_count(count, 'has', 'have')} the key {key}, "
                f"which usually means {meaning}. "
                f"The parser {name} read them in the other order."
            )
