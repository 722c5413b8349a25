"""What in a scored `vqa` task makes its figures doubtful, each as a sentence."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from vl_harness_builtin.kinds.vqa import yes_no_metrics
from vl_harness_builtin.kinds.vqa.group_metrics import MME_TOTALS
from vl_harness_builtin.kinds.vqa.metrics import normalized_match
from vl_harness_builtin.kinds.vqa.text_rules import RULES_THAT_COUNT_SPACES
from vl_tasks.errors import by_count, count_of, excerpt
from vl_tasks.kind import SampleLine

_NEAR_MATCHES_TO_WARN_OF = 0.05


def doubts(lines: Sequence[SampleLine], metrics: Collection[str]) -> Iterator[str]:
    """All the doubts about these lines."""
    yield from _near_matches(lines)
    yield from _fallbacks(lines)
    if not lines or lines[0]["target"] is None:
        return
    plain_metrics = {name.rpartition(":")[2] for name in metrics}
    for name in sorted(plain_metrics & RULES_THAT_COUNT_SPACES.keys()):
        yield from _outer_spaces(lines, name)
    if plain_metrics & {metric.name for metric in yes_no_metrics.METRICS}:
        yield from _neither_yes_nor_no(lines)
    if "group" in lines[0]["target"]:
        yield from _lone_rows(lines)
    if plain_metrics & MME_TOTALS.keys():
        yield from _lone_category(lines)


def _near_matches(lines: Sequence[SampleLine]) -> Iterator[str]:
    misses = [line for line in lines if line["scores"].get("exact_match") == 0]
    matches = normalized_match([line["prediction"] for line in misses], [line["target"] for line in misses])
    near = [line for line, is_match in zip(misses, matches, strict=True) if is_match]
    if near and len(near) >= _NEAR_MATCHES_TO_WARN_OF * len(lines):
        yield (
            f"exact_match counts {len(near)} of {count_of(len(lines), 'answer')} as wrong "
            "for their punctuation, articles or way of writing numbers alone, "
            f"such as {excerpt(near[0]['prediction'])}. The metric "
            f"normalized_match counts them as right, and is {100 * len(near) / len(lines):.1f} points higher."
        )


def _fallbacks(lines: Sequence[SampleLine]) -> Iterator[str]:
    if unread := [line for line in lines if "fallback" in line["counts"]]:
        yield (
            f"the parser found no answer in {len(unread)} of {count_of(len(lines), 'output')}, such as "
            f"{excerpt(unread[0]['output'])}. By its rule they count as {excerpt(unread[0]['prediction'])}."
        )


def _outer_spaces(lines: Sequence[SampleLine], metric: str) -> Iterator[str]:
    rule = RULES_THAT_COUNT_SPACES[metric]
    changed = [
        text
        for text, target in ((line["prediction"], line["target"]) for line in lines)
        if text and text != text.strip() and rule(text, target) != rule(text.strip(), target)
    ]
    if changed:
        yield (
            f"outer spaces change {metric} for {len(changed)} of {count_of(len(lines), 'answer')}, "
            f"such as {changed[0][:40]!r}, "
            "as they do in the official scorer. `parser: default` trims them."
        )


def _neither_yes_nor_no(lines: Sequence[SampleLine]) -> Iterator[str]:
    texts = [line["prediction"] for line in lines if line["prediction"]]
    if others := [text for text in texts if yes_no_metrics.says_yes(text) is None]:
        yield (
            f"{len(others)} of {count_of(len(lines), 'answer')} {by_count(len(others), 'is', 'are')} "
            f"not a bare yes or no and {by_count(len(others), 'counts', 'count')} as wrong, such as "
            f"{excerpt(others[0])}. `parser: yes_no` reads sentences."
        )


def _lone_rows(lines: Sequence[SampleLine]) -> Iterator[str]:
    sizes = Counter(line["target"]["group"] for line in lines)
    if lone := [group for group, size in sizes.items() if size == 1]:
        groups, has = count_of(len(sizes), "group"), by_count(len(lone), "has", "have")
        yield f"{len(lone)} of {groups} {has} a single row, such as {excerpt(lone[0])}."


def _lone_category(lines: Sequence[SampleLine]) -> Iterator[str]:
    categories = {line["target"].get("category") for line in lines}
    for total, own in MME_TOTALS.items():
        if len(categories) == 1 and categories <= set(own):
            yield (
                f"these rows have one of the {len(own)} categories of {total}, so the figure is that category's "
                f"score out of 200, and not the total out of {200 * len(own):,}."
            )
