"""The sections of `results.json`, checked and read into the record of a run. Only `layout.py` uses it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, Strict, ValidationError

from vl_tasks._results.record import (
    GroupRecord,
    MetricRecord,
    ModelRecord,
    PublishedFigure,
    RunRecord,
    Sampling,
    ScoredRecord,
    SliceRecord,
    TaskRecord,
    as_mapping,
)
from vl_tasks._types.json import Json

T = TypeVar("T")
_Number = int | float  # a whole number is written back as one
_Interval = Annotated[tuple[_Number, _Number], Strict(False)] | None
NO_STDERR = "N/A"


class DamagedResults(ValueError):
    """The file is no `results.json` of ours. The message says what is wrong with it."""


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class _Rows(_Part):
    original: int | None
    effective: int


class _Requests(_Part):
    computed: int
    reused: int


class _Figure(_Part):
    value: _Number
    source: str


class _Sampled(_Part):
    seed: int
    size: int
    drawn_from: int = Field(gt=0)
    precision: _Number | None
    metrics_left_out: list[str]


class _Sections(_Part):
    """The sections in the file's order, each by task or group. Those with a default came in later releases."""

    results: dict[str, dict[str, JsonValue]]
    groups: dict[str, dict[str, JsonValue]]
    group_subtasks: dict[str, list[str]]
    configs: dict[str, dict[str, JsonValue]]
    versions: dict[str, int | str]
    n_shot: dict[str, int] = Field(alias="n-shot")
    higher_is_better: dict[str, dict[str, bool]]
    n_samples: dict[str, _Rows] = Field(alias="n-samples")
    task_hashes: dict[str, str]
    media_hashes: dict[str, str | None] = {}
    column_hashes: dict[str, dict[str, str]] = {}
    intervals: dict[str, dict[str, _Interval]]
    slices: dict[str, dict[str, dict[str, dict[str, JsonValue]]]] = {}
    slice_intervals: dict[str, dict[str, dict[str, dict[str, _Interval]]]] = {}
    ranges: dict[str, dict[str, Annotated[tuple[_Number | None, _Number | None], Strict(False)]]] = {}
    table_scales: dict[str, dict[str, _Number]]
    chance: dict[str, dict[str, _Number]]
    published: dict[str, dict[str, _Figure]] = {}
    blind: dict[str, str] = {}
    machine_translated: dict[str, list[str]]
    counts: dict[str, dict[str, int]]
    facts: dict[str, dict[str, JsonValue]]
    partial: dict[str, bool]
    sampled: dict[str, _Sampled] = {}
    requests: dict[str, _Requests]
    sources: dict[str, str]
    commits: dict[str, dict[str, list[str]]] = {}
    left_out: dict[str, str]


class _Model(_Part):
    name: str
    fingerprint: str | None


class _Run(_Part):
    """The keys about the latest run into the folder."""

    complete: bool
    model: _Model
    config: dict[str, JsonValue]
    environment: dict[str, str]
    date: _Number
    model_loaded_date: _Number | None = None
    total_evaluation_time_seconds: Annotated[float, Strict(False)] | None = None


SECTION_NAMES = [field.alias or name for name, field in _Sections.model_fields.items()]


def from_layout(document: Mapping[str, Json]) -> RunRecord:
    """The record in the keys that this release knows. Raises `DamagedResults`."""
    try:
        sections, run = _Sections.model_validate(document), _Run.model_validate(document)
    except ValidationError as error:
        problem = error.errors()[0]
        raise DamagedResults(f"'{'.'.join(map(str, problem['loc'][:3]))}': {problem['msg']}") from None
    details = {
        key: each for key, each in as_mapping(document["model"]).items() if key not in _Model.model_fields
    }
    record = RunRecord(
        model=ModelRecord(run.model.name, run.model.fingerprint, details),
        config=run.config,
        environment=run.environment,
        date=run.date,
        model_loaded_date=run.model_loaded_date,
        seconds=run.total_evaluation_time_seconds,
        is_complete=run.complete,
        left_out=sections.left_out,
    )
    for name in sections.results:
        record.scored[name] = _scored(sections, name)
    _check_groups(record)
    return record


def _check_groups(record: RunRecord) -> None:
    """A group's members come before it, and have the metrics that it is the mean of."""
    earlier: dict[str, ScoredRecord] = {}
    for name, scored in record.scored.items():
        for member in scored.members if isinstance(scored, GroupRecord) else ():
            if member not in earlier:
                raise DamagedResults(f"'results' lacks '{member}' before its group '{name}'")
            for metric in scored.metrics:
                _entry(earlier[member].metrics, metric, f"intervals.{member}")
        earlier[name] = scored


def _scored(sections: _Sections, name: str) -> TaskRecord | GroupRecord:
    rows = _entry(sections.n_samples, name, "n-samples")
    common = ScoredRecord(
        name=name,
        config=_entry(sections.configs, name, "configs"),
        metrics={
            each: _metric(sections, name, each) for each in _entry(sections.intervals, name, "intervals")
        },
        rows=rows.effective,
        original_rows=rows.original,
        is_partial=_entry(sections.partial, name, "partial"),
        translated_into=tuple(sections.machine_translated.get(name, ())),
        blind_twin_of=sections.blind.get(name),
    )
    if name in sections.slices:
        slices = {
            column: {value: _slice(sections, common, column, value) for value in own}
            for column, own in sections.slices[name].items()
        }
        common = replace(common, slices=slices)
    if name in sections.group_subtasks:
        return GroupRecord(**vars(common), members=sections.group_subtasks[name])
    requests = _entry(sections.requests, name, "requests")
    return TaskRecord(
        **vars(common),
        version=_entry(sections.versions, name, "versions"),
        example_count=_entry(sections.n_shot, name, "n-shot"),
        rows_hash=_entry(sections.task_hashes, name, "task_hashes"),
        media_hash=sections.media_hashes.get(name),
        column_hashes=sections.column_hashes.get(name),
        counts=_entry(sections.counts, name, "counts"),
        facts=_entry(sections.facts, name, "facts"),
        computed_requests=requests.computed,
        reused_requests=requests.reused,
        source=_entry(sections.sources, name, "sources"),
        commits=sections.commits.get(name, {}),
        sampling=Sampling(**vars(sections.sampled[name])) if name in sections.sampled else None,
    )


def _slice(sections: _Sections, whole: ScoredRecord, column: str, value: str) -> SliceRecord:
    scores, where = sections.slices[whole.name][column][value], f"slices.{whole.name}.{column}.{value}"
    intervals = sections.slice_intervals.get(whole.name, {}).get(column, {}).get(value, {})
    if not isinstance(rows := _entry(scores, "rows", where), int) or rows < 1:
        raise DamagedResults(f"'{where}.rows' is not a count")
    metrics = {
        name: metric.on_slice(
            _number(scores, f"{name},none", where),
            _number(scores, f"{name}_stderr,none", where),
            _entry(intervals, name, f"slice_intervals.{whole.name}.{column}.{value}"),
        )
        for name, metric in whole.metrics.items()
    }
    return SliceRecord(rows, metrics)


def _number(scores: Mapping[str, JsonValue], key: str, where: str) -> float | None:
    value = _entry(scores, key, where)
    if value is None or value == NO_STDERR:
        return None
    if not (isinstance(value, int | float) and math.isfinite(value)):
        raise DamagedResults(f"'{where}.{key}' is not a number")
    return value


def _metric(sections: _Sections, name: str, metric: str) -> MetricRecord:
    value_range = None
    if limits := sections.ranges.get(name, {}).get(metric):
        lowest, highest = limits
        value_range = (-math.inf if lowest is None else lowest, math.inf if highest is None else highest)
    figure = sections.published.get(name, {}).get(metric)
    return MetricRecord(
        value=_number(sections.results[name], f"{metric},none", f"results.{name}"),
        stderr=_number(sections.results[name], f"{metric}_stderr,none", f"results.{name}"),
        interval=sections.intervals[name][metric],
        higher_is_better=_entry(sections.higher_is_better.get(name, {}), metric, f"higher_is_better.{name}"),
        table_scale=_entry(sections.table_scales.get(name, {}), metric, f"table_scales.{name}"),
        value_range=value_range,
        chance=sections.chance.get(name, {}).get(metric),
        published=PublishedFigure(figure.value, figure.source) if figure else None,
    )


def _entry(section: Mapping[str, T], key: str, section_name: str) -> T:
    if key not in section:
        raise DamagedResults(f"'{key}' is missing from '{section_name}'")
    return section[key]
