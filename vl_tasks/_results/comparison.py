"""Paired differences between a first run and another one, from their saved samples."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypedDict

from vl_tasks._base.errors import UsageError, first_few
from vl_tasks._base.progress import log
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._results.record import GroupRecord
from vl_tasks._results.runs import ROWS_DIFFER, Run, how_prompts_differ, how_rows_differ
from vl_tasks._results.samples import cluster_of, has_image_keys, images_of
from vl_tasks._stats.differences import Difference, paired
from vl_tasks._stats.estimates import MetricResult
from vl_tasks._stats.groups import Images, Members
from vl_tasks._types.arrays import numbered
from vl_tasks._types.json import Json

Measure = Callable[[Sequence[SampleLine]], MetricResult]
"""Computes one metric on any lines of one task."""

Recompute = Callable[[Run, Sequence[SampleLine], str, str], tuple[MetricResult, Measure]]
"""Computes a metric again from a run's lines, given the names of the task and the metric, and says how."""

_MOST_REASONS = 20


class Flip(TypedDict):
    """A row whose own score differs. Each list has the first run's value, then the other's."""

    id: int | str
    inputs: Json
    scores: list[float]
    predictions: list[Json]


@dataclass
class Contrast:
    """How another run differs from the first, on one metric of one task or group."""

    name: str
    metric: str
    first: Run
    other: Run
    difference: Difference
    widest: float
    """The largest difference that the metric's range allows."""
    flips: list[Flip] = field(default_factory=list)
    """The largest change comes first."""

    @property
    def interval(self) -> tuple[float, float] | None:
        """The difference's 95% interval, cut to what is possible."""
        interval = self.difference.interval
        if interval is None:
            return None
        return max(-self.widest, interval[0]), min(self.widest, interval[1])


class Comparison:
    """Two runs side by side. `seed` is that of any resampling."""

    def __init__(self, first: Run, other: Run, seed: int, recompute: Recompute) -> None:
        self._first, self._other, self.seed, self.recompute = first, other, seed, recompute
        self.runs = first, other
        self._task_contrasts: dict[tuple[str, str], Contrast] = {}
        self._images: dict[str, Images] = {}

    def contrasts(
        self, names: Sequence[str], metric: str | None, ignored: Collection[str]
    ) -> Iterator[Contrast]:
        """One for each of these tasks and groups, on `metric` or else on the first that both runs have.

        Raises `UsageError` if the rows differ, or a key of the protocol that is not `ignored`.
        """
        self._refuse_unlike(names, ignored)
        for name in names:
            scored = self._first.record.scored[name]
            wanted = [metric] if metric else scored.metrics
            chosen = next((each for each in wanted if self.both_have(name, each)), None)
            if chosen is None:
                if scored.metrics and not metric:
                    log.warning("%s is left out: it has no metric that is defined in both runs.", name)
            elif isinstance(scored, GroupRecord):
                yield self._of_group(scored, chosen)
            else:
                yield self._of_task(name, chosen)

    def both_have(self, name: str, metric: str) -> bool:
        """Whether the metric is defined in both runs."""
        return all(run.record.value(name, metric) is not None for run in self.runs)

    def _refuse_unlike(self, names: Sequence[str], ignored: Collection[str]) -> None:
        prefixes = tuple(f"{name}: " for name in names)
        reasons = []
        for name in names:
            for difference in self._differences(name, ignored):
                is_told_under_its_own_name = difference.startswith(prefixes)
                if not is_told_under_its_own_name:
                    reasons.append(f"{name}: {difference}.")
        if reasons:
            heading = f"{self._first.folder} and {self._other.folder} cannot be compared."
            raise UsageError(
                "\n  ".join([heading, *reasons[:_MOST_REASONS]])
                + "\nChoose other tasks with --tasks. If a key is what you mean to compare, name it in --ignore."
            )

    def _differences(self, name: str, ignored: Collection[str]) -> Iterator[str]:
        """As `Run.differences`, with what only the samples can tell."""
        first, other = self.runs
        differences = list(first.differences(other, name, ignored))
        for each in differences:
            yield how_rows_differ(first.lines(name), other.lines(name)) if each == ROWS_DIFFER else each
        if not differences:
            for task in first.record.task_shares(first.record.scored[name]):
                if difference := how_prompts_differ(first, other, task):
                    yield difference if task == name else f"{task}: {difference}"

    def _of_group(self, group: GroupRecord, metric: str) -> Contrast:
        shares = self._first.record.task_shares(group)
        parts = [self._of_task(task, metric) for task in shares]
        members = Members(list(shares.values()), [self.images(task) for task in shares], self.seed)
        difference = members.mean_difference([part.difference for part in parts])
        return Contrast(group.name, metric, *self.runs, difference, max(part.widest for part in parts))

    def images(self, task: str) -> Images:
        """Both runs have the same rows, and one of them may predate `image_keys`."""
        if task not in self._images:
            run, lines = self._other, self._other.lines(task)
            if not has_image_keys(lines[0]):
                run, lines = self._first, self._first.lines(task)
            self._images[task] = images_of(run.record.task(task), lines)
        return self._images[task]

    def _of_task(self, name: str, metric: str) -> Contrast:
        if (name, metric) not in self._task_contrasts:
            lines = [run.lines(name) for run in self.runs]
            self._warn_of_other_scoring(name, lines)
            difference, widest = self._difference(name, metric, lines), self.width_of_range(name, metric)
            flips = _flips(lines[0], lines[1], metric)
            self._task_contrasts[name, metric] = Contrast(name, metric, *self.runs, difference, widest, flips)
        return self._task_contrasts[name, metric]

    def _difference(self, name: str, metric: str, lines: Sequence[Sequence[SampleLine]]) -> Difference:
        ours, theirs = (run.record.value(name, metric) or 0.0 for run in self.runs)
        first, second = self._metric_results(name, metric, lines)
        if (callable(first) or isinstance(first, list)) and (callable(second) or isinstance(second, list)):
            difference = paired(first, second, numbered(map(cluster_of, lines[0])), self.seed)
        else:
            difference = Difference(theirs - ours, None, 1)
        if not math.isclose(difference.value, theirs - ours, abs_tol=1e-9):
            folders = first_few([run.folder for run in self.runs])
            raise UsageError(
                f"{name}: the samples of {folders} do not give their {metric}. "
                "If an earlier release scored them, run or score them again."
            )
        return difference

    def _metric_results(
        self, name: str, metric: str, lines: Sequence[Sequence[SampleLine]]
    ) -> Sequence[MetricResult]:
        """For each run, how the metric depends on the rows. Only a metric that is no plain mean is computed again."""
        stored = [run.record.scored[name].metrics[metric] for run in self.runs]
        scores = [[line["scores"].get(metric) for line in own] for own in lines]
        if all(is_mean(each.value or 0.0, own) for each, own in zip(stored, scores, strict=True)):
            return scores
        if all(each.stderr is None for each in stored):
            return None, None
        return [self.recompute(run, own, name, metric)[0] for run, own in zip(self.runs, lines, strict=True)]

    def _warn_of_other_scoring(self, name: str, lines: Sequence[Sequence[SampleLine]]) -> None:
        """Scores are compared as they were stored, and releases differ in how they read a text."""
        if self._first.predates_column_hashes(name) == self._other.predates_column_hashes(name):
            return
        for run, own in zip(self.runs, lines, strict=True):
            if run.predates_column_hashes(name) and any(isinstance(line["output"], str) for line in own):
                log.warning(
                    "%s: %s was scored by an earlier release, which read some answers differently. "
                    "To score both alike, run or score it again.",
                    name,
                    run.folder,
                )

    def width_of_range(self, name: str, metric: str) -> float:
        """Infinite unless one of the runs states both ends."""
        for run in self.runs:
            lowest, highest = run.record.scored[name].metrics[metric].value_range or (0, math.inf)
            if math.isfinite(highest - lowest):
                return float(highest - lowest)
        return math.inf


def is_mean(value: float, scores: Sequence[float | None]) -> bool:
    """Whether a metric's value is the mean of its rows' scores."""
    counted = [score for score in scores if score is not None]
    return bool(counted) and math.isclose(math.fsum(counted) / len(counted), value, abs_tol=1e-12)


def _flips(first: Sequence[SampleLine], second: Sequence[SampleLine], metric: str) -> list[Flip]:
    flips = []
    for ours, theirs in zip(first, second, strict=True):
        before, after = ours["scores"].get(metric), theirs["scores"].get(metric)
        if before is not None and after is not None and not math.isclose(before, after, abs_tol=1e-9):
            predictions = [ours["prediction"], theirs["prediction"]]
            flips.append(
                Flip(id=ours["id"], inputs=ours["inputs"], scores=[before, after], predictions=predictions)
            )
    return sorted(flips, key=lambda flip: -abs(flip["scores"][1] - flip["scores"][0]))
