"""Ranks by cosine similarity, in float32 and in blocks: the full matrix is never held.

Equal vectors are multiplied once. A matrix product can round the same vector differently in two columns,
which would break a tie at random.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy

from vl_harness_builtin.kinds.common.arrays import Flags, Integers, Vectors
from vl_tasks.metric import numbered

_BLOCK_ELEMENTS = 1 << 24
_MIN_BLOCK_ROWS = 256


def _distinct(matrix: Vectors) -> tuple[Vectors, Integers]:
    """The distinct rows, and for each row its place among them."""
    places = numbered(row.tobytes() for row in matrix)
    if places[-1] == len(places) - 1:
        return matrix, places
    return matrix[numpy.unique(places, return_index=True)[1]], places


def _blocks(queries: Vectors, candidates: Vectors) -> Iterator[tuple[int, Vectors]]:
    if queries.shape[1] != candidates.shape[1]:
        raise ValueError(
            f"the model gives vectors of both {queries.shape[1]} and {candidates.shape[1]} dimensions"
        )
    rows = min(len(queries), max(_MIN_BLOCK_ROWS, _BLOCK_ELEMENTS // len(candidates)))
    buffer = numpy.empty((rows, len(candidates)), numpy.float32)
    for start in range(0, len(queries), rows):
        block = queries[start : start + rows]
        yield start, numpy.matmul(block, candidates.T, out=buffer[: len(block)])


@dataclass(frozen=True)
class Ranking:
    """Where each query's right answer came."""

    ranks: Integers
    """Of each query's best right candidate, from 1. It is 0 for a query that has none."""
    tied: Flags
    """Whether a rival had exactly that candidate's score, and so went before it."""


def rank_positives(
    queries: Vectors,
    candidates: Vectors,
    contents: Integers,
    pairs: Integers,
    *,
    leave_out_self: bool = False,
) -> Ranking:
    """The rank of each query's best right candidate. Both matrices have unit rows.

    `pairs` has a row (query, candidate) for each right answer.
    `contents` numbers the candidates by content: one with the content of a right answer is no rival. With
    `leave_out_self`, query i is candidate i, and is not ranked.
    """
    ranks, tied = numpy.zeros(len(queries), int), numpy.zeros(len(queries), bool)
    if not len(pairs):
        return Ranking(ranks, tied)
    vectors, columns = _distinct(candidates)
    surplus = numpy.bincount(columns) - 1
    repeated = numpy.flatnonzero(surplus)
    copies = numpy.bincount(contents)

    # One entry for each query and right content, in query order, with the number of candidates it spares.
    codes, first = numpy.unique(pairs[:, 0] * len(copies) + contents[pairs[:, 1]], return_index=True)
    asked, spared_columns, spared = pairs[first, 0], columns[pairs[first, 1]], copies[codes % len(copies)]
    everyone = numpy.arange(len(queries))
    self_is_rival = ~numpy.isin(everyone * len(copies) + contents, codes) if leave_out_self else None

    for start, scores in _blocks(queries, vectors):
        inside = slice(*numpy.searchsorted(asked, [start, start + len(scores)]))
        rows, block = asked[inside] - start, slice(start, start + len(scores))
        right = scores[rows, spared_columns[inside]]
        best = numpy.full(len(scores), -numpy.inf, numpy.float32)
        numpy.maximum.at(best, rows, right)
        rivals = []
        for compare in (numpy.greater, numpy.equal):
            hits = compare(scores, best[:, None])
            count = (
                numpy.array([numpy.count_nonzero(row) for row in hits])
                + hits[:, repeated] @ surplus[repeated]
            )
            numpy.subtract.at(count, rows, spared[inside] * compare(right, best[rows]))
            if self_is_rival is not None:
                count -= self_is_rival[block] & hits[numpy.arange(len(scores)), columns[block]]
            rivals.append(count)
        ranks[block] = numpy.where(best > -numpy.inf, 1 + rivals[0] + rivals[1], 0)
        tied[block] = rivals[1] > 0
    return Ranking(ranks, tied)


def class_scores(images: Vectors, classes: Vectors) -> Iterator[Vectors]:
    """Blocks of rows, each with a score for every class."""
    vectors, columns = _distinct(classes)
    return (scores[:, columns] for _, scores in _blocks(images, vectors))
