"""Finds the installed plugins and what they provide. Each run builds its own registry."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

from vl_tasks import _hookspecs
from vl_tasks._errors import UsageError
from vl_tasks._progress import log

if TYPE_CHECKING:
    from vl_tasks._kinds.base import Kind
    from vl_tasks._metrics.base import Metric
    from vl_tasks._parsers.base import Parsed


def owner_of(entry: EntryPoint) -> str:
    return f"{entry.dist.name if entry.dist else 'an unnamed package'} ({entry.value})"


class Registry:
    def __init__(self, extra_plugins: Iterable[object] = ()) -> None:
        self.manager = pluggy.PluginManager("vl_harness")
        self.manager.add_hookspecs(_hookspecs)
        for entry in sorted(entry_points(group="vl_harness"), key=owner_of):
            try:
                self._register(entry.load(), owner_of(entry))
            except Exception as error:
                _report_broken(owner_of(entry), error)
        for plugin in extra_plugins:
            self._register(plugin, getattr(plugin, "__name__", repr(plugin)))

    def _register(self, plugin: object, owner: str) -> None:
        try:
            self.manager.register(plugin, owner)
            self.manager.check_pending()
        except pluggy.PluginValidationError:
            self.manager.unregister(name=owner)
            raise

    @cached_property
    def task_folders(self) -> list[Path]:
        return [Path(folder) for _, folders in self._ask("vl_task_folders", list) for folder in folders]

    @cached_property
    def kinds(self) -> dict[str, type[Kind]]:
        return _merge("kind", self._ask("vl_kinds", dict))

    @cached_property
    def formats(self) -> dict[str, Callable[..., Iterable[Mapping[str, Any]]]]:
        return _merge("dataset format", self._ask("vl_dataset_formats", dict))

    @cached_property
    def parsers(self) -> dict[str, Callable[..., Parsed]]:
        return _merge("parser", self._ask("vl_parsers", dict))

    @cached_property
    def _metrics(self) -> dict[tuple[str, str], Metric]:
        def by_kind_and_name(metrics: Iterable[Metric]) -> dict[tuple[str, str], Metric]:
            return {(kind, metric.name): metric for metric in metrics for kind in metric.kinds}

        return _merge("metric", self._ask("vl_metrics", by_kind_and_name))

    def metrics_of(self, kind: str) -> dict[str, Metric]:
        return {name: metric for (its_kind, name), metric in self._metrics.items() if its_kind == kind}

    @cached_property
    def models(self) -> dict[str, EntryPoint]:
        entries = entry_points(group="vl_harness.models")
        return _merge("model plugin", ((owner_of(entry), {entry.name: entry}) for entry in entries))

    def _ask(self, hook: str, collect: Callable[[Any], Any]) -> Iterator[tuple[str, Any]]:
        """Calls each plugin on its own, so that a broken one stops no other and a clash has two names."""
        for implementation in getattr(self.manager.hook, hook).get_hookimpls():
            try:
                yield implementation.plugin_name, collect(implementation.function() or ())
            except Exception as error:
                _report_broken(implementation.plugin_name, error)


def _report_broken(owner: str, error: Exception) -> None:
    log.warning("The plugin %s is broken and was left out: %s: %s", owner, type(error).__name__, error)
    log.debug("Its traceback:", exc_info=error)


def _merge(what: str, offers: Iterable[tuple[str, Mapping[Any, Any]]]) -> dict[Any, Any]:
    merged: dict[Any, Any] = {}
    owners: dict[Any, str] = {}
    for owner, items in offers:
        for name, item in items.items():
            if name in merged:
                raise UsageError(f"The {what} {name!r} is defined by both {owners[name]} and {owner}.")
            merged[name], owners[name] = item, owner
    return merged
