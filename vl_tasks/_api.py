"""`evaluate` and `score`. The command line is a thin layer over them."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vl_tasks._engine.launcher import launch
from vl_tasks._engine.world import World, is_launched
from vl_tasks._errors import UsageError, unknown
from vl_tasks._files import hash_file, hash_value
from vl_tasks._progress import log
from vl_tasks._registry import Registry
from vl_tasks._report.folder import OutputFolder
from vl_tasks._report.results import Results
from vl_tasks._run import settings
from vl_tasks._run.evaluation import Evaluation
from vl_tasks._run.judging import Judges
from vl_tasks._run.models import choose_model
from vl_tasks._run.predictions import join_predictions
from vl_tasks._run.preparing import Preparation
from vl_tasks._run.scoring import score_task
from vl_tasks._run.secrets import for_the_record
from vl_tasks._run.settings import Arguments, Names, PathLike
from vl_tasks._spec.blind import with_blind_twins


def evaluate(
    model: object,
    tasks: Names,
    *,
    model_args: Arguments = None,
    gen_kwargs: Arguments = None,
    task_args: Arguments = None,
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
    model_args = settings.as_arguments(model_args, "--model_args")
    gen_kwargs = settings.as_arguments(gen_kwargs, "--gen_kwargs")
    task_args = settings.as_arguments(task_args, "--task_args")
    tasks, plugins = settings.as_names(tasks), list(plugins)
    limit, seed = settings.as_limit(limit), settings.as_seed(seed)
    processes = settings.as_count(num_processes, "--num_processes")
    fixed_batch_size = settings.as_batch_size(batch_size)
    storage = settings.open_storage(cache_dir, data_dir, may_fetch=not skip_missing)
    config: dict[str, Any] = {
        "model": model,
        "model_args": model_args,
        "tasks": tasks,
        "gen_kwargs": gen_kwargs,
        "task_args": task_args,
        "batch_size": fixed_batch_size or "auto",
        "device": device,
        "limit": limit,
        "seed": seed,
        "include_path": settings.as_names(include_path),
        "data_dir": storage.data_dir,
        "no_cache": no_cache,
        "skip_missing": skip_missing,
        "skip_unreadable": skip_unreadable,
        "count_failures": count_failures,
        "blind": blind,
        "predict_only": predict_only,
        "trust_remote_code": trust_remote_code,
    }
    registry = Registry(plugins)
    selection, chosen_tasks = settings.choose_tasks(
        registry, tasks, include_path, task_args, gen_kwargs, trust_remote_code
    )
    chosen_tasks = with_blind_twins(selection, chosen_tasks) if blind else chosen_tasks
    if processes > 1 and not is_launched():
        if plugins or not isinstance(model, str):
            raise UsageError("Objects in memory cannot be sent to other processes. Leave num_processes out.")
        return _evaluate_on_processes(processes, config | {"cache_dir": storage.cache_dir}, output_path)

    world = World(device, alone=not isinstance(model, str))
    offered = {
        "seed": seed,
        "device": world.device,
        "cache_dir": storage.cache_dir,
        "trust_remote_code": trust_remote_code,
    }
    chosen = choose_model(model, model_args, registry, offered)
    recorded = {"model_args": for_the_record(model_args), "device": world.device}
    results = Results(
        {"name": chosen.name, "fingerprint": chosen.fingerprint, "dialect": chosen.model.dialect}
        | chosen.identity,
        for_the_record(config | recorded | {"num_processes": world.size}),
        OutputFolder(Path(output_path).expanduser()) if output_path and world.rank == 0 else None,
        selection.groups,
    )
    Evaluation(
        chosen=chosen,
        preparation=Preparation(
            model=chosen.model,
            storage=storage,
            limit=limit,
            seed=seed,
            skip_missing=skip_missing,
            skip_unreadable=skip_unreadable,
            predict_only=predict_only,
        ),
        storage=storage,
        world=world,
        batch_size=fixed_batch_size,
        seed=seed,
        no_cache=no_cache,
        count_failures=count_failures,
        output_path=output_path,
    ).run(selection, chosen_tasks, results)
    return results.document | {"samples": results.samples} if world.rank == 0 else {}


def _evaluate_on_processes(
    count: int, config: Mapping[str, Any], output_path: PathLike | None
) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(output_path or scratch).expanduser()
        launch(count, {**config, "output_path": folder, "log_level": log.getEffectiveLevel()})
        return OutputFolder(folder).read()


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
        raise UsageError(f"--parser: {unknown('parser', parser, registry.parsers)}")
    task_args = settings.as_arguments(task_args, "--task_args") | ({"parser": parser} if parser else {})
    tasks, path = settings.as_names(tasks), Path(predictions).expanduser()
    limit, seed = settings.as_limit(limit), settings.as_seed(seed)
    storage = settings.open_storage(cache_dir, data_dir, may_fetch=not skip_missing)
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
        for_the_record(config | {"data_dir": storage.data_dir, "skip_missing": skip_missing}),
        OutputFolder(Path(output_path).expanduser()) if output_path else None,
        selection.groups,
    )
    for task in chosen_tasks:
        if task.name in present:
            data, answers = join_predictions(task, present[task.name], storage, limit, skip_missing)
            judges = Judges(storage=storage, world=World(None, alone=True), seed=seed)
            facts = judges.judge(task, data, answers, None)
            results.add(
                score_task(task, data, answers, seed, predict_only=task.spec.predict_only), facts=facts
            )
        else:
            results.leave_out(task.name, f"there is no {files[task.name]}.")
    results.finish()
    return results.document | {"samples": results.samples}
