"""The commands for people who write tasks and plugins: `new`, `schema` and `validate`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from vl_tasks._base.errors import UsageError, by_count, count_of, escaped, first_few
from vl_tasks._base.files import write_atomically
from vl_tasks._base.progress import log
from vl_tasks._base.templates import template
from vl_tasks._cli.plugin_skeleton import plugin_files
from vl_tasks._cli.task_skeleton import task_files
from vl_tasks._data.loading import TaskData, load_samples
from vl_tasks._data.sources import DataFolders, NotDownloaded
from vl_tasks._interfaces.model import Model
from vl_tasks._interfaces.rows import Answer
from vl_tasks._registry import Registry
from vl_tasks._run import settings
from vl_tasks._run.conversations import Conversations
from vl_tasks._run.lines import inputs_of, target_of
from vl_tasks._run.matching import GenericModel, prompt_source, refusal, setup_for
from vl_tasks._run.models import choose_model
from vl_tasks._run.other_rows import load_examples
from vl_tasks._run.training import load_training_rows
from vl_tasks._run.validating import check_data, target_needs_media
from vl_tasks._spec.json_schema import task_file_schema
from vl_tasks._spec.task import Task, build_tasks
from vl_tasks._types.requests import Turn
from vl_tasks._types.sample import all_media

_ROWS_SHOWN = 2
_WIDTH = 300


def new(what: str, name: str, kind: str | None = None, output_path: str | None = None) -> None:
    """`vl-harness new`: writes a task or a plugin to start from."""
    if not re.fullmatch("[a-z][a-z0-9_]*", name):
        raise UsageError(f"'{name}' will not do as a name: use lower-case letters, digits and underscores.")
    folder, registry = Path(output_path or name).expanduser(), Registry()
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UsageError(f"{folder} exists already. Choose another name or --output_path.")
    if name in (registry.models if what == "plugin" else settings.open_catalog(registry, None).entries):
        raise UsageError(f"There is already a {what} named '{name}'.")
    if what == "plugin" and kind:
        raise UsageError("--kind is for `new task`.")
    files = plugin_files(name, registry) if what == "plugin" else task_files(name, kind, registry)
    for path, content in files.items():
        write_atomically(folder / path, content)
    if what == "plugin":
        steps = [
            f"pip install --editable {folder.absolute()}",
            f"vl-harness --tasks {name}_colours --model {name}",
        ]
    else:
        file = f"{folder / name}.yaml"
        steps = [f"vl-harness validate {file}", f"vl-harness --tasks {file} --model random"]
    print(escaped("\n  ".join([f"Wrote {folder}. Try:\n", *steps])))


def schema() -> None:
    """`vl-harness schema`: prints the JSON Schema of task files."""
    print(json.dumps(task_file_schema(Registry())))


def validate(
    tasks: str,
    model: str | None = None,
    model_args: str | None = None,
    task_args: str | None = None,
    limit: str | None = None,
    include_path: str | None = None,
    data_dir: str | None = None,
    cache_dir: str | None = None,
    trust_remote_code: bool = False,
) -> None:
    """`vl-harness validate`: checks tasks, and shows their first rows.

    Reports on every task, not only up to the first faulty one. It fetches only if given a `limit`.
    """
    count = settings.as_count(limit, "--limit") if limit else None
    registry, data_folders = (
        Registry(),
        settings.open_data_folders(cache_dir, data_dir, may_fetch=count is not None),
    )
    catalog = settings.open_catalog(registry, include_path)
    entries = catalog.select(settings.as_names(tasks)).tasks
    catalog.warn_of_broken_files()
    offered = {"cache_dir": data_folders.cache_dir, "trust_remote_code": trust_remote_code}
    arguments = settings.as_arguments(model_args, "--model_args")
    asked = choose_model(model or GenericModel(), arguments, registry, offered).model
    overrides, faulty = settings.as_arguments(task_args, "--task_args"), 0
    for name, entry in entries.items():
        try:
            [task] = build_tasks([entry], registry, overrides, trust_remote_code=trust_remote_code)
            unsuited = model and refusal(task, asked, model)
            print(escaped(f"{name}: " + "\n".join(_check_rows(task, data_folders, asked, count))))
            if unsuited:
                log.warning("%s: %s", name, unsuited)
        except UsageError as error:
            log.error("%s", error)
            faulty += 1
    if faulty:
        raise UsageError(f"{faulty} of {count_of(len(entries), 'task')} failed the check.")


def _check_rows(task: Task, data_folders: DataFolders, model: Model, count: int | None) -> Iterator[str]:
    sources = [*task.spec.prompt.values(), prompt_source(task, model) or ""]
    variables = {name for source in sources for name in template(source).variables}
    try:
        data = load_samples(
            task, data_folders, enough=count, variables=variables, with_targets=not task.spec.predict_only
        )
        data.examples = load_examples(task, data_folders, variables)
        if task.kind.needs_training_rows:
            data.training = load_training_rows(task, data_folders, count)
    except NotDownloaded:
        if count:
            raise
        yield "valid; its rows are not at hand and were not checked (--limit N fetches some)"
        return
    data.limit_to(count)
    first, rows = data.samples[: count or _ROWS_SHOWN], len(data.samples)
    is_start = data.is_partial and (count or data.table.is_streamed)
    verdict = f"valid in its first {by_count(rows, 'row', f'{rows} rows')}" if is_start else "valid"
    unfetched = check_data(task, data, model, count)
    at_hand = len(data.samples)
    summary = f"{verdict}; {count_of(rows, 'row')}"
    if unfetched or all_media(data.samples):
        summary += f", {at_hand} with {by_count(at_hand, 'its', 'their')} images at hand"
    yield summary
    if unfetched:
        yield f"  not at hand, and not checked: {first_few([media.name for media in unfetched], 3)}"
    has_media = bool(data.samples) and all(media.path for media in all_media(data.samples[: len(first)]))
    data.keep(data.samples[: len(first)] or first)
    yield from _shown_rows(task, data, model, has_media)


def _shown_rows(task: Task, data: TaskData, model: Model, has_media: bool) -> Iterator[str]:
    # An example is told from a scored row by its files, so examples are shown only if all those are at hand.
    examples = data.examples.samples if data.examples and has_media else ()
    examples = examples if all(media.path for media in all_media(examples)) else ()
    conversations = Conversations(task, setup_for(task, model, 0, (), "cpu"), examples)
    for sample in data.samples:
        shown = inputs_of(task, sample)
        if prompt_source(task, model) is not None:
            request = next(conversations.infer([sample]))[0]
            if request.messages:
                shown |= {
                    f"turn {number}, {turn.role}": _spelt(turn)
                    for number, turn in enumerate(request.messages, 1)
                }
            else:
                shown["prompt"] = request.prompt
        if not task.spec.predict_only and (has_media or not target_needs_media(task)):
            size = (
                {"image_size": list(sample[task.kind.image_column].size)}
                if task.kind.needs_image_size
                else {}
            )
            shown["target"] = target_of(task, sample, Answer(None, size))
        yield f"  id {sample.id}"
        for name, value in shown.items():
            text = json.dumps(value, ensure_ascii=False, default=str)
            yield f"    {name}: {text if len(text) <= _WIDTH else text[:_WIDTH] + '...'}"


def _spelt(turn: Turn) -> str:
    return "".join(part if isinstance(part, str) else f"<{part.name}>" for part in turn.parts)
