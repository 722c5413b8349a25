"""What the kinds share that rank candidates."""

import math

TOP_HITS = 3
"""How many of a query's best candidates the report shows."""
ROWS_ARE_CANDIDATES = "each row is also a candidate for the others, which would be easier without it"
"""Why a row that the model failed on cannot just count as wrong."""


def chance_of_a_hit(right: int, candidates: int, k: int) -> float:
    """The probability that a random order has any of the right candidates among its first k."""
    return 1 - math.prod(max(0, 1 - right / (candidates - place)) for place in range(min(k, candidates)))


def as_cutoff(text: str) -> int:
    """The K in a metric's name, such as recall@5."""
    if not text.isdecimal() or int(text) < 1:
        raise ValueError("K must be a positive whole number, as in t2i_recall@5.")
    return int(text)
