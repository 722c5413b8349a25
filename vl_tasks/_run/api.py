"""`evaluate` and `score`: they return what the commands `run` and `score` write to files."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from vl_tasks._results.layout import to_layout
from vl_tasks._run import rescoring
from vl_tasks._run.config import RunConfig
from vl_tasks._run.running import FinishedRun, needs_launch, run
from vl_tasks._run.settings import Arguments, Names, PathLike
from vl_tasks._run.tracking import TrackerChoice


def evaluate(
    model: object,
    tasks: Names,
    *,
    model_args: Arguments = None,
    gen_kwargs: Arguments = None,
    task_args: Arguments = None,
    system_instruction: str | None = None,
    num_fewshot: int | str | None = None,
    grader: object = None,
    grader_args: Arguments = None,
    batch_size: int | str = "auto",
    device: str | None = None,
    num_processes: int | str = 1,
    limit: float | str | None = None,
    sample: int | str | None = None,
    precision: float | str | None = None,
    seed: int | str = 0,
    output_path: PathLike | None = None,
    include_path: Names | None = None,
    data_dir: PathLike | None = None,
    cache_dir: PathLike | None = None,
    no_cache: bool = False,
    skip_missing: bool = False,
    skip_unreadable: bool = False,
    count_failures: bool = False,
    blind: bool = False,
    predict_only: bool = False,
    save_embeddings: bool = False,
    trust_remote_code: bool = False,
    plugins: Iterable[object] = (),
    step: int | str | None = None,
    tracker: TrackerChoice = None,
    wandb_args: Arguments = None,
) -> dict[str, Any]:
    """Runs a model on tasks. The arguments are the flags of `vl-harness run`.

    `model` is `"PLUGIN:NAME"`, a `Model`, or a transformers model with `model_args={"processor": ...}`.
    An object runs in the calling process alone. `grader` takes the same forms. `plugins` are hook implementations
    that are not installed.

    Returns what `results.json` holds, and each task's sample lines under `"samples"`. Nothing is written
    without an `output_path`. Under `accelerate launch`, all processes but the first get an empty dict.
    """
    config = RunConfig.of(
        model,
        tasks,
        model_args=model_args,
        gen_kwargs=gen_kwargs,
        task_args=task_args,
        system_instruction=system_instruction,
        num_fewshot=num_fewshot,
        grader=grader,
        grader_args=grader_args,
        batch_size=batch_size,
        device=device,
        num_processes=num_processes,
        limit=limit,
        sample=sample,
        precision=precision,
        seed=seed,
        output_path=output_path,
        include_path=include_path,
        data_dir=data_dir,
        cache_dir=cache_dir,
        no_cache=no_cache,
        skip_missing=skip_missing,
        skip_unreadable=skip_unreadable,
        count_failures=count_failures,
        blind=blind,
        predict_only=predict_only,
        save_embeddings=save_embeddings,
        trust_remote_code=trust_remote_code,
        plugins=plugins,
        step=step,
        tracker=tracker,
        wandb_args=wandb_args,
    )
    if config.output_path or not needs_launch(config):
        return with_samples(run(config))
    with tempfile.TemporaryDirectory() as scratch:  # the processes hand their results over in files
        return with_samples(run(replace(config, output_path=Path(scratch))))


def with_samples(finished: FinishedRun | None) -> dict[str, Any]:
    """What `results.json` holds, and the lines of each task."""
    if finished is None:
        return {}
    samples = {task: list(lines) for task, lines in finished.samples().items()}
    return {**to_layout(finished.record), "samples": samples}


def score(
    tasks: Names,
    predictions: PathLike,
    *,
    parser: str | None = None,
    grader: object = None,
    grader_args: Arguments = None,
    task_args: Arguments = None,
    limit: float | str | None = None,
    sample: int | str | None = None,
    seed: int | str = 0,
    output_path: PathLike | None = None,
    include_path: Names | None = None,
    data_dir: PathLike | None = None,
    cache_dir: PathLike | None = None,
    skip_missing: bool = False,
    trust_remote_code: bool = False,
    plugins: Iterable[object] = (),
) -> dict[str, Any]:
    """Scores saved outputs, with no model. The arguments are the flags of `vl-harness score`.

    `predictions` is one task's file, or the output folder of a run. Returns what `evaluate` returns.
    """
    finished = rescoring.score(
        tasks,
        predictions,
        parser=parser,
        grader=grader,
        grader_args=grader_args,
        task_args=task_args,
        limit=limit,
        sample=sample,
        seed=seed,
        output_path=output_path,
        include_path=include_path,
        data_dir=data_dir,
        cache_dir=cache_dir,
        skip_missing=skip_missing,
        trust_remote_code=trust_remote_code,
        plugins=plugins,
    )
    return with_samples(finished)
