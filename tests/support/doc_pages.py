"""Reads a page of the docs as the steps that its reader takes.

- A block whose first line is `# PATH` or `# PATH (append)` is a file to write, without that line.
- An `sh` block holds commands.
- A `console` block holds commands after `$ `, each with its output. There `...` stands for lines that are left out.
"""

import re
import textwrap
from dataclasses import dataclass

from conftest import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
_FILE = re.compile(r"# (\S+\.\w+)( \(append\))?\n(.*)", re.DOTALL)


@dataclass
class File:
    path: str
    appends: bool
    content: str


@dataclass
class Command:
    line: str
    shown: str = ""


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def steps_of(text):
    return [step for _, language, block in _BLOCK.findall(text) for step in _steps(language, block)]


def _steps(language, block):
    block = textwrap.dedent(block)
    if file := _FILE.fullmatch(block):
        return [File(file[1], bool(file[2]), file[3])]
    if block.startswith("#!"):
        return [Command(block)]
    joined = block.replace("\\\n", " ")
    if language in ("sh", "bash", "shell"):
        lines = (re.sub(r"(^|\s+)#.*", "", line) for line in joined.splitlines())
        return [Command(line) for line in lines if line]
    if language == "console":
        assert block.startswith("$ "), f"A console block starts with a command:\n{block}"
        return [Command(*part.split("\n", 1)) for part in re.split(r"(?m)^\$ ", joined)[1:]]
    is_hidden = re.search(r"(?m)^(\$ |vl-harness |pip |make )", block)
    assert not is_hidden, f"Commands belong in an sh or console block:\n{block}"
    return []


def is_shown_in(shown, output):
    """Whether the output has the shown lines in order, with others among them only where `...` stands."""
    rest = f"\n{_without_spacing(output)}\n"
    for lines in re.split(r"(?m)^\.\.\.$", shown):
        if wanted := _without_spacing(lines):
            _, found, after = rest.partition(f"\n{wanted}\n")
            if not found:
                return False
            rest = f"\n{after}"
    return True


def _without_spacing(text):
    text = re.sub(r"-{3,}", "---", text)
    text = re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1", text)  # the viewer's port may be taken
    return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())
