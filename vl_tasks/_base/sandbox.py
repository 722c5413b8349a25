"""Jinja's sandbox, with limits on the size of what a template builds.

An operation that can multiply a size is judged before it runs, since nothing can interrupt a single allocation.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

import jinja2
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

T = TypeVar("T")

MAX_VALUE_SIZE = 10_000_000
MAX_TOTAL_SIZE = 100_000_000
MAX_DIGITS = 4000

_CONTAINERS = (list, tuple, set, dict)
# Filters and methods whose result is as large as a number that they are given.
_TAKE_A_WIDTH = frozenset({"center", "ljust", "rjust", "zfill", "batch", "slice", "to_bytes"})
_FORMAT_FIELD = re.compile(r"%(?:\([^()]*\))?([-+#0-9 .*]*)|:([^{}:]*[{}])")

_built: ContextVar[int] = ContextVar("built", default=0)


@contextmanager
def size_limits() -> Iterator[None]:
    """Starts the count of what one rendering builds."""
    previous = _built.set(0)
    try:
        yield
    finally:
        _built.reset(previous)


def _require_room(size: float, operation: str) -> None:
    if size > MAX_VALUE_SIZE:
        raise OverflowError(
            f"the result of {operation} is too large: the limit is {MAX_VALUE_SIZE:,} characters or items"
        )


def _counted(result: T, operation: str) -> T:
    if isinstance(result, (str, bytes, *_CONTAINERS)):
        _require_room(len(result), operation)
        _built.set(_built.get() + len(result))
        if _built.get() > MAX_TOTAL_SIZE:
            raise OverflowError(f"it builds more than the limit of {MAX_TOTAL_SIZE:,} characters or items")
    return result


def _size(value: object) -> int:
    """Characters and items, with a shared part added each time. It stops past the limit."""
    if isinstance(value, str | bytes):
        return len(value)
    if not isinstance(value, _CONTAINERS):
        return 1
    total = len(value)
    for item in (*value, *value.values()) if isinstance(value, dict) else value:
        if total > MAX_VALUE_SIZE:
            break
        total += _size(item) if isinstance(item, (str, bytes, *_CONTAINERS)) else 0
    return total


def _amount(argument: object) -> int:
    return abs(argument) if isinstance(argument, int) else _size(argument)


def _formatted_size(pattern: str, arguments: Sequence[object]) -> int:
    specifications = ["".join(field) for field in _FORMAT_FIELD.findall(pattern)]
    widths = [int(digits) for each in specifications for digits in re.findall(r"\d+", each)]
    if any("*" in each or "{" in each for each in specifications):  # the width is an argument
        numbers = re.findall(r"\d+", str(arguments))
        widths.append(len(specifications) * max(map(int, numbers), default=0))
    fields = pattern.count("%") + pattern.count("{")
    return sum(widths) + fields * max(map(_size, arguments), default=0)


def _result_size(name: str, subject: Any, arguments: Sequence[Any]) -> int:
    """At most how much a filter or method adds to its subject. It is 0 for those that cannot multiply a size."""
    if name in _TAKE_A_WIDTH:
        return max(map(_amount, arguments), default=0)
    if name in ("expandtabs", "tojson"):
        return _size(subject) * max(map(_amount, arguments), default=0)
    if name in ("wordwrap", "urlize"):
        return _size(subject) * max(map(_size, arguments), default=0)
    if name == "translate" and arguments:
        table = arguments[0].values() if isinstance(arguments[0], dict) else arguments[0] or ()
        return _size(subject) * max(map(_size, table), default=0)
    if name == "indent":
        return len(str(subject).splitlines() or " ") * max(map(_amount, arguments), default=0)
    if name == "replace":
        texts = [each for each in arguments if not isinstance(each, int)]
        is_text = len(texts) == 2 and all(isinstance(each, str) for each in (subject, *texts))
        if is_text:  # as keywords, the old and the new text may come in either order
            return max(subject.count(old) * len(new) for old, new in (texts, texts[::-1]))
        return len(str(subject)) * max((len(str(each)) for each in arguments), default=0)
    if name == "join":
        return _size(subject) + len(subject) * len(str(arguments[0]) if arguments else "")
    if name == "sum" and any(isinstance(each, list | tuple) for each in arguments):
        return len(subject) * _size(subject) // 100  # each item makes a copy, though none is kept
    if name in ("format", "format_map"):
        return _formatted_size(str(subject), arguments)
    return 0


def _limited(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The filter, within the limits. Jinja gives some filters its context before their subject."""
    start = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def limited(*given: Any, **keywords: Any) -> Any:
        subject, *arguments = given[start:]
        subject = list(subject) if name in ("join", "sum") else subject
        _require_room(_result_size(name, subject, [*arguments, *keywords.values()]), name)
        return _counted(function(*given[:start], subject, *arguments, **keywords), name)

    return limited


def _literal(value: T) -> T:
    _require_room(_size(value), "a list")
    return value


def _concatenated(parts: Iterable[object]) -> str:
    texts, length = [], 0
    for part in parts:
        texts.append(str(part))
        length += len(texts[-1])
        _require_room(length, "joining texts")
    return _counted("".join(texts), "joining texts")


class _Checks(NodeTransformer):
    """Sends `~` and written lists, which the sandbox has no hook for, through filters that check them."""

    def generic_visit(self, node: nodes.Node, *arguments: Any, **keywords: Any) -> nodes.Node:
        node = super().generic_visit(node, *arguments, **keywords)
        if isinstance(node, nodes.Concat):
            return self._filtered(nodes.List(node.nodes), "_concatenated", node.lineno)
        if isinstance(node, nodes.List | nodes.Dict) or (
            isinstance(node, nodes.Tuple) and node.ctx == "load"
        ):
            return self._filtered(node, "_literal", node.lineno)
        return node

    def _filtered(self, node: nodes.Node, name: str, line: int) -> nodes.Node:
        return nodes.Filter(node, name, [], [], None, None).set_lineno(line)


class Sandbox(ImmutableSandboxedEnvironment):
    """Jinja's sandbox, with limits on what a template builds. Raises `OverflowError` for a value past a limit."""

    intercepted_binops = frozenset({"+", "*", "**", "%"})
    concat = staticmethod(_concatenated)

    def __init__(self) -> None:
        super().__init__(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
        del self.globals["lipsum"], self.filters["random"]  # a prompt must be repeatable
        self.filters = {name: _limited(name, function) for name, function in self.filters.items()}
        self.filters |= {"_concatenated": _concatenated, "_literal": _literal}

    def from_tree(self, tree: nodes.Template) -> jinja2.Template:
        return self.from_string(_Checks().visit(tree).set_environment(self))

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            left_digits, right_digits = math.log10(abs(left) or 1), math.log10(abs(right) or 1)
            digits = {"*": left_digits + right_digits, "**": left_digits * min(right, MAX_TOTAL_SIZE)}
            if digits.get(operator, 0) > MAX_DIGITS:
                raise OverflowError(
                    f"the result of {operator} is too large: the limit is {MAX_DIGITS:,} digits"
                )
        elif operator == "*" and _is_repetition(left, right):
            _require_room(_amount(left) * _amount(right), operator)
        elif operator == "+":
            _require_room(_size(left) + _size(right), operator)
        elif operator == "%" and isinstance(left, str | bytes):
            _require_room(
                _formatted_size(str(left), right if isinstance(right, tuple) else [right]), operator
            )
        return _counted(super().call_binop(context, operator, left, right), operator)

    def call(self, context: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        name = "a call"
        if callable(function) and not isinstance(function, jinja2.Undefined):
            method = getattr(function, "__wrapped__", function)  # Jinja wraps `str.format`
            name, owner = getattr(method, "__name__", name), getattr(method, "__self__", None)
            if isinstance(owner, str | bytes) and name == "join" and arguments:
                arguments = (list(arguments[0]), *arguments[1:])
                _require_room(_result_size(name, arguments[0], [owner]), name)
            elif isinstance(owner, str | bytes | int):
                own_keywords = [value for key, value in keywords.items() if not key.startswith("_")]
                _require_room(_result_size(name, owner, [*arguments, *own_keywords]), name)
        return _counted(super().call(context, function, *arguments, **keywords), name)

    def getattr(self, obj: Any, attribute: str) -> Any:
        # A field called `items` or `values` is the row's, not the method of a dict.
        if isinstance(obj, Mapping) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


def _is_repetition(left: object, right: object) -> bool:
    return any(isinstance(each, str | bytes | list | tuple) for each in (left, right))
