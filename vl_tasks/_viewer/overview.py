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
    obstacle: str | None
    """With two runs, why their scores are not of the same thing, if so."""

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
        if self.obstacle or not (first and second) or first.value is None or second.value is None:
            return ""
        return f"{first.table_scale * (second.value - first.value):+.2f}"

    def breakdowns(self) -> Iterator[tuple[str, dict[str, int], list[str]]]:
        """Each column, with the rows of each of its values and the metrics that are defined on any."""
        for column, slices in (self.first.slices or {}).items():
            defined = {
                name
                for each in slices.values()
                for name, score in each.metrics.items()
                if score.value is not None
            }
            rows = {value: each.rows for value, each in slices.items()}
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
        obstacle = next(runs[0].differences(runs[1], name), None) if len(runs) == 2 and all(records) else None
        found.append(Entry(name, depth, records, notes, obstacle))
    return found
