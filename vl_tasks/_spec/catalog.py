"""Every task and group that has a name, and the choice of them that `--tasks` makes."""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from vl_tasks._base.errors import UsageError, first_few
from vl_tasks._base.progress import log
from vl_tasks._spec.document import Document, changed_by, read_document
from vl_tasks._spec.expansion import expand

if TYPE_CHECKING:
    from vl_tasks._spec.schema import GroupSpec

MAX_INCLUDE_DEPTH = 20
MAX_GROUP_DEPTH = 50

_SUFFIXES = (".yaml", ".yml")
_NEAR_NAMES = 3


@dataclass(frozen=True)
class Entry:
    """A task or group in the catalogue, not yet checked."""

    name: str
    path: Path
    document: Document = field(compare=False)

    @property
    def is_group(self) -> bool:
        return "group" in self.document.data


@dataclass(frozen=True)
class Group:
    """A checked group, with the names of its members."""

    spec: GroupSpec
    members: tuple[str, ...]
    blind_twin_of: str | None = None


@dataclass
class Selection:
    """The tasks and groups that `--tasks` names."""

    tasks: dict[str, Entry] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    """A group comes after the groups that it holds."""
    required: set[str] = field(default_factory=set)
    """The tasks that were chosen other than through a `skip_unsupported` group."""


class _NotYetKnown(UsageError):
    """An `include` names a task that may be in a file still to be read."""


class Catalog:
    """The named tasks and groups. A third party's wins over a built-in one, except in built-in files."""

    def __init__(self, built_in_folders: Sequence[Path], other_folders: Iterable[Path] = ()) -> None:
        self.broken: dict[Path, UsageError] = {}
        self._built_in_folders = [folder.resolve() for folder in built_in_folders]
        self._built_in: dict[str, Entry] = {}
        self._third_party: dict[str, Entry] = {}
        self._announced: set[str] = set()
        folders = dict.fromkeys((*built_in_folders, *other_folders))
        files = list(dict.fromkeys(path for folder in folders for path in _task_files(folder)))
        self._is_built_in_file = {path: self._lies_in_built_in_folder(path) for path in files}
        """For each file of the folders, by its resolved path."""
        self._base_documents: dict[Path, Document] = {}
        self._bases = [path for path in files if path.name.startswith("_")]
        waiting = [path for path in files if not path.name.startswith("_")]
        while waiting:
            later = [path for path in waiting if not self._add(path)]
            waiting = later if len(later) < len(waiting) else []
        if self._third_party.keys() & self._built_in.keys():
            self._include_again()

    @property
    def entries(self) -> dict[str, Entry]:
        return self._built_in | self._third_party

    def _resolved(self, path: Path) -> Path:
        return path if path in self._is_built_in_file else path.resolve()

    def _read_document(self, path: Path) -> Document:
        """A base that many tasks include is read once."""
        if not (path.name.startswith("_") and path in self._is_built_in_file):
            return read_document(path)
        if path not in self._base_documents:
            self._base_documents[path] = read_document(path)
        return self._base_documents[path]

    def _is_built_in(self, path: Path) -> bool:
        return self._is_built_in_file.get(path) or self._lies_in_built_in_folder(path)

    def _lies_in_built_in_folder(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self._built_in_folders)

    def _include_again(self) -> None:
        """A file that was read early may have included a built-in task whose name a later file took."""
        for _ in range(MAX_INCLUDE_DEPTH):
            before = {name: entry.document.data for name, entry in self._third_party.items()}
            for path in dict.fromkeys(entry.path for entry in self._third_party.values()):
                self._third_party |= {entry.name: entry for entry in self.read(path)}
            if before == {name: entry.document.data for name, entry in self._third_party.items()}:
                return

    def _add(self, path: Path) -> bool:
        """False if the file has to wait for another. A faulty file blocks no task but its own."""
        try:
            entries = self.read(path)
        except UsageError as error:
            self.broken[path] = error
            return not isinstance(error, _NotYetKnown)
        self.broken.pop(path, None)
        for entry in entries:
            _claim(self._built_in if self._is_built_in(path) else self._third_party, entry)
        return True

    def warn_of_broken_files(self) -> None:
        for error in self.broken.values():
            log.warning("A task file was left out. %s", error)

    def announce_replacements(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if self._built_in.get(entry.name, entry) != entry and entry.name not in self._announced:
                self._announced.add(entry.name)
                log.warning(
                    "The task '%s' of %s takes the place of the built-in one.", entry.name, entry.path
                )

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
            entries[name] = Entry(name, self._resolved(path), document)
        return list(entries.values())

    def _with_includes(self, path: Path, chain: tuple[Path, ...]) -> Document:
        document = self._read_document(path)
        included = document.data.get("include")
        if included is None:
            return document
        if not isinstance(included, str):
            raise document.error(("include",), "expected one file or task name.")
        is_built_in = self._is_built_in(self._resolved(path))
        namesakes = [base for base in self._bases if base.stem == included]
        bases = [base for base in namesakes if self._is_built_in(base) == is_built_in] or namesakes
        if len(bases) > 1:
            raise document.error(("include",), f"'{included}' could be {first_few(bases)}. Give its path.")
        if bases or _is_file_name(included):
            try:
                target = bases[0] if bases else _existing_file(path.parent, included).resolve()
            except UsageError as error:
                raise document.error(("include",), str(error)) from error
            chain = (*chain, self._resolved(path))
            if target in chain:
                raise document.error(("include",), f"a cycle: {' -> '.join(map(str, (*chain, target)))}.")
            if len(chain) > MAX_INCLUDE_DEPTH:
                raise document.error(("include",), f"includes go more than {MAX_INCLUDE_DEPTH} deep.")
            base = self._with_includes(target, chain)
        elif entry := self._included_task(included, (*chain, self._resolved(path))):
            base = entry.document
        else:
            known = [*self.entries, *(base.stem for base in self._bases)]
            raise _NotYetKnown(document.error(("include",), unknown_task(included, known)))
        # These belong to the included task's protocol, which the including file is about to change.
        overlay = changed_by if "task" in base.data else Document.overlaid
        return overlay(base.without("task", "group", "published"), document.without("include"))

    def _included_task(self, name: str, chain: tuple[Path, ...]) -> Entry | None:
        """A file that takes a built-in name can still include the built-in task."""
        other = self._third_party.get(name)
        if other and other.path not in chain and not self._is_built_in(chain[-1]):
            return other
        return self._built_in.get(name)

    def select(self, wanted: Sequence[str]) -> Selection:
        from vl_tasks._spec.schema import GroupSpec, validate

        selection, everything = Selection(), self.entries
        chosen: dict[str, Entry] = {}
        others = dict(self._third_party)
        visited: set[tuple[str, bool]] = set()

        def visit(entry: Entry, required: bool, above: tuple[str, ...]) -> None:
            _claim(chosen, entry)
            if not self._is_built_in(entry.path):
                _claim(others, entry)
            if not entry.is_group:
                selection.tasks[entry.name] = entry
                selection.required.update([entry.name] if required else [])
                return
            if entry.name in above:
                raise entry.document.error(("tasks",), f"the group '{entry.name}' contains itself.")
            if len(above) >= MAX_GROUP_DEPTH:
                raise entry.document.error(("tasks",), f"groups go more than {MAX_GROUP_DEPTH} deep.")
            if (entry.name, required) in visited:
                return
            visited.add((entry.name, required))
            spec = validate(GroupSpec, entry.document, also_known=("include", "expand"))
            members: dict[str, None] = {}
            for key in ("tasks", "also_report"):
                for index, item in enumerate(getattr(spec, key)):
                    try:
                        folder = entry.document.origin(key, index).folder
                        named = self._built_in if self._is_built_in(folder.resolve()) else everything
                        found = self._find(item, folder, named)
                    except UsageError as error:
                        raise entry.document.error((key, index), str(error)) from error
                    for member in found:
                        members |= {member.name: None} if key == "tasks" else {}
                        visit(member, required and not spec.skip_unsupported, (*above, entry.name))
            selection.groups[entry.name] = Group(spec, tuple(members))

        for item in wanted:
            for entry in self._find(item, Path(), everything, groups_too=True):
                visit(entry, True, ())
        if not selection.tasks:
            raise UsageError("No task was given. `vl-harness list tasks` shows them.")
        self.announce_replacements(chosen.values())
        return selection

    def _find(
        self, item: str, folder: Path, named: Mapping[str, Entry], groups_too: bool = False
    ) -> list[Entry]:
        """Only the suffix makes an item a path, so no folder or file can shadow a task's name."""
        if _is_file_name(item):
            return self.read(_existing_file(folder, item))
        if item in named:
            return [named[item]]
        matches = [named[name] for name in sorted(named) if fnmatch.fnmatchcase(name, item)]
        if matches := [entry for entry in matches if groups_too or not entry.is_group]:
            return matches
        message = unknown_task(item, named)
        if self.broken:
            message += f" It may be in a file that cannot be read: {first_few(self.broken.values(), 3)}"
        raise UsageError(message)


def unknown_task(name: str, known: Iterable[str]) -> str:
    """A message with a few near names. There are too many to list them all."""
    import difflib

    by_folded, folded = {each.casefold(): each for each in known}, name.casefold()
    alike = difflib.get_close_matches(folded, by_folded, _NEAR_NAMES, cutoff=0.7)
    containing = sorted((each for each in by_folded if folded in each), key=lambda each: (len(each), each))
    near = [f"'{by_folded[each]}'" for each in dict.fromkeys([*alike, *containing])][:_NEAR_NAMES]
    if not near:
        return f"unknown task '{name}'. `vl-harness list tasks WORD` searches the names."
    others = f" Other near names: {', '.join(near[1:])}." if near[1:] else ""
    return f"unknown task '{name}'. Did you mean {near[0]}?{others}"


def _is_file_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def _existing_file(folder: Path, name: str) -> Path:
    try:
        path = folder / Path(name).expanduser()
        if path.is_file():
            return path
    except (OSError, RuntimeError):  # a name that is too long, or the home of an unknown user
        path = folder / name
    raise UsageError(f"no such file: {path}.")


def _task_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise UsageError(f"The task folder {folder} does not exist.")
    found = []
    for parent, folders, names in os.walk(folder.resolve()):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in names:
            if _is_file_name(name) and not name.startswith(".") and (path := Path(parent, name)).is_file():
                found.append(path.resolve() if path.is_symlink() else path)
    return sorted(found, key=lambda path: path.parts)


def _claim(entries: dict[str, Entry], entry: Entry) -> None:
    other = entries.setdefault(entry.name, entry)
    if other != entry:
        raise UsageError(
            f"The name '{entry.name}' is defined by both {other.path} and {entry.path}. Rename one."
        )
