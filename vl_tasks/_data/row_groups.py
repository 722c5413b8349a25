"""Keeps the rows that only count together, as `Kind.row_group` names them, from being parted."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence

from vl_tasks._types.arrays import numbered
from vl_tasks._types.sample import Sample
from vl_tasks._types.statistics import Indices

GroupOf = Callable[[Sample], Hashable | None]
"""A kind's `row_group`."""


def group_numbers(group_of: GroupOf, samples: Sequence[Sample]) -> Indices:
    """A number for each row, which is equal within a group. They count from 0 in the rows' order."""
    groups = enumerate(map(group_of, samples))
    return numbered(row if group is None else (group,) for row, group in groups)


def rows_within_limit(group_of: GroupOf, samples: Sequence[Sample], limit: float) -> list[int]:
    """The positions of the first rows, and of all later ones that are in a group with them.

    A limit below 1 is a share of the groups, since a share of the rows may already begin every group.
    """
    groups = group_numbers(group_of, samples).tolist()
    count = math.ceil(round(limit * len(set(groups)), 9)) if limit < 1 else len(set(groups[: int(limit)]))
    return [row for row, group in enumerate(groups) if group < count]


def usable_rows(
    group_of: GroupOf | None, samples: Sequence[Sample], is_usable: Callable[[Sample], bool]
) -> list[int]:
    """The positions of the rows that are usable, as are all others of their group."""
    if group_of is None:
        return [row for row, sample in enumerate(samples) if is_usable(sample)]
    marked = [(is_usable(sample), group_of(sample)) for sample in samples]
    broken = {group for usable, group in marked if not usable} - {None}
    return [row for row, (usable, group) in enumerate(marked) if usable and group not in broken]
