"""The few samples of a task that its report shows, as JSON data of bounded size."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from vl_tasks._data.media import Media
from vl_tasks._data.sample import Sample, all_media
from vl_tasks._parsers.reasoning import without_reasoning
from vl_tasks._report.pictures import PREDICTED_COLOUR, SMALL, TRUE_COLOUR, class_colour, overlay, picture

Line = Mapping[str, Any]

WORST, BEST = 20, 4
_MOST_CHARACTERS = 400
_MOST_FIELDS = 12
_MOST_BOXES = 30
_LOWEST_CONFIDENCE = 0.5
_WITH_SHAPES = (
    "grounding",
    "phrase_grounding",
    "detection",
    "referring_segmentation",
    "semantic_segmentation",
)


def gallery(
    kind: str, samples: Sequence[Sample], lines: Sequence[Line], headline: str | None, higher_is_better: bool
) -> dict[str, Any]:
    merits = _merits(kind, lines, headline, higher_is_better)
    ranked = [row for row, merit in enumerate(merits) if merit is not None]
    worst = heapq.nsmallest(WORST, ranked, key=merits.__getitem__) or list(range(min(WORST, len(lines))))
    best = heapq.nlargest(BEST, (row for row in ranked if row not in worst), key=merits.__getitem__)
    has_hits = any("top_hits" in lines[row]["details"] for row in worst + best)
    media = {each.unique_name: each for each in all_media(samples)} if has_hits else {}
    return {
        "is_ranked": bool(ranked),
        "worst": [_example(kind, samples[row], lines[row], media) for row in worst],
        "best": [_example(kind, samples[row], lines[row], media) for row in best],
    }


def _merits(kind: str, lines: Sequence[Line], headline: str | None, higher_is_better: bool) -> list[Any]:
    """For each row something to sort by, or `None`."""
    if headline is None:
        return [None] * len(lines)
    if kind == "correlation":
        from scipy.stats import rankdata

        ratings = rankdata([sum(line["target"]) / len(line["target"]) for line in lines])
        return (-abs(rankdata([line["prediction"]["score"] for line in lines]) - ratings)).tolist()
    if "retrieval" in kind and (direction := headline[:3]) in lines[0]["prediction"]:
        ranks = (max(filter(None, line["prediction"][direction]), default=0) for line in lines)
        return [-rank if rank else None for rank in ranks]
    sign = 1 if higher_is_better else -1
    # The other scores order the rows that the headline ties, as IoU does those under the threshold.
    return [
        (sign * scores[headline], sign * sum(scores.values()))
        if headline in (scores := line["scores"])
        else None
        for line in lines
    ]


def _example(kind: str, sample: Sample, line: Line, media: Mapping[str, Media]) -> dict[str, Any]:
    own = [value for name, value in sample.values.items() if isinstance(value, Media) and name != "label_map"]
    pictures = [each for each in map(picture, own[:2]) if each]
    if pictures and kind in _WITH_SHAPES:
        pictures = _annotated(kind, sample, line, pictures[0])
    hidden = {
        "width",
        "height",
        *(name for name, value in sample.values.items() if pictures and value in own),
    }
    fields = {name: value for name, value in line["inputs"].items() if name not in hidden}
    fields |= _outcome(kind, sample, line)
    return {
        "id": _text(line["id"], 60),
        "scores": dict(list(line["scores"].items())[:2]),
        "events": [name.replace("_", " ") for name in line["counts"]][:_MOST_FIELDS],
        "pictures": pictures,
        "fields": [[name, _text(value)] for name, value in fields.items() if value is not None][
            -_MOST_FIELDS:
        ],
        "searches": [
            {
                "query": _text(search["query"]),
                "hits": [
                    {
                        "text": _text(hit.get("text") or "", 150),
                        "picture": picture(media.get(hit.get("file")), SMALL),
                    }
                    for hit in search["hits"]
                ],
            }
            for search in line["details"].get("top_hits", ())
        ],
    }


def _outcome(kind: str, sample: Sample, line: Line) -> dict[str, Any]:
    if "model_error" in line["details"]:
        return {"error": line["details"]["model_error"]}
    output = line["output"]
    if isinstance(output, str):  # long reasoning would push the answer out of the excerpt
        output = without_reasoning(output) or output
    if kind in _WITH_SHAPES:
        return {"answer": output if isinstance(output, str) else None}
    if "class_name" in line["details"]:
        return {"predicted": line["details"]["class_name"], "true": line["details"].get("true_class_name")}
    if kind == "foil":
        return {"scores": {text: line["prediction"][text] for text in ("caption", "foil")}}
    answer = output if line["prediction"] is None else line["prediction"]
    return {"ranks" if "retrieval" in kind else "answer": answer, "target": line["target"]}


def _annotated(kind: str, sample: Sample, line: Line, photo: dict[str, Any]) -> list[dict[str, Any]]:
    prediction, target = line["prediction"], line["target"]
    if kind == "semantic_segmentation":
        return [
            photo
            | {
                "title": title,
                "masks": [[role, overlay({class_colour(int(n)): [m] for n, m in masks.items()})]],
            }
            for role, title, masks in (
                ("true", "true", target and target["masks"]),
                ("predicted", "predicted", prediction),
            )
            if masks
        ] or [photo]
    boxes, masks = [], []
    for role, colour, value in (("true", TRUE_COLOUR, target), ("predicted", PREDICTED_COLOUR, prediction)):
        shapes = list(_shapes(kind, sample, value))[:_MOST_BOXES]
        boxes += [
            {"role": role, "box": shape, "label": label} for label, shape in shapes if isinstance(shape, list)
        ]
        masks.append([role, overlay({colour: [shape for _, shape in shapes if isinstance(shape, dict)]})])
    return [photo | {"boxes": boxes, "masks": [each for each in masks if each[1]]}]


def _shapes(kind: str, sample: Sample, value: Any) -> Iterator[tuple[str, Any]]:
    """Boxes and masks with their labels."""
    if kind == "detection" and value:
        names = {number: name for name, number in sample["categories"].items()}
        found = (
            value["objects"] if isinstance(value, dict) else sorted(value, key=lambda each: -each["score"])
        )
        for place, each in enumerate(found):
            if each.get("score", 1) >= _LOWEST_CONFIDENCE or place == 0:
                yield _text(names[each["category_id"]], 30), each.get("box") or each["mask"]
    elif value:
        is_many = isinstance(value, list) and isinstance(value[0], list)
        yield from (("", shape) for shape in (value if is_many else [value]))


def _text(value: Any, length: int = _MOST_CHARACTERS) -> str:
    text = _spelt(value)
    return text if len(text) <= length else text[:length] + "…"


def _spelt(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_spelt(each)}" for key, each in list(value.items())[:_MOST_FIELDS])
    if isinstance(value, list | tuple):
        are_sentences = any(isinstance(each, str) and " " in each for each in value[:_MOST_FIELDS])
        return ("\n" if are_sentences else ", ").join(map(_spelt, value[:50]))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
