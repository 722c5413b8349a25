"""The keys of task and group files, from the classes that check them."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from reference_pages.markdown import row, table
from vl_tasks._registry import Registry
from vl_tasks._spec.key_meanings import GROUP_KEYS, NESTED_KEYS, TASK_KEYS
from vl_tasks._spec.schema import Dataset, Decoding, FewShot, GroupSpec, Reference, TaskSpec

_OPENING = """\
# Keys of task files

`make docs` writes this page from the code.
[Task files](../tasks.md) explains the keys with examples, and [kinds](../kinds.md) has each kind's columns and metrics.
"""
_ON_DECODING = "These mean what they do in transformers. `until` lists strings at which an answer is cut.\n"
_TYPE_NAMES = {
    "string": "text",
    "integer": "whole number",
    "boolean": "`true` or `false`",
    "object": "mapping",
}


def task_keys() -> str:
    lines = [_OPENING, "## A task\n", *_explained(TaskSpec, TASK_KEYS)]
    lines += [
        row(f"`{key}`", kind, "", TASK_KEYS[key])
        for key, kind in (("include", "text"), ("expand", "mapping"))
    ]
    for key, schema in (("dataset", Dataset), ("fewshot", FewShot), ("published", Reference)):
        meanings = {name: NESTED_KEYS[f"{key}.{name}"] for name in schema.model_fields}
        lines += [f"\n### {key}\n", *_explained(schema, meanings)]
    lines += ["\n### generation\n", _ON_DECODING, *table("Key", "Value")]
    lines += [row(f"`{name}`", value) for name, value, _ in _keys(Decoding)]
    lines += ["\n## A group\n", *_explained(GroupSpec, GROUP_KEYS)]
    lines += ["\n## The keys of each kind\n", *table("Kind", "Key", "Value", "Default")]
    for name, kind in sorted(Registry().built_in_kinds.items()):
        lines += [row(f"`{name}`", f"`{key}`", value, default) for key, value, default in _keys(kind.Options)]
    return "\n".join(lines) + "\n"


def _explained(schema: type[BaseModel], meanings: Mapping[str, str]) -> list[str]:
    rows = [row(f"`{name}`", value, default, meanings[name]) for name, value, default in _keys(schema)]
    return [*table("Key", "Value", "Default", "Meaning"), *rows]


def _keys(schema: type[BaseModel]) -> Iterator[tuple[str, str, str]]:
    """Each key, with its type and its default in words."""
    properties = schema.model_json_schema()["properties"]
    for name, field in schema.model_fields.items():
        if field.is_required():
            default = "required"
        elif field.default in (None, "", (), {}) or isinstance(field.default, BaseModel):
            default = ""
        else:
            default = f"`{json.dumps(to_jsonable_python(field.default), ensure_ascii=False)}`"
        yield name, " or ".join(dict.fromkeys(_forms(properties[name]))), default


def _forms(schema: Mapping[str, Any]) -> Iterator[str]:
    if "anyOf" in schema:
        for each in schema["anyOf"]:
            yield from _forms(each)
    elif "enum" in schema or "const" in schema:
        yield from (f"`{each}`" for each in schema.get("enum") or [schema["const"]])
    elif "$ref" in schema:
        yield "mapping"
    elif schema["type"] != "null":
        yield "list" if schema["type"] == "array" else _TYPE_NAMES.get(schema["type"], schema["type"])
