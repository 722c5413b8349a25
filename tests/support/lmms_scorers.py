"""lmms-eval's own scorers and prompts as references, and answers to try on them."""

import __future__

import ast
import random
import re
import warnings
from importlib.util import find_spec
from pathlib import Path

import pytest


def functions_of_lmms_eval(file, **names):
    """The functions and tables of one of its task files, without the seconds that importing lmms-eval takes.

    The file's imports are left out, and `names` stand in for them.
    """
    spec = find_spec("lmms_eval") or pytest.skip("needs lmms-eval")
    with warnings.catch_warnings(action="ignore"):  # of invalid escapes in its texts
        module = ast.parse((Path(spec.origin).parent / "tasks" / file).read_text(encoding="utf-8"))
    module.body = [node for node in module.body if isinstance(node, ast.FunctionDef) or _is_table(node)]
    for function in (node for node in module.body if isinstance(node, ast.FunctionDef)):
        function.body = [node for node in function.body if not isinstance(node, ast.ImportFrom)]
    names |= {"ast": ast, "re": re}
    exec(compile(module, file, "exec", flags=__future__.annotations.compiler_flag), names)
    return names


def _is_table(node):
    return isinstance(node, ast.Assign) and isinstance(node.value, ast.List | ast.Dict)


def generated_texts(pieces, count):
    """Seeded texts of up to nine of the pieces, which bars divide, with or without spaces between them."""
    rng = random.Random(0)
    for _ in range(count):
        words = rng.choices(pieces.split("|"), k=rng.randrange(10))
        yield "".join(word + rng.choice(["", " ", " "]) for word in words).removesuffix(" ")
