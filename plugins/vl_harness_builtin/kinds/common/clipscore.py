"""CLIPScore and RefCLIPScore (Hessel et al. 2021), for any embedding model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from pydantic import PositiveFloat

from vl_tasks.errors import by_count, count_of
from vl_tasks.kind import (
    Kind,
    as_number,
)
from vl_tasks.types import Job, Request, Sample

_CLAMPED_SHARE_TO_WARN_OF = 0.05

Cosines = dict[str, float]
"""A caption's `cosine` with its image, whether it was `truncated`, and perhaps its best `reference_cosine`."""


class ClipScoreOptions(Kind.Options):
    """The keys of a task that computes CLIPScore, and the computation itself."""

    prefix: str = "A photo depicts "
    weight: PositiveFloat = 2.5
    clamp: bool = True

    def cosines(
        self, samples: Sequence[Sample], captions: Sequence[str], with_references: bool
    ) -> Job[list[Cosines]]:
        """Each caption's cosine with its image, and with the closest of its references."""
        texts = [
            [text, *(sample["references"] if with_references else ())]
            for sample, text in zip(samples, captions, strict=True)
        ]
        requests = [Request("embed", text=self.prefix + text) for own in texts for text in own]
        embeddings = yield [Request("embed", image=sample["image"]) for sample in samples] + requests
        of_texts, rows = iter(embeddings[len(samples) :]), []
        for image, own in zip(embeddings, texts, strict=False):
            caption, *references = (next(of_texts) for _ in own)
            row = {"cosine": image.cosine(caption), "truncated": caption.truncated}
            if references:
                row["reference_cosine"] = max(each.cosine(caption) for each in references)
            rows.append(row)
        return rows

    def score_range(self, with_references: bool) -> tuple[float, float]:
        """The lowest and highest `score`. The cosine with a reference is never clamped."""
        lowest = 0.0 if self.clamp else -self.weight
        if with_references:
            return min(lowest, -1), 2 * self.weight / (self.weight + 1)
        return lowest, self.weight

    def score(self, row: Mapping[str, object], with_references: bool, clamp: bool) -> float:
        """CLIPScore, or with references RefCLIPScore, from a row's `Cosines`."""
        value = self.weight * as_number(row.get("cosine"))
        value = max(value, 0.0) if clamp else value
        if not with_references:
            return value
        reference = as_number(row.get("reference_cosine"))
        if min(value, reference) <= 0:  # a harmonic mean has no meaning here; the lower value continues it
            return min(value, reference)
        return 2 * value * reference / (value + reference)


def clamping_warnings(negative: int, rows: int, advice: str) -> Iterator[str]:
    """A warning, if the clamp ties many of the rows."""
    if negative > _CLAMPED_SHARE_TO_WARN_OF * rows:
        yield (
            f"{negative} of {count_of(rows, 'cosine')} {by_count(negative, 'is', 'are')} negative. "
            f"CLIPScore's clamp, which was made for CLIP, ties such cosines at 0; {advice}."
        )
