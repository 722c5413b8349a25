"""Assembles `results.json`: lm-eval's layout, with our own sections beside it. See docs/formats.md."""

from __future__ import annotations

import math
import platform
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from statistics import fmean
from typing import Any

from vl_tasks._base.files import hash_value
from vl_tasks._interfaces.metric import Metric, Range
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._results.folder import OutputFolder
from vl_tasks._results.members import images_of, task_shares
from vl_tasks._results.page import save_gallery, write_report
from vl_tasks._spec.catalog import Group
from vl_tasks._spec.schema import Reference
from vl_tasks._stats.estimates import Estimate
from vl_tasks._stats.groups import Members

RESULTS_VERSION = 1
SAMPLES_VERSION = 1

_PACKAGES = (
    "vl-harness",
    "torch",
    "torchvision",
    "transformers",
    "accelerate",
    "datasets",
    "pillow",
    "numpy",
)
SECTIONS = (
    "results",
    "groups",
    "group_subtasks",
    "configs",
    "versions",
    "n-shot",
    "higher_is_better",
    "n-samples",
    "task_hashes",
    "media_hashes",
    "column_hashes",
    "intervals",
    "ranges",
    "table_scales",
    "chance",
    "published",
    "blind",
    "machine_translated",
    "counts",
    "facts",
    "partial",
    "requests",
    "sources",
    "commits",
    "left_out",
)


@dataclass(kw_only=True)
class TaskResult:
    name: str
    config: dict[str, Any]
    estimates: dict[str, Estimate]
    metrics: dict[str, Metric]
    is_partial: bool
    lines: Sequence[SampleLine]
    submission: Any
    original: int | None
    counts: dict[str, int]
    source: str
    commits: Mapping[str, Sequence[str]]
    data_hash: str
    media_hash: str | None
    column_hashes: dict[str, str]
    ranges: dict[str, Range]
    chances: dict[str, float]
    published: Sequence[Reference]
    overrides: Mapping[str, Any]
    gallery: Callable[[], dict[str, Any]]
    example_count: int = 0
    translated_into: str | None = None
    blind_twin_of: str | None = None


def row_hash(line: Mapping[str, Any]) -> str:
    return hash_value([line["id"], line["inputs"], line["target"]])


def rows_hash(lines: Iterable[Mapping[str, Any]]) -> str:
    return hash_value([*map(row_hash, lines)])


class Results:
    """Grows task by task, and is saved after each."""

    def __init__(
        self,
        model: Mapping[str, Any],
        config: Mapping[str, Any],
        folder: OutputFolder | None,
        groups: Mapping[str, Group],
    ) -> None:
        self._folder, self._groups = folder, groups
        self._averaged = {
            member for group in groups.values() if group.spec.aggregate != "none" for member in group.members
        }
        self._estimates: dict[str, dict[str, Estimate]] = {}
        self._metrics: dict[str, dict[str, Metric]] = {}
        self._overrides: dict[str, list[Mapping[str, Any]]] = {}
        self.samples: dict[str, Sequence[SampleLine]] = {}
        self.document: dict[str, Any] = {
            "format_version": RESULTS_VERSION,
            "complete": False,
            **{section: {} for section in SECTIONS},
            "model_name": model["name"],
            "model": dict(model),
            "config": dict(config),
            "environment": _environment(),
            "date": time.time(),
            "model_loaded_date": None,
        }
        if folder:
            folder.check(self.document)

    @property
    def left_out(self) -> dict[str, str]:
        return self.document["left_out"]

    def leave_out(self, name: str, reason: str) -> None:
        self.left_out[name] = reason

    def note_model_loaded(self, date: float | None) -> None:
        """Keeps the first date at which weights were loaded."""
        self.document["model_loaded_date"] = self.document["model_loaded_date"] or date

    def is_averaged(self, task: str) -> bool:
        """Whether a group takes a mean over this task."""
        return task in self._averaged

    def add(
        self,
        result: TaskResult,
        *,
        computed: int = 0,
        reused: int = 0,
        facts: Mapping[str, Any] | None = None,
    ) -> None:
        name, effective = result.name, len(result.lines)
        estimates = result.estimates
        if (
            name not in self._averaged
        ):  # what a metric has prepared can be large, and only a group would need it again
            estimates = {metric: replace(each, variation=None) for metric, each in estimates.items()}
        self._enter(name, estimates, result.metrics, result.original, effective, result.is_partial)
        for section, value in {
            "configs": result.config,
            "versions": result.config.get("version", 0),
            "n-shot": result.example_count,
            "task_hashes": result.data_hash,
            "media_hashes": result.media_hash,
            "column_hashes": result.column_hashes,
            "ranges": {
                metric: [end if math.isfinite(end) else None for end in ends]
                for metric, ends in result.ranges.items()
            },
            "chance": result.chances,
            "counts": result.counts,
            "requests": {"computed": computed, "reused": reused},
            "facts": dict(facts or {}),
            "sources": result.source,
            "commits": dict(result.commits),
        }.items():
            self.document[section][name] = value
        if result.translated_into:
            self.document["machine_translated"][name] = [result.translated_into]
        if result.blind_twin_of:
            self.document["blind"][name] = result.blind_twin_of
        self._overrides[name] = [result.overrides]
        self._enter_published(name, result.published)
        self.samples[name] = result.lines
        if self._folder:
            self._folder.save_samples(self.document, name, result.lines, result.submission)
            save_gallery(self._folder.path, name, result.gallery())
        self._save()

    def finish(self) -> None:
        for name, group in self._groups.items():
            self._add_group(name, group)
        self.document["complete"] = True
        if saved := self._save():
            assert self._folder is not None
            write_report(self._folder.path, saved)

    def _add_group(self, name: str, group: Group) -> None:
        document = self.document
        present = [member for member in group.members if member in self._estimates]
        if not present:
            return
        sizes = [document["n-samples"][member] for member in present]
        originals = [size["original"] for size in sizes]
        lacks_members = len(present) < len(group.members) and group.spec.aggregate != "none"
        weights = [size["effective"] if group.spec.aggregate == "weighted_mean" else 1 for size in sizes]
        shared = [
            metric
            for metric in self._estimates[present[0]]
            if group.spec.aggregate != "none" and all(metric in self._estimates[member] for member in present)
        ]
        document["group_subtasks"][name] = present
        document["configs"][name] = group.spec.model_dump(mode="json", exclude_defaults=True)
        self._enter(
            name,
            self._means(name, shared),
            {metric: self._metrics[present[0]][metric] for metric in shared},
            None if lacks_members or None in originals else sum(originals),
            sum(size["effective"] for size in sizes),
            lacks_members or any(document["partial"][member] for member in present),
        )
        chances = {metric: [document["chance"][each].get(metric) for each in present] for metric in shared}
        document["chance"][name] = {
            metric: fmean(own, weights) for metric, own in chances.items() if None not in own
        }
        self._overrides[name] = [each for member in present for each in self._overrides[member]]
        self._enter_published(name, group.spec.published)
        if languages := {
            each for member in present for each in document["machine_translated"].get(member, ())
        }:
            document["machine_translated"][name] = sorted(languages)
        if group.blind_twin_of:
            document["blind"][name] = group.blind_twin_of
        document["groups"][name] = document["results"][name]

    def _means(self, group: str, metrics: Sequence[str]) -> dict[str, Estimate]:
        if not metrics:
            return {}
        shares = task_shares(self.document, group)
        images = [images_of(self.document, task, self.samples[task]) for task in shares]
        members = Members(list(shares.values()), images, self.document["config"]["seed"])
        return {
            metric: members.mean([self._estimates[task][metric] for task in shares]) for metric in metrics
        }

    def _enter(
        self,
        name: str,
        estimates: dict[str, Estimate],
        metrics: dict[str, Metric],
        original: int | None,
        effective: int,
        is_partial: bool,
    ) -> None:
        self._estimates[name], self._metrics[name] = estimates, metrics
        scores: dict[str, Any] = {"alias": name}
        for metric, each in estimates.items():
            scores[f"{metric},none"] = each.value
            scores[f"{metric}_stderr,none"] = "N/A" if each.stderr is None else each.stderr
        for section, value in {
            "results": scores,
            "intervals": {
                metric: each.interval and list(each.interval) for metric, each in estimates.items()
            },
            "higher_is_better": {key: metric.higher_is_better for key, metric in metrics.items()},
            "table_scales": {key: metric.table_scale for key, metric in metrics.items()},
            "n-samples": {"original": original, "effective": effective},
            "partial": is_partial,
        }.items():
            self.document[section][name] = value

    def _enter_published(self, name: str, references: Sequence[Reference]) -> None:
        """Only beside a score that can be held against it: of that checkpoint, on all rows, by that protocol."""
        checkpoint = str((self.document["model"].get("settings") or {}).get("checkpoint")).casefold()
        is_whole = not (self.document["partial"][name] or name in self.document["machine_translated"])
        self.document["published"][name] = {
            metric: {"value": value, "source": reference.source}
            for reference in (references if is_whole else ())
            if reference.model.casefold() == checkpoint
            and all(each == reference.task_args for each in self._overrides[name])
            for metric, value in reference.scores.items()
            if metric in self._estimates[name]
        }

    def _save(self) -> dict[str, Any] | None:
        """Returns what the folder now holds, with the tasks of earlier runs."""
        self.document["total_evaluation_time_seconds"] = str(time.time() - self.document["date"])
        return self._folder.save_results(self.document, SECTIONS) if self._folder else None


def _environment() -> dict[str, str]:
    versions = {"python": platform.python_version(), "platform": platform.platform()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
