"""Paired differences between a first run and each other one, from their saved samples."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, cast

import numpy

from vl_tasks._base.errors import UsageError, first_few
from vl_tasks._base.progress import log
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._registry import Registry
from vl_tasks._results.members import cluster_of, has_image_keys, images_of, task_shares
from vl_tasks._results.runs import Line, Run, how_prompts_differ, how_rows_differ
from vl_tasks._run.measuring import Measurer
from vl_tasks._spec.catalog import Entry
from vl_tasks._spec.document import Document, Origin
from vl_tasks._spec.task import build_tasks
from vl_tasks._stats.differences import Difference, paired
from vl_tasks._stats.groups import Images, Members
from vl_tasks._types.arrays import numbered


@dataclass
class Contrast:
    name: str
    metric: str
    other: Run
    difference: Difference
    widest: float
    """The largest difference that the metric's range allows."""
    flips: list[dict[str, Any]] = field(default_factory=list)
    """The rows whose own score changed, the largest change first."""

    @property
    def interval(self) -> tuple[float, float] | None:
        if (interval := self.difference.interval) is None:
            return None
        return max(-self.widest, interval[0]), min(self.widest, interval[1])


def contrasts(
    first: Run, other: Run, names: Sequence[str], metric: str | None, ignored: Collection[str], seed: int
) -> Iterator[Contrast]:
    """Of the tasks and groups of these names, on their headline or else on `metric`."""
    _refuse_unlike(first, other, names, ignored)
    of_task = cache(lambda name, metric: _of_task(first, other, name, metric, seed))

    def contrast(name: str, metric: str) -> Contrast:
        if first.members(name) is None:
            return of_task(name, metric)
        shares = task_shares(first.document, name)
        parts = [of_task(task, metric) for task in shares]
        members = Members(list(shares.values()), [_images(first, other, task) for task in shares], seed)
        difference = members.mean_difference([part.difference for part in parts])
        return Contrast(name, metric, other, difference, max(part.widest for part in parts))

    for name in names:
        common = [m for m in first.metrics(name) if None not in (first.value(name, m), other.value(name, m))]
        if chosen := next((each for each in common if metric in (None, each)), None):
            yield contrast(name, chosen)
        elif first.metrics(name) and not metric:
            log.warning("%s is left out: it has no metric that is defined in both runs.", name)


def _refuse_unlike(first: Run, other: Run, names: Sequence[str], ignored: Collection[str]) -> None:
    reasons = []
    for name in names:
        differences = list(first.differences(other, name, ignored))
        for task in () if differences else task_shares(first.document, name):
            if difference := how_prompts_differ(first, other, task):
                differences.append(difference if task == name else f"{task}: {difference}")
        for difference in differences:
            if difference == "the rows differ":
                difference = how_rows_differ(first.lines(name), other.lines(name))
            if not any(difference.startswith(f"{each}: ") for each in names):  # told under its own name
                reasons.append(f"{name}: {difference}.")
    if reasons:
        raise UsageError(
            "\n  ".join([f"{first.folder} and {other.folder} cannot be compared.", *reasons[:20]])
            + "\nChoose other tasks with --tasks. If a key is what you mean to compare, name it in --ignore."
        )


def _of_task(first: Run, other: Run, name: str, metric: str, seed: int) -> Contrast:
    runs = first, other
    lines = [run.lines(name) for run in runs]
    _warn_of_other_scoring(runs, name, lines)
    scores = [[line["scores"].get(metric) for line in own] for own in lines]
    values = [run.value(name, metric) or 0.0 for run in runs]
    results: list[Any] = scores
    if not all(_is_mean(*pair) for pair in zip(values, scores, strict=True)):
        has_intervals = any(run.document["results"][name][f"{metric}_stderr,none"] != "N/A" for run in runs)
        results = [
            _recomputed(*pair, name, metric) for pair in zip(runs, lines, strict=True) if has_intervals
        ]
    if results and all(callable(each) or isinstance(each, list) for each in results):
        difference = paired(results[0], results[1], numbered(map(cluster_of, lines[0])), seed)
    else:
        difference = Difference(values[1] - values[0], None, 1)
    if not math.isclose(difference.value, values[1] - values[0], abs_tol=1e-9):
        raise UsageError(
            f"{name}: the samples of {first_few([run.folder for run in runs])} do not give their {metric}. "
            "If an earlier release scored them, run or score them again."
        )
    flips = [
        {
            "id": a["id"],
            "inputs": a["inputs"],
            "scores": [x, y],
            "predictions": [a["prediction"], b["prediction"]],
        }
        for a, b, x, y in zip(lines[0], lines[1], scores[0], scores[1], strict=True)
        if x is not None and y is not None and not math.isclose(x, y, abs_tol=1e-9)
    ]
    flips.sort(key=lambda flip: -abs(flip["scores"][1] - flip["scores"][0]))
    return Contrast(name, metric, other, difference, _width_of_range(runs, name, metric), flips)


def _warn_of_other_scoring(runs: Sequence[Run], name: str, lines: Sequence[Sequence[Line]]) -> None:
    """Scores are compared as they were stored, and releases differ in how they read a text."""
    earlier = [run for run in runs if run.predates_column_hashes(name)]
    if len(earlier) == 1 and any(isinstance(line["output"], str) for line in lines[runs.index(earlier[0])]):
        log.warning(
            "%s: %s was scored by an earlier release, which read some answers differently. To score both alike, "
            "run or score it again.",
            *(name, earlier[0].folder),
        )


def _width_of_range(runs: Sequence[Run], name: str, metric: str) -> float:
    for run in runs:
        lowest, highest = run.document["ranges"].get(name, {}).get(metric, (None, None))
        if lowest is not None and highest is not None:
            return float(highest - lowest)
    return math.inf


def _images(first: Run, other: Run, task: str) -> Images:
    """Both runs have the same rows, and one of them may predate `image_keys`."""
    if has_image_keys((lines := other.lines(task))[0]):
        return images_of(other.document, task, lines)
    return images_of(first.document, task, first.lines(task))


def _is_mean(value: float, scores: Sequence[float | None]) -> bool:
    counted = [score for score in scores if score is not None]
    return bool(counted) and math.isclose(math.fsum(counted) / len(counted), value, abs_tol=1e-12)


def _recomputed(run: Run, lines: Sequence[Line], name: str, metric: str) -> Any:
    """A built-in task keeps a built-in metric whose name a plugin has taken. The stored value tells which ran."""
    file, registry = run.folder / "results.json", Registry()
    config = run.document["configs"][name] | {"metrics": [metric]}
    for folder in (run.folder, *registry.task_folders):
        document = Document(config, {(): Origin(str(file), folder)})
        [task] = build_tasks([Entry(name, file, document)], registry)
        result = Measurer(task, cast("Sequence[SampleLine]", lines)).result(task.metrics[0])
        value = result(numpy.ones(len(lines))) if callable(result) else None
        if value is not None and math.isclose(value, run.value(name, metric) or 0, abs_tol=1e-9):
            break
    return result
