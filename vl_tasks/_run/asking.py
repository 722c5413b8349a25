"""Matches a task to a model: the protocol, the prompt, or the reason why it cannot do it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from vl_tasks._data.media import Media
from vl_tasks._data.sample import Sample
from vl_tasks._engine.adapters import serving_protocol
from vl_tasks._kinds.base import Asking
from vl_tasks._model import Model
from vl_tasks._run.parsing import default_prompt, parser_for
from vl_tasks._spec.task import Task
from vl_tasks._spec.templates import template

_DEFAULT_SCALE = " Give coordinates as fractions of the image's width and height, between 0 and 1."


class GenericModel(Model):
    """Stands for any model that answers in text: it gets the default prompts and parser."""

    protocols = frozenset({"generate", "score"})


def protocol_for(task: Task, model: Model) -> str | None:
    return next((each for each in task.kind.protocols if serving_protocol(model, each)), None)


def refusal(task: Task, model: Model, name: str) -> str | None:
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
    reason = kind.refusal(model, protocol)
    return reason and f"{name} does not suit it: {reason}"


def prompt_source(task: Task, model: Model) -> str | None:
    protocol, prompts = protocol_for(task, model), task.spec.prompt
    if protocol not in model.protocols or protocol not in ("generate", "score"):
        return None
    own = model.prompts.get(task.kind.prompt_name or task.spec.kind)
    parser = task.spec.parser.name if task.spec.parser else model.dialect
    general = default_prompt(task, parser)
    if general and task.kind.needs_image_size and parser == "default":
        general += _DEFAULT_SCALE
    choices = prompts.get(model.dialect), prompts.get("default"), own
    return next((choice for choice in choices if choice is not None), general)


def asking_for(task: Task, model: Model, seed: int, training: Sequence[Sample], device: str) -> Asking:
    source = prompt_source(task, model)
    targets = {name for name, column in task.kind.columns.items() if column.is_target}

    def render(source: str, sample: Sample, **variables: Any) -> str:
        try:
            prompt = template(source)
            values: Mapping[str, Any] = {
                name: value.name if isinstance(value, Media) else value
                for name, value in sample.values.items()
                if name in prompt.variables and name not in targets
            }
            return prompt.render({**values, **variables})
        except ValueError as error:
            raise task.document.error(("prompt",), f"{sample.where}: {error}.") from error

    return Asking(
        protocol=str(protocol_for(task, model)),
        prompt=(lambda *_, **__: None) if source is None else partial(render, source),
        render=render,
        model_prompts=model.prompts,
        parser=partial(parser_for, task, model.dialect),
        generation=task.spec.generation.settings(seed),
        until=task.spec.generation.until or (),
        training=training,
        device=device,
    )
