"""The page that `compare` writes: one file that needs no network and runs no script, like `report.html`."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from vl_tasks._results.comparison_table import Line, SliceLine, slice_table, task_table
from vl_tasks._results.gallery import exchange_of
from vl_tasks._results.pictures import LARGE
from vl_tasks._types.media import Media
from vl_tasks._types.video import Clip
from vl_tasks._viewer.cards import Card, Cards, Size
from vl_tasks._viewer.library import Library
from vl_tasks._viewer.pages import render
from vl_tasks._viewer.photos import Photos
from vl_tasks._viewer.selection import Selection
from vl_tasks._viewer.task_data import DataPlaces

_MOST_EACH_WAY = 10
"""Of one task's rows that got better, and of those that got worse."""
_MOST_CARDS = 120
_SIZE = Size(side=LARGE, pictures=2, regions=30, characters=400, patience=600)


class _InlinePhotos(Photos):
    def offer(self, source: Media | Clip, side: int) -> str | None:
        address = super().offer(source, side)
        jpeg = address and self.jpeg(address, quality=70)
        return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" if jpeg else None


@dataclass(frozen=True)
class _Flips:
    line: Line
    cards: Sequence[Card]


def comparison_page(paths: Sequence[Path], lines: Sequence[Line], slices: Sequence[SliceLine]) -> bytes:
    """The tables, and the samples that changed most. The first path is that of run A."""
    library = Library(paths, DataPlaces())
    first, has_several = library.runs[0], len(paths) > 2
    page = render(
        "comparison.html",
        runs=library.runs,
        tasks=task_table(first, lines, has_several),
        slices=slice_table(first, slices, has_several) if slices else None,
        is_sampled=any("sampled_rows" in line for line in lines),
        flips=list(_flips(library, [line for line in lines if line["flips"]])),
        exchange_of=exchange_of,
    )
    return page.encode(errors="replace")


def _flips(library: Library, lines: Sequence[Line]) -> Iterator[_Flips]:
    numbers = {run.label: str(number) for number, run in enumerate(library.runs, 1)}
    for line in lines:
        query = {
            "task": line["task"],
            "metric": line["metric"],
            "b": numbers[line["second"]],
            "order": "change",
        }
        cards: list[Card] = []
        for flip in ("worse", "better"):
            selection = Selection(library, query | {"flip": flip})
            rows = selection.rows[: min(_MOST_EACH_WAY, _MOST_CARDS // 2 // len(lines))]
            cards += map(Cards(selection, _InlinePhotos(), _SIZE).of, rows.tolist())
        yield _Flips(line, cards)
