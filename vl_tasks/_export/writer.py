"""`export`: a folder of tasks for the `--include_path` of lmms-eval or lm-eval."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from vl_tasks._base.errors import UsageError
from vl_tasks._base.files import json_bytes, write_atomically
from vl_tasks._base.progress import log
from vl_tasks._data.loading import TaskData
from vl_tasks._export import hosted
from vl_tasks._interfaces.model import CONVERSATION_FEATURES, Model
from vl_tasks._registry import Registry
from vl_tasks._run import settings
from vl_tasks._run.column_hashes import ColumnHasher
from vl_tasks._run.conversations import features_needed
from vl_tasks._run.lines import inputs_of
from vl_tasks._run.matching import GenericModel, prompt_source, protocol_for, refusal, setup_for
from vl_tasks._run.measuring import usable_metrics
from vl_tasks._run.models import choose_model
from vl_tasks._run.preparing import Preparation
from vl_tasks._spec.catalog import Selection
from vl_tasks._spec.task import Task
from vl_tasks._types.regions import Frame
from vl_tasks._types.requests import Request

# On a clash of names, lmms-eval silently runs its own task.
_PREFIX = "vl_"


class _Function(str):
    """The name of a function of `hosted`."""


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(
    _Function, lambda dumper, name: dumper.represent_scalar("!function", f"{hosted.__name__}.{name}")
)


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
    registry, data_folders = (
        Registry(),
        settings.open_data_folders(cache_dir, data_dir, may_fetch=not skip_missing),
    )
    choice: dict[str, Any] = {
        "names": [_anchored(name) for name in settings.as_names(tasks)],
        "include_path": [str(Path(each).expanduser().absolute()) for each in settings.as_names(include_path)],
        "task_args": settings.as_arguments(task_args, "--task_args"),
        "gen_kwargs": settings.as_arguments(gen_kwargs, "--gen_kwargs"),
        "trust_remote_code": trust_remote_code,
    }
    selection, chosen_tasks = settings.choose_tasks(registry, **choice)
    offered = {"cache_dir": data_folders.cache_dir, "trust_remote_code": trust_remote_code}
    arguments = settings.as_arguments(model_args, "--model_args")
    chosen = choose_model(model or GenericModel(), arguments, registry, offered)
    folder = Path(output_path or f"{to}-tasks").expanduser().absolute()
    if folder.exists() and not (
        folder.is_dir() and all(p.name.startswith(_PREFIX) for p in folder.iterdir())
    ):
        raise UsageError(f"--output_path: {folder} holds other things than an export. Choose another folder.")

    left_out: dict[str, str] = {}
    for task in chosen_tasks:
        if reason := _obstacle(task, chosen.model, model or "a generic model"):
            if task.name in selection.required:
                raise UsageError(f"{task.name} cannot be exported to {to}: {reason}")
            log.info("%s is left out: %s", task.name, reason)
            left_out[task.name] = reason
    loaded = Preparation(
        model=chosen.model,
        data_folders=data_folders,
        limit=settings.as_limit(limit),
        skip_missing=skip_missing,
    ).load(chosen_tasks, left_out)
    record = {
        "format_version": hosted.FORMAT_VERSION,
        "choice": choice,
        "cache_dir": str(data_folders.cache_dir),
        "data_dir": data_folders.data_dir and str(data_folders.data_dir),
        "may_fetch": data_folders.may_fetch,
    }
    exported = [task for task in chosen_tasks if task.name in loaded]
    metrics = {
        task.name: _write_task(folder, to, task, loaded[task.name], chosen.model, record) for task in exported
    }
    _write_groups(folder, selection, metrics)
    if any(protocol_for(task, chosen.model) == "score" for task in exported):
        log.warning(
            "A model of %s scores captions by its own rule. lm-eval's add up log-probabilities, as "
            "`--task_args likelihood=sum` does here; most of lmms-eval's take their mean.",
            to,
        )
    log.info("Give %s --include_path %s, and any of these tasks:", to, folder)
    print("\n".join(_PREFIX + name for name in metrics))


def _anchored(name: str) -> str:
    return str(Path(name).expanduser().absolute()) if name.endswith((".yaml", ".yml")) else name


def _obstacle(task: Task, model: Model, name: str) -> str | None:
    kind = task.kind
    if not {"generate", "score"} & {*kind.protocols}:
        return f"it needs a model that can {' or '.join(kind.protocols)}, and the host has no such request."
    if reason := kind.export_refusal():
        return reason
    if needed := list(features_needed(task)):
        return f"it has {CONVERSATION_FEATURES[needed[0]]}, and an exported row is one image with one prompt."
    if task.spec.predict_only:
        return "it has no targets to score."
    if reason := refusal(task, model, name):
        return reason
    if protocol_for(task, model) not in ("generate", "score"):
        return f"{name} does not answer in text."
    if kind.needs_image_size:
        try:
            task.registry.parsers[hosted.parser_name(task, model)]("[1, 1, 2, 2]", Frame(9, 9))
        except UsageError:
            return "its boxes are in pixels of the model's resized input, whose size the host does not tell."
    return None


def _write_task(
    folder: Path, host: str, task: Task, data: TaskData, model: Model, record: Mapping[str, Any]
) -> list[str]:
    """Returns the names of its metrics."""
    import pyarrow.parquet

    name, is_foil = _PREFIX + task.name, protocol_for(task, model) == "score"
    requests = next(task.kind.infer(data.samples, setup_for(task, model, 0, (), "cpu")))
    if any(request.messages for request in requests):
        raise UsageError(
            f"{task.name} cannot be exported: some of its rows are not one image with one prompt."
        )
    metrics = usable_metrics(task, has_match_probability=False)
    manifest = {
        "task": task.name,
        "host": host,
        "metrics": [each.name for each in metrics],
        "prompt": prompt_source(task, model),
        "parser": hosted.parser_name(task, model),
        "score_settings": dict(requests[0].settings) if is_foil else {},
    }
    write_atomically(folder / f"{name}.json", json_bytes({**record, **manifest}, indent=2))
    marker = "<image>" if host == "lm-eval" and model.uses_images else ""
    step, hasher = len(requests) // len(data.samples), ColumnHasher(task)
    rows = [
        {
            hosted.MANIFEST: str(folder / f"{name}.json"),
            "id": str(sample.id),
            "inputs": json.dumps(inputs_of(task, sample)),
            "column_hashes": json.dumps(hasher.hashes(sample)),
            **_request_columns(requests[step * row : step * (row + 1)], marker, model.uses_images),
        }
        for row, sample in enumerate(data.samples)
    ]
    # Parquet, since `datasets` guesses the types of JSON and would read some prompts as dates.
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / f"{name}.parquet")
    images = {"doc_to_image" if host == "lm-eval" else "doc_to_visual": _Function("images")}
    _write_yaml(
        folder / f"{name}.yaml",
        {
            "task": name,
            "task_alias": name + " (partial)" * data.is_partial,
            "dataset_path": "parquet",
            "dataset_kwargs": {"data_files": {"test": str(folder / f"{name}.parquet")}},
            "test_split": "test",
            "doc_to_text": "prompt",
            **(images if model.uses_images or host == "lmms-eval" else {}),
            **(_choice_keys(requests[0], model) if is_foil else _generation_keys(task, host)),
            "process_results": _Function("process_results"),
            "metric_list": [
                {
                    "metric": each.name,
                    "aggregation": _Function("aggregate"),
                    "higher_is_better": each.metric.higher_is_better,
                }
                for each in metrics
            ],
            "metadata": {"version": task.spec.version},
        },
    )
    return [each.name for each in metrics]


def _request_columns(requests: Sequence[Request], marker: str, uses_images: bool) -> dict[str, Any]:
    image = requests[0].image if uses_images else None
    return {
        "prompt": marker + (requests[0].prompt or ""),
        "choices": [request.text for request in requests if request.text is not None],
        "picture": json.dumps(image and {"name": image.name, "path": str(image.path), "span": image.span}),
    }


def _choice_keys(request: Request, model: Model) -> dict[str, Any]:
    continues_a_prompt = bool(request.prompt) and not model.uses_images
    return {
        "output_type": "multiple_choice",
        "doc_to_choice": "choices",
        "doc_to_target": 0,
        "target_delimiter": " " * continues_a_prompt,
    }


def _generation_keys(task: Task, host: str) -> dict[str, Any]:
    decoding = task.spec.generation
    # Both hosts would stop at a blank line if `until` were absent.
    chosen = {"do_sample": False, "until": list(decoding.until or ())} | decoding.settings(0)
    chosen.pop("seed", None)
    if host == "lm-eval" and "max_new_tokens" in chosen:
        chosen["max_gen_toks"] = chosen.pop("max_new_tokens")
    return {"output_type": "generate_until", "doc_to_target": "id", "generation_kwargs": chosen}


def _write_groups(folder: Path, selection: Selection, metrics: dict[str, list[str]]) -> None:
    for name, group in selection.groups.items():
        if not (members := [member for member in group.members if member in metrics]):
            continue
        # A mean over fewer members than the group has would pass for the group's score.
        has_mean = group.spec.aggregate != "none" and len(members) == len(group.members)
        metrics[name] = [m for m in metrics[members[0]] if has_mean and all(m in metrics[e] for e in members)]
        weighted = group.spec.aggregate == "weighted_mean"
        means = [
            {"metric": each, "aggregation": "mean", "weight_by_size": weighted} for each in metrics[name]
        ]
        keys = {"group": _PREFIX + name, "task": [_PREFIX + member for member in members]}
        _write_yaml(
            folder / f"{_PREFIX}{name}.yaml", keys | ({"aggregate_metric_list": means} if means else {})
        )


def _write_yaml(path: Path, keys: Mapping[str, Any]) -> None:
    write_atomically(path, yaml.dump(keys, Dumper=_Dumper, sort_keys=False).encode())
