"""`report.html`: one file that needs no network and runs no script, made from `results.json` and the galleries."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from vl_tasks._base.files import json_bytes, write_atomically
from vl_tasks._results.table import footnote, results_table

GALLERY_VERSION = 1
MAX_GALLERY_BYTES = 8 << 20
"""For all tasks together."""

Document = Mapping[str, Any]


def render(template: str, **values: Any) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.get_template(template).render(values)


def save_gallery(folder: Path, task: str, gallery: Mapping[str, Any]) -> None:
    write_atomically(
        folder / "gallery" / f"{task}.json", json_bytes({"format_version": GALLERY_VERSION, **gallery})
    )


def write_report(folder: Path, document: Document) -> None:
    header, rows = results_table(document)
    tasks = list(document["counts"])
    page = render(
        "report.html",
        document=document,
        header=header,
        rows=rows,
        footnote=footnote(document),
        charts=list(_charts(document)),
        galleries={task: _gallery(folder, task, MAX_GALLERY_BYTES // len(tasks)) for task in tasks},
    )
    write_atomically(folder / "report.html", page.encode(errors="replace"))


def _gallery(folder: Path, task: str, room: int) -> dict[str, Any] | None:
    """As much of it as fits. `None` if the folder has none that this release can read."""
    try:
        gallery = json.loads((folder / "gallery" / f"{task}.json").read_bytes())
    except (OSError, ValueError):
        return None
    if gallery["format_version"] > GALLERY_VERSION:
        return None
    for part in ("worst", "best"):
        kept = []
        for example in gallery[part]:
            if (room := room - len(json.dumps(example))) >= 0:
                kept.append(example)
        gallery[part] = kept
    return gallery


def _charts(document: Document) -> Iterator[dict[str, Any]]:
    """One for each group, and one for the other tasks, as far as several share a headline metric."""
    groups = dict(document["group_subtasks"])
    grouped = {member for members in groups.values() for member in members}
    groups[""] = [task for task in document["counts"] if task not in grouped]
    for group, members in groups.items():
        by_metric = defaultdict(list)
        for member in members:
            metric = next(iter(document["intervals"].get(member, ())), None)
            if metric and document["results"][member][f"{metric},none"] is not None:
                by_metric[metric].append(member)
        for metric, names in by_metric.items():
            if len(names) > 1:
                yield _chart(document, group, metric, names)


def _chart(document: Document, group: str, metric: str, names: Sequence[str]) -> dict[str, Any]:
    bars = [
        {
            "name": name.removeprefix(f"{group}_").replace("_", " "),
            "value": document["results"][name][f"{metric},none"],
            "interval": document["intervals"][name][metric],
            "chance": document["chance"][name].get(metric),
            "is_partial": document["partial"][name],
        }
        for name in names
    ]
    ends = [0, 1, *(end for bar in bars for end in (bar["value"], *(bar["interval"] or ())))]
    scale = document["table_scales"][names[0]][metric]
    return {
        "group": group,
        "metric": metric,
        "bars": bars,
        "low": min(ends),
        "high": max(ends),
        "scale": scale,
    }
