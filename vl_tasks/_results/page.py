"""`report.html`: one file that needs no network and runs no script, made from the record and the galleries."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from vl_tasks._base.errors import count_of
from vl_tasks._base.files import json_bytes, write_atomically
from vl_tasks._results.gallery import Example, Gallery
from vl_tasks._results.record import Interval, RunRecord, ScoredRecord
from vl_tasks._results.score_table import footnote, results_table
from vl_tasks._results.slice_table import breakdowns

TEMPLATES = Path(__file__).parent / "templates"
GALLERY_VERSION = 1
MAX_GALLERY_BYTES = 8 << 20
"""For all tasks together."""

_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_environment.filters["count_of"] = count_of


@dataclass(frozen=True)
class _Bar:
    name: str
    value: float
    interval: Interval | None
    chance: float | None
    is_partial: bool
    is_sampled: bool


@dataclass(frozen=True)
class _Chart:
    group: str
    """Empty for the tasks outside any group."""
    metric: str
    bars: Sequence[_Bar]
    scale: float
    low: float
    high: float


def render(template: str, **values: object) -> str:
    """Fills one of the HTML templates. Every value is escaped."""
    return _environment.get_template(template).render(values)


def save_gallery(folder: Path, task: str, gallery: Gallery) -> None:
    """Writes a task's gallery, from which the report can be made again without the data."""
    write_atomically(_gallery_path(folder, task), json_bytes({"format_version": GALLERY_VERSION, **gallery}))


def write_report(folder: Path, record: RunRecord) -> None:
    """Writes `report.html` into a run's folder."""
    header, rows = results_table(record)
    tasks = record.tasks
    page = render(
        "report.html",
        record=record,
        header=header,
        rows=rows,
        footnote=footnote(record),
        charts=list(_charts(record)),
        breakdowns=breakdowns(record),
        galleries=[
            (task, read_gallery(folder, task.name, MAX_GALLERY_BYTES // len(tasks))) for task in tasks
        ],
    )
    write_atomically(folder / "report.html", page.encode(errors="replace"))


def _gallery_path(folder: Path, task: str) -> Path:
    return folder / "gallery" / f"{task}.json"


def read_gallery(folder: Path, task: str, room: int = MAX_GALLERY_BYTES) -> Gallery | None:
    """As much of a gallery as fits in `room` bytes. `None` if the folder has none that this release can read."""
    try:
        saved = json.loads(_gallery_path(folder, task).read_bytes())
        if saved["format_version"] > GALLERY_VERSION:
            return None
        is_ranked, worst, best = saved["is_ranked"], saved["worst"], saved["best"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    kept: list[Example] = []
    for example in (*worst, *best):
        room -= len(json.dumps(example))
        if room < 0:
            break
        kept.append(example)
    return Gallery(is_ranked=is_ranked, worst=kept[: len(worst)], best=kept[len(worst) :])


def _charts(record: RunRecord) -> Iterator[_Chart]:
    """Charts of each group's members, and then of the tasks outside any group."""
    for group in record.groups:
        yield from _charts_of(record, group.name, (record.scored[member] for member in group.members))
    grouped = {member for group in record.groups for member in group.members}
    yield from _charts_of(record, "", (task for task in record.tasks if task.name not in grouped))


def _charts_of(record: RunRecord, group: str, members: Iterable[ScoredRecord]) -> Iterator[_Chart]:
    """One for each headline metric that several members share."""
    bars_by_metric: dict[str, list[_Bar]] = defaultdict(list)
    scales: dict[str, float] = {}
    for member in members:
        if member.headline is None:
            continue
        score = member.metrics[member.headline]
        if score.value is not None:
            name = member.name.removeprefix(f"{group}_").replace("_", " ")
            bar = _Bar(
                name, score.value, score.interval, score.chance, member.is_partial, record.is_sampled(member)
            )
            bars_by_metric[member.headline].append(bar)
            scales.setdefault(member.headline, score.table_scale)
    for metric, bars in bars_by_metric.items():
        if len(bars) > 1:
            ends = [0.0, 1.0]
            for bar in bars:
                ends += [bar.value, *(bar.interval or ())]
            yield _Chart(group, metric, bars, scales[metric], min(ends), max(ends))
