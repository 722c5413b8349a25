"""The table of the runs' scores and those of their slices, with a column for each run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vl_tasks._results.record import MetricRecord, ScoredRecord, TaskRecord
from vl_tasks._results.runs import Run
from vl_tasks._results.score_table import notes_on, outline


@dataclass(frozen=True)
class Entry:
    """A task or group, as each run has it."""

    name: str
    depth: int
    records: Sequence[ScoredRecord | None]
    notes: Sequence[str]
    obstacles: Sequence[str | None]
    """For each run, why its scores are not of the same thing as those of the first that has any, if so."""

    @property
    def first(self) -> ScoredRecord:
        return next(filter(None, self.records))

    @property
    def is_task(self) -> bool:
        return isinstance(self.first, TaskRecord)

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for each in filter(None, self.records) for name in each.metrics))

    def scores(self, metric: str, within: tuple[str, str] | None = None) -> list[MetricRecord | None]:
        parts = [each.slice(within) if each and within else each for each in self.records]
        return [each.metrics.get(metric) if each else None for each in parts]

    def difference(self, scores: Sequence[MetricRecord | None]) -> str:
        """The second run's score less the first's, in the table's units."""
        first, second = scores
        if any(self.obstacles) or not (first and second) or first.value is None or second.value is None:
            return ""
        return f"{first.table_scale * (second.value - first.value):+.2f}"

    @property
    def has_slices(self) -> bool:
        return any(each and each.slices for each in self.records)

    def breakdowns(self) -> Iterator[tuple[str, dict[str, dict[int, int]], list[str]]]:
        """Each column, the rows of each of its values by the run's number, and the metrics that are defined on any."""
        by_run = [(each and each.slices) or {} for each in self.records]
        for column in dict.fromkeys(column for own in by_run for column in own):
            rows: dict[str, dict[int, int]] = {}
            defined: set[str] = set()
            for number, own in enumerate(by_run, 1):
                for value, part in own.get(column, {}).items():
                    rows.setdefault(value, {})[number] = part.rows
                    defined.update(name for name, score in part.metrics.items() if score.value is not None)
            yield column, rows, [name for name in self.metrics if name in defined]


def entries(runs: Sequence[Run]) -> list[Entry]:
    """In the order of the first run's table, and then what only later runs have."""
    depths: dict[str, int] = {}
    for run in runs:
        for scored, depth in outline(run.record):
            depths.setdefault(scored.name, depth)
    found = []
    for name, depth in depths.items():
        records = [run.record.scored.get(name) for run in runs]
        pairs = zip(runs, records, strict=True)
        notes = [", ".join(notes_on(run.record, each)) if each else "" for run, each in pairs]
        having = [run for run in runs if name in run.record.scored]
        obstacles = [next(having[0].differences(run, name), None) if run in having else None for run in runs]
        found.append(Entry(name, depth, records, notes, obstacles))
    return found
