"""Checks of a task's rows that several kinds make."""

from collections.abc import Sequence

from vl_tasks.errors import log
from vl_tasks.types import Media, Sample


def warn_of_repeats(samples: Sequence[Sample], column: str) -> None:
    """Warns if two rows have one image or video, for kinds that take all its texts from one row."""
    seen = set()
    for sample in samples:
        if not isinstance(sample.values.get(column), Media):
            continue
        if (name := sample[column].unique_name) in seen:
            log.warning(
                "%s repeats the %s of an earlier row, and counts as another. Give each one row, with a list of texts.",
                sample.where,
                column,
            )
            return
        seen.add(name)
