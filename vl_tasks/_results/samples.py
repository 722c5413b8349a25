"""The lines of a samples file: their version, their hashes, and the images that they rest on."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from vl_tasks._base.files import hash_value
from vl_tasks._interfaces.rows import SampleLine
from vl_tasks._results import old_samples
from vl_tasks._results.record import TaskRecord

SAMPLES_VERSION = 1


def row_hash(line: SampleLine) -> str:
    """A hash of what was asked and what is right."""
    return hash_value([line["id"], line["inputs"], line["target"]])


def rows_hash(lines: Iterable[SampleLine]) -> str:
    """The `TaskRecord.rows_hash` of these lines."""
    return hash_value([row_hash(line) for line in lines])


def cluster_of(line: SampleLine) -> Hashable:
    """Equal for the rows of a task that are resampled together."""
    return line["cluster"] if "cluster" in line else old_samples.cluster_of(line)


def has_image_keys(line: SampleLine) -> bool:
    """Whether the line says which images it rests on. Only that of a group's member does."""
    return isinstance(line.get("details", {}).get("image_keys"), list)


def images_of(task: TaskRecord, lines: Iterable[SampleLine]) -> list[tuple[Hashable, ...]]:
    """For each row, the keys by which it is linked to rows of this task and of others.

    A row without an image is linked only to copies of itself. Rows with equal keys share one tuple.
    """
    distinct: dict[tuple[Hashable, ...], tuple[Hashable, ...]] = {}
    return [distinct.setdefault(keys, keys) for keys in (_keys_of(task, line) for line in lines)]


def _keys_of(task: TaskRecord, line: SampleLine) -> tuple[Hashable, ...]:
    cluster = cluster_of(line)
    keys: list[Hashable] = []
    is_keyed = has_image_keys(line)
    if is_keyed:
        keys += map(str, line["details"]["image_keys"])
    # `score` has no files, and may mix the answers of an old run with those of a run that knew their contents.
    if not is_keyed or not task.media_hash:
        keys += old_samples.image_keys(task, line, cluster)
    return ((task.name, cluster), *(keys or [row_hash(line)]))
