"""The tracker `wandb`, for Weights & Biases. Its options and the names that it logs are those of lm-eval."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from vl_harness_builtin.trackers import require_extra
from vl_tasks.errors import UsageError, unknown_name
from vl_tasks.tools import hash_value, is_launched
from vl_tasks.tracker import Scores, Tracker

if TYPE_CHECKING:
    from wandb import Run

# The axis of transformers' Trainer. W&B's own step only ever rises, so a value logged at an earlier one is lost.
_TRAINING_STEP = "train/global_step"
_COLUMNS = ["Task", "Metric", "Value", "Low", "High", "Rows", "Partial"]
_TEXT_OPTIONS = ("entity", "project", "id", "name", "notes", "group", "job_type", "dir")


class WeightsAndBiases(Tracker):
    """Logs to the W&B run that this process has open, or else to one that it starts with `wandb.init(**options)`."""

    def __init__(self, step: int | None = None, **options: Any) -> None:
        """`step` is W&B's own, as in lm-eval."""
        require_extra("wandb")
        import wandb

        known = [*inspect.signature(wandb.init).parameters, "step"]
        for name in options:
            if name not in known:
                raise UsageError(f"The tracker wandb: {unknown_name('option', name, known)}")
        if step is not None and not (isinstance(step, int) and step >= 0):
            raise UsageError(f"The tracker wandb: step is a whole number from 0 up, not '{step}'.")
        # On a command line `name=500` is read as a number, and `tags=lora` as one text.
        options |= {name: str(options[name]) for name in _TEXT_OPTIONS if options.get(name) is not None}
        if (tags := options.get("tags")) is not None:
            options["tags"] = list(map(str, tags)) if isinstance(tags, list | tuple) else str(tags).split(",")
        self._step, self._options = step, options
        self._own_run: Run | None = None

    def log(self, scores: Scores) -> None:
        import wandb

        run = wandb.run or self._start(scores)
        row: dict[str, object] = dict(scores.values)
        if scores.step is None:
            row["evaluation/eval_results"] = wandb.Table(columns=_COLUMNS, data=list(_table(scores.results)))
        else:
            for name in scores.values:
                run.define_metric(name, step_metric=_TRAINING_STEP)
            row[_TRAINING_STEP] = scores.step
        run.log(row, step=self._step)

    def _start(self, scores: Scores) -> Run:
        import wandb

        options = dict(self._options)
        if scores.series:  # each is a run of its own
            options["name"] = "/".join(filter(None, [options.get("name"), scores.series]))
            if "id" in options:
                options["id"] += f"-{hash_value(scores.series)[:8]}"
        self._own_run = wandb.init(**options)
        described = {"task_configs": scores.results["configs"], "cli_configs": scores.results["config"]}
        self._own_run.config.update(described, allow_val_change=True)
        return self._own_run

    def close(self) -> None:
        if self._own_run:
            import wandb

            self._own_run.finish()
            if (
                is_launched()
            ):  # such a process ends without exit handlers, one of which waits for W&B to write
                wandb.teardown()


def _table(results: Mapping[str, Any]) -> Iterator[list[object]]:
    for task, intervals in results["intervals"].items():
        rows, is_partial = results["n-samples"][task]["effective"], results["partial"][task]
        for metric, interval in intervals.items():
            value = results["results"][task][f"{metric},none"]
            yield [task, metric, value, *(interval or (None, None)), rows, is_partial]
