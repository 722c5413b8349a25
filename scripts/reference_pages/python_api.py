"""The public Python interface, from the signatures and docstrings in its source."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from importlib import import_module
from itertools import zip_longest
from pathlib import Path

import vl_tasks
from reference_pages.markdown import row, table

_OPENING = """\
# Python interface

`make docs` writes this page from the code. It lists every public name; these keep working in later releases.
[Plugins](../plugins.md) explains how they fit together.
"""
_OF_THE_BUILT_INS = ("vl_harness_builtin.training", "vl_harness_builtin.models.hf")
_LONGEST_LINE = 110


def python_api() -> str:
    core = sorted(Path(vl_tasks.__file__).parent.glob("[a-z]*.py"))
    modules = [*(f"vl_tasks.{path.stem}" for path in core), *_OF_THE_BUILT_INS]
    exported = {each: list(_exports(each)) for each in ("vl_tasks", *modules)}
    homes = {id(value): module for module in reversed(modules) for _, value in exported[module]}
    lines = [_OPENING.rstrip()]
    for module, exports in exported.items():
        lines += [f"\n## {module}\n", inspect.getdoc(import_module(module)) or ""]
        defined = [(name, value) for name, value in exports if _is_ours(value)]
        if plain := [f"`{name}`" for name, value in exports if not _is_ours(value)]:
            lines.append(f"\nValues and type aliases: {', '.join(plain)}.")
        if others := [
            f"`{homes[id(v)]}.{name}`" for name, v in defined if homes.get(id(v), module) != module
        ]:
            lines.append(f"\nAlso under this module's name: {', '.join(others)}.")
        for name, value in defined:
            if homes.get(id(value), module) == module:
                lines += [f"\n### {module}.{name}\n", *_entry(value)]
    return "\n".join(lines) + "\n"


def _exports(module: str) -> Iterator[tuple[str, object]]:
    found = import_module(module)
    return ((name, getattr(found, name)) for name in found.__all__)


def _is_ours(value: object) -> bool:
    is_defined = inspect.isclass(value) or (callable(value) and inspect.isfunction(inspect.unwrap(value)))
    return is_defined and getattr(value, "__module__", "").startswith(("vl_tasks", "vl_harness_builtin"))


def _entry(value: object) -> list[str]:
    [node] = ast.parse(textwrap.dedent(inspect.getsource(value))).body  # type: ignore[arg-type]
    assert isinstance(node, ast.FunctionDef | ast.ClassDef)
    lines = ["```text", _signature(node), "```\n", ast.get_docstring(node) or ""]
    if isinstance(node, ast.ClassDef) and (members := list(_members(node))):
        lines += ["", *table("Member", "Meaning"), *members]
    return lines


def _signature(node: ast.FunctionDef | ast.ClassDef) -> str:
    if isinstance(node, ast.FunctionDef):
        line = _call(node.name, node)
    else:
        bases = ", ".join(map(ast.unparse, node.bases))
        line = f"class {node.name}({bases})" if bases else f"class {node.name}"
    return textwrap.fill(line, _LONGEST_LINE, subsequent_indent="    ", break_on_hyphens=False)


def _call(name: str, function: ast.FunctionDef) -> str:
    parameters = ast.unparse(function.args).removeprefix("self").removeprefix("cls").removeprefix(", ")
    returned = ast.unparse(function.returns) if function.returns else "None"
    return f"{name}({parameters})" + ("" if returned == "None" else f" -> {returned}")


def _members(owner: ast.ClassDef) -> Iterator[str]:
    for node, following in zip_longest(owner.body, owner.body[1:]):
        if isinstance(node, ast.FunctionDef) and (node.name == "__init__" or not node.name.startswith("_")):
            is_property = any("property" in ast.unparse(each) for each in node.decorator_list)
            call = _call(owner.name if node.name == "__init__" else node.name, node)
            shown = call.replace("() ->", ":") if is_property else call
            yield row(f"`{shown}`", ast.get_docstring(node) or "")
        elif isinstance(node, ast.AnnAssign) and not ast.unparse(node.target).startswith("_"):
            meaning = ast.literal_eval(following.value) if isinstance(following, ast.Expr) else ""
            yield row(f"`{ast.unparse(node)}`", meaning)
