"""`results.json`, to and from the record of a run. See docs/formats.md.

The file has lm-eval's layout: each section holds one aspect of every task and group. Only this module and
`layout_sections.py` know its keys.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict

from vl_tasks._base.files import json_bytes
from vl_tasks._interfaces.metric import Range
from vl_tasks._results.layout_sections import NO_STDERR, SECTION_NAMES, from_layout
from vl_tasks._results.layout_sections import DamagedResults as DamagedResults
from vl_tasks._results.record import (
    GroupRecord,
    MetricRecord,
    OtherRelease,
    PublishedFigure,
    RunRecord,
    SliceRecord,
    TaskRecord,
    as_mapping,
)
from vl_tasks._types.json import Json

RESULTS_VERSION = 1


class LaterResults(ValueError):
    """The file has a later version of the format."""


def encode(record: RunRecord) -> bytes:
    """The content of `results.json`."""
    return json_bytes(to_layout(record), indent=2) + b"\n"


def decode(content: bytes) -> RunRecord:
    """The record in a `results.json` of any release. Raises `DamagedResults` or `LaterResults`."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise DamagedResults(f"it is not JSON: {error}") from None
    version = as_mapping(document).get("format_version")
    if not isinstance(version, int):
        raise DamagedResults("it has no 'format_version'")
    if version > RESULTS_VERSION:
        raise LaterResults
    record = from_layout(document)
    ours = to_layout(record)
    lacking = [
        (section, name)
        for section in SECTION_NAMES
        for name in as_mapping(ours[section])
        if name not in document.get(section, ())
    ]
    record.other_release = OtherRelease(_only_in(document, ours), lacking)
    return record


def to_layout(record: RunRecord) -> dict[str, Json]:
    """The record as the dictionary that `results.json` holds, and that `evaluate` returns."""
    sections: dict[str, dict[str, Json]] = {section: {} for section in SECTION_NAMES}
    for name, scored in record.scored.items():
        for section, value in _entries(scored):
            sections[section][name] = value
    sections["left_out"].update(record.left_out)
    for section, name in record.other_release.lacking:
        del sections[section][name]
    document: dict[str, Json] = {
        "format_version": RESULTS_VERSION,
        "complete": record.is_complete,
        **sections,
        "model_name": record.model.name,
        "model": {"name": record.model.name, "fingerprint": record.model.fingerprint, **record.model.details},
        "config": dict(record.config),
        "environment": dict(record.environment),
        "date": record.date,
        "model_loaded_date": record.model_loaded_date,
    }
    if record.seconds is not None:
        document["total_evaluation_time_seconds"] = str(record.seconds)
    return _merged(document, record.other_release.added)


def _entries(scored: TaskRecord | GroupRecord) -> Iterator[tuple[str, Json]]:
    """What each section says about one task or group."""
    metrics = scored.metrics.items()
    yield "results", _scores(scored.name, scored.metrics)
    yield "configs", dict(scored.config)
    yield "higher_is_better", {name: each.higher_is_better for name, each in metrics}
    yield "n-samples", {"original": scored.original_rows, "effective": scored.rows}
    yield "intervals", _intervals(scored.metrics)
    if scored.slices is not None:
        yield from _slice_entries(scored.slices)
    yield "table_scales", {name: each.table_scale for name, each in metrics}
    yield "chance", {name: each.chance for name, each in metrics if each.chance is not None}
    yield "published", {name: _figure(each.published) for name, each in metrics if each.published}
    yield "partial", scored.is_partial
    if scored.blind_twin_of:
        yield "blind", scored.blind_twin_of
    if scored.translated_into:
        yield "machine_translated", list(scored.translated_into)
    if isinstance(scored, GroupRecord):
        yield "groups", _scores(scored.name, scored.metrics)
        yield "group_subtasks", list(scored.members)
        return
    if scored.sampling:
        yield (
            "sampled",
            asdict(scored.sampling) | {"metrics_left_out": list(scored.sampling.metrics_left_out)},
        )
    yield "versions", scored.version
    yield "n-shot", scored.example_count
    yield "task_hashes", scored.rows_hash
    yield "media_hashes", scored.media_hash
    if scored.column_hashes is not None:
        yield "column_hashes", dict(scored.column_hashes)
    yield "ranges", {name: _limits(each.value_range) for name, each in metrics if each.value_range}
    yield "counts", dict(scored.counts)
    yield "facts", dict(scored.facts)
    yield "requests", {"computed": scored.computed_requests, "reused": scored.reused_requests}
    yield "sources", scored.source
    yield "commits", dict(scored.commits)


def _slice_entries(slices: Mapping[str, Mapping[str, SliceRecord]]) -> Iterator[tuple[str, Json]]:
    scores: dict[str, Json] = {}
    intervals: dict[str, Json] = {}
    for column, own in slices.items():
        scores[column] = {
            value: _scores(value, each.metrics) | {"rows": each.rows} for value, each in own.items()
        }
        intervals[column] = {value: _intervals(each.metrics) for value, each in own.items()}
    yield "slices", scores
    yield "slice_intervals", intervals


def _intervals(metrics: Mapping[str, MetricRecord]) -> Json:
    return {name: list(each.interval) if each.interval else None for name, each in metrics.items()}


def _scores(alias: str, metrics: Mapping[str, MetricRecord]) -> dict[str, Json]:
    scores: dict[str, Json] = {"alias": alias}
    for name, metric in metrics.items():
        scores[f"{name},none"] = metric.value
        scores[f"{name}_stderr,none"] = NO_STDERR if metric.stderr is None else metric.stderr
    return scores


def _figure(figure: PublishedFigure) -> Json:
    return {"value": figure.value, "source": figure.source}


def _limits(value_range: Range) -> Json:
    return [end if math.isfinite(end) else None for end in value_range]


def _only_in(document: Mapping[str, Json], other: Mapping[str, Json]) -> dict[str, Json]:
    """The keys that the other lacks, at any depth."""
    found: dict[str, Json] = {}
    for key, value in document.items():
        if key not in other:
            found[key] = value
        elif isinstance(value, dict) and value != other[key]:
            inner = _only_in(value, as_mapping(other[key]))
            if inner:
                found[key] = inner
    return found


def _merged(document: Mapping[str, Json], added: Mapping[str, Json]) -> dict[str, Json]:
    """With the added keys after its own, at any depth."""
    merged = dict(document)
    for key, value in added.items():
        own = merged.setdefault(key, value)
        if key in document and isinstance(own, dict):
            merged[key] = _merged(own, as_mapping(value))
    return merged
