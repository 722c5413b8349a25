"""Fits text to a terminal, which would otherwise cut a long line in the middle of a name."""

import re
import shutil
import sys


def output_width() -> int | None:
    """The width of standard output, if that is a terminal."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def wrapped(line: str, width: int, indent: str = "") -> list[str]:
    """Breaks only at spaces, so a word that is too long stays whole. Later lines start with `indent`."""
    from rich.cells import cell_len

    lines = [""]
    for word in re.findall(" *[^ ]+", line):
        if lines[-1] and cell_len(lines[-1] + word) > width:
            lines.append(indent + word.lstrip(" "))
        else:
            lines[-1] += word
    return lines


def fitted(text: str, width: int | None) -> str:
    """The text with each line wrapped, at its own indent. Without a width it stays as it is."""
    if width is None:
        return text
    lines = []
    for line in text.split("\n"):
        lines += wrapped(line, width, indent=line.removesuffix(line.lstrip(" ")))
    return "\n".join(lines)


def print_text(text: str) -> None:
    """Prints sentences on standard output."""
    print(fitted(text, output_width()))
