"""The class names that `datasets` stores with a dataset's features."""

from collections.abc import Iterator, Mapping
from typing import TypedDict, TypeGuard

CLASS_NAME_COLUMNS = ("classes", "categories")
"""The columns that hold the names. Snapshots in users' caches have them too."""

_CATEGORY_FIELDS = ("category_id", "category_ids", "category", "categories", "label", "labels")
"""What an object's category is called, the surest name first."""


class _ClassLabel(TypedDict):
    names: list[str]


def class_names_in(features: Mapping[str, object]) -> dict[str, list[str]]:
    """A `classes` column if exactly one feature is a class label, and `categories` from the objects' class label."""
    columns = {}
    labels = [each for each in features.values() if _is_class_label(each)]
    if len(labels) == 1:
        columns["classes"] = [name.replace("_", " ") for name in labels[0]["names"]]
    objects = [features["objects"]] if "objects" in features else features.values()
    fields = [pair for each in objects for pair in _fields(each)]
    fields += [(name, _item(each)) for name, each in features.items() if _item(each) is not each]
    for wanted in _CATEGORY_FIELDS:
        # Only the field that will be read may name the categories: another one may number them otherwise.
        if found := [field for name, field in fields if name == wanted]:
            if _is_class_label(field := found[0]):
                columns["categories"] = field["names"]
            break
    return columns


def _is_class_label(feature: object) -> TypeGuard[_ClassLabel]:
    return isinstance(feature, dict) and feature.get("_type") == "ClassLabel"


def _fields(feature: object) -> Iterator[tuple[str, object]]:
    """The fields of a list of records, or of a record of lists."""
    if isinstance(record := _item(feature), dict):
        yield from ((name, _item(field)) for name, field in record.items())


def _item(feature: object) -> object:
    """What a list holds, in the spelling of any release of `datasets`. objectthing else stays as it is."""
    if isinstance(feature, list) and feature:
        return feature[0]
    return feature.get("feature", feature) if isinstance(feature, dict) else feature
