"""Warnings about what a task's counts show: answers, scores or labels that were lost on the way to a score."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from vl_tasks._errors import some
from vl_tasks._progress import log

_CLAMPED_SHARE_TO_WARN_OF = 0.05


def warn_of_losses(name: str, lines: Sequence[Mapping[str, Any]], counts: Mapping[str, int]) -> None:
    if failed := counts.get("failed"):
        log.warning("%s: the model failed on %d of %d rows, which count as wrong.", name, failed, len(lines))
    if counts["unparsed"]:
        log.warning(
            "%s: %d of %d answers could not be parsed and count as wrong.",
            name,
            counts["unparsed"],
            len(lines),
        )
    clamped = counts.get("clamped") or sum(
        line["details"].get("judge", {}).get("cosine", 0) < 0 for line in lines
    )
    if clamped > _CLAMPED_SHARE_TO_WARN_OF * len(lines):
        log.warning(
            "%s: %d of %d cosines are negative. CLIPScore's clamp, which was made for CLIP, ties them at 0; "
            "read the _unclamped figures, or set clamp=false.",
            *(name, clamped, len(lines)),
        )
    if labels := Counter(label for line in lines for label in line["details"].get("unmatched_labels", ())):
        commonest = some([f"{label!r} ({count})" for label, count in labels.most_common()])
        log.warning("%s: these labels match no category and were dropped: %s.", name, commonest)
