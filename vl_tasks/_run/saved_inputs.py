"""Checks that saved answers were given to the rows as they are now."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from vl_tasks._base.errors import UsageError, excerpt
from vl_tasks._base.templates import Template, template
from vl_tasks._interfaces.columns import from_json_text
from vl_tasks._results.runs import Run
from vl_tasks._run.column_hashes import ColumnHasher, saved_hashes
from vl_tasks._run.lines import inputs_of
from vl_tasks._spec.task import Task
from vl_tasks._types.media import by_name
from vl_tasks._types.sample import Sample

Record = Mapping[str, object]


class SavedInputs:
    """What a file of answers says about the rows that were asked. A plain file says nothing, and always fits."""

    def __init__(self, task: Task, path: Path, records: Collection[Record]) -> None:
        self._task, self._path, self._hasher = task, path, ColumnHasher(task)
        self._is_from_a_run = all("format_version" in record for record in records)
        hashed: set[str] = set()
        for record in records:
            hashed.update(saved_hashes(from_json_text(record.get("details"))))
        self._prompt = None if hashed else _prompt_of_the_run(task, path)
        prompts = [template(source) for source in task.spec.prompt.values()]
        if self._prompt:
            prompts.append(self._prompt)
        self.variables = hashed.union(*(prompt.variables for prompt in prompts))
        """Columns beside the kind's own that a sample should keep, to be checked now or by a later `compare`."""

    def check(self, sample: Sample, inputs: Record, details: Record) -> None:
        """Raises `UsageError` if a saved line's inputs, hashes or prompt are not those of this sample."""
        self._check_inputs(sample, inputs)
        self._check_hashes(sample, details)
        self._check_prompt(sample, details.get("prompt"))

    def _check_inputs(self, sample: Sample, inputs: Record) -> None:
        current = inputs_of(self._task, sample)
        for name in self._inputs_to_compare(sample, inputs, current):
            now = current.get(name, by_name(sample.values.get(name)))
            if not _is_same(inputs.get(name), now):
                raise self._refusal(
                    sample, f"the {name} {excerpt(inputs.get(name))}, but {sample.where} has {excerpt(now)}"
                )

    def _check_hashes(self, sample: Sample, details: Record) -> None:
        hashes = self._hasher.hashes(sample)
        for name, saved in saved_hashes(details).items():
            if name not in hashes and name not in self._task.columns:
                raise self._refusal(sample, f"a prompt with the column '{name}', which {sample.where} lacks")
            if hashes.get(name, saved) != saved:
                now = excerpt(sample[name])
                raise self._refusal(sample, f"another value of '{name}' than the {now} of {sample.where}")

    def _check_prompt(self, sample: Sample, asked: object) -> None:
        if self._prompt and isinstance(asked, str):
            try:
                now = self._prompt.render({name: by_name(value) for name, value in sample.values.items()})
            except ValueError as error:
                raise self._refusal(sample, f"a prompt that {sample.where} cannot give: {error}") from error
            if now != asked:
                raise self._refusal(
                    sample, f"the prompt {excerpt(asked, 200)}, but {sample.where} gives {excerpt(now, 200)}"
                )

    def _inputs_to_compare(self, sample: Sample, saved: Record, current: Record) -> list[str]:
        """A run saved all inputs, so one that has come or gone is a change. Stating an image's size is none."""
        in_both = [name for name in saved if name in sample.values]
        if not (self._is_from_a_run and saved):
            return in_both
        columns = self._task.columns.keys() - set(self._task.kind.size_columns)
        in_only_one = saved.keys() ^ current.keys()
        return in_both + sorted(in_only_one & columns)

    def _refusal(self, sample: Sample, what: str) -> UsageError:
        return UsageError(
            f"{self._path}: id {sample.id} answers {what}. "
            "The predictions are for another task or another copy of the data."
        )


def _prompt_of_the_run(task: Task, path: Path) -> Template | None:
    """For samples that predate `column_hashes`: the template of their prompts, if it uses further columns."""
    saves_its_prompt_as_rendered = task.kind.export_refusal() is None  # it asks one plain round
    if not saves_its_prompt_as_rendered or path.parent.name != "samples":
        return None
    with suppress(UsageError):  # a samples file is also scored without its results.json
        source = Run(path.parent.parent).prompt(path.stem)
        variables = template(source).variables if source else frozenset()
        if variables - task.columns.keys() and variables.isdisjoint(task.kind.prompt_variables):
            return template(source)
    return None


def _is_same(saved: object, current: object) -> bool:
    """Equal but for the form: JSON has no tuples, and a file made elsewhere may hold a number as text."""
    if saved == current:
        return True
    if isinstance(saved, str) and isinstance(current, int | float):
        return saved == str(current)
    return bool(saved == json.loads(json.dumps(current, default=str)))
