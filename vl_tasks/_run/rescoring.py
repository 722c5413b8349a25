"""The steps of `vl-harness score`: saved outputs go in, and the record of a run comes out."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from vl_tasks._base.errors import UsageError, unknown_name
from vl_tasks._base.files import hash_file, hash_value
from vl_tasks._base.progress import log
from vl_tasks._base.secrets import for_the_record
from vl_tasks._engine.processes import Processes
from vl_tasks._engine.resources import releasing_models
from vl_tasks._registry import Registry
from vl_tasks._results.folder import OutputFolder
from vl_tasks._results.record import ModelRecord
from vl_tasks._results.results import Results
from vl_tasks._run import settings
from vl_tasks._run.grading import Graders
from vl_tasks._run.judging import Judges
from vl_tasks._run.predictions import join_predictions
from vl_tasks._run.prompt_labels import PromptLabel
from vl_tasks._run.running import FinishedRun
from vl_tasks._run.sampling import NotSampled
from vl_tasks._run.saved_samples import saved_rows
from vl_tasks._run.scoring import score_task
from vl_tasks._run.settings import Arguments, Names, PathLike
from vl_tasks._run.verdicts import Verdicts


@releasing_models()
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
) -> FinishedRun:
    """Scores saved outputs, with no model. The arguments are those of `vl_tasks.score`."""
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
    sample = settings.as_sample(sample)
    settings.at_most_one(limit=limit, sample=sample)
    data_folders = settings.open_data_folders(cache_dir, data_dir, may_fetch=not skip_missing)
    selection, chosen_tasks = settings.choose_tasks(
        registry, tasks, include_path, task_args, trust_remote_code=trust_remote_code
    )
    files = _files_of([task.name for task in chosen_tasks], path)
    present = _present(files, required=() if skip_missing else selection.required)
    processes = Processes(None, alone=True)
    judges = Judges(data_folders=data_folders, processes=processes, seed=seed)
    graders = Graders(
        choice=grader,
        arguments=settings.as_arguments(grader_args, "--grader_args"),
        data_folders=data_folders,
        processes=processes,
        seed=seed,
        trust_remote_code=trust_remote_code,
    )
    graders.check([task for task in chosen_tasks if task.name in present])

    config = {"tasks": tasks, "predictions": path, "task_args": task_args, "limit": limit, "seed": seed}
    config |= {"sample": sample, "grader": grader, "grader_args": for_the_record(graders.arguments)}
    results = Results(
        ModelRecord(str(path), hash_value([hash_file(file) for file in present.values()])),
        for_the_record(config | {"data_dir": data_folders.data_dir, "skip_missing": skip_missing}),
        OutputFolder(Path(output_path).expanduser()) if output_path else None,
        selection.groups,
    )
    for task in chosen_tasks:
        if task.name not in present:
            results.leave_out(task.name, f"there is no {files[task.name]}.")
            continue
        joined = join_predictions(task, present[task.name], data_folders, limit, skip_missing)
        try:
            task, data, answers, finished = saved_rows(task, present[task.name], *joined, sample, seed)
        except NotSampled as error:
            if task.name in selection.required:
                raise UsageError(f"cannot score a sample of {task.name}: {error}") from error
            log.warning("%s is left out: it cannot be sampled: %s", task.name, error)
            results.leave_out(task.name, f"it cannot be sampled: {error}")
            continue
        label = PromptLabel.of_saved(task, answers)
        facts = judges.judge(task, data, answers, None) | (label.facts if label else {})
        verdicts = Verdicts(task, graders.of(task), None) if task.kind.protocol_has_grader else None
        if verdicts:
            verdicts.add(data.samples, answers)
        result = score_task(
            task,
            data,
            answers,
            seed,
            predict_only=task.spec.predict_only,
            with_image_keys=results.is_averaged(task.name),
        )
        result, grading_facts = verdicts.finish(result) if verdicts else (result, {})
        results.add(finished(result), facts=facts | grading_facts)
    if not results.record.scored:
        name, reason = next(iter(results.left_out.items()))
        raise UsageError(f"No task can be scored. {name}: {reason}")
    results.finish()
    return FinishedRun(results.record, lambda: results.samples)


def _files_of(tasks: Sequence[str], predictions: Path) -> dict[str, Path]:
    """Where each task's outputs should be, in one file, a folder of files, or the output folder of a run."""
    if not predictions.exists():
        raise UsageError(f"--predictions: no such file or folder: {predictions}.")
    if predictions.is_dir():
        folder = predictions / "samples" if (predictions / "samples").is_dir() else predictions
        return {task: folder / f"{task}.jsonl" for task in tasks}
    if len(tasks) > 1:
        raise UsageError(f"--predictions is one file, but --tasks names {len(tasks)} tasks. Name one.")
    return dict.fromkeys(tasks, predictions)


def _present(files: Mapping[str, Path], required: Collection[str]) -> dict[str, Path]:
    """The files that exist. Raises `UsageError` if none does, or if that of a required task does not."""
    present = {task: file for task, file in files.items() if file.is_file()}
    for task, file in files.items():
        if task not in present and (not present or task in required):
            raise UsageError(
                f"--predictions: no such file: {file}. To score the others, pass --skip_missing."
            )
    return present
