"""The public modules, and the plugins that keep to them. import-linter checks the layers."""

import ast
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

import vl_tasks
from conftest import ROOT
from vl_tasks._registry import Registry

CORE = Path(vl_tasks.__file__).parent
PUBLIC = ["vl_tasks", *(f"vl_tasks.{path.stem}" for path in sorted(CORE.glob("[a-z]*.py")))]


def syntax_of(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            yield path.relative_to(ROOT), node


def test_plugins_import_only_listed_names():
    for path, node in syntax_of(ROOT / "plugins"):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "vl_tasks":
            assert node.module in PUBLIC, path
            for name in (alias.name for alias in node.names):
                assert name in import_module(node.module).__all__ or f"{node.module}.{name}" in PUBLIC, path


@pytest.mark.parametrize("module", PUBLIC)
def test_every_public_class_and_function_has_a_docstring(module):
    found = import_module(module)
    for name in found.__all__:
        value = getattr(found, name)
        if inspect.isclass(value) or inspect.isroutine(value):
            assert value.__doc__, name
            assert not value.__doc__.startswith(f"{name}("), f"{name} has only a dataclass's signature"


def test_the_core_names_no_built_in_kind_metric_or_dialect():
    registry = Registry()
    metrics = {name for kind in registry.kinds for name in registry.metrics_of(kind)}
    ordinary_words = {"default", "json", "accuracy"}
    names = {*registry.kinds, *registry.dialects, *metrics} - ordinary_words
    for path, node in syntax_of(CORE):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            assert node.value not in names, path
            assert not {word for word in re.findall(r"\w+", node.value) if word in registry.kinds} - {
                "translation"
            }, path
