"""A task file checked against the schema and against what the plugins provide."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vl_tasks._base.errors import UsageError, unknown_name, wanted_by
from vl_tasks._interfaces.dialect import Dialect
from vl_tasks._registry import Registry
from vl_tasks._spec.catalog import Entry
from vl_tasks._spec.document import Document, changed_by, from_dotted
from vl_tasks._spec.foreign_keys import foreign_key
from vl_tasks._spec.prompt_sets import ChosenPrompts, MissingPromptSet, with_prompt_set
from vl_tasks._spec.schema import CONVERSATION_KEYS, YIELDING_KEYS, Decoding, TaskSpec, validate
from vl_tasks._spec.task_checks import TaskParts, check_task
from vl_tasks._types.json import Json

if TYPE_CHECKING:
    from vl_tasks._interfaces.columns import Column
    from vl_tasks._interfaces.kind import Kind
    from vl_tasks._interfaces.metric import Metric


@dataclass(frozen=True)
class ChosenMetric:
    """A metric as a task names it, with its argument."""

    name: str
    """As written, such as `accuracy@0.5`."""
    metric: Metric
    arguments: tuple[object, ...]


@dataclass(frozen=True)
class Task:
    """A task file that has been checked, with its kind."""

    spec: TaskSpec
    kind: Kind
    document: Document
    registry: Registry
    trust_remote_code: bool
    translation: tuple[str, Mapping[str, Mapping[str, object]]] | None = None
    """The language, and the translated rows by id."""
    blind_twin_of: str | None = None
    overrides: Mapping[str, Json] = field(default_factory=dict)
    """What flags have changed in its protocol."""
    prompts: ChosenPrompts | None = None
    """Which of its prompt sets it is asked with, if it has any. `spec` has that set's keys filled in."""
    _resolved: dict[str, ChosenMetric] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.spec.task

    @cached_property
    def columns(self) -> Mapping[str, Column]:
        return self.kind.columns

    @property
    def example_count(self) -> int:
        """How many examples come before each question."""
        return self.spec.fewshot.n if self.spec.fewshot else 0

    def dialect_named(self, name: str) -> Dialect:
        """The dialect or parser of that name, for this task. Raises `ValueError` if there is none."""
        if name not in self._dialects:
            raise ValueError(unknown_name("parser", name, self._dialects))
        return self._dialects[name]

    @cached_property
    def _dialects(self) -> Mapping[str, Dialect]:
        """A built-in task keeps the built-in parser that its file names, and those of built-in prompts."""
        if self.spec.parser:
            return self.registry.seen_from(self.document.origin("parser").folder).dialects
        own = self.registry.seen_from(self.document.origin().folder).dialects
        return self.registry.dialects | {name: dialect for name, dialect in own.items() if dialect.prompts}

    @property
    def config(self) -> dict[str, Any]:
        """Enough to write the task file again, with the kind's defaults spelt out. The grader is a fact of the run."""
        written = self.spec.model_dump(mode="json", exclude_defaults=True, exclude={"grader"})
        return written | self.kind.options.model_dump(mode="json")

    @property
    def metrics(self) -> list[ChosenMetric]:
        """A kind's defaults can change once it has seen the rows."""
        names = self.spec.metrics or self.kind.default_metrics
        for index, name in enumerate(names):
            try:
                if name not in self._resolved:
                    self._resolved[name] = self._metric(name, self.document.origin("metrics", index).folder)
            except ValueError as error:
                raise self.document.error(("metrics", index), str(error)) from error
        return [self._resolved[name] for name in names]

    def _metric(self, written: str, folder: Path) -> ChosenMetric:
        # A third party's metrics for its own kind of this name do not fit the built-in kind.
        is_other_kind = type(self.kind) is not self.registry.kinds[self.spec.kind]
        named_at = self.document.origin("metrics" if self.spec.metrics and not is_other_kind else "kind")
        known = self.registry.seen_from(named_at.folder).metrics_of(self.spec.kind, self.kind.prediction_type)
        for name, metric in known.items():
            if metric.argument is None and written == name:
                return ChosenMetric(written, metric, ())
            if metric.argument is not None and written.startswith(name):
                offered = wanted_by(
                    metric.argument, {"folder": folder, "trust_remote_code": self.trust_remote_code}
                )
                try:
                    return ChosenMetric(written, metric, (metric.argument(written[len(name) :], **offered),))
                except ValueError as error:
                    raise ValueError(f"'{written}': {error}") from error
        if "," in written:
            raise ValueError(f"write several metrics as a list: [{written}].")
        raise ValueError(
            unknown_name(f"{self.spec.kind} metric", written, (m.example for m in known.values()))
        )


def build_tasks(
    entries: Sequence[Entry],
    registry: Registry,
    task_args: Mapping[str, Json] | None = None,
    gen_kwargs: Mapping[str, Json] | None = None,
    trust_remote_code: bool = False,
) -> list[Task]:
    """The checked tasks of these entries, with the flags applied.

    A task argument applies to every task whose kind has that key, and has to apply to one at least.
    """
    task_args, tasks = task_args or {}, []
    known: set[str] = set()
    lacking_the_set: list[str] = []
    decoding = from_dotted({f"generation.{k}": v for k, v in (gen_kwargs or {}).items()}, "--gen_kwargs")
    if gen_kwargs:
        validate(Decoding, decoding.part("generation"))
    for entry in entries:
        kind = _kind_of(entry.document, registry)
        keys = {*TaskSpec.model_fields, *kind.Options.model_fields} - {
            "task",
            "kind",
            *_keys_without_use(kind),
        }
        keys |= {
            f"{name}.{inner}"
            for name, option in kind.Options.model_fields.items()
            for inner in getattr(option.annotation, "model_fields", ())
        }
        known |= keys
        mine = {key: value for key, value in task_args.items() if _applies(key, keys)}
        if mine.get("fewshot.n") == 0 and "fewshot" not in entry.document.data:
            del mine["fewshot.n"]  # it changes nothing, so the run stays comparable with others
        document = changed_by(entry.document, from_dotted(mine, "--task_args"))
        document = document.overlaid(decoding) if "generate" in kind.protocols else document
        try:
            task = _build(document, kind, registry, trust_remote_code)
        except MissingPromptSet as error:
            lacking_the_set.append(str(error))
            continue
        overrides = _protocol_overrides(task, entry, mine)
        overrides |= decoding.data if "generate" in kind.protocols else {}
        tasks.append(replace(task, overrides=overrides))
    if lacking_the_set:
        advice = "A file's name ends in .yaml or .txt."
        if tasks:
            advice = "Run the tasks that lack the set in a command of their own."
        raise UsageError("\n".join([*lacking_the_set, advice]))
    for key in task_args:
        if key.partition(".")[0] in CONVERSATION_KEYS and not _applies(key, known):
            if task_args[key]:
                raise UsageError(f"'{key}' applies only to tasks that generate text, and none of these does.")
        elif not _applies(key, known):
            raise UsageError(f"--task_args: {unknown_name('key', key, known)}")
    return tasks


def _protocol_overrides(task: Task, entry: Entry, task_args: Mapping[str, Json]) -> dict[str, Json]:
    """Those of the arguments that a published figure has to state, to be shown beside the score."""
    without_effect = {"group_by", "grader"} - type(task.kind).Options.model_fields.keys() | {"metrics"}
    if task.prompts and "prompt" not in entry.document.data:
        in_the_file = entry.document.data.get("prompt_set")
        if task.prompts.name == in_the_file or (task.prompts.is_default and not in_the_file):
            without_effect.add("prompt_set")
    return {key: value for key, value in task_args.items() if key.partition(".")[0] not in without_effect}


def _applies(key: str, known: set[str]) -> bool:
    """Kinds can have nested options of one name, such as `recipe`, with different keys inside."""
    head = key.split(".")[0]
    return key in known or (head in known and not any(each.startswith(f"{head}.") for each in known))


def _kind_of(document: Document, registry: Registry) -> type[Kind]:
    name = document.data.get("kind")
    if name is None:
        hints = {key: hint for key in document.data if (hint := foreign_key(key))}
        if hints:
            raise document.error((next(iter(hints)),), "\n  ".join(hints.values()))
    if not isinstance(name, str):
        raise document.error(("kind",), f"every task needs a kind: {', '.join(registry.kinds)}.")
    if name not in registry.kinds:
        raise document.error(("kind",), unknown_name("kind", name, registry.kinds))
    return registry.seen_from(document.origin("kind").folder).kinds[name]


def _keys_without_use(kind: type[Kind]) -> dict[str, str]:
    """The general keys that this kind has no use for, each with the reason."""
    reasons = {}
    if not kind.parses_text:
        reasons["parser"] = "has no text to parse"
    if not kind.needs_training_rows:
        reasons["train"] = "is not trained"
    if not {"generate", "score"} & {*kind.protocols}:
        reasons |= dict.fromkeys(["prompt", "prompt_sets", "prompt_set"], "has no prompt")
    if not kind.translated_columns:
        reasons["translations"] = "cannot be translated"
    if "generate" not in kind.protocols:
        reasons |= dict.fromkeys(["generation", "grader", *CONVERSATION_KEYS], "generates no text")
    kept_by_the_kind = kind.Options.model_fields.keys() & YIELDING_KEYS
    return {key: reason for key, reason in reasons.items() if key not in kept_by_the_kind}


def _build(document: Document, kind: type[Kind], registry: Registry, trust_remote_code: bool) -> Task:
    option_keys, prompts = tuple(kind.Options.model_fields), None
    without_use = _keys_without_use(kind)
    if {"prompt_set", "prompt_sets"}.isdisjoint([*option_keys, *without_use]):
        document, prompts = with_prompt_set(document)
    for key, reason in without_use.items():
        if key in document.data:
            raise document.error((key,), f"a {document.data['kind']} task {reason}.")
    spec = validate(TaskSpec, document.without(*option_keys), also_known=(*option_keys, "include", "expand"))
    general_keys = [
        key for key in TaskSpec.model_fields if key not in YIELDING_KEYS or key not in option_keys
    ]
    options = validate(kind.Options, document.without(*general_keys))
    task = Task(spec, kind(options), document, registry, trust_remote_code, prompts=prompts)
    check_task(TaskParts(spec, task.kind, document, registry))
    if not task.metrics:
        raise document.error(("metrics",), "the kind has no default metrics, so the task has to name some.")
    return task
