"""Writes docs/catalogue.md from the built-in task files. A test fails while it is out of date."""

from pathlib import Path

from vl_tasks._registry import Registry
from vl_tasks._spec.catalog import Catalog
from vl_tasks._spec.task import Task, build_tasks

ROOT = Path(__file__).resolve().parents[1]

_OPENING = """\
# Task catalogue

`python scripts/write_catalogue.py` writes this page from `task_yamls/`.
[Benchmarks](benchmarks.md) explains the protocols.
"""


def catalogue() -> str:
    catalog = Catalog([ROOT / "task_yamls"])
    selection = catalog.select(sorted(catalog.entries))
    groups = [
        _row(f"`{name}`", str(len(group.members)), group.spec.aggregate, group.spec.description)
        for name, group in sorted(selection.groups.items())
    ]
    tasks = sorted(build_tasks(list(selection.tasks.values()), Registry()), key=lambda task: task.name)
    lines = [
        _OPENING,
        "## Groups\n",
        "| Group | Members | Average | Description |",
        "|---|--:|---|---|",
        *groups,
    ]
    for kind in sorted({task.spec.kind for task in tasks}):
        lines += [f"\n## {kind}\n", "| Task | Rows | Description | Licence |", "|---|--:|---|---|"]
        lines += [_task_row(task) for task in tasks if task.spec.kind == kind]
    return "\n".join(lines) + "\n"


def _task_row(task: Task) -> str:
    spec = task.spec
    rows = f"{spec.dataset.rows:,}" if spec.dataset.rows else ""
    return _row(f"`{task.name}`", rows, f"{spec.description} {spec.citation or ''}", spec.license or "")


def _row(*cells: str) -> str:
    return (
        "| "
        + " | ".join(" ".join(cell.split()).replace("|", "\\|").replace("<", "\\<") for cell in cells)
        + " |"
    )


if __name__ == "__main__":
    (ROOT / "docs" / "catalogue.md").write_text(catalogue(), encoding="utf-8")
