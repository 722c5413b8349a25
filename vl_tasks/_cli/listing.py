"""`list`: what is installed."""

import fnmatch
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from vl_tasks._base.errors import UsageError, unknown_name
from vl_tasks._base.progress import log
from vl_tasks._registry import Registry, owner_of
from vl_tasks._results.table import print_table
from vl_tasks._spec.catalog import Catalog, Entry

_GROUP = "group"


def list_installed(
    what: str,
    pattern: str | None = None,
    kind: str | None = None,
    model: str | None = None,
    model_args: Mapping[str, object] | None = None,
    include_path: str | None = None,
    cache_dir: str | None = None,
    trust_remote_code: bool = False,
) -> None:
    """Prints the table of tasks, models, kinds, parsers or metrics."""
    registry = Registry()
    if model and what != "tasks":
        raise UsageError("--model is for `list tasks`.")
    if kind and what not in ("tasks", "metrics"):
        raise UsageError("--kind is for `list tasks` and `list metrics`.")
    if kind and kind not in (known := [*registry.kinds, _GROUP]):
        raise UsageError(f"--kind: {unknown_name('kind', kind, known)}")
    header: Sequence[str] = ("Name", "Description")
    rows: Sequence[Sequence[str]]
    if what == "tasks":
        catalog = _open_catalog(registry, include_path)
        entries = [
            entry
            for name, entry in sorted(catalog.entries.items())
            if _matches(name, pattern) and kind in (None, _kind_of(entry))
        ]
        if model:
            from vl_tasks._run.suitable_tasks import suitable_entries

            entries = suitable_entries(
                entries, catalog, registry, model, model_args or {}, cache_dir, trust_remote_code
            )
        header = ("Task", "Kind", "Description")
        rows = [(e.name, _kind_of(e), _summary(e.document.data.get("description"))) for e in entries]
    elif what == "models":
        header = ("Plugin", "Description")
        rows = [row for row in _model_rows(registry) if _matches(row[0], pattern)]
    elif what == "metrics":
        header = ("Kind", "Metric", "Description")
        rows = [
            (name, metric.example, metric.description)
            for name in registry.kinds
            for metric in registry.metrics_of(name, registry.kinds[name].prediction_type).values()
            if kind in (None, name) and _matches(metric.example, pattern)
        ]
    else:
        found = registry.kinds if what == "kinds" else registry.parsers
        rows = [(name, _summary(each.__doc__)) for name, each in found.items() if _matches(name, pattern)]
    if rows:
        print_table(header, rows)
    else:
        log.warning("No %s match. `vl-harness list %s` shows them all.", what, what)


def _open_catalog(registry: Registry, include_path: str | None) -> Catalog:
    more = (Path(each.strip()).expanduser() for each in (include_path or "").split(",") if each.strip())
    catalog = Catalog(registry.built_in_folders, [*registry.task_folders, *more])
    catalog.warn_of_broken_files()
    catalog.announce_replacements(catalog.entries.values())
    return catalog


def _kind_of(entry: Entry) -> str:
    return str(entry.document.data.get("kind", _GROUP))


def _matches(name: str, pattern: str | None) -> bool:
    """A wildcard has to match the whole name, and a plain word any part of it."""
    name, pattern = name.casefold(), (pattern or "").casefold()
    return pattern in name or fnmatch.fnmatchcase(name, pattern)


def _model_rows(registry: Registry) -> Iterator[tuple[str, str]]:
    for name, entry in sorted(registry.models.items()):
        try:
            yield name, _summary(entry.load().__doc__)
        except Exception as error:
            yield name, f"BROKEN in {owner_of(entry)}: {type(error).__name__}: {error}"


def _summary(text: object) -> str:
    return " ".join(str(text or "").strip().split("\n\n")[0].split())
