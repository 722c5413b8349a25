"""A task's prompt set and grader, as the table shows them and as `compare` checks them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from vl_tasks._base.errors import excerpt
from vl_tasks._results.record import TaskRecord, as_mapping, as_text
from vl_tasks._types.json import Json

_KEYS_OF_A_SET = ("prompt", "system", "reply_start", "generation")


def protocol_notes(task: TaskRecord) -> Iterator[str]:
    """The kind's own note, a prompt that is not the default, the grader, and whether the protocol was not followed."""
    if note := as_text(task.facts.get("table_note")):
        yield note
    prompts = _prompt_set(task)
    if prompts.get("model_prompt"):
        yield "the model's own prompt"
    elif prompts and not prompts.get("default"):
        yield f"prompt set {prompts['name']}" if prompts.get("name") else "custom prompt"
    if name := _grader(task).get("name"):
        yield f"grader {name}"
    if is_unofficial(task):
        yield "not the official figure"


def is_unofficial(task: TaskRecord) -> bool:
    """Whether answers that the protocol gives to a grader were scored without its verdict."""
    return as_text(task.facts.get("not_official")) is not None


def keys_not_compared(ours: TaskRecord, theirs: TaskRecord, ignored: Collection[str]) -> set[str]:
    """The `ignored` keys, and those that follow from a prompt set, which `set_and_grader_differences` checks."""
    if not (_prompt_set(ours) or _prompt_set(theirs)):
        return set(ignored)
    return {*ignored, "prompt_set", "prompt_sets", *(_KEYS_OF_A_SET if "prompt_set" in ignored else ())}


def set_and_grader_differences(
    ours: TaskRecord, theirs: TaskRecord, ignored: Collection[str]
) -> Iterator[str]:
    """How the prompt sets and the graders differ, unless those keys are `ignored`."""
    first, second = _prompt_set(ours).get("name"), _prompt_set(theirs).get("name")
    if first != second and "prompt_set" not in ignored and "prompt" not in ignored:
        yield f"'prompt_set' is {_named(first)} in one, and {_named(second)} in the other"
    if "grader" not in ignored and (difference := _grader_difference(ours, theirs)):
        yield difference


def _grader_difference(ours: TaskRecord, theirs: TaskRecord) -> str | None:
    """A run whose answers were all read by rule would have the same score under any grader."""
    if not (_needed_a_grader(ours) and _needed_a_grader(theirs)):
        return None
    first, second = _grader(ours), _grader(theirs)
    if first.get("name") != second.get("name"):
        return (
            f"'grader' is {_named(first.get('name'))} in one, and {_named(second.get('name'))} in the other"
        )
    if first.get("fingerprint") != second.get("fingerprint"):
        return f"'grader' is {_named(first.get('name'))} in both, but with other weights or options"
    return None


def _needed_a_grader(task: TaskRecord) -> bool:
    return bool(task.counts.get("graded")) or is_unofficial(task)


def _prompt_set(task: TaskRecord) -> Mapping[str, Json]:
    return as_mapping(task.facts.get("prompt_set"))


def _grader(task: TaskRecord) -> Mapping[str, Json]:
    return as_mapping(task.facts.get("grader"))


def _named(name: Json) -> str:
    return "none" if name is None else excerpt(name)
