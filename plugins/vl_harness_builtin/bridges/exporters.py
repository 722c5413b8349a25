"""Task files for the `--include_path` of lmms-eval and lm-eval, which share most of their keys."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from vl_tasks.errors import HarnessError, excerpt, log
from vl_tasks.hosting import ExportedGroup, ExportedTask, Exporter
from vl_tasks.tools import write_atomically

Keys = dict[str, object]

_PRINTED_PAIR = re.compile(r"[(\[](?:[\w.]+\()?(?P<number>-?[0-9.]+(?:e[-+]?[0-9]+)?)[,)]")


class _Function(str):
    """The dotted name of a function, which is written with the tag `!function`."""


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(_Function, lambda dumper, name: dumper.represent_scalar("!function", str(name)))


class _YamlExporter(Exporter):
    name: str
    token_limit_key: str

    def write_task(self, task: ExportedTask, folder: Path) -> None:
        metrics = [
            {
                "metric": name,
                "aggregation": _Function(f"{task.functions}.aggregate"),
                "higher_is_better": higher_is_better,
            }
            for name, higher_is_better in task.metrics.items()
        ]
        keys = {
            "task": task.name,
            "task_alias": f"{task.name} (partial)" if task.is_partial else task.name,
            "dataset_path": "parquet",
            "dataset_kwargs": {"data_files": {"test": str(task.rows)}},
            "test_split": "test",
            "doc_to_text": "prompt",
            **self._image_keys(task),
            **(_choice_keys(task) if task.protocol == "score" else self._generation_keys(task)),
            "process_results": _Function(f"{task.functions}.process_results"),
            "metric_list": metrics,
            "metadata": {"version": task.version},
        }
        _write_yaml(folder / f"{task.name}.yaml", keys)

    def write_group(self, group: ExportedGroup, folder: Path) -> None:
        keys: Keys = {"group": group.name, "task": list(group.members)}
        if group.averaged_metrics:
            keys["aggregate_metric_list"] = [
                {"metric": name, "aggregation": "mean", "weight_by_size": group.is_weighted}
                for name in group.averaged_metrics
            ]
        _write_yaml(folder / f"{group.name}.yaml", keys)

    def read_score(self, answer: object) -> float:
        """The number of a pair of a number and a flag, which lmms-eval 0.7.3 turns into its printed form."""
        if isinstance(answer, list | tuple):
            return float(answer[0])
        if isinstance(answer, str) and (pair := _PRINTED_PAIR.match(answer)):
            return float(pair["number"])
        raise HarnessError(f"The host's model gave {excerpt(answer)} for a likelihood.")

    def log_usage(self, tasks: Sequence[ExportedTask], folder: Path) -> None:
        if any(task.protocol == "score" for task in tasks):
            log.warning(
                "A model of %s scores texts by its own rule. lm-eval's add up log-probabilities, as "
                "`--task_args likelihood=sum` does here; most of lmms-eval's take their mean.",
                self.name,
            )
        log.info("Give %s --include_path %s, and any of these tasks:", self.name, folder)

    def _image_keys(self, task: ExportedTask) -> Keys:
        raise NotImplementedError

    def _generation_keys(self, task: ExportedTask) -> Keys:
        # Both hosts would stop at a blank line if `until` were absent.
        settings = {"do_sample": False, "until": list(task.until), **task.settings}
        settings.pop("seed", None)
        if "max_new_tokens" in settings and self.token_limit_key != "max_new_tokens":
            settings[self.token_limit_key] = settings.pop("max_new_tokens")
        return {"output_type": "generate_until", "doc_to_target": "id", "generation_kwargs": settings}


class _LmmsEval(_YamlExporter):
    name = "lmms-eval"
    token_limit_key = "max_new_tokens"

    def read_score(self, answer: object) -> float:
        """Its models return a loss."""
        return -super().read_score(answer)

    def _image_keys(self, task: ExportedTask) -> Keys:
        """It wants the key even for a task without images."""
        return {"doc_to_visual": _Function(f"{task.functions}.images")}


class _LmEval(_YamlExporter):
    name = "lm-eval"
    token_limit_key = "max_gen_toks"
    image_marker = "<image>"

    def _image_keys(self, task: ExportedTask) -> Keys:
        return {"doc_to_image": _Function(f"{task.functions}.images")} if task.uses_images else {}


def _choice_keys(task: ExportedTask) -> Keys:
    continues_a_prompt = task.has_prompt and not task.uses_images
    return {
        "output_type": "multiple_choice",
        "doc_to_choice": "choices",
        "doc_to_target": 0,
        "target_delimiter": " " if continues_a_prompt else "",
    }


def _write_yaml(path: Path, keys: Mapping[str, object]) -> None:
    write_atomically(path, yaml.dump(keys, Dumper=_Dumper, sort_keys=False).encode())


EXPORTERS: Mapping[str, Exporter] = {each.name: each for each in (_LmmsEval(), _LmEval())}
