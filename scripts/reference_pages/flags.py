"""The commands and their flags, from the parsers that read them."""

import argparse

from reference_pages.markdown import row, table
from vl_tasks._cli.arguments import _COMMANDS, _build

_OPENING = """\
# Commands and flags

`make docs` writes this page from the code, and `vl-harness COMMAND --help` prints the same.
Every flag also works with hyphens.
[Command line](../cli.md) has the exit statuses and the rules that all commands share.
"""


def flags() -> str:
    lines = [_OPENING, *table("Command", "What it does")]
    lines += [row(f"[`{command}`](#{command})", summary) for command, (summary, *_) in _COMMANDS.items()]
    of_run = _rows("run")
    for command in _COMMANDS:
        rows = _rows(command)
        shared = [name for name in rows if command != "run" and rows[name] == of_run.get(name)]
        lines.append(f"\n## {command}")
        if own := [line for name, line in rows.items() if name not in shared]:
            lines += ["", *table("Argument", "Meaning"), *own]
        if shared:
            lines.append(f"\nAs in [`run`](#run): {', '.join(f'`--{name}`' for name in shared)}.")
    return "\n".join(lines) + "\n"


def _rows(command: str) -> dict[str, str]:
    actions = [each for each in _build(command)._actions if each.dest not in ("help", "version")]
    return {each.dest: row(f"`{_usage(each)}`", _meaning(each)) for each in actions}


def _usage(action: argparse.Action) -> str:
    choices = "|".join(action.choices or ())
    value = str(action.metavar or choices or action.dest.upper())
    if not action.option_strings:
        return {"+": f"{value}...", "*": f"[{value}...]", "?": f"[{value}]"}.get(str(action.nargs), value)
    return action.option_strings[0] if action.nargs == 0 else f"{action.option_strings[0]} {value}"


def _meaning(action: argparse.Action) -> str:
    text = (action.help or "").replace("%%", "%")
    if not action.option_strings and isinstance(action.default, str) and action.choices:
        return text or f"default: {action.default}"
    return f"required: {text}" if action.required and action.option_strings else text
