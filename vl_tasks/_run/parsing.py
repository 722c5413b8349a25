"""From an answer to a prediction: leaves the reasoning out, and gives the kind its parser and image size."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from vl_tasks._builtin import DIALECTS_OF_BUILT_IN_MODELS
from vl_tasks._data.columns import as_side
from vl_tasks._data.sample import Sample
from vl_tasks._errors import excerpt, option_problem, unknown, wanted_by
from vl_tasks._kinds.base import Answer, Parse, Prediction
from vl_tasks._kinds.generation import CUT_OFF
from vl_tasks._parsers import boxes, reasoning
from vl_tasks._parsers.base import Frame, Parsed
from vl_tasks._spec.task import Task

_option_problem = cache(partial(option_problem, skip=2))


def stated_size(sample: Sample) -> list[int] | None:
    values = sample.values
    return [values["width"], values["height"]] if "width" in values and "height" in values else None


def mark_cut_off(answers: Sequence[Answer]) -> None:
    """Marks the answers that ended inside reasoning which the chat template opened, so that they have no tag."""
    texts = [answer for answer in answers if isinstance(answer.output, str)]
    if reasoning.template_opens_reasoning(answer.output for answer in texts):
        for answer in texts:
            if answer.details.get("truncated") and not reasoning.closes_reasoning(answer.output):
                answer.details[CUT_OFF] = True


def predict(task: Task, dialect: str | None, sample: Sample, answer: Answer) -> Prediction:
    """The kind's prediction from the answer without its reasoning."""
    parse = parser_for(task, dialect, sample, answer)
    if "generate" not in task.kind.protocols:
        return task.kind.predict(sample, answer, parse)
    is_cut_off = answer.details.get(CUT_OFF) or any(
        reasoning.answer_start(text) is None for text in _texts_in(answer.output)
    )
    # A kind may read the text with no parser. One with coordinates cannot, and needs their places in the whole.
    if isinstance(answer.output, str) and not task.kind.needs_image_size:
        if is_cut_off:
            answer = Answer("", answer.details)
        elif not _pattern_skips_reasoning(task, answer.details):
            answer = Answer(reasoning.without_reasoning(answer.output), answer.details)
    prediction = task.kind.predict(sample, answer, parse)
    return Prediction(prediction.value, {**prediction.counts, CUT_OFF: 1}) if is_cut_off else prediction


def _texts_in(output: object) -> Iterator[str]:
    """The generated texts of an output, which has several if the kind asks several times for a row."""
    if isinstance(output, str):
        yield output
    elif isinstance(output, list):
        yield from (each for each in output if isinstance(each, str))
    elif isinstance(output, Mapping):
        for each in output.values():
            yield from _texts_in(each)


def _pattern_skips_reasoning(task: Task, details: Mapping[str, Any]) -> bool:
    """A `pattern` that looks for the tags itself would find nothing once they are gone."""
    options = task.spec.parser.options if task.spec.parser else details.get("parser_options") or {}
    return reasoning.names_a_tag(str(options.get("pattern")))


def parser_for(task: Task, dialect: str | None, sample: Sample, answer: Answer) -> Parse:
    """The task's parser, or else that of the model's dialect, or else the one that a saved answer names."""
    if task.kind.needs_image_size:
        known = stated_size(sample) or answer.details.get("image_size")
        answer.details["image_size"] = list(_size(known or sample["image"].size))
    return partial(_parse, task, dialect, answer.details)


def parser_named(task: Task, name: str) -> Callable[..., Parsed]:
    """A built-in task keeps the built-in parser that its file names, or that a built-in model would."""
    registry = task.registry
    if task.spec.parser:
        registry = registry.seen_from(task.document.origin("parser"))
    elif name in DIALECTS_OF_BUILT_IN_MODELS:
        registry = registry.seen_from(task.document.origin())
    if name not in registry.parsers:
        raise ValueError(unknown("parser", name, registry.parsers))
    return registry.parsers[name]


def default_prompt(task: Task, parser: str) -> str | None:
    """The kind's prompt, unless it asks for another order of coordinates than the parser reads."""
    if parser in task.registry.parsers and parser_named(task, parser) is boxes.y_first:
        return boxes.Y_FIRST_PROMPTS.get(task.spec.kind, task.kind.default_prompt)
    return task.kind.default_prompt


def _size(value: Any) -> tuple[int, int]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f"expected a width and a height, not {excerpt(value)}")
    return as_side(value[0]), as_side(value[1])


def _parse(task: Task, dialect: str | None, details: dict[str, Any], text: Any, **hints: Any) -> Parsed:
    if not isinstance(text, str):
        raise ValueError(f"expected text, not {excerpt(text)}")
    _record_parser(task, dialect, details)
    parser = parser_named(task, str(details.get("parser", "default")))
    options = details.get("parser_options") or {}
    if problem := _option_problem(parser, tuple(options)):
        raise ValueError(problem)
    start = reasoning.answer_start(text)
    if start is None or details.get(CUT_OFF):
        return Parsed()
    if _pattern_skips_reasoning(task, details):
        start = 0
    seen_at = _size(details["input_size"]) if details.get("input_size") else None
    width, height = details["image_size"] if task.kind.needs_image_size else (1, 1)
    frame = Frame(width, height, input_size=seen_at or (None if task.kind.needs_image_size else (1, 1)))
    parsed = parser(text[start:], frame, **wanted_by(parser, hints) | options)
    return _shifted(parsed, start) if start else parsed


def _record_parser(task: Task, dialect: str | None, details: dict[str, Any]) -> None:
    if choice := task.spec.parser:
        details["parser"] = choice.name
        details.pop("parser_options", None)
        details.update({"parser_options": choice.options} if choice.options else {})
    elif dialect:
        details["parser"] = dialect
    elif task.kind.needs_image_size and "parser" not in details:
        names = ", ".join(task.registry.parsers)
        raise ValueError(f"name the convention of its coordinates with --parser: {names}")


def _shifted(parsed: Parsed, start: int) -> Parsed:
    """With spans that count from the start of the whole text, as the tokens' log-probabilities do."""
    regions = tuple(
        replace(region, span=(region.span[0] + start, region.span[1] + start)) if region.span else region
        for region in parsed.regions
    )
    return replace(parsed, regions=regions)
