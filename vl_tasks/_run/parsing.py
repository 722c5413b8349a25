"""From an answer to a prediction: leaves the reasoning out, and gives the kind its parser and image size."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from vl_tasks._base.errors import excerpt, option_problem, wanted_by
from vl_tasks._interfaces.columns import as_side
from vl_tasks._interfaces.rows import CUT_OFF, REPLY_START, Answer, Parse, Prediction
from vl_tasks._spec.task import Task
from vl_tasks._types import reasoning
from vl_tasks._types.regions import Frame, Parsed
from vl_tasks._types.sample import Sample

GRADER = "grader"
"""The detail that holds what the grader was asked and what it replied."""
GRADED, UNGRADED, GRADER_FAILED, GRADER_UNREAD = "graded", "ungraded", "grader_failed", "grader_unread"
"""The counts of what became of the answers that the protocol gives to a grader."""

_NO_FRAME = Frame(1, 1, input_size=(1, 1))
_option_problem = cache(partial(option_problem, skip=2))


def stated_size(task: Task, sample: Sample) -> list[int] | None:
    """The width and height that the row gives for its image."""
    width, height = task.kind.size_columns
    return [sample[width], sample[height]] if width in sample.values and height in sample.values else None


def mark_cut_off(answers: Sequence[Answer], is_known_to_open: bool = False) -> bool:
    """Marks the answers that ended inside reasoning which the chat template opened, so that they have no tag.

    Returns whether the template opens reasoning, as these answers show or earlier ones did.
    """
    texts = [answer for answer in answers if isinstance(answer.output, str)]
    if not (is_known_to_open or reasoning.template_opens_reasoning(answer.output for answer in texts)):
        return False
    for answer in texts:
        if answer.details.get("truncated") and not reasoning.closes_reasoning(answer.output):
            answer.details[CUT_OFF] = True
    return True


def predict(task: Task, dialect: str | None, sample: Sample, answer: Answer) -> Prediction:
    """The kind's prediction from the answer without its reasoning, and from any verdict of a grader on it."""
    by_rule = _predict_by_rule(task, dialect, sample, answer)
    if GRADER in answer.details and task.kind.protocol_has_grader:
        return _with_verdict(task, sample, answer.details[GRADER], by_rule)
    return by_rule


def _with_verdict(
    task: Task, sample: Sample, verdict: Mapping[str, object], by_rule: Prediction
) -> Prediction:
    """Where there is no verdict to read, the rule's prediction stands, and the reason is counted."""
    reply = verdict.get("reply")
    if not isinstance(reply, str):
        event = GRADER_FAILED if "error" in verdict else UNGRADED
    elif verdict.get("truncated") or reasoning.answer_start(reply) is None:
        event = GRADER_UNREAD
    elif graded := task.kind.read_grader_reply(sample, reasoning.without_reasoning(reply).strip(), by_rule):
        return Prediction(graded.value, {**graded.counts, GRADED: 1})
    else:
        event = GRADER_UNREAD
    return Prediction(by_rule.value, {**by_rule.counts, event: 1})


def _predict_by_rule(task: Task, dialect: str | None, sample: Sample, answer: Answer) -> Prediction:
    parse = parser_for(task, dialect, sample, answer)
    if "generate" not in task.kind.protocols:
        return task.kind.predict(sample, answer, parse)
    if isinstance(answer.output, str) and not (
        answer.details.get(CUT_OFF) or reasoning.has_tag(answer.output)
    ):
        return task.kind.predict(sample, answer, parse)
    is_cut_off = answer.details.get(CUT_OFF) or any(
        reasoning.answer_start(text) is None for text in _texts_in(answer.output)
    )
    # A kind may read the text with no parser. One with coordinates cannot, and needs their places in the whole.
    if isinstance(answer.output, str) and not task.kind.needs_image_size:
        if is_cut_off:
            # Marked, so that neither the kind's fallback nor a parser's takes it for an empty answer.
            answer = Answer("", answer.details | {CUT_OFF: True})
            parse = partial(_parse_as_cut_off, parse)
        elif not _pattern_skips_reasoning(task, answer.details):
            answer = Answer(reasoning.without_reasoning(answer.output), answer.details)
    prediction = task.kind.predict(sample, answer, parse)
    return Prediction(prediction.value, {**prediction.counts, CUT_OFF: 1}) if is_cut_off else prediction


def _parse_as_cut_off(parse: Parse, text: object, **hints: object) -> Parsed:
    return parse(reasoning.OPENING, **hints)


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
        known = stated_size(task, sample) or answer.details.get("image_size")
        # A size of `None` is that of a missing image, which the kind does without.
        if known or "image_size" not in answer.details:
            answer.details["image_size"] = list(_size(known or sample[task.kind.image_column].size))
    return partial(_parse, task, dialect, answer.details)


def _size(value: object) -> tuple[int, int]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError(f"expected a width and a height, not {excerpt(value)}")
    return as_side(value[0]), as_side(value[1])


def _parse(
    task: Task,
    dialect: str | None,
    details: dict[str, Any],
    text: object,
    *,
    is_later_round: bool = False,
    **hints: object,
) -> Parsed:
    if not isinstance(text, str):
        advice = '. For a row that the model did not answer, write ""' if text is None else ""
        raise ValueError(f"expected text, not {excerpt(text)}{advice}")
    _record_parser(task, dialect, details)
    parser = task.dialect_named(str(details.get("parser", "default"))).parser
    options = details.get("parser_options") or {}
    if problem := _option_problem(parser, tuple(options)):
        raise ValueError(problem)
    start = reasoning.answer_start(text)
    if start is None or details.get(CUT_OFF):
        return Parsed()
    if start and _pattern_skips_reasoning(task, details):
        start = 0
    seen_at = _size(details["input_size"]) if details.get("input_size") else None
    if task.kind.needs_image_size:
        frame = Frame(*(details["image_size"] or (1, 1)), input_size=seen_at)
    else:
        frame = Frame(1, 1, input_size=seen_at) if seen_at else _NO_FRAME
    # Coordinates need the brackets that a begun reply opened. An answer in words does without its "Answer:".
    begun = ""
    if task.kind.needs_image_size and not (start or is_later_round):
        begun = str(details.get(REPLY_START, ""))
    if hints:
        options = wanted_by(parser, hints) | options
    parsed = parser(begun + text[start:], frame, **options)
    is_unsized = task.kind.needs_image_size and not details["image_size"]
    if is_unsized and parsed != parser(begun + text[start:], replace(frame, width=2, height=2), **options):
        raise ValueError(
            "its coordinates need the image's size. Add the image, or the columns width and height"
        )
    return _shifted(parsed, start - len(begun)) if start or begun else parsed


def _record_parser(task: Task, dialect: str | None, details: dict[str, Any]) -> None:
    if choice := task.spec.parser:
        details["parser"] = choice.name
        details.pop("parser_options", None)
        details.update({"parser_options": choice.options} if choice.options else {})
    elif dialect:
        details["parser"] = dialect
    elif task.kind.needs_image_size and "parser" not in details:
        dialects = task.registry.dialects.items()
        names = [name for name, each in dialects if each.prompts or each.general_prompts or each.write]
        raise ValueError(
            f"name the convention of its coordinates with --parser: {', '.join(names)}, "
            "or another that `vl-harness list parsers` shows"
        )


def _shifted(parsed: Parsed, start: int) -> Parsed:
    """With spans that count from the start of the whole text, as the tokens' log-probabilities do."""
    regions = tuple(
        replace(region, span=(region.span[0] + start, region.span[1] + start)) if region.span else region
        for region in parsed.regions
    )
    return replace(parsed, regions=regions)
