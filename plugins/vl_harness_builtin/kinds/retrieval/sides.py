"""The two sides of a retrieval task, and their ranking against each other."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vl_harness_builtin.kinds.common.ranks import TOP_HITS
from vl_tasks.kind import Answer

if TYPE_CHECKING:
    from vl_harness_builtin.kinds.common.arrays import Integers, Vectors

Pairs = Sequence[tuple[int, int]]

_ROWS_WITH_TOP_HITS = 50


@dataclass(frozen=True)
class Side:
    """All images, or all captions."""

    vectors: Vectors
    contents: Integers
    """Equal for items with the same file or text."""
    rows: list[int]
    """The row of each item."""
    labels: list[dict[str, str]]
    """Each item's `text`, or the name of its `file`."""


def rank_sides(sides: Mapping[str, Side], positives: Mapping[str, Pairs], answers: Sequence[Answer]) -> None:
    """Adds each query's rank to its row's answer. `positives` has the right (query, candidate) pairs by direction."""
    import numpy

    from vl_harness_builtin.kinds.common.similarity import rank_positives

    for direction, pairs in positives.items():
        queries, candidates = sides[direction[0]], sides[direction[-1]]
        ranking = rank_positives(
            queries.vectors,
            candidates.vectors,
            candidates.contents,
            numpy.array(pairs, dtype=int).reshape(-1, 2),
            leave_out_self=queries is candidates,
        )
        for row, rank, tied in zip(queries.rows, ranking.ranks.tolist(), ranking.tied.tolist(), strict=True):
            answers[row].output[direction].append(rank or None)
            answers[row].output["ties"] += tied
        _note_top_hits(queries, candidates, ranking.ranks, answers)


def _note_top_hits(queries: Side, candidates: Side, ranks: Integers, answers: Sequence[Answer]) -> None:
    """For the report, and only of the worst rows: of all it would double the cost of ranking."""
    worst: dict[int, int] = {}
    for query in (-ranks).argsort(kind="stable").tolist():
        if ranks[query] <= 1 or len(worst) == _ROWS_WITH_TOP_HITS:
            break
        worst.setdefault(queries.rows[query], query)
    for row, query in worst.items():
        scores = candidates.vectors @ queries.vectors[query]
        order = (-scores).argsort(kind="stable")[: TOP_HITS + 1].tolist()
        hits = [candidates.labels[each] for each in order if queries is not candidates or each != query]
        search = {"query": queries.labels[query].get("text", "the picture"), "hits": hits[:TOP_HITS]}
        answers[row].details.setdefault("top_hits", []).append(search)
