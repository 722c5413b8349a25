"""Matches a task to a model: the protocol, the prompt, or the reason why it cannot do it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from vl_tasks._base.templates import template
from vl_tasks._engine.acceptance import lacking_words
from vl_tasks._engine.adapters import serving_protocol
from vl_tasks._interfaces.model import CONVERSATION_FEATURES, Model
from vl_tasks._interfaces.rows import REPLY_START, Answer, Parse
from vl_tasks._interfaces.setup import Setup
from vl_tasks._run.conversations import features_needed
from vl_tasks._run.parsing import parser_for
from vl_tasks._spec.task import Task
from vl_tasks._types.media import by_name
from vl_tasks._types.regions import Frame, Region
from vl_tasks._types.sample import Sample

_DEFAULT_SCALE = " Give coordinates as fractions of the image's width and height, between 0 and 1."


class GenericModel(Model):
    """Stands for any model that answers in text: it gets the default prompts and parser."""

    protocols = frozenset({"generate", "score"})
    accepts = tuple(CONVERSATION_FEATURES)


def protocol_for(task: Task, model: Model) -> str | None:
    """The first of the kind's protocols that the model can serve."""
    return next((each for each in task.kind.protocols if serving_protocol(model, each)), None)


def refusal(task: Task, model: Model, name: str) -> str | None:
    """Why the model cannot do the task, as far as that shows without its rows."""
    kind, protocol = task.kind, protocol_for(task, model)
    if protocol is None:
        return (
            f"it needs a model that can {' or '.join(kind.protocols)}, "
            f"and {name} can only {' and '.join(sorted(model.protocols))}."
        ).replace("trainable", "be fine-tuned")
    if model.only_kinds is not None and task.spec.kind not in model.only_kinds:
        return f"{name} can only do tasks of the kind {' or '.join(model.only_kinds)}."
    if protocol == "score" and not model.takes_text:
        return f"it needs a model that reads text, and {name} takes no text."
    if protocol == "generate" and kind.needs_image_size and prompt_source(task, model) is None:
        return f"{name} has no {task.spec.kind} prompt. If it can do that, give the task a 'prompt'."
    if lacking := lacking_words(features_needed(task), model):
        return f"{name} does not take {lacking}."
    reason = kind.refusal(model, protocol)
    return reason and f"{name} does not suit it: {reason}"


def parser_name(task: Task, model: Model) -> str:
    """The name of the parser that reads this model's answers to this task."""
    return task.spec.parser.name if task.spec.parser else model.dialect


def model_prompts(task: Task, model: Model) -> Mapping[str, str]:
    """The model's own prompts, over those of its dialect. A bare parser has the default dialect's."""
    if not model.takes_dialect_prompts:
        return model.prompts
    dialects = task.registry.dialects
    candidates = (
        dialects[model.dialect],
        task.registry.built_in_dialects.get(model.dialect),
        dialects["default"],
    )
    shared = next((each.prompts for each in candidates if each and each.prompts), {})
    return {**shared, **model.prompts}


def _own_prompt(task: Task, model: Model) -> str | None:
    """The model's template for the kind. Its own under any of the kind's names comes before its dialect's."""
    names = (task.kind.prompt_name or task.spec.kind, *task.kind.fallback_prompt_names)
    layers = (model.prompts, model_prompts(task, model))
    return next((prompts[name] for prompts in layers for name in names if name in prompts), None)


def _general_prompt(task: Task, parser: str) -> str | None:
    """The template that asks any model for what this parser reads."""
    prompts = task.dialect_named(parser).general_prompts
    names = (task.spec.kind, *task.kind.fallback_prompt_names)
    return next((prompts[name] for name in names if name in prompts), task.kind.default_prompt)


def keeps_own_prompt(task: Task, model: Model) -> bool:
    """Whether the model's own prompt for the kind takes the place of the task's default set.

    Such a model was tuned on one wording. A set that the user names, or that has its dialect, is obeyed.
    """
    prompts = task.prompts
    if prompts is None or prompts.name is None or prompts.is_asked_for:
        return False
    has_own = _own_prompt(task, model) is not None
    return has_own and (model.dialect == "default" or model.dialect not in task.spec.prompt)


def prompt_source(task: Task, model: Model) -> str | None:
    """The template to ask with: the task's for this dialect or for all, else the model's, else the kind's."""
    protocol, prompts = protocol_for(task, model), task.spec.prompt
    if protocol not in model.protocols or protocol not in ("generate", "score"):
        return None
    own = _own_prompt(task, model)
    if keeps_own_prompt(task, model):
        return own
    for choice in (prompts.get(model.dialect), prompts.get("default"), own):
        if choice is not None:
            return choice
    parser = parser_name(task, model)
    general = _general_prompt(task, parser)
    if general and task.kind.needs_image_size and parser == "default":
        return general + _DEFAULT_SCALE
    return general


def setup_for(task: Task, model: Model, seed: int, training: Sequence[Sample], device: str) -> Setup:
    """What the task's kind is handed for this model."""
    source = prompt_source(task, model)
    targets = {name for name, column in task.kind.columns.items() if column.is_target}

    def render(source: str, sample: Sample, **variables: object) -> str:
        try:
            prompt = template(source)
            own = sample.values
            values = {
                name: by_name(own[name]) for name in prompt.variables if name in own and name not in targets
            }
            return prompt.render(values | variables)
        except ValueError as error:
            raise task.document.error(("prompt",), f"{sample.where}: {error}.") from error

    def parser(sample: Sample, answer: Answer) -> Parse:
        if task.spec.reply_start:
            answer.details[REPLY_START] = task.spec.reply_start
        return parser_for(task, model.dialect, sample, answer)

    def write_regions(regions: Sequence[Region], frame: Frame) -> str:
        name = parser_name(task, model)
        if (write := task.dialect_named(name).write) is None:
            raise ValueError(f"the dialect {name} does not say how it writes coordinates")
        return write(regions, frame)

    return Setup(
        protocol=str(protocol_for(task, model)),
        prompt=(lambda *_, **__: None) if source is None else partial(render, source),
        render=render,
        model_prompts=model_prompts(task, model),
        write_regions=write_regions,
        parser=parser,
        generation=task.spec.generation.settings(seed),
        until=task.spec.generation.until or (),
        training=training,
        device=device,
    )
