"""What a host calls for an exported task. Exported folders name this module and its functions, so they stay.

A row's result is only its output. The metrics are computed at the end, by the code that `score` uses.
"""

from __future__ import annotations

import json
import math
import tempfile
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from vl_tasks._base import in_use
from vl_tasks._base.errors import UsageError
from vl_tasks._data.sources import DataFolders
from vl_tasks._engine.processes import Processes
from vl_tasks._registry import Registry
from vl_tasks._run import settings
from vl_tasks._run.judging import Judges
from vl_tasks._run.matching import parser_name as parser_name
from vl_tasks._run.predictions import join_predictions
from vl_tasks._run.scoring import score_task
from vl_tasks._spec.task import Task
from vl_tasks._types.json import Json
from vl_tasks._types.media import Media
from vl_tasks._types.reasoning import before_any
from vl_tasks._types.requests import Settings

if TYPE_CHECKING:
    from PIL.Image import Image

FORMAT_VERSION = 1
MANIFEST = "vl_harness_export"
"""The column with the path of the task's manifest."""

Row = Mapping[str, Any]
"""A row of an exported table, as the host hands it back."""


class TaskChoice(TypedDict):
    """The arguments with which the exported tasks were chosen."""

    names: list[str]
    include_path: list[str]
    task_args: Mapping[str, Json]
    gen_kwargs: Mapping[str, Json]
    trust_remote_code: bool


class Manifest(TypedDict):
    """The JSON file beside an exported task, from which the task is found again."""

    format_version: int
    choice: TaskChoice
    cache_dir: str
    data_dir: str | None
    may_fetch: bool
    task: str
    host: str
    metrics: list[str]
    prompt: str | None
    parser: str
    score_settings: Settings


@lru_cache(maxsize=256)
def opened(path: str) -> tuple[Manifest, Task]:
    """The manifest at this path, and its task."""
    manifest: Manifest = json.loads(Path(path).read_bytes())
    if manifest["format_version"] > FORMAT_VERSION:
        raise UsageError(f"{path} was written by a later release of vl-harness. Upgrade, or export again.")
    _, chosen = settings.choose_tasks(Registry(), **manifest["choice"])
    tasks = {task.name: task for task in chosen}
    if manifest["task"] not in tasks:
        raise UsageError(f"{path}: the task {manifest['task']} no longer exists. Export again.")
    return manifest, tasks[manifest["task"]]


def media_of(doc: Row) -> Media | None:
    """The row's image file, if it has one."""
    if (file := json.loads(doc["picture"])) is None:
        return None
    _mark_cache_as_in_use(doc[MANIFEST])
    span = (file["span"][0], file["span"][1]) if file["span"] else None
    return Media(file["name"], Path(file["path"]), f"{doc[MANIFEST]}: id {doc['id']}", span)


@lru_cache(maxsize=256)
def _mark_cache_as_in_use(manifest_path: str) -> None:
    """An export's images may lie in the cache, where `cache prune` has to leave them while the host runs."""
    in_use.mark_files(Path(json.loads(Path(manifest_path).read_bytes())["cache_dir"]))


def images(doc: Row) -> list[Image]:
    """The row's images, decoded."""
    media = media_of(doc)
    return [media.load()] if media else []


def process_results(doc: Row, results: Sequence[Any]) -> dict[str, dict[str, Json]]:
    """For each metric, the item that `aggregate` needs of this row. `results` are the host's model's answers."""
    manifest, task = opened(doc[MANIFEST])
    output: Json
    if doc["choices"]:
        exporter = task.registry.exporters.get(manifest["host"])
        if exporter is None:
            raise UsageError(f"{doc[MANIFEST]}: no installed plugin exports to {manifest['host']}.")
        output = [exporter.read_score(result) for result in results]
    else:
        output = before_any(task.spec.generation.until or (), results[0])
    record = {"id": doc["id"], "inputs": json.loads(doc["inputs"]), "output": output}
    record["column_hashes"] = doc.get("column_hashes", "{}")  # older exports have none
    return {name: {MANIFEST: doc[MANIFEST], "metric": name, **record} for name in manifest["metrics"]}


def aggregate(items: Sequence[Row]) -> float:
    """A metric's value over its items of all rows, or NaN if it is undefined."""
    path, name = items[0][MANIFEST], items[0]["metric"]
    manifest, _ = opened(path)
    lines = []
    for item in items:
        # With the key `prompt`, a kind reads the output as one that a model has just generated, as in a run.
        hashes = json.loads(item.get("column_hashes", "{}"))
        details = {"parser": manifest["parser"], "column_hashes": hashes, "prompt": None}
        saved = {key: item[key] for key in ("id", "inputs", "output")}
        lines.append(json.dumps({**saved, "details": details, "partial": True}) + "\n")
    value = _scores(path, "".join(lines))[name]
    return math.nan if value is None else value


@lru_cache(maxsize=1)
def _scores(path: str, lines: str) -> dict[str, float | None]:
    """All metrics of these saved outputs. The host asks for one metric at a time, so the last result is kept."""
    manifest, task = opened(path)
    data_dir = Path(manifest["data_dir"]) if manifest["data_dir"] else None
    data_folders = DataFolders(Path(manifest["cache_dir"]), data_dir, manifest["may_fetch"])
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, f"{task.name}.jsonl")
        file.write_text(lines, encoding="utf-8")
        data, answers = join_predictions(task, file, data_folders, None, skip_missing=False)
    judges = Judges(data_folders=data_folders, processes=Processes(None, alone=True), seed=0)
    judges.judge(task, data, answers, None)
    return {name: each.value for name, each in score_task(task, data, answers, 0).estimates.items()}
