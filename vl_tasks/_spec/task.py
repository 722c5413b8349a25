"""A task file checked against the schema and against what the plugins provide."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vl_tasks._base.errors import UsageError, option_problem, unknown_name, wanted_by
from vl_tasks._base.templates import template
from vl_tasks._interfaces.model import Dialect
from vl_tasks._registry import Registry
from vl_tasks._spec.catalog import Entry
from vl_tasks._spec.document import Document, Key, changed_by, from_dotted
from vl_tasks._spec.foreign_keys import foreign_key
from vl_tasks._spec.schema import CONVERSATION_KEYS, Columns, Dataset, Decoding, TaskSpec, validate
from vl_tasks._types.json import Json
from vl_tasks._types.regions import Frame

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
        """Enough to write the task file again, with the kind's defaults spelt out."""
        written = self.spec.model_dump(mode="json", exclude_defaults=True)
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
        known = self.registry.seen_from(self.document.origin("metrics").folder).metrics_of(
            self.spec.kind, self.kind.prediction_type
        )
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
        overrides = {key: value for key, value in mine.items() if key != "metrics"}
        overrides |= decoding.data if "generate" in kind.protocols else {}
        tasks.append(replace(_build(document, kind, registry, trust_remote_code), overrides=overrides))
    for key in task_args:
        if key.partition(".")[0] in CONVERSATION_KEYS and not _applies(key, known):
            if task_args[key]:
                raise UsageError(f"'{key}' applies only to tasks that generate text, and none of these does.")
        elif not _applies(key, known):
            raise UsageError(f"--task_args: {unknown_name('key', key, known)}")
    return tasks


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
        reasons["prompt"] = "has no prompt"
    if not kind.translated_columns:
        reasons["translations"] = "cannot be translated"
    if "generate" not in kind.protocols:
        conversation = [key for key in CONVERSATION_KEYS if key not in kind.Options.model_fields]
        reasons |= dict.fromkeys(["generation", *conversation], "generates no text")
    return reasons


def _build(document: Document, kind: type[Kind], registry: Registry, trust_remote_code: bool) -> Task:
    for key, reason in _keys_without_use(kind).items():
        if key in document.data:
            raise document.error((key,), f"a {document.data['kind']} task {reason}.")
    option_keys = tuple(kind.Options.model_fields)
    spec = validate(TaskSpec, document.without(*option_keys), also_known=(*option_keys, "include", "expand"))
    # A kind from before conversations may have one of their keys as its own.
    general_keys = [
        key for key in TaskSpec.model_fields if key not in CONVERSATION_KEYS or key not in option_keys
    ]
    options = validate(kind.Options, document.without(*general_keys))
    task = Task(spec, kind(options), document, registry, trust_remote_code)
    _check_layout(task, (), spec.dataset, spec.columns)
    for index, layout in enumerate(spec.local_layouts):
        _check_layout(task, ("local_layouts", index), layout.dataset, layout.columns)
    if kind.needs_training_rows:
        if spec.train is None:
            raise document.error((), "the key 'train' is missing, as in `train: {dataset: {split: train}}`.")
        _check_layout(task, ("train",), spec.train.dataset, spec.train.columns)
    _check_examples(task)
    _check_prompts(task)
    _check_parser(task)
    if not task.metrics:
        raise document.error(("metrics",), "the kind has no default metrics, so the task has to name some.")
    return task


def _check_template(task: Task, key: Key, source: str, is_condition: bool = False) -> None:
    try:
        template(source, is_condition=is_condition)
    except ValueError as error:
        raise task.document.error(key, f"{error}.") from error


def _check_layout(task: Task, key: Key, dataset: Dataset, columns: Columns) -> None:
    error, formats = task.document.error, task.registry.formats
    if (
        dataset.format is None
        and not (dataset.path or dataset.local)
        and key not in (("train",), ("fewshot",))
    ):
        raise error((*key, "dataset"), "the key 'path' is missing.")
    if dataset.format is not None and dataset.format not in formats:
        raise error((*key, "dataset", "format"), unknown_name("format", dataset.format, formats))
    if dataset.filter is not None:
        _check_template(task, (*key, "dataset", "filter"), dataset.filter, is_condition=True)
    known = ["id", *task.kind.columns]
    for name, source in columns.items():
        if name not in known:
            raise error((*key, "columns", name), unknown_name(f"{task.spec.kind} column", name, known))
        if isinstance(source, str) and "{{" in source:
            _check_template(task, (*key, "columns", name), source)


def _check_examples(task: Task) -> None:
    fewshot = task.spec.fewshot
    if not (fewshot and fewshot.n):
        return
    if fewshot.dataset is None:
        raise task.document.error(
            ("fewshot",),
            f"{task.name} names no rows to take examples from. Give them as in "
            "`fewshot: {n: 2, dataset: train.jsonl}`, or `dataset: {split: train}`.",
        )
    _check_layout(task, ("fewshot",), fewshot.dataset, fewshot.columns)
    if fewshot.reply is not None:
        _check_template(task, ("fewshot", "reply"), fewshot.reply)


def _check_prompts(task: Task) -> None:
    targets = {name for name, column in task.kind.columns.items() if column.is_target}
    targets |= {source for name in targets if isinstance(source := task.spec.columns.get(name), str)}
    for dialect, source in task.spec.prompt.items():
        if dialect not in task.registry.parsers:
            raise task.document.error(
                ("prompt", dialect), unknown_name("dialect", dialect, task.registry.parsers)
            )
        _check_template(task, ("prompt", dialect), source)
        if single := set(re.findall(r"(?<!\{)\{(\w+)\}", source)) & {*task.kind.columns}:
            raise task.document.error(
                ("prompt", dialect), f"write {{{{ {min(single)} }}}}, with double braces."
            )
        if leaked := targets & template(source).variables:
            raise task.document.error(
                ("prompt", dialect), f"'{min(leaked)}' would show the model its target."
            )


def _check_parser(task: Task) -> None:
    choice, parsers = task.spec.parser, task.registry.seen_from(task.document.origin("parser").folder).parsers
    if choice is None:
        return
    if choice.name not in parsers:
        raise task.document.error(("parser",), unknown_name("parser", choice.name, parsers))
    if problem := option_problem(parsers[choice.name], choice.options, skip=2):
        raise task.document.error(("parser", "options"), problem)
    try:
        parsers[choice.name]("", Frame(1, 1, input_size=(1, 1)), **choice.options)
    except ValueError as error:
        raise task.document.error(("parser", "options"), f"{str(error).rstrip('.')}.") from error
