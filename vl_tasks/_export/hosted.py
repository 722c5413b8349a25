"""What a host calls for an exported task. Exported folders name this module and its functions, so they stay.

A row's result is only its output. The metrics are computed at the end, by the code that `score` uses.
"""

from __future__ import annotations

import json
import math
import re
import tempfile
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vl_tasks._base.errors import HarnessError, UsageError, excerpt
from vl_tasks._data.sources import DataFolders
from vl_tasks._engine.processes import Processes
from vl_tasks._interfaces.model import Model
from vl_tasks._registry import Registry
from vl_tasks._run import settings
from vl_tasks._run.judging import Judges
from vl_tasks._run.predictions import join_predictions
from vl_tasks._run.scoring import score_task
from vl_tasks._spec.task import Task
from vl_tasks._types.media import Media
from vl_tasks._types.reasoning import before_any

if TYPE_CHECKING:
    from PIL.Image import Image

FORMAT_VERSION = 1
MANIFEST = "vl_harness_export"
"""The column with the path of the task's manifest."""

Doc = Mapping[str, Any]


def parser_name(task: Task, model: Model) -> str:
    return task.spec.parser.name if task.spec.parser else model.dialect


@lru_cache(maxsize=256)
def opened(path: str) -> tuple[dict[str, Any], Task]:
    manifest = json.loads(Path(path).read_bytes())
    if manifest["format_version"] > FORMAT_VERSION:
        raise UsageError(f"{path} was written by a later release of vl-harness. Upgrade, or export again.")
    tasks = {task.name: task for task in settings.choose_tasks(Registry(), **manifest["choice"])[1]}
    if manifest["task"] not in tasks:
        raise UsageError(f"{path}: the task {manifest['task']} no longer exists. Export again.")
    return manifest, tasks[manifest["task"]]


def media_of(doc: Doc) -> Media | None:
    if (file := json.loads(doc["picture"])) is None:
        return None
    span = (file["span"][0], file["span"][1]) if file["span"] else None
    return Media(file["name"], Path(file["path"]), f"{doc[MANIFEST]}: id {doc['id']}", span)


def images(doc: Doc) -> list[Image]:
    return [media.load()] if (media := media_of(doc)) else []


def process_results(doc: Doc, results: Sequence[Any]) -> dict[str, Any]:
    manifest, task = opened(doc[MANIFEST])
    if doc["choices"]:
        sign = -1 if manifest["host"] == "lmms-eval" else 1  # its models return a loss
        output: Any = [sign * _first_number(result) for result in results]
    else:
        output = before_any(task.spec.generation.until or (), results[0])
    record = {"id": doc["id"], "inputs": json.loads(doc["inputs"]), "output": output}
    record["column_hashes"] = doc.get("column_hashes", "{}")  # older exports have none
    return {name: {MANIFEST: doc[MANIFEST], "metric": name, **record} for name in manifest["metrics"]}


def _first_number(result: Any) -> float:
    """Of a pair of a number and a flag, which lmms-eval 0.7.3 has turned into its printed form."""
    if not isinstance(result, str):
        return float(result[0])
    if not (match := re.match(r"[(\[](?:[\w.]+\()?(-?[0-9.]+(?:e[-+]?[0-9]+)?)[,)]", result)):
        raise HarnessError(f"The host's model gave {excerpt(result)} for a likelihood.")
    return float(match[1])


def aggregate(items: Sequence[Doc]) -> float:
    path, name = items[0][MANIFEST], items[0]["metric"]
    parser = opened(path)[0]["parser"]
    records = (
        {
            **{key: item[key] for key in ("id", "inputs", "output")},
            "details": {"parser": parser, "column_hashes": json.loads(item.get("column_hashes", "{}"))},
            "partial": True,
        }
        for item in items
    )
    value = _scores(path, "".join(json.dumps(record) + "\n" for record in records))[name]
    return math.nan if value is None else value


@lru_cache(maxsize=1)
def _scores(path: str, lines: str) -> dict[str, float | None]:
    manifest, task = opened(path)
    data_dir = Path(manifest["data_dir"]) if manifest["data_dir"] else None
    data_folders = DataFolders(Path(manifest["cache_dir"]), data_dir, manifest["may_fetch"])
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, f"{task.name}.jsonl")
        file.write_text(lines, encoding="utf-8")
        data, answers = join_predictions(task, file, data_folders, None, skip_missing=False)
    Judges(data_folders=data_folders, processes=Processes(None, alone=True), seed=0).judge(
        task, data, answers, None
    )
    return {name: each.value for name, each in score_task(task, data, answers, 0).estimates.items()}
