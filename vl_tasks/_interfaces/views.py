"""What a kind shows of itself: a row's picture in the report, and the skeleton of a new task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from vl_tasks._types.media import Media
from vl_tasks._types.regions import Region


@dataclass(frozen=True)
class Picture:
    """An image or video in the report, with the regions to draw on it: their boxes, polygons, masks and points."""

    media: Media
    true: Sequence[Region] = field(default=(), kw_only=True)
    predicted: Sequence[Region] = field(default=(), kw_only=True)
    title: str = field(default="", kw_only=True)
    classes: Sequence[str] = field(default=(), kw_only=True)
    """If given, a mask has the colour of its label's place in this list, and not that of true or predicted."""


@dataclass(frozen=True)
class Skeleton:
    """A small task that runs as it is, which `vl-harness new task` writes for its author to fill."""

    rows: Sequence[Mapping[str, object]]
    """Each with an `id`. A cell is JSON data, or a PIL image, which is saved beside the rows."""
    keys: str = field(default="", kw_only=True)
    """Lines of YAML for the kind's own keys."""
