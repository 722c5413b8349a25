"""The catalogue of the built-in tasks and their published figures, as Markdown."""

from pathlib import Path

from reference_pages.markdown import row
from vl_tasks._registry import Registry
from vl_tasks._spec.catalog import Catalog
from vl_tasks._spec.schema import Reference
from vl_tasks._spec.task import Task, build_tasks

ROOT = Path(__file__).resolve().parents[2]

_OPENING = """\
# Task catalogue

`make docs` writes this page from `task_yamls/`.
[Benchmarks](../benchmarks.md) explains the protocols.
"""
_ON_FIGURES = """\
Scores are on their natural scale, so an accuracy is from 0 to 1. See [how to reproduce one](../guide/reproduce.md).
"""


def catalogue() -> str:
    catalog = Catalog([ROOT / "task_yamls"])
    selection = catalog.select(sorted(catalog.entries))
    groups = [
        row(f"`{name}`", str(len(group.members)), group.spec.aggregate, group.spec.description)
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
    published = {name: group.spec.published for name, group in selection.groups.items()}
    published |= {task.name: task.spec.published for task in tasks}
    lines += [
        "\n## Published figures\n",
        _ON_FIGURES,
        "| Task | Model | Scores | Needs | Source |",
        "|---" * 5 + "|",
    ]
    lines += [_figure_row(name, each) for name in sorted(published) for each in published[name]]
    return "\n".join(lines) + "\n"


def _figure_row(name: str, figure: Reference) -> str:
    scores = ", ".join(f"{metric} {value:g}" for metric, value in figure.scores.items())
    needs = ",".join(f"{key}={value}" for key, value in figure.task_args.items())
    return row(f"`{name}`", figure.model, scores, f"`--task_args {needs}`" if needs else "", figure.source)


def _task_row(task: Task) -> str:
    spec = task.spec
    rows = f"{spec.dataset.rows:,}" if spec.dataset.rows else ""
    return row(f"`{task.name}`", rows, f"{spec.description} {spec.citation or ''}", spec.license or "")
