"""Sandboxed Jinja for prompts, filters and computed columns."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

import jinja2
import jinja2.meta
from jinja2 import nodes

from vl_tasks._base.errors import excerpt
from vl_tasks._base.sandbox import Sandbox, size_limits
from vl_tasks._base.time_limit import time_limit

MAX_CHARACTERS = 1_000_000

_sandbox = Sandbox()


class Template:
    """Both compiling and rendering raise `ValueError` with the reason."""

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
                self._compiled = _sandbox.from_tree(tree)
                self.variables = frozenset(jinja2.meta.find_undeclared_variables(tree))
        except jinja2.TemplateError as error:
            raise ValueError(f"not valid Jinja: {error.message}") from error
        except (RecursionError, SyntaxError, MemoryError):  # Python's parser reports depth as any of these
            raise ValueError("not valid Jinja: it is nested too deeply") from None

    def render(self, values: Mapping[str, Any]) -> str:
        try:
            with time_limit() if self._may_be_slow else nullcontext(), size_limits():
                return self._text(values)
        except Exception as error:  # a filter may raise anything at a value of the wrong type
            raise ValueError(
                f"{excerpt(self.source, 300)} failed: {str(error) or type(error).__name__}"
            ) from error

    def _text(self, values: Mapping[str, Any]) -> str:
        pieces, length = [], 0
        for piece in self._compiled.generate(values):
            pieces.append(piece)
            length += len(piece)
            if length > MAX_CHARACTERS:
                raise OverflowError(f"it gives more than the limit of {MAX_CHARACTERS:,} characters")
        return "".join(pieces)


template = lru_cache(maxsize=1024)(Template)


def render_template(source: str, values: Mapping[str, object]) -> str:
    """A user's Jinja template, rendered in the sandbox. Raises `ValueError` with the reason."""
    return template(source).render(values)
