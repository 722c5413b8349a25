"""How a family of models is asked, and how its answers are read."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from vl_tasks._types.regions import Frame, Parsed, Region

Parser = Callable[..., Parsed]


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a family of models is asked, and how its answers are read."""

    parser: Parser
    """Called as `parser(text, frame, **options)`. The first line of its docstring is shown by `list parsers`."""
    prompts: Mapping[str, str] = field(default_factory=dict)
    """The family's own Jinja templates by kind, for a model that `takes_dialect_prompts`."""
    general_prompts: Mapping[str, str] = field(default_factory=dict)
    """By kind, for any model: in place of a default prompt that asks for what the parser cannot read."""
    write: Callable[[Sequence[Region], Frame], str] | None = None
    """The reverse of the parser: regions as the family would answer them, for few-shot examples."""
