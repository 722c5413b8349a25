"""The few samples of a task that its report shows, as JSON data of bounded size."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from vl_tasks._interfaces.kind import Kind
from vl_tasks._interfaces.rows import MODEL_ERROR, SampleLine
from vl_tasks._interfaces.views import Picture
from vl_tasks._results.pictures import PREDICTED_COLOUR, SMALL, TRUE_COLOUR, class_colour, overlay, picture
from vl_tasks._types.media import Media
from vl_tasks._types.sample import Sample, all_media

WORST, BEST = 20, 4
_MOST_CHARACTERS = 400
_MOST_FIELDS = 12
_MOST_BOXES = 30


def gallery(
    kind: Kind,
    samples: Sequence[Sample],
    lines: Sequence[SampleLine],
    headline: str | None,
    higher_is_better: bool,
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


def _merits(
    kind: Kind, lines: Sequence[SampleLine], headline: str | None, higher_is_better: bool
) -> list[Any]:
    """For each row something to sort by, or `None`."""
    if headline is None:
        return [None] * len(lines)
    if (own := kind.report_merits(lines, headline)) is not None:
        return list(own)
    sign = 1 if higher_is_better else -1
    # The other scores order the rows that the headline ties, as IoU does those under the threshold.
    return [
        (sign * scores[headline], sign * sum(scores.values()))
        if headline in (scores := line["scores"])
        else None
        for line in lines
    ]


def _example(kind: Kind, sample: Sample, line: SampleLine, media: Mapping[str, Media]) -> dict[str, Any]:
    views = kind.report_pictures(sample, line)
    pictures = [drawn for drawn in map(_drawn, views) if drawn]
    shown = {view.media for view in views if pictures}
    hidden = {*kind.size_columns}
    hidden |= {name for name, value in sample.values.items() if isinstance(value, Media) and value in shown}
    fields = {name: value for name, value in line["inputs"].items() if name not in hidden}
    if MODEL_ERROR in line["details"]:
        fields["error"] = line["details"][MODEL_ERROR]
    else:
        fields |= kind.report_fields(sample, line)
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


def _drawn(view: Picture) -> dict[str, Any] | None:
    photo = picture(view.media)
    if photo is None:
        return None
    boxes, masks = [], []
    for role, colour, regions in (
        ("true", TRUE_COLOUR, view.true),
        ("predicted", PREDICTED_COLOUR, view.predicted),
    ):
        by_colour = defaultdict(list)
        for region in regions if view.classes else regions[:_MOST_BOXES]:
            if region.box:
                boxes.append({"role": role, "box": list(region.box), "label": _text(region.label, 30)})
            elif region.mask:
                own_colour = class_colour(view.classes.index(region.label)) if view.classes else colour
                by_colour[own_colour].append(region.mask)
        if by_colour:
            masks.append([role, overlay(by_colour)])
    extras = {"title": view.title, "boxes": boxes, "masks": masks}
    return photo | {name: value for name, value in extras.items() if value}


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
