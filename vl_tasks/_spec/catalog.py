"""Every task and group that has a name, and the choice of them that `--tasks` makes."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from vl_tasks._errors import UsageError, some, unknown
from vl_tasks._progress import log
from vl_tasks._spec.document import Document, changed_by, read_document
from vl_tasks._spec.expansion import expand

if TYPE_CHECKING:
    from vl_tasks._spec.schema import GroupSpec

MAX_INCLUDE_DEPTH = 20

_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Entry:
    name: str
    path: Path
    document: Document = field(compare=False)

    @property
    def is_group(self) -> bool:
        return "group" in self.document.data


@dataclass(frozen=True)
class Group:
    spec: GroupSpec
    members: tuple[str, ...]
    blind_twin_of: str | None = None


@dataclass
class Selection:
    tasks: dict[str, Entry] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    """A group comes after the groups that it holds."""
    required: set[str] = field(default_factory=set)
    """The tasks that were chosen other than through a `skip_unsupported` group."""


class _NotYetKnown(UsageError):
    """An `include` names a task that may be in a file still to be read."""


class Catalog:
    def __init__(self, folders: Iterable[Path]) -> None:
        self.entries: dict[str, Entry] = {}
        self.broken: dict[Path, UsageError] = {}
        files = list(dict.fromkeys(path for folder in folders for path in _task_files(folder)))
        self._bases = [path for path in files if path.name.startswith("_")]
        waiting = [path for path in files if not path.name.startswith("_")]
        while waiting:
            later = [path for path in waiting if not self._add(path)]
            waiting = later if len(later) < len(waiting) else []

    def _add(self, path: Path) -> bool:
        """False if the file has to wait for another. A faulty file blocks no task but its own."""
        try:
            entries = self.read(path)
        except UsageError as error:
            self.broken[path] = error
            return not isinstance(error, _NotYetKnown)
        self.broken.pop(path, None)
        for entry in entries:
            _claim(self.entries, entry)
        return True

    def warn_of_broken_files(self) -> None:
        for error in self.broken.values():
            log.warning("A task file was left out. %s", error)

    def read(self, path: Path) -> list[Entry]:
        entries: dict[str, Entry] = {}
        whole = self._with_includes(path, ())
        for document in expand(whole):
            key = "group" if "group" in document.data else "task"
            if key not in document.data:
                near = [name for name in document.data if len({*name} ^ {*"task"}) <= 1]
                hint = f" Did you mean 'task' by '{near[0]}'?" if near else ""
                raise document.error((), f"the key 'task' or 'group' is missing.{hint}")
            name = str(document.data[key])
            if name in entries:
                raise whole.error(
                    (key,), f"every expansion is named '{name}'. Put ${{VARIABLE}} in the name."
                )
            entries[name] = Entry(name, path.resolve(), document)
        return list(entries.values())

    def _with_includes(self, path: Path, chain: tuple[Path, ...]) -> Document:
        document = read_document(path)
        included = document.data.get("include")
        if included is None:
            return document
        if not isinstance(included, str):
            raise document.error(("include",), "expected one file or task name.")
        bases = [base for base in self._bases if base.stem == included]
        if len(bases) > 1:
            raise document.error(("include",), f"'{included}' could be {some(bases)}. Give its path.")
        if bases or included.endswith(_SUFFIXES):
            target, chain = (
                bases[0] if bases else (path.parent / included).resolve(),
                (*chain, path.resolve()),
            )
            if target in chain:
                raise document.error(("include",), f"a cycle: {' -> '.join(map(str, (*chain, target)))}.")
            if len(chain) > MAX_INCLUDE_DEPTH:
                raise document.error(("include",), f"includes go more than {MAX_INCLUDE_DEPTH} deep.")
            if not target.is_file():
                raise document.error(("include",), f"no such file: {target}.")
            base = self._with_includes(target, chain)
        elif included in self.entries:
            base = self.entries[included].document
        else:
            known = [*self.entries, *(base.stem for base in self._bases)]
            raise _NotYetKnown(document.error(("include",), unknown("task", included, known)))
        # These belong to the included task's protocol, which the including file is about to change.
        overlay = changed_by if "task" in base.data else Document.overlaid
        return overlay(base.without("task", "group", "published"), document.without("include"))

    def select(self, wanted: Sequence[str]) -> Selection:
        from vl_tasks._spec.schema import GroupSpec, validate  # pydantic, which `list` does without

        selection, seen = Selection(), dict(self.entries)

        def visit(entry: Entry, required: bool, above: tuple[str, ...]) -> None:
            _claim(seen, entry)
            if not entry.is_group:
                selection.tasks[entry.name] = entry
                selection.required.update([entry.name] if required else [])
                return
            if entry.name in above:
                raise entry.document.error(("tasks",), f"the group '{entry.name}' contains itself.")
            spec = validate(GroupSpec, entry.document, also_known=("include", "expand"))
            members: dict[str, None] = {}
            for key in ("tasks", "also_report"):
                for index, item in enumerate(getattr(spec, key)):
                    try:
                        found = self._find(item, entry.document.origin(key, index).folder)
                    except UsageError as error:
                        raise entry.document.error((key, index), str(error)) from error
                    for member in found:
                        members |= {member.name: None} if key == "tasks" else {}
                        visit(member, required and not spec.skip_unsupported, (*above, entry.name))
            selection.groups[entry.name] = Group(spec, tuple(members))

        for item in wanted:
            for entry in self._find(item, Path(), groups_too=True):
                visit(entry, True, ())
        if not selection.tasks:
            raise UsageError("No task was given. `vl-harness list tasks` shows them.")
        return selection

    def _find(self, item: str, folder: Path, groups_too: bool = False) -> list[Entry]:
        """Only the suffix makes an item a path, so no folder or file can shadow a task's name."""
        if item.endswith(_SUFFIXES):
            return self.read(folder / Path(item).expanduser())
        if item in self.entries:
            return [self.entries[item]]
        matches = [self.entries[name] for name in sorted(self.entries) if fnmatch.fnmatchcase(name, item)]
        if matches := [entry for entry in matches if groups_too or not entry.is_group]:
            return matches
        message = unknown("task", item, self.entries)
        if self.broken:
            message += f" It may be in a file that cannot be read: {some(self.broken.values(), 3)}"
        raise UsageError(message)


def _task_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise UsageError(f"The task folder {folder} does not exist.")
    return sorted(
        path.resolve()
        for path in folder.rglob("*.y*ml")
        if path.suffix in _SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def _claim(entries: dict[str, Entry], entry: Entry) -> None:
    other = entries.setdefault(entry.name, entry)
    if other != entry:
        raise UsageError(
            f"The name '{entry.name}' is defined by both {other.path} and {entry.path}. Rename one."
        )
