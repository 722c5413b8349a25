"""Keeps the rows that only count together, as `Kind.row_group` names them, from being parted."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from vl_tasks._interfaces.kind import Kind
from vl_tasks._types.arrays import numbered
from vl_tasks._types.sample import Sample
from vl_tasks._types.statistics import Indices


def may_have_groups(kind: Kind) -> bool:
    """Whether the kind defines `row_group`. The rows of any other need no pass over them."""
    return type(kind).row_group is not Kind.row_group


def has_groups(kind: Kind, samples: Sequence[Sample]) -> bool:
    """Whether any of these rows is in a group."""
    return may_have_groups(kind) and any(kind.row_group(sample) is not None for sample in samples)


def group_numbers(kind: Kind, samples: Sequence[Sample]) -> Indices | None:
    """A number for each row, which is equal within a group. `None` if no row is in one."""
    if not has_groups(kind, samples):
        return None
    groups = enumerate(map(kind.row_group, samples))
    return numbered(row if group is None else (group,) for row, group in groups)


def first_rows(kind: Kind, samples: Sequence[Sample], count: int) -> Sequence[int]:
    """The positions of the first rows, and of all later ones that are in a group with them."""
    if count == len(samples) or not may_have_groups(kind):
        return range(count)
    begun = {kind.row_group(samples[row]) for row in range(count)} - {None}
    later = range(count, len(samples)) if begun else ()
    return [*range(count), *(row for row in later if kind.row_group(samples[row]) in begun)]


def first_share(kind: Kind, samples: Sequence[Sample], share: float) -> Sequence[int] | None:
    """The positions of the rows in the first share of the groups, or `None` if no row is in one.

    A share of the rows may already begin every group.
    """
    if (groups := group_numbers(kind, samples)) is None:
        return None
    count = math.ceil(round(share * (groups.max() + 1), 9))
    return [row for row, group in enumerate(groups.tolist()) if group < count]


def usable_rows(kind: Kind, samples: Sequence[Sample], is_usable: Callable[[Sample], bool]) -> list[int]:
    """The positions of the rows that are usable, as are all others of their group."""
    if not may_have_groups(kind):
        return [row for row, sample in enumerate(samples) if is_usable(sample)]
    marked = [(is_usable(sample), kind.row_group(sample)) for sample in samples]
    broken = {group for usable, group in marked if not usable} - {None}
    return [row for row, (usable, group) in enumerate(marked) if usable and group not in broken]
