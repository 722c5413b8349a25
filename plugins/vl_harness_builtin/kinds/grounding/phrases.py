from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from vl_harness_builtin.kinds.common.regions import box_order_warnings, written_answer
from vl_harness_builtin.kinds.common.skeletons import squares_task
from vl_harness_builtin.kinds.grounding.kind import SIZE_COLUMNS, Grounding, corners_of, in_pixels, oddities
from vl_tasks.errors import excerpt
from vl_tasks.kind import (
    Answer,
    Column,
    GenerationKind,
    Parse,
    Picture,
    Prediction,
    SampleLine,
    Skeleton,
    as_filled_text,
    as_four_numbers,
    as_whole_number,
    from_json_text,
)
from vl_tasks.types import Box, Json, Region, Sample

_WORD = re.compile(r"\w+")
_ARTICLES = ("a", "an", "the")
_MIN_OVERLAP = 0.5


class PhraseGrounding(GenerationKind):
    """Given a whole caption, where is each of its phrases? A row is one mention of a phrase."""

    needs_image_size = True
    default_metrics = ("any_box_recall@1", "merged_box_recall@1")
    default_prompt = (
        "Locate each noun phrase of this caption: {{ caption }}\n"
        'Answer with a JSON list of {"label": PHRASE, "bbox_2d": [x1, y1, x2, y2]}, in the order of the caption.'
    )

    class Options(Grounding.Options):
        pass

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            "image": Column(is_image=True),
            "caption": Column(as_filled_text),
            "phrase": Column(as_filled_text),
            "start": Column(as_whole_number, required=False),
            "boxes": Column(self._boxes, is_target=True),
            **SIZE_COLUMNS,
        }

    def _boxes(self, cell: Any) -> list[Box]:
        if not (isinstance(boxes := from_json_text(cell), list) and boxes):
            raise ValueError(f"expected a list of boxes, not {excerpt(cell)}")
        return [corners_of(box, self.options.box_format) for box in boxes]

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        if isinstance(answer.output, list):
            return Prediction(list(as_four_numbers(answer.output)))
        regions = [region for region in parse(answer.output).regions if region.box]
        box = _box_for(sample["caption"], _span_of(sample), regions)
        counts = {"unparsed": not regions, "unmatched_phrases": bool(regions) and box is None}
        return Prediction(box and list(box), counts | oddities([box] if box else [], answer))

    def target(self, sample: Sample, answer: Answer) -> list[list[float]]:
        _span_of(sample)
        return [in_pixels(box, self.options.box_scale, answer) for box in sample["boxes"]]

    def prediction_on_failure(self, sample: Sample) -> Json:
        return None

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        target, prediction = line["target"], line["prediction"]
        true = [Region(box=tuple(box)) for box in target or ()]
        return [
            Picture(
                sample["image"], true=true, predicted=[Region(box=tuple(prediction))] if prediction else []
            )
        ]

    def report_fields(self, sample: Sample, line: SampleLine) -> Mapping[str, Json]:
        return written_answer(line)

    def answer_warnings(self, lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterable[str]:
        return box_order_warnings(lines)

    @classmethod
    def task_skeleton(cls) -> Skeleton | None:
        return squares_task(
            lambda square: {
                "caption": square.caption,
                "phrase": f"a {square.colour} square",
                "boxes": [square.box],
            },
            keys="box_format: xywh          # or xyxy, cxcywh, yxyx\n",
        )


def _span_of(sample: Sample) -> range:
    caption, phrase = sample["caption"], sample["phrase"]
    starts = [match.start() for match in re.finditer(rf"(?<!\w){re.escape(phrase)}(?!\w)", caption)]
    start = sample.values.get("start", starts[0] if len(starts) == 1 else None)
    if start is None or not caption.startswith(phrase, start):
        raise ValueError(
            f"give in 'start' the character at which the phrase {phrase!r} starts in the caption"
        )
    return range(start, start + len(phrase))


def _box_for(caption: str, span: range, regions: Sequence[Region]) -> Box | None:
    """The first box of the label that covers the phrase best, by words other than articles."""
    words = _content_words(caption)
    wanted = {position for position, (offset, _) in enumerate(words) if offset in span}
    places = _places(tuple(word for _, word in words), tuple(region.label for region in regions))
    overlaps = [len(wanted & place) / (len(wanted | place) or 1) for place in places]
    best = max(overlaps, default=0)
    return regions[overlaps.index(best)].box if best >= _MIN_OVERLAP else None


def _content_words(text: str) -> list[tuple[int, str]]:
    words = ((match.start(), match[0].casefold()) for match in _WORD.finditer(text))
    return [(offset, word) for offset, word in words if word not in _ARTICLES]


@lru_cache(maxsize=64)
def _places(caption: tuple[str, ...], labels: tuple[str, ...]) -> list[frozenset[int]]:
    """For each label, the words of the caption that it echoes.

    A model goes through the caption in order, so of equally good places the next one is taken. Boxes that
    follow each other under one label share a place.
    """
    places: list[frozenset[int]] = []
    cursor = 0
    for index, label in enumerate(labels):
        if index and label == labels[index - 1]:
            places.append(places[-1])
            continue
        words = [word for _, word in _content_words(label)]
        best: frozenset[int] = frozenset()
        for start in [*range(cursor, len(caption)), *range(cursor)]:
            matcher = difflib.SequenceMatcher(
                None, caption[start : start + len(words)], words, autojunk=False
            )
            found = frozenset(
                start + a + n for a, _, size in matcher.get_matching_blocks() for n in range(size)
            )
            best = found if len(found) > len(best) else best
        places.append(best)
        cursor = max(best) + 1 if best else cursor
    return places
