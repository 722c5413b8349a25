"""Keeps old caches and task files working with the built-in sources that were released without a `revision`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from vl_tasks._spec.schema import Source
    from vl_tasks._spec.task import Task

S = TypeVar("S", bound="Source")

PINNED_LATER = {
    "448fdb1bc7b2d09e46881c4541a14d796a3d41e8": "yerevann/coco-karpathy",
    "b24c7a5a3ef12df09089055d1795e2ce7c7e7397": "clip-benchmark/wds_imagenet1k",
    "cb47f879890542578a2c3769cb168c69b927b4d8": "lucas-ventura/WebVid-CoVR",
    "eb3a8af230a66be5c9308cd2be5779b9d6de4cb3": "TIGER-Lab/MMEB-eval",
}
"""The repository of each commit. A cache may hold its files under the URLs of `main`."""


def without_stray_pins(task: Task) -> Task:
    """A task that includes a built-in one and names another `path` does not inherit these commits."""
    dataset = task.spec.dataset
    roots = tuple(map(_without_stray_pin, dataset.media_root))
    own = _without_stray_pin(dataset).model_copy(update={"media_root": roots})
    if (own.revision, roots) == (dataset.revision, dataset.media_root):
        return task
    return replace(task, spec=task.spec.model_copy(update={"dataset": own}))


def _without_stray_pin(source: S) -> S:
    is_stray = PINNED_LATER.get(source.revision or "", source.path) != source.path
    return source.model_copy(update={"revision": None}) if is_stray else source
