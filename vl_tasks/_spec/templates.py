"""Sandboxed Jinja for prompts, filters and computed columns."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import jinja2
import jinja2.meta
from jinja2.sandbox import ImmutableSandboxedEnvironment


class _Environment(ImmutableSandboxedEnvironment):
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
            self._render: Callable[[Mapping[str, Any]], str] = _environment.from_string(text).render
        except jinja2.TemplateError as error:
            raise ValueError(f"not valid Jinja: {error.message}") from error

    def render(self, values: Mapping[str, Any]) -> str:
        try:
            return self._render(values)
        except (jinja2.TemplateError, TypeError, ArithmeticError, LookupError) as error:
            raise ValueError(f"{self.source!r} failed: {error}") from error


template = lru_cache(maxsize=1024)(Template)
