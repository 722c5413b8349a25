"""The table of a run's scores, as the terminal and the report show it."""

from __future__ import annotations

from collections.abc import Iterator

from vl_tasks._base.terminal import print_text
from vl_tasks._results.protocol_facts import is_unofficial, protocol_notes
from vl_tasks._results.record import GroupRecord, MetricRecord, RunRecord, ScoredRecord, TaskRecord
from vl_tasks._results.slice_table import print_slices, score_cells
from vl_tasks._results.table import plain, print_table

_HEADER = ("Task", "Metric", "Value", "95% interval", "Chance", "Published", "Rows", "Notes")
_HIDDEN_IF_EMPTY = ("Chance", "Published")


def print_results(record: RunRecord) -> None:
    """Prints the table and its footnote, and then any slices."""
    header, rows = results_table(record)
    print_table(header, rows, numeric=header[2:-1])
    print_text(f"\n{plain(footnote(record))}")
    print_slices(record)


def results_table(record: RunRecord) -> tuple[list[str], list[list[str]]]:
    """The header, and a row for each metric. A group's members are indented under it."""
    rows = [row for scored, depth in outline(record) for row in _rows(record, scored, depth)]
    kept = [
        column
        for column, name in enumerate(_HEADER)
        if name not in _HIDDEN_IF_EMPTY or any(row[column] for row in rows)
    ]
    return [_HEADER[column] for column in kept], [[row[column] for column in kept] for row in rows]


def footnote(record: RunRecord) -> str:
    """What a reader of the table has to know about its scale, its published figures and its partial scores."""
    metrics = [metric for scored in record.scored.values() for metric in scored.metrics.values()]
    if any(metric.table_scale == 1 for metric in metrics):
        text = "Values are times 100, except ranks, counts and points."
    else:
        text = "Values are times 100."
    if sources := dict.fromkeys(metric.published.source for metric in metrics if metric.published):
        text += f" Published figures are from {', '.join(sources)}."
    if any(task.sampling for task in record.tasks):
        text += (
            " A sampled score is an estimate from random rows, and its interval allows for the draw:"
            " do not quote it as the benchmark's figure."
        )
    if any(map(record.is_partial_apart_from_sampling, record.scored.values())):
        text += " A partial score covers only some rows: do not compare it with published ones."
    return text


def outline(record: RunRecord) -> Iterator[tuple[ScoredRecord, int]]:
    """Each task and group with its depth. A member of several groups stands under the first."""
    seen: set[str] = set()

    def walk(name: str, depth: int) -> Iterator[tuple[ScoredRecord, int]]:
        seen.add(name)
        scored = record.scored[name]
        yield scored, depth
        if isinstance(scored, GroupRecord):
            for member in scored.members:
                if member not in seen:
                    yield from walk(member, depth + 1)

    members = {member for group in record.groups for member in group.members}
    for name in record.scored:
        if name not in members:
            yield from walk(name, 0)


def _rows(record: RunRecord, scored: ScoredRecord, depth: int) -> Iterator[list[str]]:
    """Only the first has the name, the number of rows and the notes."""
    label = f"{'  ' * (depth - 1)}- {scored.name}" if depth else scored.name
    scores = [[name, *_figures(metric)] for name, metric in scored.metrics.items()]
    first, *others = scores or [[""] * 5]
    yield [label, *first, str(scored.rows), ", ".join(notes_on(record, scored))]
    for cells in others:
        yield ["", *cells, "", ""]


def _figures(metric: MetricRecord) -> list[str]:
    """The value, the interval, the chance level and the published figure."""
    scale = metric.table_scale
    return [
        *score_cells(metric),
        "" if metric.chance is None else f"{scale * metric.chance:.1f}",
        f"{scale * metric.published.value:.1f}" if metric.published else "",
    ]


def notes_on(record: RunRecord, scored: ScoredRecord) -> Iterator[str]:
    """What the table's last column says of a task or group."""
    if isinstance(scored, TaskRecord) and scored.sampling:
        yield f"sampled (of {scored.sampling.drawn_from}, seed {scored.sampling.seed})"
    elif record.is_sampled(scored):
        yield f"sampled (of {scored.original_rows})" if scored.original_rows else "sampled"
    if record.is_partial_apart_from_sampling(scored):
        lacks_rows = scored.original_rows not in (None, scored.rows) and not record.is_sampled(scored)
        yield f"partial (of {scored.original_rows})" if lacks_rows else "partial"
    if scored.blind_twin_of:
        yield "images blanked"
    if scored.translated_into:
        yield "machine-translated"
    if isinstance(scored, GroupRecord) and scored.metrics:
        yield f"{scored.aggregate.replace('_', ' ')} of {len(scored.members)}"
        if any(is_unofficial(record.task(task)) for task in record.task_shares(scored)):
            yield "not the official figure"
    if isinstance(scored, TaskRecord):
        if scored.example_count:
            yield f"{scored.example_count}-shot"
        yield from protocol_notes(scored)
        for event, count in scored.counts.items():
            if count:
                yield f"{count} {event.replace('_', ' ')}"
