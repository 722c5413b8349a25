"""`export`: a folder of tasks for another harness to run. A plugin's `Exporter` writes that harness's own files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vl_tasks._base.errors import UsageError, unknown_name
from vl_tasks._base.files import json_bytes, write_atomically
from vl_tasks._base.progress import log
from vl_tasks._data.sources import DataFolders
from vl_tasks._export import hosted
from vl_tasks._export.rows import AskedRow, NotExportable, asked_rows, check_task, records_of
from vl_tasks._interfaces.exporter import ExportedGroup, ExportedTask, Exporter
from vl_tasks._interfaces.model import Model
from vl_tasks._registry import Registry
from vl_tasks._run import settings
from vl_tasks._run.matching import GenericModel, parser_name, prompt_source, setup_for
from vl_tasks._run.measuring import usable_metrics
from vl_tasks._run.models import choose_model
from vl_tasks._run.preparing import Preparation
from vl_tasks._spec.catalog import Selection
from vl_tasks._spec.task import Task
from vl_tasks._types.json import Json

# On a clash of names, a host may silently run its own task.
_PREFIX = "vl_"


def export(
    tasks: str,
    to: str,
    output_path: str | None = None,
    model: str | None = None,
    model_args: str | None = None,
    gen_kwargs: str | None = None,
    task_args: str | None = None,
    limit: str | None = None,
    skip_missing: bool = False,
    include_path: str | None = None,
    data_dir: str | None = None,
    cache_dir: str | None = None,
    trust_remote_code: bool = False,
) -> None:
    """The command `export`. Every task is checked before the first file is written."""
    registry = Registry()
    if to not in registry.exporters:
        raise UsageError(f"--to: {unknown_name('harness', to, registry.exporters)}")
    data_folders = settings.open_data_folders(cache_dir, data_dir, may_fetch=not skip_missing)
    choice: hosted.TaskChoice = {
        "names": [_anchored(name) for name in settings.as_names(tasks)],
        "include_path": [str(Path(each).expanduser().absolute()) for each in settings.as_names(include_path)],
        "task_args": _with_anchored_prompts(settings.as_arguments(task_args, "--task_args")),
        "gen_kwargs": settings.as_arguments(gen_kwargs, "--gen_kwargs"),
        "trust_remote_code": trust_remote_code,
    }
    selection, chosen_tasks = settings.choose_tasks(registry, **choice)
    offered = {"cache_dir": data_folders.cache_dir, "trust_remote_code": trust_remote_code}
    arguments = settings.as_arguments(model_args, "--model_args")
    chosen = choose_model(model or GenericModel(), arguments, registry, offered).model
    folder = _export_folder(output_path or f"{to}-tasks")
    left_out: dict[str, str] = {}

    def leave_out(task: Task, reason: NotExportable) -> None:
        if task.name in selection.required:
            raise UsageError(f"{task.name} cannot be exported to {to}: {reason}") from None
        log.info("%s is left out: %s", task.name, reason)
        left_out[task.name] = str(reason)

    for task in chosen_tasks:
        try:
            check_task(task, chosen, model or "a generic model")
        except NotExportable as reason:
            leave_out(task, reason)
    preparation = Preparation(
        model=chosen, data_folders=data_folders, limit=settings.as_limit(limit), skip_missing=skip_missing
    )
    loaded = preparation.load(chosen_tasks, left_out)
    ready = []
    for task in chosen_tasks:
        if (data := loaded.get(task.name)) is None:
            continue
        try:
            rows = asked_rows(task, data.samples, setup_for(task, chosen, 0, (), "cpu"))
        except NotExportable as reason:
            leave_out(task, reason)
        else:
            ready.append(_ReadyTask(task, rows, _higher_is_better(task), data.is_partial))
    if not ready:
        name, why = next(iter(left_out.items()))
        raise UsageError(f"No task can be exported. {name}: {why}")
    _Writer(folder, to, registry.exporters[to], chosen, choice, data_folders).write(ready, selection)


def _anchored(name: str) -> str:
    return str(Path(name).expanduser().absolute()) if name.endswith((".yaml", ".yml")) else name


def _with_anchored_prompts(task_args: Mapping[str, Json]) -> Mapping[str, Json]:
    """The host reads the task again, perhaps from another folder."""
    name = task_args.get("prompt_set")
    if isinstance(name, str) and Path(name).suffix and Path(name).is_file():
        return {**task_args, "prompt_set": str(Path(name).absolute())}
    return task_args


def _export_folder(path: str) -> Path:
    folder = Path(path).expanduser().absolute()
    is_an_export = folder.is_dir() and all(file.name.startswith(_PREFIX) for file in folder.iterdir())
    if folder.exists() and not is_an_export:
        raise UsageError(f"--output_path: {folder} holds other things than an export. Choose another folder.")
    return folder


def _higher_is_better(task: Task) -> dict[str, bool]:
    metrics = usable_metrics(task, has_match_probability=False)
    return {each.name: each.metric.higher_is_better for each in metrics}


@dataclass(frozen=True)
class _ReadyTask:
    task: Task
    rows: Sequence[AskedRow]
    metrics: Mapping[str, bool]
    is_partial: bool


@dataclass(frozen=True)
class _Writer:
    folder: Path
    host: str
    exporter: Exporter
    model: Model
    choice: hosted.TaskChoice
    data_folders: DataFolders

    def write(self, ready: Sequence[_ReadyTask], selection: Selection) -> None:
        exported = [self._write_task(each) for each in ready]
        groups = _groups_of(selection, {each.task.name: list(each.metrics) for each in ready})
        for group in groups:
            self.exporter.write_group(group, self.folder)
        self.exporter.log_usage(exported, self.folder)
        print(*(task.name for task in exported), *(group.name for group in groups), sep="\n")

    def _write_task(self, ready: _ReadyTask) -> ExportedTask:
        import pyarrow.parquet

        task, name, request = ready.task, _PREFIX + ready.task.name, ready.rows[0].requests[0]
        manifest_path, table_path = self.folder / f"{name}.json", self.folder / f"{name}.parquet"
        write_atomically(manifest_path, json_bytes(self._manifest(ready), indent=2))
        uses_images = self.model.uses_images and task.kind.uses_images
        records = records_of(task, ready.rows, self.exporter.image_marker, uses_images)
        # Parquet, since a host guesses the types of JSON and would read some prompts as dates.
        table = pyarrow.Table.from_pylist([{hosted.MANIFEST: str(manifest_path), **each} for each in records])
        pyarrow.parquet.write_table(table, table_path)
        exported = ExportedTask(
            name=name,
            version=task.spec.version,
            is_partial=ready.is_partial,
            rows=table_path,
            protocol=request.protocol,
            uses_images=uses_images,
            has_prompt=bool(request.prompt),
            settings=request.settings,
            until=task.spec.generation.until or (),
            metrics=ready.metrics,
            functions=hosted.__name__,
        )
        self.exporter.write_task(exported, self.folder)
        return exported

    def _manifest(self, ready: _ReadyTask) -> hosted.Manifest:
        request, data_dir = ready.rows[0].requests[0], self.data_folders.data_dir
        return {
            "format_version": hosted.FORMAT_VERSION,
            "choice": self.choice,
            "cache_dir": str(self.data_folders.cache_dir),
            "data_dir": str(data_dir) if data_dir else None,
            "may_fetch": self.data_folders.may_fetch,
            "task": ready.task.name,
            "host": self.host,
            "metrics": list(ready.metrics),
            "prompt": prompt_source(ready.task, self.model),
            "parser": parser_name(ready.task, self.model),
            "score_settings": dict(request.settings) if request.protocol == "score" else {},
        }


def _groups_of(selection: Selection, metrics_of_tasks: Mapping[str, list[str]]) -> list[ExportedGroup]:
    """The groups that have an exported member. A group comes after the groups that it holds."""
    metrics, groups = dict(metrics_of_tasks), []
    for name, group in selection.groups.items():
        members = [member for member in group.members if member in metrics]
        if not members:
            continue
        metrics[name] = []
        # A mean over fewer members than the group has would pass for the group's score.
        if group.spec.aggregate != "none" and len(members) == len(group.members):
            shared = set.intersection(*(set(metrics[member]) for member in members))
            metrics[name] = [metric for metric in metrics[members[0]] if metric in shared]
        groups.append(
            ExportedGroup(
                name=_PREFIX + name,
                members=[_PREFIX + member for member in members],
                averaged_metrics=metrics[name],
                is_weighted=group.spec.aggregate == "weighted_mean",
            )
        )
    return groups
