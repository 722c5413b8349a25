"""A finished run, read back from its folder, and what keeps two of them from being compared."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from vl_tasks._base.errors import UsageError, excerpt, first_few
from vl_tasks._readers.formats import read_jsonl
from vl_tasks._results.results import RESULTS_VERSION, SECTIONS, rows_hash

Line = dict[str, Any]

# These say where the rows came from or what is shown of them. The rows themselves are compared by hash.
_NOT_THE_PROTOCOL = {
    *("task", "group", "description", "citation", "license", "published", "metrics", "also_report"),
    *("dataset", "columns", "local_layouts", "translations", "box_format", "box_scale", "skip_unsupported"),
}


class Run:
    def __init__(self, path: str | Path) -> None:
        path = Path(path).expanduser()
        self.folder = path.parent if path.is_file() else path
        file = self.folder / "results.json"
        try:
            document = json.loads(file.read_bytes())
            version, self.label = int(document["format_version"]), str(document["model_name"])
        except OSError as error:
            raise UsageError(
                f"{path} is not the output folder of a run: {file}: {error.strerror}."
            ) from error
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{file} was not written by vl-harness, or is damaged.") from None
        if version > RESULTS_VERSION:
            raise UsageError(f"{file} was written by a later release of vl-harness. Upgrade to read it.")
        self.document: dict[str, Any] = {section: {} for section in SECTIONS} | document

    @classmethod
    def open_all(cls, paths: Sequence[str | Path]) -> list[Run]:
        """Runs of models with one name are told apart by their folders."""
        runs = [cls(path) for path in paths]
        labels = [run.label for run in runs]
        for run in runs:
            run.label += f" ({run.folder})" * (labels.count(run.label) > 1)
        return runs

    def metrics(self, name: str) -> list[str]:
        """The first is the headline."""
        return list(self.document["intervals"].get(name, ()))

    def value(self, name: str, metric: str) -> float | None:
        return self.document["results"].get(name, {}).get(f"{metric},none")

    def members(self, name: str) -> list[str] | None:
        return self.document["group_subtasks"].get(name)

    def prompt(self, task: str) -> str | None:
        """The template in the task file that the model was asked with. Unknown for the output of `score`."""
        prompts = self.document["configs"].get(task, {}).get("prompt", {})
        dialect = self.document.get("model", {}).get("dialect")
        return prompts.get(dialect, prompts.get("default")) if dialect else None

    def predates_column_hashes(self, task: str) -> bool:
        return task not in self.document["column_hashes"]

    def lines(self, task: str) -> list[Line]:
        path = self.folder / "samples" / f"{task}.jsonl"
        lines = list(read_jsonl(path))
        is_whole = all(line.keys() >= {"id", "inputs", "target"} for line in lines)
        if not is_whole or rows_hash(lines) != self.document["task_hashes"][task]:
            raise UsageError(f"{path} is not what {self.folder / 'results.json'} scored. Run the task again.")
        return lines

    def differences(self, other: Run, name: str, ignored: Collection[str] = ()) -> Iterator[str]:
        """How the data or the protocol of a task or group differs. Reads no samples."""
        ours, theirs = self.document, other.document
        if (members := self.members(name)) != other.members(name):
            yield f"only one has the members {first_few(sorted({*(members or ())} ^ {*(other.members(name) or ())}))}"
            return
        if members is not None:
            rule, other_rule = (each["configs"][name]["aggregate"] for each in (ours, theirs))
            if rule != other_rule:
                yield f"'aggregate' is {rule} in one, and {other_rule} in the other"
        for member in members or ():
            yield from (f"{member}: {each}" for each in self.differences(other, member, ignored))
        if members is not None:
            return
        has_same_rows = ours["task_hashes"][name] == theirs["task_hashes"][name]
        if not has_same_rows:
            yield "the rows differ"
        elif len({ours["media_hashes"].get(name), theirs["media_hashes"].get(name)} - {None}) > 1:
            yield "the image or video files have the same names but other contents"
        hashes, other_hashes = (each["column_hashes"].get(name, {}) for each in (ours, theirs))
        for column in hashes:
            if has_same_rows and other_hashes.get(column, hashes[column]) != hashes[column]:
                yield f"the column '{column}' differs"
        examples = {each["facts"].get(name, {}).get("examples_hash") for each in (ours, theirs)} - {None}
        if len(examples) > 1 and "fewshot" not in ignored:
            yield "the few-shot examples differ"
        first, second = (_protocol(each["configs"][name]) for each in (ours, theirs))
        for key in sorted(first.keys() | second.keys()):
            if first.get(key) != second.get(key) and not {key, key.split(".")[0]} & {*ignored}:
                shown = (excerpt(each[key]) if key in each else "the default" for each in (first, second))
                yield f"'{key}' is {' in one, and '.join(shown)} in the other"


def _protocol(config: Mapping[str, Any]) -> dict[str, Any]:
    keys = {key: value for key, value in config.items() if key not in _NOT_THE_PROTOCOL}
    return {f"generation.{key}": value for key, value in keys.pop("generation", {}).items()} | keys


def how_prompts_differ(first: Run, other: Run, task: str) -> str | None:
    """For a run that predates `column_hashes`: one template gives other prompts only if a column has changed."""
    lacks_hashes = first.predates_column_hashes(task) or other.predates_column_hashes(task)
    if not lacks_hashes or not first.prompt(task) or first.prompt(task) != other.prompt(task):
        return None
    for lines in zip(first.lines(task), other.lines(task), strict=True):
        ours, theirs = (line.get("details", {}).get("prompt") for line in lines)
        if ours and theirs and ours != theirs:
            shown = excerpt(ours, 200), excerpt(theirs, 200)
            return f"id {lines[0]['id']} has the prompt {shown[0]} in one, and {shown[1]} in the other"
    return None


def how_rows_differ(first: Sequence[Line], second: Sequence[Line]) -> str:
    ours, theirs = ({str(line["id"]): line for line in lines} for lines in (first, second))
    if lone := [
        identifier for identifier in (*ours, *theirs) if (identifier in ours) != (identifier in theirs)
    ]:
        return f"one has {len(ours)} rows and the other {len(theirs)}; only one has the ids {first_few(lone)}"
    for identifier, line in ours.items():
        for key in ("inputs", "target"):
            if line[key] != (other := theirs[identifier][key]):
                shown = excerpt(line[key], 200), excerpt(other, 200)
                return f"id {identifier} has the {key} {shown[0]} in one, and {shown[1]} in the other"
    return "the rows are in another order, or their ids are numbers in one and text in the other"
