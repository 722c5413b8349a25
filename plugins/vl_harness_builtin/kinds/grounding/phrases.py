"""The phrases of a caption, each with its true boxes, as in Flickr30k Entities."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from vl_harness_builtin.kinds.common.boxes import BoxOptions, corners_of, in_pixels, oddities
from vl_harness_builtin.kinds.common.regions import (
    SIZE_COLUMNS,
    LocatingKind,
    example_frame,
)
from vl_harness_builtin.kinds.common.skeletons import squares_task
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
    as_four_numbers,
    as_whole_number,
    from_json_text,
)
from vl_tasks.types import Box, Media, Region, Sample

_WORD = re.compile(r"\w+")
_ARTICLES = ("a", "an", "the")
_MIN_OVERLAP = 0.5


class _Mention(NamedTuple):
    start: int
    phrase: str
    boxes: list[Box]


class PhraseGrounding(LocatingKind):
    """Given a whole caption, where is each of its phrases? A row is one mention of a phrase."""

    default_metrics = ("any_box_recall@1", "merged_box_recall@1")
    default_prompt = (
        "Locate each noun phrase of this caption: {{ caption }}\n"
        'Answer with a JSON list of {"label": PHRASE, "bbox_2d": [x1, y1, x2, y2]}, in the order of the caption.'
    )

    class Options(BoxOptions):
        pass

    options: Options

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        # Filled in place, so that it also gets the rows of few-shot examples, which a copy of the kind inspects.
        self._mentions: dict[tuple[Media, str], list[_Mention]] = {}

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

    def _boxes(self, cell: object) -> list[Box]:
        boxes = from_json_text(cell)
        if not (isinstance(boxes, list) and boxes):
            raise ValueError(f"expected a list of boxes, not {excerpt(cell)}")
        return [corners_of(box, self.options.box_format) for box in boxes]

    def inspect_rows(self, samples: Sequence[Sample], is_whole: bool) -> None:
        """Notes the mentions of each caption, since an example's reply has to locate them all."""
        for sample in samples:
            if "boxes" in sample.values:
                caption, phrase = sample["caption"], sample["phrase"]
                mention = _Mention(sample.values.get("start", caption.find(phrase)), phrase, sample["boxes"])
                self._mentions.setdefault((sample["image"], caption), []).append(mention)
        if not is_whole:
            self._mentions.pop((samples[-1]["image"], samples[-1]["caption"]), None)

    def predict(self, sample: Sample, answer: Answer, parse: Parse) -> Prediction:
        if isinstance(answer.output, list):
            return Prediction(list(as_four_numbers(answer.output)))
        regions = [region for region in parse(answer.output).regions if region.box]
        box = _box_for(sample["caption"], _span_of(sample), regions)
        counts = {"unparsed": not regions, "unmatched_phrases": bool(regions) and box is None}
        return Prediction(box and list(box), counts | oddities([box] if box else [], answer))

    def target(self, sample: Sample, answer: Answer) -> list[list[float]]:
        _span_of(sample)
        size = answer.details["image_size"]
        return [list(in_pixels(box, self.options.box_scale, size)) for box in sample["boxes"]]

    def example_reply(self, sample: Sample, setup: Setup) -> str:
        """The boxes of all rows with this image and caption, in the caption's order."""
        mentions = self._mentions.get((sample["image"], sample["caption"]))
        if mentions is None:
            raise ValueError(
                "only the start of the stream was read, so this caption may have further phrases"
            )
        frame = example_frame(sample)
        size = frame.width, frame.height
        regions = [
            Region(label=mention.phrase, box=in_pixels(box, self.options.box_scale, size))
            for mention in sorted(mentions)
            for box in mention.boxes
        ]
        return setup.write_regions(regions, frame)

    def report_pictures(self, sample: Sample, line: SampleLine) -> Sequence[Picture]:
        target, prediction = line["target"], line["prediction"]
        true = [Region(box=tuple(box)) for box in target or ()]
        predicted = [Region(box=tuple(prediction))] if prediction else []
        return [Picture(sample["image"], true=true, predicted=predicted)]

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
    """Where the row's phrase stands in its caption."""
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
