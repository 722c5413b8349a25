"""Sends the scores of finished runs to the trackers that the user has named."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from vl_tasks._base.errors import UsageError, describe, option_problem, unknown_name
from vl_tasks._base.progress import log
from vl_tasks._interfaces.tracker import Scores, Tracker
from vl_tasks._registry import Registry
from vl_tasks._results.layout import to_layout
from vl_tasks._results.record import RunRecord
from vl_tasks._run.settings import Arguments, as_arguments

TrackerChoice = str | Sequence[str] | Mapping[str, Arguments] | None
"""`NAME` or `NAME:K=V,...`, a list of such, or the options by name."""


def as_trackers(tracker: TrackerChoice, wandb_args: Arguments) -> dict[str, dict[str, Any]]:
    """The options of each tracker. `--wandb_args X` is lm-eval's way to write `--tracker wandb:X`."""
    given: list[tuple[str, Arguments]]
    if isinstance(tracker, Mapping):
        given = list(tracker.items())
    else:
        texts = [tracker] if isinstance(tracker, str) else tracker or ()
        given = [(name.strip(), options) for name, _, options in (text.partition(":") for text in texts)]
    if wandb_args is not None:
        given.append(("wandb", as_arguments(wandb_args, "--wandb_args")))
    chosen: dict[str, dict[str, Any]] = {}
    for name, options in given:
        if name in chosen:
            raise UsageError(f"--tracker: '{name}' is named twice. Give all its options in one place.")
        chosen[name] = as_arguments(options, f"--tracker {name}")
    return chosen


def score_values(results: Mapping[str, Any]) -> dict[str, float]:
    """The numbers in what `evaluate` returns, under the names that `Scores.values` has."""
    values: dict[str, float] = {}
    for task, scores in results["results"].items():
        for key, value in scores.items():
            if isinstance(value, int | float):
                values[f"{task}/{key.removesuffix(',none')}"] = float(value)
        values[f"{task}/rows"] = results["n-samples"][task]["effective"]
    return values


class Trackers:
    """The trackers of a run, a suite or a sweep. They are made at once, so that a wrong option costs no run."""

    def __init__(self, chosen: Mapping[str, Mapping[str, object]], registry: Registry) -> None:
        self._chosen, self._registry = chosen, registry
        self._open = self._make_all()
        self._series: str | None = None

    def _make_all(self) -> dict[str, Tracker]:
        trackers = {}
        for name, options in self._chosen.items():
            known = self._registry.trackers
            if name not in known:
                raise UsageError(f"--tracker: {unknown_name('tracker', name, known)}")
            if problem := option_problem(known[name], options):
                raise UsageError(f"The tracker {name}: {problem}")
            trackers[name] = known[name](**options)
        return trackers

    def log(self, record: RunRecord, series: str | None = None) -> None:
        if not self._chosen:
            return
        if self._series not in (None, series):
            self.close()
        self._open, self._series = self._open or self._make_all(), series
        results = to_layout(record)
        step = record.config.get("step")
        scores = Scores(
            values=score_values(results),
            step=step if isinstance(step, int) else None,
            results=results,
            series=series,
        )
        for name, tracker in self._open.items():
            with _only_warning(name):
                tracker.log(scores)

    def close(self) -> None:
        for name, tracker in self._open.items():
            with _only_warning(name):
                tracker.close()
        self._open = {}


@contextmanager
def _only_warning(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("The tracker %s failed, and may lack scores: %s", name, describe(error))
        log.debug("Its traceback:", exc_info=error)
