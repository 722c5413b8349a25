"""Masks in COCO's run lengths, which is how the harness holds every mask."""

from vl_tasks._types.masks import (
    Mask,
    OutlineTooLong,
    area,
    check_size,
    empty,
    from_any,
    from_array,
    is_blank,
    overlap,
    polygons_of,
    to_array,
    union,
)

__all__ = [
    "Mask",
    "OutlineTooLong",
    "area",
    "check_size",
    "empty",
    "from_any",
    "from_array",
    "is_blank",
    "overlap",
    "polygons_of",
    "to_array",
    "union",
]
