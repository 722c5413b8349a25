"""Warns when points look like another convention than the one that was declared. No score changes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from vl_harness_builtin.dialects import DIALECTS
from vl_tasks.errors import by_count, count_of
from vl_tasks.kind import SampleLine
from vl_tasks.tools import without_reasoning

_X_FIRST = DIALECTS.keys() - {"gemini", "molmo", "molmo2"}
_FORMS = (
    # The form, its name, what it usually means, and the parsers that do not read it so.
    (r"""["']point["']\s?:""", "the key point", "y first from 0 to 1000, as in the dialect gemini", _X_FIRST),
    (
        r"\bpoint_2d\b",
        "the key point_2d",
        "x first, as in the dialects qwen2_5_vl and qwen3_vl",
        {"gemini", "molmo", "molmo2"},
    ),
    (
        r'<points? x1?="[0-9]+\.[0-9]"',
        "a tag such as <point x=...>",
        "percentages, as in the dialect molmo",
        DIALECTS.keys() - {"molmo"},
    ),
    (
        r'<points coords="',
        "the tag <points coords=...>",
        "numbers from 0 to 1000, as in the dialect molmo2",
        DIALECTS.keys() - {"molmo2"},
    ),
)
_ADVICE = "Check the model's dialect or --parser. A list of numbers is read as pixels."
_FEWEST_ROWS = 5
"""Below this, points that keep to a corner may be chance."""
_MOST_OUTSIDE = 0.1


def convention_warnings(lines: Sequence[SampleLine]) -> Iterator[str]:
    """Sentences on the form of the answers, and on where their points fall."""
    yield from _foreign_forms(lines)
    pointed = [line for line in lines if line["prediction"]]
    outside = sum("out_of_range" in line["counts"] for line in pointed)
    if outside > _MOST_OUTSIDE * len(pointed):
        lie = by_count(outside, "lies outside its", "lie outside their")
        yield f"{outside} of {count_of(len(pointed), 'point')} {lie} image, as on another scale. {_ADVICE}"
    elif corner := _corner_of(pointed):
        yield f"all {len(pointed)} points lie {corner}, as on another scale. {_ADVICE}"


def _foreign_forms(lines: Sequence[SampleLine]) -> Iterator[str]:
    texts = [
        (str(line["details"].get("parser")), without_reasoning(line["output"]))
        for line in lines
        if isinstance(line["output"], str)
    ]
    for pattern, form, meaning, misreaders in _FORMS:
        counts = Counter(
            parser for parser, text in texts if parser in misreaders and re.search(pattern, text)
        )
        for parser, count in sorted(counts.items()):
            yield (
                f"{count} of {count_of(len(lines), 'answer')} {by_count(count, 'has', 'have')} {form}, "
                f"which usually means {meaning}. "
                f"The parser {parser} does not read them so."
            )


def _corner_of(lines: Sequence[SampleLine]) -> str | None:
    """The top left part of the images to which the points keep, as they do if their scale is smaller."""
    if not lines:
        return None
    farthest = max(max(line["prediction"]) for line in lines)
    if farthest <= 1 and any(max(line["prediction"]) > 0 for line in lines):
        return "within the first pixel"
    misses = sum(not any(line["scores"].values()) for line in lines if line["target"])
    if misses < max(_FEWEST_ROWS, len(lines) / 2):
        return None
    shares = (
        value / side
        for line in lines
        if line["details"]["image_size"]
        for value, side in zip(line["prediction"], line["details"]["image_size"], strict=True)
    )
    if max(shares, default=1) <= 0.1:
        return "in the first tenth of their image's width and height"
    for limit in (100, 1000):
        beyond = sum(isinstance(line["target"], list) and max(line["target"][:2]) > limit for line in lines)
        if farthest <= limit and beyond >= _FEWEST_ROWS:
            return f"in the first {limit} pixels across and down, and {beyond} true boxes beyond them"
    return None
