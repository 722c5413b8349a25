"""Names for the arrays of the kinds and metrics. A module that has to stay light imports it only for typing."""

import numpy
from numpy.typing import NDArray

Vectors = NDArray[numpy.float32]
"""Embeddings, or their scores against each other."""
Floats = NDArray[numpy.float64]
Integers = NDArray[numpy.intp]
Flags = NDArray[numpy.bool_]
