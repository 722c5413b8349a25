"""The few samples of a task that its report shows, as JSON data of bounded size."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import NotRequired, TypedDict

import numpy

from vl_tasks._base.errors import count_of, describe
from vl_tasks._base.progress import log
from vl_tasks._data.spooled_samples import media_of
from vl_tasks._interfaces.rows import MODEL_ERROR, SampleLine
from vl_tasks._results.pictures import SMALL, Photo, draw, photo, shortened
from vl_tasks._spec.task import Task
from vl_tasks._stats.estimates import Estimate
from vl_tasks._types.media import Media
from vl_tasks._types.sample import Sample
from vl_tasks._types.statistics import Floats

WORST, BEST = 20, 4
_MOST_PICTURES = 8
_MOST_FIELDS = 12
_MOST_ITEMS = 50
"""Of a list in a field, and of a row's searches and their hits."""
_MOST_CHARACTERS = 400
_CHARACTERS_AT_EACH_END = 600
"""Of a prompt or a raw output."""


class Hit(TypedDict):
    text: str
    picture: Photo | None


class Search(TypedDict):
    """A query, and what was found for it."""

    query: str
    hits: list[Hit]


class Example(TypedDict):
    """One row's card in the report."""

    id: str
    scores: dict[str, float]
    events: list[str]
    pictures: list[Photo]
    fields: list[tuple[str, str]]
    searches: list[Search]
    exchange: NotRequired[list[tuple[str, str]]]
    """The prompt and the raw output, where the row has them."""


class Gallery(TypedDict):
    """A task's cards. If its rows cannot be ranked, `worst` has the first ones."""

    is_ranked: bool
    worst: list[Example]
    best: list[Example]


def gallery(
    task: Task, samples: Sequence[Sample], lines: Sequence[SampleLine], estimates: Mapping[str, Estimate]
) -> Gallery:
    """The worst and the best rows by the first of the `estimates`. Only those rows are read."""
    maker = _GalleryMaker(task, samples, lines)
    merits = maker.merits(estimates)
    worst = _lowest(merits, WORST)
    best = [row for row in _lowest([-each for each in merits], WORST + BEST) if row not in worst][:BEST]
    return Gallery(
        is_ranked=bool(worst),
        worst=[maker.example(row) for row in worst or range(min(WORST, len(lines)))],
        best=[maker.example(row) for row in best],
    )


def _lowest(keys: Sequence[Floats], count: int) -> list[int]:
    """The rows with the lowest first key, unless that is NaN. Ties go by the next key, and then by position."""
    if not keys:
        return []
    rows = numpy.lexsort(keys[::-1])[:count]  # NaN sorts last
    return rows[~numpy.isnan(keys[0][rows])].tolist()


class _GalleryMaker:
    """Asks the kind what to show. A fault in its answer costs that part of the report, and never the scores."""

    def __init__(self, task: Task, samples: Sequence[Sample], lines: Sequence[SampleLine]) -> None:
        self._task, self._kind, self._samples, self._lines = task, task.kind, samples, lines
        self._faulty_parts: set[str] = set()

    @contextmanager
    def _warning_of_faults(self, part: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if part not in self._faulty_parts:
                self._faulty_parts.add(part)
                log.warning(
                    "%s: the report lacks something, since the %s of the kind '%s' failed. "
                    "The scores are not affected. %s",
                    self._task.name,
                    part,
                    self._task.spec.kind,
                    describe(error),
                )
            log.debug("The kind's %s failed:", part, exc_info=error)

    def merits(self, estimates: Mapping[str, Estimate]) -> list[Floats]:
        """The keys by which the rows are sorted, from worst to best. None, if they cannot be."""
        headline = next(iter(estimates), None)
        if headline is None:
            return []
        with self._warning_of_faults("report_merits"):
            own = self._kind.report_merits(self._lines, headline)
            if own is not None:
                if len(own) != len(self._lines):
                    raise ValueError(
                        f"it gave {count_of(len(own), 'merit')} for {count_of(len(self._lines), 'row')}"
                    )
                return [numpy.array(own, dtype=float)]
        scores = estimates[headline].rows
        if scores is None:
            return []
        # The other scores order the rows that the headline ties, as IoU does those under the threshold.
        totals = numpy.zeros(len(scores))
        for estimate in estimates.values():
            if estimate.rows is not None:
                totals += numpy.nan_to_num(estimate.rows)
        metric = next(each.metric for each in self._task.metrics if each.name == headline)
        return [scores, totals] if metric.higher_is_better else [-scores, -totals]

    def example(self, row: int) -> Example:
        sample, line = self._samples[row], self._lines[row]
        pictures, shown = self._pictures(sample, line)
        hidden = set(self._kind.size_columns)
        hidden.update(
            name for name, value in sample.values.items() if isinstance(value, Media) and value in shown
        )
        fields: dict[str, object] = {
            name: each for name, each in line["inputs"].items() if name not in hidden
        }
        if MODEL_ERROR in line["details"]:
            fields["error"] = line["details"][MODEL_ERROR]
        else:
            with self._warning_of_faults("report_fields"):
                fields.update(self._kind.report_fields(sample, line))
        texts = [(str(name), field_text(value)) for name, value in fields.items() if value is not None]
        return Example(
            id=field_text(line["id"], 60),
            scores=dict(islice(line["scores"].items(), 2)),
            events=[name.replace("_", " ") for name in line["counts"]][:_MOST_FIELDS],
            pictures=pictures,
            fields=texts[-_MOST_FIELDS:],  # the outcome comes last, and matters most
            searches=self._searches(line),
            exchange=exchange_of(line),
        )

    def _pictures(self, sample: Sample, line: SampleLine) -> tuple[list[Photo], set[Media]]:
        """The row's pictures, and the files that they show."""
        pictures, shown = [], set()
        with self._warning_of_faults("report_pictures"):
            for picture in islice(self._kind.report_pictures(sample, line), _MOST_PICTURES):
                if drawn := draw(picture):
                    pictures.append(drawn)
                    shown.add(picture.media)
        return pictures, shown

    def _searches(self, line: SampleLine) -> list[Search]:
        searches = []
        with self._warning_of_faults("detail 'top_hits'"):
            for search in line["details"].get("top_hits", ())[:_MOST_ITEMS]:
                hits = [self._hit(hit) for hit in search["hits"][:_MOST_ITEMS]]
                searches.append(Search(query=field_text(search["query"]), hits=hits))
        return searches

    def _hit(self, hit: Mapping[str, str]) -> Hit:
        media = self._media_by_name.get(hit["file"]) if "file" in hit else None
        return Hit(text=field_text(hit.get("text") or "", 150), picture=photo(media, SMALL))

    @cached_property
    def _media_by_name(self) -> dict[str, Media]:
        return {media.unique_name: media for media in media_of(self._samples)}


def exchange_of(line: SampleLine) -> list[tuple[str, str]]:
    """The row's prompt and raw output. A long one loses its middle, since the question or answer ends it."""
    prompt, output = line["details"].get("prompt"), line["output"]
    texts = {"prompt": prompt} if prompt and isinstance(prompt, str) else {}
    if isinstance(output, str):
        texts["raw output"] = output
    elif texts and output is not None:
        texts["raw output"] = json.dumps(output, ensure_ascii=False)
    return [(name, _without_middle(text)) for name, text in texts.items()]


def _without_middle(text: str) -> str:
    left_out = len(text) - 2 * _CHARACTERS_AT_EACH_END
    if left_out <= 0:
        return text
    return f"{text[:_CHARACTERS_AT_EACH_END]}\n… {left_out:,} more characters …\n{text[-_CHARACTERS_AT_EACH_END:]}"


def field_text(value: object, length: int = _MOST_CHARACTERS) -> str:
    """JSON data as plain words, cut to this length."""
    return shortened(_spelt_out(value), length)


def _spelt_out(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_spelt_out(each)}" for key, each in islice(value.items(), _MOST_FIELDS))
    if isinstance(value, list | tuple):
        are_sentences = any(isinstance(each, str) and " " in each for each in value[:_MOST_FIELDS])
        separator = "\n" if are_sentences else ", "
        return separator.join(map(_spelt_out, value[:_MOST_ITEMS]))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
