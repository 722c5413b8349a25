"""Strict YAML as plain data that remembers the file and line of every key."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from vl_tasks._errors import UsageError
from vl_tasks._spec.foreign_keys import foreign_key

MAX_BYTES = 8 << 20
MAX_DEPTH = 50
MAX_VALUES = 1_000_000
_SAFE_NESTING = 2000

Key = tuple[str | int, ...]

_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)?\.[0-9]+([eE][-+]?[0-9]{1,2})?|[1-9][eE][-+]?[0-9]{1,2})")
_CONSTANTS = {"true": True, "True": True, "false": False, "False": False, "null": None, "~": None, "": None}


@dataclass(frozen=True)
class Origin:
    label: str
    folder: Path
    """Where a relative path in this value starts."""


@dataclass(frozen=True)
class Document:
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
        """Mappings merge key by key; any other value of `other` replaces ours, and null removes it."""
        return Document(_merge(self.data, other.data), {**self.origins, **other.origins})


def _merge(base: Any, top: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(top, dict)):
        return top
    merged = base | {key: _merge(base.get(key), value) for key, value in top.items()}
    return {key: value for key, value in merged.items() if not (value is None and key in base and key in top)}


def plain_scalar(text: str) -> Any:
    """Only what is unmistakably a number or a constant is one: `no`, `on` and `007` stay text."""
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text


def from_dotted(values: Mapping[str, Any], label: str) -> Document:
    """A document of flag values such as `{"dataset.split": "test"}`."""
    origin = Origin(label, Path.cwd())
    document = Document({}, {})
    for dotted, value in values.items():
        key = tuple(dotted.split("."))
        for name in reversed(key):
            value = {name: value}
        origins: dict[Key, Origin] = {key[:n]: origin for n in range(1, len(key) + 1)}
        document = document.overlaid(Document(value, origins))
    return document


def read_document(path: Path) -> Document:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path}: a task file may have at most {MAX_BYTES >> 20} MiB.")
        root = _composed(path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from error
    except RecursionError:
        raise UsageError(f"{path}: nested more than {MAX_DEPTH} levels deep.") from None
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{path}{line}: not valid YAML: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise UsageError(f"{path}: not valid YAML: {error}") from error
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
        self.origins: dict[Key, Origin] = {(): Origin(str(path), self.folder)}

    def check_size(self, node: yaml.Node, depth: int, known: dict[int, int]) -> int:
        """Counts the values without writing the aliases out, so that a refusal is quick."""
        if id(node) not in known and depth <= MAX_DEPTH:
            known[id(node)] = 1  # a node that holds itself fails later, for its depth
            inner = [] if isinstance(node, yaml.ScalarNode) else node.value
            values = (each[1] if isinstance(each, tuple) else each for each in inner)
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
            return node.value if node.style else plain_scalar(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self._child(item, item, (*key, index)) for index, item in enumerate(node.value)]
        mapping: dict[str, Any] = {}
        for name, value in node.value:
            if not isinstance(name, yaml.ScalarNode):
                raise self._error(
                    name, "a key must be text. Put quotes around a value that starts with '{{'."
                )
            if name.value in mapping:
                first = self.origins[(*key, name.value)].label
                raise self._error(name, f"the key '{name.value}' is repeated (first at {first}). Remove one.")
            mapping[name.value] = self._child(name, value, (*key, name.value))
        return mapping

    def _child(self, marker: yaml.Node, value: yaml.Node, key: Key) -> Any:
        self.origins[key] = Origin(f"{self.path}:{marker.start_mark.line + 1}", self.folder)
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
