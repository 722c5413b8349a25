"""Sandboxed Jinja for prompts, filters and computed columns."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import lru_cache

import jinja2
import jinja2.meta
from jinja2 import nodes

from vl_tasks._base.errors import excerpt
from vl_tasks._base.sandbox import Sandbox, size_limits
from vl_tasks._base.time_limit import time_limit

MAX_CHARACTERS = 1_000_000

_sandbox = Sandbox()


class Template:
    """A compiled template. Both compiling and rendering raise `ValueError` with the reason."""

    def __init__(self, source: str, *, is_condition: bool = False) -> None:
        self.source = source
        text = f"{{% if {source} %}}yes{{% endif %}}" if is_condition else source
        try:
            with time_limit(), size_limits():  # Jinja computes constant expressions as it compiles
                tree = _sandbox.parse(text)
                # Setting a timer takes longer than filling in a few columns.
                self._may_be_slow = any(
                    tree.find_all((nodes.For, nodes.Call, nodes.Filter, nodes.Assign, nodes.BinExpr))
                )
                self._pieces = _plain_pieces(tree)
                self._compiled = _sandbox.from_tree(tree)
                self.variables = frozenset(jinja2.meta.find_undeclared_variables(tree))
        except jinja2.TemplateError as error:
            raise ValueError(f"not valid Jinja: {error.message}") from error
        except (RecursionError, SyntaxError, MemoryError):  # Python's parser reports depth as any of these
            raise ValueError("not valid Jinja: it is nested too deeply") from None

    def render(self, values: Mapping[str, object]) -> str:
        if self._pieces and (text := _filled_in(self._pieces, values)) is not None:
            return text
        try:
            with time_limit() if self._may_be_slow else nullcontext(), size_limits():
                return self._text(values)
        except Exception as error:  # a filter may raise anything at a value of the wrong type
            raise ValueError(
                f"{excerpt(self.source, 300)} failed: {str(error) or type(error).__name__}"
            ) from error

    def _text(self, values: Mapping[str, object]) -> str:
        pieces, length = [], 0
        for piece in self._compiled.generate(values):
            pieces.append(piece)
            length += len(piece)
            if length > MAX_CHARACTERS:
                raise OverflowError(f"it gives more than the limit of {MAX_CHARACTERS:,} characters")
        return "".join(pieces)


def _plain_pieces(tree: nodes.Template) -> list[tuple[str, bool]]:
    """For a template of only text and `{{ names }}`: each piece, and whether it is a name. Otherwise nothing."""
    if len(tree.body) != 1 or not isinstance(output := tree.body[0], nodes.Output):
        return []
    pieces = []
    for node in output.nodes:
        if isinstance(node, nodes.TemplateData):
            pieces.append((node.data, False))
        elif isinstance(node, nodes.Name) and node.name != "self":
            pieces.append((node.name, True))
        else:
            return []
    return pieces


def _filled_in(pieces: list[tuple[str, bool]], values: Mapping[str, object]) -> str | None:
    """Most prompts only fill in texts, for which Jinja takes ten times as long. `None` leaves it to Jinja."""
    texts, length = [], 0
    for piece, is_name in pieces:
        text = values.get(piece) if is_name else piece
        if type(text) is not str:
            return None
        texts.append(text)
        length += len(text)
    return "".join(texts) if length <= MAX_CHARACTERS else None


template = lru_cache(maxsize=1024)(Template)


def render_template(source: str, values: Mapping[str, object]) -> str:
    """A user's Jinja template, rendered in the sandbox. Raises `ValueError` with the reason."""
    return template(source).render(values)
