"""The records of a task's slices, and a group's means over those of its members."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from vl_tasks._results.record import GroupRecord, MetricRecord, RunRecord, ScoredRecord, SliceKey, SliceRecord
from vl_tasks._stats.estimates import Estimate
from vl_tasks._stats.groups import Images, Members
from vl_tasks._stats.slices import SliceEstimates, label_order

TaskSlices = Mapping[str, Mapping[str, SliceEstimates]]
"""By column and by value."""

SliceRecords = dict[str, dict[str, SliceRecord]]


def task_slices(slices: TaskSlices, metrics: Mapping[str, MetricRecord]) -> SliceRecords:
    """The records of a task's slices. `metrics` are those of the whole task."""
    return {
        column: {value: _record(len(each.rows), metrics, each.estimates) for value, each in own.items()}
        for column, own in slices.items()
    }


def group_slices(
    record: RunRecord, group: GroupRecord, slices: Mapping[str, TaskSlices], images: Callable[[str], Images]
) -> SliceRecords:
    """The group's mean within each slice that it has. `slices` and `images` are by task."""
    members = [record.scored[member] for member in group.members]
    found: SliceRecords = {}
    for key in _shared_slices(members, group.aggregate):
        column, value = key
        shares = record.task_shares(group, key)
        parts = {task: slices[task][column][value] for task in shares}
        if any(part.is_part for part in parts.values()):
            continue  # tasks need not mean the same by a part's name
        own_images = [[images(task)[row] for row in part.rows.tolist()] for task, part in parts.items()]
        tasks = Members(list(shares.values()), own_images, record.seed)
        means = {
            name: tasks.mean([part.estimates[name] for part in parts.values()]) for name in group.metrics
        }
        rows = sum(part.rows for member in members if (part := member.slice(key)))
        found.setdefault(column, {})[value] = _record(rows, group.metrics, means)
    return found


def _shared_slices(members: Sequence[ScoredRecord], aggregate: str) -> list[SliceKey]:
    """Every member needs the column. A plain mean over only the members with a value would be another mean."""
    keys: list[SliceKey] = []
    for column in members[0].slices or ():
        values = [set((member.slices or {}).get(column, ())) for member in members]
        if all(values):
            shared = set.union(*values) if aggregate == "weighted_mean" else set.intersection(*values)
            keys += [(column, value) for value in sorted(shared, key=label_order)]
    return keys


def _record(rows: int, metrics: Mapping[str, MetricRecord], estimates: Mapping[str, Estimate]) -> SliceRecord:
    scores = {
        name: metrics[name].on_slice(each.value, each.stderr, each.interval)
        for name, each in estimates.items()
    }
    return SliceRecord(rows, scores)
