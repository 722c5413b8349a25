"""Operations on NumPy arrays that the engine, the statistics and the kinds share."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray

    Float = TypeVar("Float", numpy.float32, numpy.float64)


def rescaled(vectors: NDArray[Float]) -> NDArray[Float]:
    """Scales each vector in place, so that its squares neither vanish nor overflow. A power of two rounds nothing."""
    import numpy

    largest = numpy.maximum(vectors.max(-1, keepdims=True), -vectors.min(-1, keepdims=True))
    return numpy.ldexp(vectors, -numpy.frexp(largest)[1], out=vectors)


def unit_rows(vectors: Iterable[NDArray[numpy.floating]]) -> NDArray[numpy.float32]:
    """A float32 matrix of these vectors, each scaled to length 1."""
    import numpy

    matrix = rescaled(numpy.array(vectors, dtype=numpy.float32))
    matrix /= numpy.sqrt(numpy.einsum("ij,ij->i", matrix, matrix))[:, None]
    return matrix


def numbered(items: Iterable[Hashable]) -> NDArray[numpy.intp]:
    """A number for each item. Equal items get equal numbers, in order of first appearance."""
    import numpy

    seen: dict[Hashable, int] = {}
    return numpy.fromiter((seen.setdefault(item, len(seen)) for item in items), dtype=numpy.intp)
