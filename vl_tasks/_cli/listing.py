"""`list`: what is installed."""

from collections.abc import Iterator
from pathlib import Path

from vl_tasks._registry import Registry, owner_of
from vl_tasks._results.table import print_table
from vl_tasks._spec.catalog import Catalog


def list_installed(what: str, include_path: str | None = None) -> None:
    """Prints the table of tasks, models, kinds, parsers or metrics."""
    registry = Registry()
    if what == "tasks":
        more = (Path(each.strip()).expanduser() for each in (include_path or "").split(",") if each.strip())
        catalog = Catalog(registry.built_in_folders, [*registry.task_folders, *more])
        catalog.warn_of_broken_files()
        catalog.announce_replacements(catalog.entries.values())
        entries = sorted(catalog.entries.items())
        print_table(
            ("Task", "Kind", "Description"),
            (
                (
                    name,
                    str(e.document.data.get("kind", "group")),
                    _summary(e.document.data.get("description")),
                )
                for name, e in entries
            ),
        )
    elif what == "models":
        print_table(("Plugin", "Description"), _model_rows(registry))
    elif what == "metrics":
        print_table(
            ("Kind", "Metric", "Description"),
            (
                (kind, m.example, m.description)
                for kind in registry.kinds
                for m in registry.metrics_of(kind, registry.kinds[kind].prediction_type).values()
            ),
        )
    else:
        found = registry.kinds if what == "kinds" else registry.parsers
        print_table(("Name", "Description"), ((name, _summary(each.__doc__)) for name, each in found.items()))


def _model_rows(registry: Registry) -> Iterator[tuple[str, str]]:
    for name, entry in sorted(registry.models.items()):
        try:
            yield name, _summary(entry.load().__doc__)
        except Exception as error:
            yield name, f"BROKEN in {owner_of(entry)}: {type(error).__name__}: {error}"


def _summary(text: object) -> str:
    return " ".join(str(text or "").strip().split("\n\n")[0].split())
