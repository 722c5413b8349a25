"""The viewer's pages. They are made here and work without a script; every value is escaped."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import jinja2
import numpy

from vl_tasks._base.errors import by_count, count_of, excerpt
from vl_tasks._results.page import TEMPLATES
from vl_tasks._results.score_table import footnote
from vl_tasks._results.slice_table import score_cells
from vl_tasks._viewer.cards import ALONE, IN_A_LIST, Card, Cards, Reply
from vl_tasks._viewer.library import Library
from vl_tasks._viewer.overview import entries
from vl_tasks._viewer.photos import Photos
from vl_tasks._viewer.selection import NotFound, Selection, address
from vl_tasks._viewer.verdicts import VERDICTS

ROWS_ON_A_PAGE = 24

Query = Mapping[str, str]

_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader([Path(__file__).parent / "templates", TEMPLATES]),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals.update(address=address, score_cells=score_cells, reply_of=Reply.of, VERDICTS=VERDICTS)
_environment.filters.update(thousands="{:,}".format, count_of=count_of, by_count=by_count)


def render(template: str, **values: object) -> str:
    return _environment.get_template(template).render(values)


def scores(library: Library, photos: Photos, query: Query) -> str:
    runs = library.runs
    sentences = (each.removesuffix(".") for run in runs for each in footnote(run.record).split(". "))
    return render(
        "scores.html",
        library=library,
        entries=entries(runs),
        footnote=". ".join(dict.fromkeys(sentences)) + ".",
        compare=shlex.join(["vl-harness", "compare", *(str(run.folder) for run in runs)]),
    )


def samples(library: Library, photos: Photos, query: Query) -> str:
    selection = Selection(library, query)
    last = max(1, math.ceil(len(selection.rows) / ROWS_ON_A_PAGE))
    wanted = query.get("page", "1")
    if not (wanted.isdecimal() and len(wanted) < 10 and 1 <= int(wanted) <= last):
        raise NotFound(f"There is no page {excerpt(wanted)}. The last one is {last}.")
    start, maker = (int(wanted) - 1) * ROWS_ON_A_PAGE, Cards(selection, photos, IN_A_LIST)
    cards = [maker.of(row) for row in selection.rows[start : start + ROWS_ON_A_PAGE].tolist()]
    return _of_cards("samples.html", library, selection, cards, page=int(wanted), last=last, start=start)


def sample(library: Library, photos: Photos, query: Query) -> str:
    selection = Selection(library, query)
    row, rows, index = _row_asked_for(selection), selection.rows, selection.sides[0].index
    places = numpy.flatnonzero(rows == row).tolist()
    place = places[0] if places else None

    def neighbour(step: int) -> str | None:
        if place is None or not 0 <= place + step < len(rows):
            return None
        return selection.link("/sample", id=index.line(int(rows[place + step]))["id"])

    return _of_cards(
        "sample.html",
        library,
        selection,
        [Cards(selection, photos, ALONE).of(row)],
        place=place,
        previous=neighbour(-1),
        next=neighbour(1),
        list_page=(place or 0) // ROWS_ON_A_PAGE + 1,
    )


def line(library: Library, query: Query) -> bytes:
    """A row's line of the samples file, as it is."""
    selection = Selection(library, {**query, "b": "none"})
    return selection.sides[0].index.raw_line(_row_asked_for(selection))


def _row_asked_for(selection: Selection) -> int:
    identifier = selection.query.get("id", "")
    row = selection.sides[0].index.row_of(identifier)
    if row is None:
        raise NotFound(f"{selection.task} has no row with the id {excerpt(identifier)}.")
    return row


def _of_cards(
    template: str, library: Library, selection: Selection, cards: Sequence[Card], **values: object
) -> str:
    sides = [side for card in cards for side in card.sides]
    return render(
        template,
        library=library,
        selection=selection,
        cards=cards,
        is_pending=any(side.scene.is_pending for side in sides),
        has_regions=any(
            each.get("boxes") or each.get("masks") or each.get("points")
            for side in sides
            for each in side.photos
        ),
        notices=list(dict.fromkeys(_notices(selection, cards))),
        **values,
    )


def _notices(selection: Selection, cards: Sequence[Card]) -> Iterator[str]:
    first, last = selection.sides[0], selection.sides[-1]
    if selection.b and (differences := list(first.run.differences(last.run, selection.task))):
        yield f"These runs differ in more than the model: {'; '.join(differences)}."
        paired = int((selection.rows_by_side[1] >= 0).sum())
        if paired < max(first.record.rows, last.record.rows):
            are = by_count(paired, "is", "are")
            yield f"{paired:,} of A's rows {are} among B's {last.record.rows:,}. Only A's rows are listed."
    if selection.b and selection.metric and not selection.b_has_scores:
        yield f"B has no scores for {selection.metric}, so it is not known which rows flipped."
    if first.record.blind_twin_of:
        yield "The model saw blank images in place of these."
    for side in (side for card in cards for side in card.sides if not side.scene.is_pending):
        if side.scene.lacks_files or not all(each["uri"] for each in side.photos):
            yield (
                "Some images are not on this machine, or have changed since the run. "
                "If they have moved, pass --data_dir or --cache_dir."
            )
        yield from side.scene.problems
