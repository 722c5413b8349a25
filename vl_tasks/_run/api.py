"""`evaluate` and `score`. The command line is a thin layer over them."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from vl_tasks._base.errors import UsageError, unknown_name
from vl_tasks._base.files import hash_file, hash_value
from vl_tasks._base.secrets import for_the_record
from vl_tasks._engine.processes import Processes
from vl_tasks._registry import Registry
from vl_tasks._results.folder import OutputFolder
from vl_tasks._results.results import Results
from vl_tasks._run import settings
from vl_tasks._run.config import RunConfig
from vl_tasks._run.judging import Judges
from vl_tasks._run.predictions import join_predictions
from vl_tasks._run.running import FinishedRun, needs_launch, run
from vl_tasks._run.scoring import score_task
from vl_tasks._run.settings import Arguments, Names, PathLike


def evaluate(
    model: object,
    tasks: Names,
    *,
    model_args: Arguments = None,
    gen_kwargs: Arguments = None,
    task_args: Arguments = None,
    system_instruction: str | None = None,
    num_fewshot: int | str | None = None,
    batch_size: int | str = "auto",
    device: str | None = None,
    num_processes: int | str = 1,
    limit: float | str | None = None,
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
    trust_remote_code: bool = False,
    plugins: Iterable[object] = (),
) -> dict[str, Any]:
    """Runs a model on tasks. The arguments are the flags of `vl-harness run`.

    `model` is `"PLUGIN:NAME"`, a `Model`, or a transformers model with `model_args={"processor": ...}`.
    An object runs in the calling process alone. `plugins` are hook implementations that are not installed.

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
        batch_size=batch_size,
        device=device,
        num_processes=num_processes,
        limit=limit,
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
        trust_remote_code=trust_remote_code,
        plugins=plugins,
    )
    if config.output_path or not needs_launch(config):
        return _with_samples(run(config))
    with tempfile.TemporaryDirectory() as scratch:  # the processes hand their results over in files
        return _with_samples(run(replace(config, output_path=Path(scratch))))


def _with_samples(finished: FinishedRun | None) -> dict[str, Any]:
    if finished is None:
        return {}
    return finished.document | {"samples": {task: list(lines) for task, lines in finished.samples().items()}}


def score(
    tasks: Names,
    predictions: PathLike,
    *,
    parser: str | None = None,
    task_args: Arguments = None,
    limit: float | str | None = None,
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
    if not isinstance(predictions, str | os.PathLike):
        raise UsageError(
            f"predictions: expected the path of a file or folder, not a {type(predictions).__name__}."
        )
    registry = Registry(plugins)
    if parser and parser not in registry.parsers:
        raise UsageError(f"--parser: {unknown_name('parser', parser, registry.parsers)}")
    task_args = settings.as_arguments(task_args, "--task_args") | ({"parser": parser} if parser else {})
    tasks, path = settings.as_names(tasks), Path(predictions).expanduser()
    limit, seed = settings.as_limit(limit), settings.as_seed(seed)
    data_folders = settings.open_data_folders(cache_dir, data_dir, may_fetch=not skip_missing)
    selection, chosen_tasks = settings.choose_tasks(
        registry, tasks, include_path, task_args, trust_remote_code=trust_remote_code
    )
    if not path.exists():
        raise UsageError(f"--predictions: no such file or folder: {path}.")
    if not path.is_dir() and len(chosen_tasks) > 1:
        raise UsageError(f"--predictions is one file, but --tasks names {len(chosen_tasks)} tasks. Name one.")
    folder = path / "samples" if (path / "samples").is_dir() else path
    files = {task.name: folder / f"{task.name}.jsonl" if path.is_dir() else path for task in chosen_tasks}
    present = {name: file for name, file in files.items() if file.is_file()}
    for name, file in files.items():
        if name not in present and (not present or (name in selection.required and not skip_missing)):
            raise UsageError(
                f"--predictions: no such file: {file}. To score the others, pass --skip_missing."
            )

    config = {"tasks": tasks, "predictions": path, "task_args": task_args, "limit": limit, "seed": seed}
    results = Results(
        {"name": str(path), "fingerprint": hash_value([hash_file(file) for file in present.values()])},
        for_the_record(config | {"data_dir": data_folders.data_dir, "skip_missing": skip_missing}),
        OutputFolder(Path(output_path).expanduser()) if output_path else None,
        selection.groups,
    )
    for task in chosen_tasks:
        if task.name in present:
            data, answers = join_predictions(task, present[task.name], data_folders, limit, skip_missing)
            judges = Judges(data_folders=data_folders, processes=Processes(None, alone=True), seed=seed)
            facts = judges.judge(task, data, answers, None)
            results.add(
                score_task(
                    task,
                    data,
                    answers,
                    seed,
                    predict_only=task.spec.predict_only,
                    with_image_keys=results.is_averaged(task.name),
                ),
                facts=facts,
            )
        else:
            results.leave_out(task.name, f"there is no {files[task.name]}.")
    results.finish()
    return results.document | {"samples": results.samples}
