"""`vl-harness translate`: writes a task's file of translations, through the engine and its cache."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from vl_tasks._base.errors import UsageError, by_count, count_of
from vl_tasks._base.files import json_bytes, write_atomically
from vl_tasks._base.progress import log
from vl_tasks._data.loading import load_samples
from vl_tasks._engine.engine import Engine
from vl_tasks._engine.processes import Processes
from vl_tasks._engine.resources import releasing_models
from vl_tasks._registry import Registry
from vl_tasks._run import settings
from vl_tasks._run.models import choose_model, open_store
from vl_tasks._run.translations import LANGUAGE
from vl_tasks._spec.task import Task
from vl_tasks._types.json import Json
from vl_tasks._types.requests import Job, Request
from vl_tasks._types.sample import Sample


@releasing_models()
def translate(
    tasks: str,
    model: str,
    languages: str,
    output_path: str | None = None,
    model_args: str | None = None,
    batch_size: str = "auto",
    device: str | None = None,
    limit: str | None = None,
    include_path: str | None = None,
    data_dir: str | None = None,
    cache_dir: str | None = None,
    trust_remote_code: bool = False,
) -> None:
    """Translates the tasks' texts into each language, and writes them to one file."""
    path, codes = Path(output_path or "translations.jsonl"), list(dict.fromkeys(settings.as_names(languages)))
    if path.exists() or path.suffix != ".jsonl":
        raise UsageError(f"--output_path: name a .jsonl file that does not exist yet, not {path}.")
    if not (codes and all(map(LANGUAGE.fullmatch, codes))):
        raise UsageError(f"--languages: expected codes such as de,fr, not '{languages}'.")
    registry, processes, count = Registry(), Processes(device, alone=True), settings.as_limit(limit)
    data_folders = settings.open_data_folders(cache_dir, data_dir, may_fetch=True)
    offered = {
        "device": processes.device,
        "cache_dir": data_folders.cache_dir,
        "trust_remote_code": trust_remote_code,
    }
    name = model if model.partition(":")[0] in registry.models else f"hf:{model}"
    chosen = choose_model(name, settings.as_arguments(model_args, "--model_args"), registry, offered)
    if "translate" not in chosen.model.protocols:
        raise UsageError(f"--model: {chosen.name} is not a translation model.")

    jobs = {}
    translatable = " and ".join(name for name, kind in registry.kinds.items() if kind.translated_columns)
    for task in settings.choose_tasks(registry, settings.as_names(tasks), include_path)[1]:
        if not task.kind.translated_columns or task.translation:
            raise UsageError(
                f"{task.name} cannot be translated: only {translatable} tasks can, and only once."
            )
        data = load_samples(task, data_folders, enough=settings.rows_needed(count))
        data.limit_to(count)
        for code in codes:
            jobs[f"{task.name} into {code}"] = _job(task, data.samples, code, chosen.name)
    store = open_store(data_folders, chosen, no_cache=False)
    finished = Engine(chosen.model, store, processes, settings.as_batch_size(batch_size)).run(jobs)
    records = [record for _, own, _ in finished for record in own]
    write_atomically(path, b"".join(json_bytes(record) + b"\n" for record in records))
    print(
        f"{count_of(len(records), 'row is', 'rows are')} in {path}. Use them with --task_args translations={path}"
    )


def _job(task: Task, samples: Sequence[Sample], language: str, model: str) -> Job[list[dict[str, Json]]]:
    originals = [
        {name: s[name] for name in task.kind.translated_columns if name in s.values} for s in samples
    ]
    cells = (cell for original in originals for cell in original.values())
    texts = list({text: None for cell in cells for text in ([cell] if isinstance(cell, str) else cell)})
    answers = yield [Request("translate", text=text, settings={"language": language}) for text in texts]
    if cut := sum(answer.truncated for answer in answers):
        log.warning(
            "%s: %s into %s %s cut off.",
            task.name,
            count_of(cut, "translation"),
            language,
            by_count(cut, "was", "were"),
        )
    into = {text: answer.text for text, answer in zip(texts, answers, strict=True)}
    return [
        {"task": task.name, "id": sample.id, "language": language}
        | {
            name: into[cell] if isinstance(cell, str) else [into[each] for each in cell]
            for name, cell in original.items()
        }
        | {"original": sample[task.kind.translated_columns[0]], "translated_by": model}
        for sample, original in zip(samples, originals, strict=True)
    ]
