"""Before Python 3.11.5, `(?:ab)*+` keeps the `a` of a last attempt that fails. The atomic `(?>(?:ab)*)` does not."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{[0-9,]+\})\+")


def test_no_pattern_repeats_a_group_possessively():
    files = [path for folder in ("vl_tasks", "plugins") for path in (ROOT / folder).rglob("*.py")]
    found = [
        f"{path}:{node.lineno}"
        for path in files
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and POSSESSIVE_GROUP.search(str(node.value))
    ]
    assert len(files) > 400
    assert found == []
