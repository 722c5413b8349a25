"""Named prompt sets: which one a task is asked with, and the keys that it brings."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vl_tasks._base.errors import UsageError, first_few, unknown_name
from vl_tasks._spec.document import MAX_BYTES, Document, Key, Origin, read_document
from vl_tasks._spec.schema import PromptChoice, PromptSet, validate

_OFFICIAL = "official"
_YAML_SUFFIXES = (".yaml", ".yml", ".json")
_TEMPLATE_SUFFIXES = (".txt", ".jinja", ".j2")


class MissingPromptSet(UsageError):
    """The task has no set of the chosen name."""


@dataclass(frozen=True)
class ChosenPrompts:
    """What a task that has prompt sets is asked with."""

    name: str | None
    """Of the set, or of its file. `None` if a `prompt` takes the place of the sets."""
    is_default: bool
    is_asked_for: bool
    """Whether `prompt_set` names it. Otherwise a model's own prompt comes first."""


def with_prompt_set(document: Document) -> tuple[Document, ChosenPrompts | None]:
    """The document with the keys of its chosen set filled in, and with no other set.

    A set counts as written where it is chosen: it replaces what an included file says, and yields to what stands
    beside `prompt_set` or comes later.
    """
    if document.data.keys().isdisjoint(PromptChoice.model_fields):
        return document, None
    others = document.data.keys() - PromptChoice.model_fields.keys()
    choice = validate(PromptChoice, document.without(*others))
    default = _OFFICIAL if _OFFICIAL in choice.prompt_sets else next(iter(choice.prompt_sets), None)
    name = choice.prompt_set or default
    if name is None:
        return document.without("prompt_sets", "prompt_set"), None
    layer = document.origin("prompt_set").layer
    if not choice.prompt_set:  # the default set is above the other keys of its own file
        layer = document.origin("prompt_sets", name).layer + 1
    own_prompt = _as_templates(document.data.get("prompt")).get("default")
    own_layer = document.origin("prompt", "default").layer
    if own_prompt is not None and default and own_layer <= document.origin("prompt_sets", default).layer:
        default = None  # a prompt beside the sets is the task's usual one
    if own_prompt is not None and (not choice.prompt_set or own_layer > layer):
        prompts = ChosenPrompts(
            None, is_default=default is None and not choice.prompt_set, is_asked_for=False
        )
        return document.without("prompt_sets", "prompt_set"), prompts

    if name in choice.prompt_sets:
        chosen, is_default = _part(document, "prompt_sets", name), name == default
    elif name.lower().endswith(_YAML_SUFFIXES + _TEMPLATE_SUFFIXES):
        chosen, is_default, name = _read_file(document, name), False, Path(name).name
    else:
        raise MissingPromptSet(_lacks(document, name, list(choice.prompt_sets)))
    templates = validate(PromptSet, chosen).prompt
    if own_prompt not in (None, templates.get("default")) and own_layer == layer:
        raise document.error(("prompt",), "'prompt' and 'prompt_set' both give the prompt. Leave one out.")
    filled = _filled_in(document, chosen, layer)
    data = filled.data | {"prompt_set": name, "prompt_sets": {name: chosen.data}}
    return Document(data, filled.origins), ChosenPrompts(name, is_default, bool(choice.prompt_set))


def _as_templates(prompt: object) -> dict[str, Any]:
    if prompt is None:
        return {}
    return prompt if isinstance(prompt, dict) else {"default": prompt}


def _lacks(document: Document, name: str, known: list[str]) -> UsageError:
    task = document.data.get("task")
    problem = (
        f"{task}: {unknown_name('prompt set', name, known)}"
        if known
        else f"{task} has no prompt sets, so none is named '{name}'."
    )
    return document.error(("prompt_set",), problem)


def _part(document: Document, *key: str) -> Document:
    """The set under this key. A lone text is its prompt."""
    value: Any = document.data
    for step in key:
        value = value[step]
    if isinstance(value, dict):
        part = document.part(*key)
        return Document(part.data, {(): document.origin(*key), **part.origins})
    return Document({"prompt": value}, {(): document.origin(*key)})


def _read_file(document: Document, name: str) -> Document:
    """A template as plain text, a set in YAML, or a set for each of several tasks."""
    path = document.origin("prompt_set").folder / Path(name).expanduser()
    if not path.is_file():
        raise document.error(("prompt_set",), f"no such file: {path}.")
    if name.lower().endswith(_TEMPLATE_SUFFIXES):
        return Document({"prompt": _read_template(path)}, {(): Origin(str(path), path.parent)})
    content, task = read_document(path), str(document.data.get("task"))
    if "prompt" in content.data:
        return content
    if task in content.data:
        return _part(content, task)
    raise MissingPromptSet(
        f"{path} has neither the key 'prompt' nor a set for {task}, only {first_few([*content.data])}."
    )


def _read_template(path: Path) -> str:
    """Without the line end that editors add."""
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path}: a prompt set may have at most {MAX_BYTES >> 20} MiB.")
    try:
        text = path.read_text(encoding="utf-8-sig").removesuffix("\n")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: save it with the encoding UTF-8.") from error
    if not text.strip():
        raise UsageError(f"{path} is empty.")
    return text


def _filled_in(document: Document, chosen: Document, layer: int) -> Document:
    """With the set's keys, but for those that were written in this layer or a later one."""

    def is_later(*key: str) -> bool:
        return key in document.origins and document.origins[key].layer >= layer

    brought = {key: value for key, value in chosen.data.items() if value is not None}
    data, origins = dict(document.data), dict(document.origins)

    def note_origin(key: Key) -> None:
        origins[key] = replace(chosen.origin(*key), layer=layer)

    for key in ("system", "reply_start"):
        if key in brought and not is_later(key):
            data[key] = brought[key]
            note_origin((key,))
    own_templates = _as_templates(data.get("prompt"))
    is_asked_for = bool(data.get("prompt_set"))
    kept = {
        dialect: each
        for dialect, each in own_templates.items()
        if dialect != "default" and (is_later("prompt", dialect) or not is_asked_for)
    }
    data["prompt"] = _as_templates(brought["prompt"]) | kept
    note_origin(("prompt",))
    for dialect in data["prompt"].keys() - kept.keys():
        note_origin(("prompt", dialect))
    own_settings = data.get("generation", {})
    if "generation" in brought and isinstance(own_settings, dict):
        settings = {
            key: each for key, each in brought["generation"].items() if not is_later("generation", key)
        }
        data["generation"] = own_settings | settings
    return Document(data, origins)
