"""A JSON Schema of task and group files, for editors. It knows the kinds and metrics of the installed plugins.

It requires no key, since any may come from an `include`. `validate` is the full check.
"""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from vl_tasks._registry import Registry
from vl_tasks._spec.key_meanings import GROUP_KEYS, TASK_KEYS
from vl_tasks._spec.schema import GroupSpec, TaskSpec

Schema = dict[str, Any]


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def task_file_schema(registry: Registry) -> Schema:
    """The schema, for the plugins of this registry."""
    common: Schema = (
        _keys(GroupSpec) | _keys(TaskSpec) | {"include": {"type": "string"}, "expand": {"type": "object"}}
    )
    common["kind"] = {"enum": sorted(registry.kinds)}
    common["parser"]["examples"] = sorted(registry.parsers)
    own = {name: _keys(kind.Options) for name, kind in sorted(registry.kinds.items())}
    for key, description in (GROUP_KEYS | TASK_KEYS).items():
        common[key]["description"] = description
    names = dict.fromkeys(common, True)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A vl-harness task or group",
        "type": "object",
        "properties": {key: True for keys in own.values() for key in keys} | common,
        "additionalProperties": False,
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": name}}, "required": ["kind"]},
                "then": {
                    "propertyNames": {"enum": [*names, *keys]},
                    "properties": keys | {"metrics": {"items": {"examples": _metrics(registry, name)}}},
                },
            }
            for name, keys in own.items()
        ],
    }


def _metrics(registry: Registry, kind: str) -> list[str]:
    return [
        metric.example for metric in registry.metrics_of(kind, registry.kinds[kind].prediction_type).values()
    ]


def _keys(model: type[BaseModel]) -> Schema:
    schema = model.model_json_schema(schema_generator=_Untitled)
    return _as_written(schema, schema.get("$defs", {})).get("properties", {})


def _as_written(schema: Any, definitions: Schema) -> Any:
    """Without references or required keys. Any key may be null, which removes it, and text may be a number."""
    if isinstance(schema, list):
        return [_as_written(each, definitions) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _as_written(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    dropped = ("$defs", "required", "title", "description", "pattern", "default", "properties")
    written = {key: _as_written(value, definitions) for key, value in schema.items() if key not in dropped}
    if written.get("type") == "string" and "enum" not in written:
        written["type"] = ["string", "number"]
    if written.get("additionalProperties") not in (None, True, False):
        written["additionalProperties"] = _or_null(written["additionalProperties"])
    if "properties" in schema:
        written["properties"] = {
            name: _or_null(_as_written(each, definitions)) for name, each in schema["properties"].items()
        }
    return written


def _or_null(schema: Schema) -> Schema:
    choices = schema.get("anyOf", [schema])
    return {"anyOf": [*(each for each in choices if each != {"type": "null"}), {"type": "null"}]}
