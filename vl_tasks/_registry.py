"""Finds the installed plugins and what they provide. Each run builds its own registry."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import pluggy

from vl_tasks._base.errors import UsageError
from vl_tasks._base.progress import log
from vl_tasks._interfaces import hooks as _hookspecs

if TYPE_CHECKING:
    from vl_tasks._interfaces.dialect import Dialect
    from vl_tasks._interfaces.exporter import Exporter
    from vl_tasks._interfaces.kind import Kind
    from vl_tasks._interfaces.metric import Metric
    from vl_tasks._interfaces.tracker import Tracker
    from vl_tasks._types.regions import Frame, Parsed

_OWN_PACKAGE = "vl-harness"
_CORE = f"{_OWN_PACKAGE} (vl_tasks)"

Reader = Callable[..., Iterable[Mapping[str, object]]]
Name = TypeVar("Name", str, tuple[str, str])
Item = TypeVar("Item")
Offers = Iterable[tuple[str, Mapping[Name, Item]]]
"""Each plugin's owner, with its items by name."""


def owner_of(entry: EntryPoint) -> str:
    """The package and the object of an entry point, for messages."""
    return f"{entry.dist.name if entry.dist else 'an unnamed package'} ({entry.value})"


def _entry_points(group: str) -> list[EntryPoint]:
    entries = list(entry_points(group=group))
    if len(entries) > 1:  # a package's name is parsed from its metadata, which takes milliseconds
        entries.sort(key=owner_of)
    if os.environ.get("VL_HARNESS_NO_BUILTINS", "0") in ("", "0"):
        return entries
    return [entry for entry in entries if not _is_built_in(owner_of(entry))]


def _whole_text(text: str, frame: Frame) -> Parsed:
    """The answer as it is."""
    from vl_tasks._types.regions import Parsed

    return Parsed(text=text.strip())


@dataclass(frozen=True)
class _Items(Generic[Name, Item]):
    """All plugins' items of one sort. The two differ where a third party has a built-in name."""

    third_party_first: dict[Name, Item]
    built_in_first: dict[Name, Item]
    built_in: dict[Name, Item]


class Registry:
    """What the plugins provide, by name. A third party's name wins over a built-in one."""

    def __init__(self, extra_plugins: Iterable[object] = ()) -> None:
        self._prefers_built_in = False
        self._told: set[tuple[str, str]] = set()
        self._items: dict[str, _Items[Any, Any]] = {}
        self.manager = pluggy.PluginManager("vl_harness")
        self.manager.add_hookspecs(_hookspecs)
        for entry in _entry_points("vl_harness"):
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

    def seen_from(self, folder: Path) -> Registry:
        """The registry for a name that was written in a file of that folder. In a built-in one, built-in names win."""
        return self._built_in_first if _lies_in(folder, self.built_in_folders) else self

    @cached_property
    def _built_in_first(self) -> Registry:
        view = copy.copy(self)
        view._prefers_built_in = True
        return view

    @cached_property
    def _folders_by_owner(self) -> dict[str, list[Path]]:
        return dict(self._ask("vl_task_folders", lambda folders: [Path(each) for each in folders]))

    @cached_property
    def built_in_folders(self) -> tuple[Path, ...]:
        offers = self._folders_by_owner.items()
        return tuple(folder for owner, folders in offers if _is_built_in(owner) for folder in folders)

    @property
    def task_folders(self) -> list[Path]:
        return [folder for folders in self._folders_by_owner.values() for folder in folders]

    @property
    def kinds(self) -> dict[str, type[Kind]]:
        return self._named("kind", self._ask("vl_kinds", dict))

    @property
    def built_in_kinds(self) -> dict[str, type[Kind]]:
        """As `kinds`, but the built-in ones come first and keep their names."""
        return self._built_in_first.kinds

    @property
    def formats(self) -> dict[str, Reader]:
        return self._named("dataset format", self._format_offers())

    def _format_offers(self) -> Offers[str, Reader]:
        from vl_tasks._readers.formats import FORMATS

        yield _CORE, FORMATS
        yield from self._ask("vl_dataset_formats", dict)

    @property
    def dialects(self) -> dict[str, Dialect]:
        """A parser is a dialect without prompts."""
        return self._named("parser", self._dialect_offers())

    @property
    def built_in_dialects(self) -> dict[str, Dialect]:
        """As `dialects`, but a built-in name is the built-in dialect."""
        return self._built_in_first.dialects

    def _dialect_offers(self) -> Offers[str, Dialect]:
        yield _CORE, _as_dialects({"default": _whole_text})  # for when no plugin has a better one
        yield from self._ask("vl_dialects", dict)
        yield from self._ask("vl_parsers", _as_dialects)

    @property
    def parsers(self) -> dict[str, Callable[..., Parsed]]:
        return {name: dialect.parser for name, dialect in self.dialects.items()}

    @property
    def model_families(self) -> dict[str, object]:
        return self._named("model family", self._ask("vl_model_families", dict))

    @property
    def exporters(self) -> dict[str, Exporter]:
        return self._named("exporter", self._ask("vl_exporters", dict))

    @property
    def trackers(self) -> dict[str, Callable[..., Tracker]]:
        return self._named("tracker", self._ask("vl_trackers", dict))

    @property
    def models(self) -> dict[str, EntryPoint]:
        return self._named("model plugin", _model_offers())

    def metrics_of(self, kind: str, prediction_type: str | None = None) -> dict[str, Metric]:
        """Of two with one name, that for the kind itself wins over that for its type of prediction."""
        metrics = self._named("metric", self._ask("vl_metrics", _by_binding_and_name))
        found = _metrics_for(kind, prediction_type, metrics)
        all_built_in = self._items["metric"].built_in
        built_in = _metrics_for(kind, prediction_type, all_built_in)
        if self._prefers_built_in:
            return _before(built_in, found)
        for name, metric in built_in.items():
            # `_merge` tells of a clash within one binding, but not of one between a kind and a type.
            if (
                found[name] is not metric
                and (kind, name) not in all_built_in
                and (kind, name) not in self._told
            ):
                self._told.add((kind, name))
                log.warning(
                    "A plugin's metric %s takes the place of the built-in one, except where a built-in task names it.",
                    _shown((kind, name)),
                )
        return found

    def _named(self, what: str, offers: Offers[Name, Item]) -> dict[Name, Item]:
        """`offers` is a generator, which only the first call runs."""
        if what not in self._items:
            self._items[what] = _merge(what, offers)
        items = self._items[what]
        return items.built_in_first if self._prefers_built_in else items.third_party_first

    def _ask(self, hook: str, collect: Callable[[Any], Item]) -> Iterator[tuple[str, Item]]:
        """Calls each plugin on its own, so that a broken one stops no other and a clash has two names."""
        for implementation in getattr(self.manager.hook, hook).get_hookimpls():
            try:
                yield implementation.plugin_name, collect(implementation.function() or ())
            except Exception as error:
                _report_broken(implementation.plugin_name, error)


def _report_broken(owner: str, error: Exception) -> None:
    log.warning("The plugin %s is broken and was left out: %s: %s", owner, type(error).__name__, error)
    log.debug("Its traceback:", exc_info=error)


def _as_dialects(parsers: Mapping[str, Callable[..., Parsed]]) -> dict[str, Dialect]:
    from vl_tasks._interfaces.dialect import Dialect  # only now, so that `list tasks` stays quick

    return {name: Dialect(parser=parser) for name, parser in dict(parsers).items()}


def _by_binding_and_name(metrics: Iterable[Metric]) -> dict[tuple[str, str], Metric]:
    found: dict[tuple[str, str], Metric] = {}
    for metric in metrics:
        typed = [_of_type(metric.prediction_type)] if metric.prediction_type else []
        found |= {(binding, metric.name): metric for binding in (*metric.kinds, *typed)}
    return found


def _metrics_for(
    kind: str, prediction_type: str | None, metrics: Mapping[tuple[str, str], Metric]
) -> dict[str, Metric]:
    own = {name: metric for (binding, name), metric in metrics.items() if binding == kind}
    typed = {name: each for (binding, name), each in metrics.items() if binding == _of_type(prediction_type)}
    return _before(own, typed)


def _of_type(prediction_type: str | None) -> str:
    return f"predictions of the type {prediction_type}"


def _is_built_in(owner: str) -> bool:
    return owner.startswith(f"{_OWN_PACKAGE} (")


@cache
def _lies_in(folder: Path, parents: tuple[Path, ...]) -> bool:
    return any(folder.resolve().is_relative_to(parent.resolve()) for parent in parents)


def _model_offers() -> Offers[str, EntryPoint]:
    for entry in _entry_points("vl_harness.models"):
        yield owner_of(entry), {entry.name: entry}


def _merge(what: str, offers: Offers[Name, Item]) -> _Items[Name, Item]:
    built_in: dict[Name, Item] = {}
    third_party: dict[Name, Item] = {}
    owners: dict[Name, str] = {}
    for owner, items in offers:
        if _is_built_in(owner):
            built_in.update(items)
            continue
        for name, item in items.items():
            if name in third_party:
                raise UsageError(f"The {what} {_shown(name)} is defined by both {owners[name]} and {owner}.")
            third_party[name], owners[name] = item, owner
    for name in third_party:
        if name in built_in:
            log.warning(
                "The %s %s of %s takes the place of the built-in one, except where a built-in task names it.",
                *(what, _shown(name), owners[name]),
            )
    return _Items(
        third_party_first=_before(third_party, built_in),
        built_in_first=_before(built_in, third_party),
        built_in=built_in,
    )


def _before(preferred: dict[Name, Item], others: dict[Name, Item]) -> dict[Name, Item]:
    """The order matters too: of the metrics whose prefix fits a name, the first is taken."""
    return preferred | {name: item for name, item in others.items() if name not in preferred}


def _shown(name: str | tuple[str, str]) -> str:
    """A metric's name comes with its kind."""
    return f"'{name[1]}' ({name[0]})" if isinstance(name, tuple) else repr(name)
