"""Paired differences between a first run and each other one, from their saved samples."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from vl_tasks._errors import UsageError, some
from vl_tasks._metrics.differences import Difference, mean_difference, paired
from vl_tasks._metrics.similarity import numbered
from vl_tasks._progress import log
from vl_tasks._registry import Registry
from vl_tasks._report.runs import Line, Run, how_rows_differ
from vl_tasks._run.scoring import Measurer
from vl_tasks._spec.catalog import Entry
from vl_tasks._spec.document import Document, Origin
from vl_tasks._spec.task import build_tasks


@dataclass
class Contrast:
    name: str
    metric: str
    other: Run
    difference: Difference
    flips: list[dict[str, Any]] = field(default_factory=list)
    """The rows whose own score changed, the largest change first."""


def contrasts(
    first: Run, other: Run, names: Sequence[str], metric: str | None, ignored: Collection[str], seed: int
) -> Iterator[Contrast]:
    """Of the tasks and groups of these names, on their headline or else on `metric`."""
    _refuse_unlike(first, other, names, ignored)
    known: dict[tuple[str, str], Contrast] = {}

    def contrast(name: str, metric: str) -> Contrast:
        if (name, metric) not in known and (members := first.members(name)) is not None:
            is_weighted = first.document["configs"][name]["aggregate"] == "weighted_mean"
            weights = [
                first.document["n-samples"][each]["effective"] if is_weighted else 1 for each in members
            ]
            parts = [contrast(member, metric).difference for member in members]
            known[name, metric] = Contrast(name, metric, other, mean_difference(parts, weights))
        elif (name, metric) not in known:
            known[name, metric] = _of_task(first, other, name, metric, seed)
        return known[name, metric]

    for name in names:
        common = [m for m in first.metrics(name) if None not in (first.value(name, m), other.value(name, m))]
        if chosen := next((each for each in common if metric in (None, each)), None):
            yield contrast(name, chosen)
        elif first.metrics(name) and not metric:
            log.warning("%s is left out: it has no metric that is defined in both runs.", name)


def _refuse_unlike(first: Run, other: Run, names: Sequence[str], ignored: Collection[str]) -> None:
    reasons = []
    for name in names:
        for difference in first.differences(other, name, ignored):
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
    scores = [[line["scores"].get(metric) for line in own] for own in lines]
    values = [run.value(name, metric) or 0.0 for run in runs]
    results: list[Any] = scores
    if not all(_is_mean(*pair) for pair in zip(values, scores, strict=True)):
        has_intervals = any(run.document["results"][name][f"{metric}_stderr,none"] != "N/A" for run in runs)
        results = [
            _recomputed(*pair, name, metric) for pair in zip(runs, lines, strict=True) if has_intervals
        ]
    if results and all(callable(each) or isinstance(each, list) for each in results):
        difference = paired(results[0], results[1], numbered(map(_cluster, lines[0])), seed)
    else:
        difference = Difference(values[1] - values[0], None, 1)
    if not math.isclose(difference.value, values[1] - values[0], abs_tol=1e-9):
        raise UsageError(
            f"{name}: the samples of {some([run.folder for run in runs])} do not give their {metric}."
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
    return Contrast(name, metric, other, difference, flips)


def _is_mean(value: float, scores: Sequence[float | None]) -> bool:
    counted = [score for score in scores if score is not None]
    return bool(counted) and math.isclose(math.fsum(counted) / len(counted), value, abs_tol=1e-12)


def _cluster(line: Line) -> Any:
    """Samples files that predate `cluster` have the image's name."""
    return line.get("cluster", line["inputs"].get("image", ("row", line["id"])))


def _recomputed(run: Run, lines: Sequence[Line], name: str, metric: str) -> Any:
    file = run.folder / "results.json"
    document = Document(
        run.document["configs"][name] | {"metrics": [metric]}, {(): Origin(str(file), run.folder)}
    )
    [task] = build_tasks([Entry(name, file, document)], Registry())
    return Measurer(task, lines).result(task.metrics[0])
