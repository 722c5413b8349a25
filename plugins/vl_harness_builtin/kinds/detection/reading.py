"""From a detector's records or a model's text to the detections that are scored."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from itertools import chain
from operator import itemgetter

from vl_harness_builtin.kinds.common.boxes import oddities
from vl_harness_builtin.kinds.common.masks import predicted_mask
from vl_harness_builtin.kinds.detection.objects import folded_label, with_other_spellings
from vl_harness_builtin.kinds.detection.records import Instance
from vl_tasks import masks
from vl_tasks.errors import excerpt
from vl_tasks.kind import (
    Answer,
    Parse,
    Prediction,
    as_four_numbers,
    as_number,
    as_records,
    as_text,
    as_whole_number,
)
from vl_tasks.types import Json, Region

NAMED_OTHERWISE = "named_as_another_category"
"""The count of results whose `category_name` contradicts their `category_id`."""
_BY_LABEL = "by_label"

Logprobs = Sequence[Sequence[float]]
"""Each token's place in the text, and its log-probability."""


class AnswerReader:
    """Reads one answer, and counts what is odd in it."""

    def __init__(self, answer: Answer, parse: Parse, *, with_masks: bool, wants_confidence: bool) -> None:
        self._answer, self._parse = answer, parse
        self._with_masks, self._wants_confidence = with_masks, wants_confidence
        self._counts: Counter[str] = Counter()

    def prediction(self, ids: Mapping[str, int]) -> Prediction:
        """The detections whose category is known. `ids` has the categories by their folded labels."""
        answer, counts, known = self._answer, self._counts, set(ids.values())
        if not self._with_masks and _are_plain_detections(answer.output, known):
            answer.details["unmatched_labels"] = []
            odd = oddities([each["box"] for each in answer.output], answer)
            return Prediction(answer.output, odd | {"unmatched_labels": 0})
        if isinstance(answer.output, list):
            records = as_records(answer.output, "score", "mask" if self._with_masks else "box")
            ids = with_other_spellings(ids)
        else:
            records = self._records_in_text()
        detections: list[Instance] = []
        unmatched, boxes = [], []
        for record in records:
            label = as_text(record["label"] if "label" in record else record.get("category_id"))
            if "category_id" in record:
                category: int | None = as_whole_number(record["category_id"])
            else:
                category = ids.get(folded_label(label))
            name = record.get("category_name")
            if name and ids.get(folded_label(str(name)), category) != category:
                counts[NAMED_OTHERWISE] += 1
            if "box" in record:
                boxes.append(as_four_numbers(record["box"]))
            if category is None or category not in known:
                unmatched.append(label)
            elif self._with_masks:
                detections.append(self._with_mask(record, category))
            else:
                detections.append(
                    {"category_id": category, "score": as_number(record["score"]), "box": list(boxes[-1])}
                )
        counts.update(oddities(boxes, answer))
        answer.details["unmatched_labels"] = unmatched
        return Prediction(detections, {**counts, "unmatched_labels": len(unmatched)})

    def _with_mask(self, record: Mapping[str, Json], category: int) -> Instance:
        mask = predicted_mask(record["mask"], self._answer, self._counts)
        if mask is None:  # a box without an outline stays, as a false positive
            mask = masks.empty(self._answer.details["image_size"])
        self._counts["empty_masks"] += not masks.area(mask)
        return {"category_id": category, "score": as_number(record["score"]), "mask": mask}

    def _records_in_text(self) -> list[dict[str, Json]]:
        answer, logprobs = self._answer, []
        if self._wants_confidence:
            logprobs = sorted(answer.details.get("token_logprobs") or (), key=itemgetter(0))
        answer.details["confidence"] = "location_tokens" if logprobs else "constant"
        if isinstance(answer.output, Mapping) and _BY_LABEL in answer.output and not self._with_masks:
            return self._records_by_label(answer.output[_BY_LABEL], logprobs)
        text, outlines = self._text_and_outlines()
        records = []
        for region, score in self._scored_boxes(text, logprobs):
            record: dict[str, Json] = {"label": region.label, "box": region.box, "score": score}
            if self._with_masks:
                record["mask"] = self._polygons(outlines.get(written_box(text, region, answer), ""))
            records.append(record)
        return records

    def _records_by_label(self, texts: object, logprobs: Logprobs) -> list[dict[str, Json]]:
        """A box has the category that was asked for, whatever the model calls it."""
        if not (isinstance(texts, Mapping) and all(isinstance(text, str) for text in texts.values())):
            raise ValueError(f'expected {{"{_BY_LABEL}": {{CATEGORY: TEXT}}}}, not {excerpt(texts)}')
        records: list[dict[str, Json]] = []
        start = 0
        for label, text in sorted(texts.items()):
            own = [(at - start, logprob) for at, logprob in logprobs if start <= at < start + len(text)]
            boxes = self._scored_boxes(text, own)
            records += [{"label": label, "box": region.box, "score": score} for region, score in boxes]
            start += len(text)
        self._counts["unparsed"] = min(1, self._counts["unparsed"])  # it is a count of rows
        return records

    def _scored_boxes(self, text: str, logprobs: Logprobs) -> list[tuple[Region, float]]:
        counts, parsed = self._counts, self._parse(text)
        boxes = [region for region in parsed.regions if region.box]
        says_none = (parsed.text or "").strip("`json \n") in ("", "[]")
        counts["malformed"] += parsed.malformed
        counts["unparsed"] += not (boxes or says_none)
        scores = [_confidence(region, logprobs) for region in boxes]
        if self._wants_confidence:
            counts["boxes_without_confidence"] += scores.count(None)
        return [
            (region, 1.0 if score is None else score) for region, score in zip(boxes, scores, strict=True)
        ]

    def _text_and_outlines(self) -> tuple[str, Mapping[str, str]]:
        output = self._answer.output
        if not self._with_masks:
            return output, {}
        if not (isinstance(output, Mapping) and isinstance(output.get("masks"), Mapping)):
            raise ValueError(f'expected {{"text": ..., "masks": {{BOX: OUTLINE}}}}, not {excerpt(output)}')
        if not isinstance(text := output.get("text"), str):
            raise ValueError(f"expected text, not {excerpt(text)}")
        return text, output["masks"]

    def _polygons(self, outline: str) -> list[tuple[float, ...]]:
        parsed = self._parse(outline, shapes="polygons", is_later_round=True)
        self._counts["malformed"] += parsed.malformed
        return [polygon for region in parsed.regions for polygon in region.polygons]


def _are_plain_detections(output: object, categories: Set[int]) -> bool:
    """Whether reading would give an exact copy of the output, as it does for a usual result file's boxes."""
    if type(output) is not list or set(map(type, output)) != {dict}:
        return False
    if set(map(tuple, output)) != {("category_id", "score", "box")}:
        return False
    ids, scores, boxes = zip(*map(dict.values, output), strict=True)
    if set(map(type, boxes)) != {list} or set(map(len, boxes)) != {4}:
        return False
    numbers = [*scores, *chain.from_iterable(boxes)]
    are_finite = set(map(type, numbers)) == {float} and math.isfinite(sum(numbers))
    return are_finite and set(map(type, ids)) == {int} and set(ids) <= categories


def joined_answer(answers: Mapping[str, Answer]) -> Answer:
    """A row's answer, from one for each label. Its tokens' places count through the texts, sorted by label."""
    details = {key: value for each in answers.values() for key, value in each.details.items()}
    details["prompt"] = "\n".join(each.details["prompt"] for each in answers.values())
    details["truncated"] = any(each.details["truncated"] for each in answers.values())
    logprobs, start = [], 0
    for label in sorted(answers):
        text, own = answers[label].output, answers[label].details.get("token_logprobs", ())
        logprobs += [[start + at, logprob] for at, logprob in own if 0 <= at < len(text)]
        start += len(text)
    if "token_logprobs" in details:
        details["token_logprobs"] = logprobs
    return Answer({_BY_LABEL: {label: each.output for label, each in answers.items()}}, details)


def written_box(text: str, region: Region, answer: Answer) -> str:
    """A box's coordinates as the model wrote them. A span that starts below 0 starts in the begun reply."""
    if region.span is None:
        return str(region.box)
    begun = answer.details.get("reply_start", "")
    start, end = region.span
    return (begun + text)[len(begun) + start : len(begun) + end]


def _confidence(region: Region, logprobs: Logprobs) -> float | None:
    """Microsoft's rule: the geometric mean of the probabilities of the box's location tokens."""
    start, end = region.span or (0, 0)
    first, last = (bisect_left(logprobs, offset, key=itemgetter(0)) for offset in (start, end))
    own = [logprob for _, logprob in logprobs[first:last]]
    return math.exp(sum(own) / len(own)) if own else None
