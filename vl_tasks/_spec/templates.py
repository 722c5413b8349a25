"""Sandboxed Jinja for prompts, filters and computed columns."""

import math
from collections.abc import Mapping, Sized
from functools import lru_cache
from typing import Any

import jinja2
import jinja2.meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

MAX_CHARACTERS = 1_000_000


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        """Both can make a value that fills the memory."""
        sizes = [len(each) if isinstance(each, Sized) else abs(each) for each in (left, right)]
        if operator == "**":
            is_huge = sizes[1] * math.log10(sizes[0] + 1) > 1000
        else:
            is_huge = (isinstance(left, Sized) or isinstance(right, Sized)) and math.prod(
                sizes
            ) > MAX_CHARACTERS
        if is_huge:
            raise OverflowError(f"the result of {operator} is too large")
        return super().call_binop(context, operator, left, right)

    def getattr(self, obj: Any, attribute: str) -> Any:
        # A field called `items` or `values` is the row's, not the method of a dict.
        if isinstance(obj, Mapping) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


_environment = _Environment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
del _environment.globals["lipsum"], _environment.filters["random"]  # a prompt must be repeatable


class Template:
    """Both compiling and rendering raise `ValueError` with the reason."""

    def __init__(self, source: str, *, is_condition: bool = False) -> None:
        self.source = source
        text = f"{{% if {source} %}}yes{{% endif %}}" if is_condition else source
        try:
            self.variables = frozenset(jinja2.meta.find_undeclared_variables(_environment.parse(text)))
            self._compiled = _environment.from_string(text)
        except jinja2.TemplateError as error:
            raise ValueError(f"not valid Jinja: {error.message}") from error
        except (RecursionError, SyntaxError):
            raise ValueError("not valid Jinja: it is nested too deeply") from None

    def render(self, values: Mapping[str, Any]) -> str:
        try:
            pieces, length = [], 0
            for piece in self._compiled.generate(values):
                pieces.append(piece)
                if (length := length + len(piece)) > MAX_CHARACTERS:
                    raise OverflowError(f"it gives more than {MAX_CHARACTERS:,} characters")
            return "".join(pieces)
        except (jinja2.TemplateError, TypeError, ArithmeticError, LookupError, RecursionError) as error:
            raise ValueError(f"{self.source!r} failed: {error}") from error


template = lru_cache(maxsize=1024)(Template)
