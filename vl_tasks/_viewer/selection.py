"""The rows that an address asks for. All of a view's state is in its address, so that it can be shared."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from urllib.parse import urlencode

import numpy

from vl_tasks._base.errors import UsageError, unknown_name
from vl_tasks._interfaces.rows import CUT_OFF
from vl_tasks._types.statistics import Floats, Indices
from vl_tasks._viewer.index import encodable
from vl_tasks._viewer.library import Library, OpenTask
from vl_tasks._viewer.line_file import Mask
from vl_tasks._viewer.verdicts import TOLERANCE, VERDICTS, Scale

FLIPS = {"any": "changed", "better": "better in B", "worse": "worse in B", "same": "unchanged"}
_EVENTS = {"unread": ("unparsed",), "cut_off": ("truncated", CUT_OFF)}
"""The filters that every task has, and the counts that they stand for."""
_MOST_SEARCHED_CHARACTERS = 500


class NotFound(UsageError):
    """An address names something that these runs do not have."""


def address(path: str, query: Mapping[str, object]) -> str:
    """A link, without the keys whose value is `None`."""
    pairs = {encodable(key): encodable(value) for key, value in query.items() if value is not None}
    return f"{path}?{urlencode(pairs)}"


class Selection:
    """One task of a run A, perhaps beside a run B, and the filters on its rows."""

    def __init__(self, library: Library, query: Mapping[str, str]) -> None:
        self.query = query
        self.task = self._choice("task", library.task_names) or next(iter(library.task_names), "")
        self.numbers = [str(number) for number in library.numbers_with(self.task)]
        """Of the runs that have the task, counted from 1."""
        if not self.numbers:
            raise NotFound("These runs have no scored task yet.")
        self.a = self._choice("a", self.numbers) or self.numbers[0]
        others = [number for number in self.numbers if number != self.a]
        b = self._choice("b", [*self.numbers, "none"]) or next(iter(others), None)
        self.b = b if b in others else None
        self.sides: list[OpenTask] = [library.task(int(each), self.task) for each in (self.a, self.b) if each]
        self.rows_by_side: list[Indices] = [self.sides[0].rows_in(side) for side in self.sides]
        """For each of A's rows, its number in each run, or -1."""
        self.metric = self._choice("metric", self.metrics) or next(iter(self.metrics), None)

    def _choice(self, key: str, choices: Collection[str]) -> str | None:
        """A value that is not among the choices is an error, or the page would show more rows than it says."""
        value = self.query.get(key)
        if value is not None and value not in choices:
            raise NotFound(f"This address does not fit these runs: {unknown_name(key, value, choices)}")
        return value

    def link(self, path: str, **changes: object) -> str:
        """The address of a page with the same filters."""
        return address(path, {"task": self.task, **self.query, "page": None, "id": None, **changes})

    @cached_property
    def metrics(self) -> list[str]:
        """Those that score single rows. One that scores all comes before one that scores only groups of them."""
        first = self.sides[0]
        lacking = {name: numpy.isnan(first.index.scores(name)) for name in first.record.metrics}
        return sorted(
            (name for name in lacking if not lacking[name].all()), key=lambda name: lacking[name].any()
        )

    @cached_property
    def scores(self) -> list[Floats]:
        """For each run, in the order of A's rows."""
        pairs = zip(self.sides, self.rows_by_side, strict=True)
        return [
            numpy.where(rows < 0, numpy.nan, side.index.scores(self.metric or "")[rows])
            for side, rows in pairs
        ]

    @cached_property
    def scale(self) -> Scale | None:
        if self.metric is None:
            return None
        return Scale.of(self.sides[0].record.metrics[self.metric], numpy.concatenate(self.scores))

    @cached_property
    def gains(self) -> Floats:
        """How much better each row is in B."""
        return (self.scores[-1] - self.scores[0]) * (self.scale.sign if self.scale else 1)

    @cached_property
    def b_has_scores(self) -> bool:
        """Whether there is a run B, and it scores rows by the chosen metric."""
        return bool(self.b) and not numpy.isnan(self.sides[-1].index.scores(self.metric or "")).all()

    @property
    def verdicts(self) -> Mapping[str, str]:
        return VERDICTS if self.scale and self.scale.has_verdicts else {}

    @property
    def flips(self) -> Mapping[str, str]:
        return FLIPS if self.b_has_scores else {}

    @property
    def orders(self) -> dict[str, str]:
        orders = {"worst": "worst first", "best": "best first"} if self.metric else {}
        return orders | ({"change": "largest change"} if self.flips else {})

    @cached_property
    def events(self) -> dict[str, str]:
        counted = (event for side in self.sides for event in side.record.counts)
        named = {each for events in _EVENTS.values() for each in events} - {CUT_OFF}
        own = [event for event in counted if event not in named and self._with_events([event]).any()]
        return {event: event.replace("_", " ") for event in (*_EVENTS, *own)}

    @property
    def slices(self) -> dict[str, list[str]]:
        """The values of each column."""
        return {
            column: list(map(encodable, own)) for column, own in (self.sides[0].record.slices or {}).items()
        }

    def flipped(self, flip: str) -> Mask:
        size = abs(self.gains)
        better, worse = self.gains > TOLERANCE, self.gains < -TOLERANCE
        return {"any": size > TOLERANCE, "better": better, "worse": worse, "same": size <= TOLERANCE}[flip]

    @cached_property
    def rows(self) -> Indices:
        """Those of A that pass all filters, in the chosen order."""
        passes = numpy.ones(len(self.sides[0].index), bool)
        for mask in self._filters():
            passes &= mask
        if text := self.query.get("q", "").strip():
            passes = self._containing(text, passes)
        rows = numpy.flatnonzero(passes)
        if (order := self._choice("order", self.orders)) and self.scale:
            merits = self.scale.sign * self.scores[0]
            keys = {"worst": merits, "best": -merits, "change": -abs(self.gains)}[order]
            rows = rows[keys[rows].argsort(kind="stable")]
        return rows

    def _filters(self) -> Iterable[Mask]:
        for key, scores in (("is", self.scores[0]), ("b_is", self.scores[-1])):
            choices = self.verdicts if key == "is" or self.b_has_scores else ()
            if (verdict := self._choice(key, choices)) and self.scale:
                yield self.scale.having(verdict, scores)
        if flip := self._choice("flip", self.flips):
            yield self.flipped(flip)
        if event := self._choice("event", self.events):
            yield self._with_events(_EVENTS.get(event, [event]))
        for key in self.query:
            column = key.removeprefix("by.")
            if column != key and (value := self._choice(key, self.slices.get(column, ()))):
                yield self.sides[0].index.in_slice(column, value)

    def _containing(self, text: str, among: Mask) -> Mask:
        """A search is the slowest filter, so it reads only the rows whose fate is still open."""
        if len(text) > _MOST_SEARCHED_CHARACTERS:
            raise NotFound(f"A search can have {_MOST_SEARCHED_CHARACTERS} characters at most.")
        found = numpy.zeros_like(among)
        for side, rows in zip(self.sides, self.rows_by_side, strict=True):
            is_open, own = among & ~found & (rows >= 0), numpy.zeros(len(side.index), bool)
            own[rows[is_open]] = True
            found |= is_open & side.index.containing(text, own)[rows]
        return found

    def _with_events(self, events: Collection[str]) -> Mask:
        return self._in_either(
            [numpy.logical_or.reduce([side.index.with_event(each) for each in events]) for side in self.sides]
        )

    def _in_either(self, masks: Iterable[Mask]) -> Mask:
        pairs = zip(masks, self.rows_by_side, strict=True)
        return numpy.logical_or.reduce([mask[rows] & (rows >= 0) for mask, rows in pairs])
