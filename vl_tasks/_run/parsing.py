"""Gives a kind the right parser, and the right image size, for one answer."""

from __future__ import annotations

from functools import cache, partial
from typing import Any

from vl_tasks._data.columns import as_side
from vl_tasks._data.sample import Sample
from vl_tasks._errors import excerpt, option_problem, unknown, wanted_by
from vl_tasks._kinds.base import Answer, Parse
from vl_tasks._parsers.base import Frame, Parsed
from vl_tasks._spec.task import Task

_option_problem = cache(partial(option_problem, skip=2))


def stated_size(sample: Sample) -> list[int] | None:
    values = sample.values
    return [values["width"], values["height"]] if "width" in values and "height" in values else None


def parser_for(task: Task, dialect: str | None, sample: Sample, answer: Answer) -> Parse:
    """The task's parser, or else that of the model's dialect, or else the one that a saved answer names."""
    if task.kind.needs_image_size:
        known = stated_size(sample) or answer.details.get("image_size")
        answer.details["image_size"] = list(_size(known or sample["image"].size))
    return partial(_parse, task, dialect, answer.details)


def _size(value: Any) -> tuple[int, int]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f"expected a width and a height, not {excerpt(value)}")
    return as_side(value[0]), as_side(value[1])


def _parse(task: Task, dialect: str | None, details: dict[str, Any], text: Any, **hints: Any) -> Parsed:
    if not isinstance(text, str):
        raise ValueError(f"expected text, not {excerpt(text)}")
    parsers, choice = task.registry.parsers, task.spec.parser
    if choice:
        details["parser"] = choice.name
        details.pop("parser_options", None)
        details.update({"parser_options": choice.options} if choice.options else {})
    elif dialect:
        details["parser"] = dialect
    elif task.kind.needs_image_size and "parser" not in details:
        raise ValueError(f"name the convention of its coordinates with --parser: {', '.join(parsers)}")
    name, options = str(details.get("parser", "default")), details.get("parser_options") or {}
    if name not in parsers:
        raise ValueError(unknown("parser", name, parsers))
    if problem := _option_problem(parsers[name], tuple(options)):
        raise ValueError(problem)
    seen_at = _size(details["input_size"]) if details.get("input_size") else None
    width, height = details["image_size"] if task.kind.needs_image_size else (1, 1)
    frame = Frame(width, height, input_size=seen_at or (None if task.kind.needs_image_size else (1, 1)))
    return parsers[name](text, frame, **wanted_by(parsers[name], hints) | options)
