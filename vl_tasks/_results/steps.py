"""Which runs are checkpoints of one training."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from vl_tasks._results.runs import Run


def step_of(run: Run) -> int | None:
    """The training step of its model, if the run was told."""
    step = run.record.config.get("step")
    return step if isinstance(step, int) else None


def series_of(runs: Sequence[Run]) -> dict[Run, str]:
    """The name of each run's training, for those that have a step: the model's name without that step.

    Where that would give one training a step twice, the folder above each run tells the trainings apart.
    Within one folder the numbers after the step do, as in `checkpoint-500_seed2`.
    """
    steps = {run: step for run in runs if (step := step_of(run)) is not None}
    names = {run: _without_step(run.record.model.name, step) for run, step in steps.items()}
    models: dict[tuple[str, int, Path], set[str]] = defaultdict(set)
    for run, step in steps.items():
        models[names[run], step, run.folder.parent].add(run.record.model.name)
    mixed = {name for (name, _, _), own in models.items() if len(own) > 1}
    for run, step in steps.items():
        if names[run] in mixed:
            names[run] = _without_step(run.record.model.name, step, keep_later_numbers=True)
    sizes = Counter(names.values())
    for run, name in names.items():
        if sizes[name] == 1:  # as in `model-500`, where no word says that the number is the step
            names[run] = re.sub(rf"(.*)(?<!\d)0*{step_of(run)}(?!\d)", r"\1*", name, count=1)
    points = Counter((name, step_of(run)) for run, name in names.items())
    shared = {name for (name, _), count in points.items() if count > 1}
    return {run: f"{name} ({run.folder.parent})" if name in shared else name for run, name in names.items()}


def _without_step(name: str, step: int, keep_later_numbers: bool = False) -> str:
    """Also without an epoch, or a number after the step such as a loss, since those change with the step."""
    after_a_word = rf"(?i)(?:steps?|iter|iteration|checkpoint|ckpt|epoch)[-_=]?(0*{step})(?!\d)"
    # A number elsewhere may equal one checkpoint's step by chance, as in `vit-b-32`.
    found = list(re.finditer(after_a_word, name))
    if not found:
        return name
    before, after = name[: found[-1].start(1)], name[found[-1].end(1) :]
    part, slash, rest = after.partition("/")
    before = re.sub(r"(?i)(epoch[-_=]?)\d+(?=[^/]*$)", r"\1*", before)
    if not keep_later_numbers:
        part = re.sub(r"\d+(\.\d+)?", "*", part)
    return before + "*" + part + slash + rest
