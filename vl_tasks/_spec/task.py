"""A task file checked against the schema and against what the plugins provide."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from vl_tasks._errors import UsageError, option_problem, unknown
from vl_tasks._registry import Registry
from vl_tasks._spec.catalog import Entry
from vl_tasks._spec.document import Document, Key, from_dotted
from vl_tasks._spec.schema import Columns, Dataset, Decoding, TaskSpec, validate
from vl_tasks._spec.templates import template

if TYPE_CHECKING:
    from vl_tasks._kinds.base import Kind
    from vl_tasks._metrics.base import Metric


@dataclass(frozen=True)
class Task:
    spec: TaskSpec
    kind: Kind
    document: Document
    registry: Registry

    @property
    def name(self) -> str:
        return self.spec.task

    @property
    def config(self) -> dict[str, Any]:
        """Enough to write the task file again, with the kind's defaults spelt out."""
        written = self.spec.model_dump(mode="json", exclude_defaults=True)
        return written | self.kind.options.model_dump(mode="json")

    def metric(self, written: str) -> tuple[Metric, Callable[..., Any]]:
        """The metric of a name such as `accuracy@0.5`, and its function with the argument bound."""
        known = self.registry.metrics_of(self.spec.kind)
        for name, metric in known.items():
            if metric.argument is None and written == name:
                return metric, metric.compute
            if metric.argument is not None and written.startswith(name):
                try:
                    return metric, partial(_with_last, metric.compute, metric.argument(written[len(name) :]))
                except ValueError as error:
                    raise UsageError(f"'{written}': {error}") from error
        raise UsageError(unknown(f"{self.spec.kind} metric", written, (m.example for m in known.values())))


def _with_last(function: Callable[..., Any], last: Any, *first: Any) -> Any:
    return function(*first, last)


def build_tasks(
    entries: Sequence[Entry],
    registry: Registry,
    task_args: Mapping[str, Any] | None = None,
    gen_kwargs: Mapping[str, Any] | None = None,
) -> list[Task]:
    """A task argument applies to every task whose kind has that key, and has to apply to one at least."""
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
        known |= keys
        mine = {key: value for key, value in task_args.items() if key.split(".")[0] in keys}
        document = entry.document.overlaid(from_dotted(mine, "--task_args"))
        document = document.overlaid(decoding) if kind.protocol == "generate" else document
        tasks.append(_build(document, kind, registry))
    for key in task_args:
        if key.split(".")[0] not in known:
            raise UsageError(f"--task_args: {unknown('key', key, known)}")
    return tasks


def _kind_of(document: Document, registry: Registry) -> type[Kind]:
    name = document.data.get("kind")
    if not isinstance(name, str):
        raise document.error(("kind",), f"every task needs a kind: {', '.join(registry.kinds)}.")
    if name not in registry.kinds:
        raise document.error(("kind",), unknown("kind", name, registry.kinds))
    return registry.kinds[name]


def _keys_without_use(kind: type[Kind]) -> dict[str, str]:
    reasons = {} if kind.parses_text else {"parser": "has no text to parse"}
    return reasons | ({} if kind.protocol == "generate" else {"generation": "generates no text"})


def _build(document: Document, kind: type[Kind], registry: Registry) -> Task:
    for key, reason in _keys_without_use(kind).items():
        if key in document.data:
            raise document.error((key,), f"a {document.data['kind']} task {reason}.")
    option_keys = tuple(kind.Options.model_fields)
    spec = validate(TaskSpec, document.without(*option_keys), also_known=(*option_keys, "include", "expand"))
    options = validate(kind.Options, document.without(*TaskSpec.model_fields))
    task = Task(spec, kind(options), document, registry)
    _check_layout(task, (), spec.dataset, spec.columns)
    for index, layout in enumerate(spec.local_layouts):
        _check_layout(task, ("local_layouts", index), layout.dataset, layout.columns)
    _check_prompts(task)
    _check_parser(task)
    for index, name in enumerate(spec.metrics or ()):
        try:
            task.metric(name)
        except UsageError as error:
            raise document.error(("metrics", index), str(error)) from error
    return task


def _check_template(task: Task, key: Key, source: str, is_condition: bool = False) -> None:
    try:
        template(source, is_condition=is_condition)
    except ValueError as error:
        raise task.document.error(key, f"{error}.") from error


def _check_layout(task: Task, key: Key, dataset: Dataset, columns: Columns) -> None:
    error, formats = task.document.error, task.registry.formats
    if dataset.format is None and not (dataset.path or dataset.local):
        raise error((*key, "dataset"), "the key 'path' is missing.")
    if dataset.format is not None and dataset.format not in formats:
        raise error((*key, "dataset", "format"), unknown("format", dataset.format, formats))
    if dataset.filter is not None:
        _check_template(task, (*key, "dataset", "filter"), dataset.filter, is_condition=True)
    known = ["id", *task.kind.columns]
    for name, source in columns.items():
        if name not in known:
            raise error((*key, "columns", name), unknown(f"{task.spec.kind} column", name, known))
        if isinstance(source, str) and "{{" in source:
            _check_template(task, (*key, "columns", name), source)


def _check_prompts(task: Task) -> None:
    targets = {name for name, column in task.kind.columns.items() if column.is_target}
    targets |= {source for name in targets if isinstance(source := task.spec.columns.get(name), str)}
    for dialect, source in task.spec.prompt.items():
        if dialect not in task.registry.parsers:
            raise task.document.error(("prompt", dialect), unknown("dialect", dialect, task.registry.parsers))
        _check_template(task, ("prompt", dialect), source)
        if leaked := targets & template(source).variables:
            raise task.document.error(
                ("prompt", dialect), f"'{min(leaked)}' would show the model its target."
            )


def _check_parser(task: Task) -> None:
    choice, parsers = task.spec.parser, task.registry.parsers
    if choice is None:
        return
    if choice.name not in parsers:
        raise task.document.error(("parser",), unknown("parser", choice.name, parsers))
    if problem := option_problem(parsers[choice.name], choice.options, skip=2):
        raise task.document.error(("parser", "options"), problem)
