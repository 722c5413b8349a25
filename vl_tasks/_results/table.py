"""Tables on standard output, in Markdown so that they can be pasted."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from vl_tasks._base.errors import escaped


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[str] = ()) -> None:
    if not sys.stdout.isatty():
        print(markdown_table(header, rows, numeric))
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table, console = Table(box=box.MARKDOWN), Console()
    for name in header:
        table.add_column(Text(_cell(name)), justify="right" if name in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(cell)) for cell in row))
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line for line in captured.get().splitlines() if line.strip()))


def markdown_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[str] = ()
) -> str:
    lines = [[*map(_cell, row)] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if name in numeric else str.ljust for name in header]
    texts = [
        "| "
        + " | ".join(pad(cell, width) for cell, width, pad in zip(line, widths, pads, strict=True))
        + " |"
        for line in lines
    ]
    return "\n".join([texts[0], "|" + "|".join("-" * (width + 2) for width in widths) + "|", *texts[1:]])


def plain(text: str) -> str:
    """On one line, with the control characters that a terminal would obey escaped."""
    return "".join(each if each.isprintable() else " " for each in escaped(text))


def _cell(text: str) -> str:
    return plain(text).replace("|", "\\|")


def print_results(document: Mapping[str, Any]) -> None:
    header, rows = results_table(document)
    print_table(header, rows, header[2:-1])
    print(f"\n{plain(footnote(document))}")


def results_table(document: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    members = {member for each in document["group_subtasks"].values() for member in each}
    shown: set[str] = set()
    rows = [
        row for name in document["results"] if name not in members for row in _rows(document, name, 0, shown)
    ]
    header = ("Task", "Metric", "Value", "95% interval", "Chance", "Published", "Rows", "Notes")
    kept = [
        n
        for n, name in enumerate(header)
        if name not in ("Chance", "Published") or any(row[n] for row in rows)
    ]
    return [header[n] for n in kept], [[row[n] for n in kept] for row in rows]


def footnote(document: Mapping[str, Any]) -> str:
    has_plain = any(1 in scales.values() for scales in document["table_scales"].values())
    text = f"Values are times 100{', except ranks and counts' * has_plain}."
    if sources := {each["source"]: None for own in document["published"].values() for each in own.values()}:
        text += f" Published figures are from {', '.join(sources)}."
    if any(document["partial"].values()):
        text += " A partial score covers only some rows: do not compare it with published ones."
    return text


def _rows(document: Mapping[str, Any], name: str, depth: int, seen: set[str]) -> Iterator[list[str]]:
    label, size = (
        f"{'  ' * (depth - 1)}{'- ' * bool(depth)}{name}",
        str(document["n-samples"][name]["effective"]),
    )
    notes = ", ".join(_notes(document, name))
    for metric, interval in document["intervals"][name].items() or [("", None)]:
        value = document["results"][name].get(f"{metric},none")
        scale = document["table_scales"][name].get(metric)
        shown = f"{scale * value:.2f}" if value is not None else "undefined" * bool(metric)
        spread = f"{scale * interval[0]:.1f} to {scale * interval[1]:.1f}" if interval else ""
        published = document["published"].get(name, {}).get(metric, {}).get("value")
        marks = (
            "" if each is None else f"{scale * each:.1f}"
            for each in (document["chance"][name].get(metric), published)
        )
        yield [label, metric, shown, spread, *marks, size, notes]
        label = size = notes = ""
    for member in document["group_subtasks"].get(name, ()):
        if member not in seen:  # a task of several groups stands under the first
            seen.add(member)
            yield from _rows(document, member, depth + 1, seen)


def _notes(document: Mapping[str, Any], name: str) -> Iterator[str]:
    if document["partial"][name]:
        original, effective = (document["n-samples"][name][key] for key in ("original", "effective"))
        yield "partial" if original in (None, effective) else f"partial (of {original})"
    if name in document["blind"]:
        yield "images blanked"
    if name in document["machine_translated"]:
        yield "machine-translated"
    if name in document["groups"] and document["intervals"][name]:
        aggregate = document["configs"][name]["aggregate"].replace("_", " ")
        yield f"{aggregate} of {len(document['group_subtasks'][name])}"
    for event, count in document["counts"].get(name, {}).items():
        if count:
            yield f"{count} {event.replace('_', ' ')}"
