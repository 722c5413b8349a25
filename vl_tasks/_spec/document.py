"""Strict YAML as plain data that remembers the file and line of every key."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from vl_tasks._base.errors import UsageError
from vl_tasks._spec.foreign_keys import foreign_key

MAX_BYTES = 8 << 20
MAX_DEPTH = 50
MAX_VALUES = 1_000_000
MAX_CHARACTERS = 100_000_000
_SAFE_NESTING = 2000
# The key that a lone text stands for, by where it is written.
_SHORT_FORMS = {
    re.compile(r"(train\.)?dataset(\.media_root|\.files\.[^.]+)?"): "path",
    re.compile(r"(prompt_sets\.[^.]+\.)?prompt"): "default",
    re.compile(r"prompt_sets\.[^.]+"): "prompt",
    re.compile("parser"): "name",
}

Key = tuple[str | int, ...]

_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)?\.[0-9]+([eE][-+]?[0-9]{1,2})?|[1-9][eE][-+]?[0-9]{1,2})")
_CONSTANTS = {"true": True, "True": True, "false": False, "False": False, "null": None, "~": None, "": None}


@dataclass(frozen=True)
class Origin:
    """Where a key was written: a line of a file, or a flag."""

    label: str
    folder: Path
    """Where a relative path in this value starts."""
    layer: int = 0
    """How many files or flags lie under it: an included file comes first, and the flags come last."""


@dataclass(frozen=True)
class Document:
    """The data of a task file, with the origin of each key."""

    data: dict[str, Any]
    origins: Mapping[Key, Origin]

    def origin(self, *key: str | int) -> Origin:
        """Of this key, or of the nearest key above it that was written down."""
        return next(self.origins[key[:n]] for n in range(len(key), -1, -1) if key[:n] in self.origins)

    def error(self, key: Key, message: str) -> UsageError:
        dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")
        return UsageError(f"{self.origin(*key).label}: {dotted + ': ' if key else ''}{message}")

    def without(self, *names: str) -> Document:
        return Document({k: v for k, v in self.data.items() if k not in names}, self.origins)

    def part(self, *key: str) -> Document:
        data = self.data
        for name in key:
            data = data[name]
        inside = {k[len(key) :]: origin for k, origin in self.origins.items() if k[: len(key)] == key}
        return Document(data or {}, inside)

    def overlaid(self, other: Document) -> Document:
        """Mappings merge key by key; any other value of `other` replaces ours, and null removes it.

        A short form of ours, such as `dataset: FILE`, merges as the mapping that it stands for.
        """
        merger = _Merger(self)
        data = merger.merge(self.data, other.data, ())
        layer = 1 + max((origin.layer for origin in self.origins.values()), default=0)
        above = {key: Origin(origin.label, origin.folder, layer) for key, origin in other.origins.items()}
        return Document(data, merger.base_origins() | above)


class _Merger:
    """Lays values over a document, and keeps track of where what is left of it was written."""

    def __init__(self, base: Document) -> None:
        self._base = base
        self._spelt_out: dict[Key, Origin] = {}
        self._replaced: set[Key] = set()

    def merge(self, base: Any, top: Any, key: Key) -> Any:
        if isinstance(base, str) and isinstance(top, dict) and (inner := _short_form_key(key)):
            base = {inner: base}
            self._spelt_out[(*key, inner)] = self._base.origin(*key)
        if isinstance(top, str) and isinstance(base, dict) and _short_form_key(key) == "path":
            top = (
                top if base.keys() & {"path", "local"} else {"path": top}
            )  # the base left only its file open
        if not (isinstance(base, dict) and isinstance(top, dict)):
            if isinstance(base, dict | list):
                self._replaced.add(key)
            return top
        merged = base | {name: self.merge(base.get(name), value, (*key, name)) for name, value in top.items()}
        removed = {name for name, value in top.items() if value is None and name in base}
        return {name: value for name, value in merged.items() if name not in removed}

    def base_origins(self) -> dict[Key, Origin]:
        """Without those inside a replaced value, since a relative path starts at its origin."""
        kept = dict(self._base.origins)
        if self._replaced:
            kept = {
                key: origin
                for key, origin in kept.items()
                if self._replaced.isdisjoint(key[:length] for length in range(len(key)))
            }
        return kept | self._spelt_out


def _short_form_key(key: Key) -> str | None:
    dotted = ".".join(map(str, key))
    return next((inner for place, inner in _SHORT_FORMS.items() if place.fullmatch(dotted)), None)


def written_size(data: object) -> tuple[int, int]:
    """How many values and characters it has."""
    if not isinstance(data, list | dict):
        return 1, len(data) if isinstance(data, str) else 0
    sizes = [written_size(each) for each in (data.values() if isinstance(data, dict) else data)]
    return 1 + sum(values for values, _ in sizes), sum(characters for _, characters in sizes)


def plain_scalar(text: str) -> bool | int | float | str | None:
    """The value of an unquoted text.

    Only what is unmistakably a number or a constant is one: `no`, `on` and `007` stay text.
    """
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text


def from_dotted(values: Mapping[str, object], label: str) -> Document:
    """A document of flag values such as `{"dataset.split": "test"}`."""
    origin = Origin(label, Path.cwd())
    document = Document({}, {})
    for dotted, value in values.items():
        key = tuple(dotted.split("."))
        nested = {key[-1]: value}
        for name in reversed(key[:-1]):
            nested = {name: nested}
        origins: dict[Key, Origin] = {key[:n]: origin for n in range(1, len(key) + 1)}
        document = document.overlaid(Document(nested, origins))
    return document


def read_document(path: Path) -> Document:
    """Reads a YAML file strictly."""
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UsageError(f"{path}: a task file may have at most {MAX_BYTES >> 20} MiB.")
        root = _composed(content)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from error
    except RecursionError:
        raise UsageError(f"{path}: nested more than {MAX_DEPTH} levels deep.") from None
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{path}{line}: not valid YAML: {error.problem}.") from error
    except yaml.YAMLError as error:  # which is the reader's, of a byte or a character
        raise UsageError(f"{path}: not valid YAML: {error}. Save it with the encoding UTF-8.") from error
    if not isinstance(root, yaml.MappingNode):
        raise UsageError(f"{path}: expected keys and values, starting with 'task' or 'group'.")
    builder = _Builder(path)
    builder.check_size(root, 0, {})
    return Document(builder.build(root, ()), builder.origins)


def _composed(content: bytes) -> Any:
    """The C composer is ten times faster, but overflows the stack on deep nesting and words its errors less well."""
    if yaml.__with_libyaml__ and sum(map(content.count, b"[{-:?")) < _SAFE_NESTING:
        with suppress(yaml.YAMLError):
            return yaml.compose(content, yaml.CBaseLoader)
    return yaml.compose(content, yaml.BaseLoader)


class _Builder:
    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, path.absolute().parent
        self._label, self._characters = str(path), 0
        self.origins: dict[Key, Origin] = {(): Origin(str(path), self.folder)}

    def check_size(self, node: yaml.Node, depth: int, known: dict[int, int]) -> int:
        """Counts the values without writing the aliases out, so that a refusal is quick."""
        if isinstance(node, yaml.ScalarNode):
            return 1
        if id(node) not in known and depth <= MAX_DEPTH:
            known[id(node)] = 1  # a node that holds itself fails later, for its depth
            values = (each[1] if isinstance(each, tuple) else each for each in node.value)
            known[id(node)] += sum(self.check_size(each, depth + 1, known) for each in values)
        if known.get(id(node), 1) > MAX_VALUES:
            raise self._error(node, f"more than {MAX_VALUES:,} values once its aliases are written out.")
        return known.get(id(node), 1)

    def build(self, node: yaml.Node, key: Key) -> Any:
        if len(key) > MAX_DEPTH:
            raise self._error(node, f"nested more than {MAX_DEPTH} levels deep.")
        if node.tag not in ("tag:yaml.org,2002:str", "tag:yaml.org,2002:seq", "tag:yaml.org,2002:map"):
            hint = foreign_key(key[0]) if key else None
            raise self._error(
                node, f"the tag {node.tag} is not allowed: a task file runs no code. {hint or ''}".rstrip()
            )
        if isinstance(node, yaml.ScalarNode):
            self._count_characters(node)
            return node.value if node.style else plain_scalar(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self._child(item, item, (*key, index)) for index, item in enumerate(node.value)]
        mapping: dict[str, Any] = {}
        for name, value in node.value:
            if not isinstance(name, yaml.ScalarNode):
                raise self._error(
                    name, "a key must be text. Put quotes around a value that starts with '{{'."
                )
            self._count_characters(name)
            if name.value in mapping:
                first = self.origins[(*key, name.value)].label
                raise self._error(name, f"the key '{name.value}' is repeated (first at {first}). Remove one.")
            mapping[name.value] = self._child(name, value, (*key, name.value))
        return mapping

    def _count_characters(self, node: yaml.ScalarNode) -> None:
        self._characters += len(node.value)
        if self._characters > MAX_CHARACTERS:
            raise self._error(
                node, f"more than {MAX_CHARACTERS:,} characters once its aliases are written out."
            )

    def _child(self, marker: yaml.Node, value: yaml.Node, key: Key) -> Any:
        self.origins[key] = Origin(f"{self._label}:{marker.start_mark.line + 1}", self.folder)
        return self.build(value, key)

    def _error(self, node: yaml.Node, message: str) -> UsageError:
        return UsageError(f"{self.path}:{node.start_mark.line + 1}: {message}")


def changed_by(task: Document, changes: Document) -> Document:
    """A finished task under an `include` or `--task_args`. Copies of its old rows must not stand in for new ones."""
    dataset = changes.data.get("dataset", {})
    keys = set(dataset) if isinstance(dataset, dict) else {"path"}
    if keys - {"rows"} or "columns" in changes.data:
        task = task.without("local_layouts")
    if keys & {"path", "file", "member"} and isinstance(old := task.data.get("dataset"), dict):
        kept = {key: value for key, value in old.items() if key not in ("local", "sha256")}
        task = Document(task.data | {"dataset": kept}, task.origins)
    return task.overlaid(changes)
