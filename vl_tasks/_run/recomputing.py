"""Computes a stored run's metric again from its samples, for `compare`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy

from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._registry import Registry
from vl_tasks._results.comparison import Measure
from vl_tasks._results.runs import Run
from vl_tasks._run.measuring import Measurer
from vl_tasks._spec.catalog import Entry
from vl_tasks._spec.document import Document, Origin
from vl_tasks._spec.task import Task, build_tasks
from vl_tasks._stats.estimates import MetricResult


def recompute(run: Run, lines: Sequence[SampleLine], name: str, metric: str) -> tuple[MetricResult, Measure]:
    """What the metric's `compute` returns on these lines of the task `name`, and a function for other lines.

    A built-in task keeps a built-in metric whose name a plugin has taken. The record does not say whose task it
    was, so it is tried as a user's and then as each plugin's, until it gives the stored value.
    """
    registry, stored = Registry(), run.record.value(name, metric) or 0
    config = {**run.record.task(name).config, "metrics": [metric]}
    for folder in (run.folder, *registry.task_folders):
        document = Document(config, {(): Origin(str(run.file), folder)})
        [task] = build_tasks([Entry(name, run.file, document)], registry)
        result = _measure(task, lines)
        value = result(numpy.ones(len(lines))) if callable(result) else None
        if value is not None and math.isclose(value, stored, abs_tol=1e-9):
            break
    return result, partial(_measure, task)


def _measure(task: Task, lines: Sequence[SampleLine]) -> MetricResult:
    result: MetricResult = Measurer(task, lines).result(task.metrics[0])
    return result
