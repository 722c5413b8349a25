"""Checks of a task's rows that several kinds make."""

from collections.abc import Sequence

from vl_tasks.errors import log
from vl_tasks.types import Sample


def warn_of_repeats(samples: Sequence[Sample], column: str) -> None:
    """For kinds that take all the texts of an image from one row."""
    seen = set()
    for sample in samples:
        if column not in sample.values:
            continue
        if (name := sample[column].unique_name) in seen:
            log.warning(
                "%s repeats the %s of an earlier row, and counts as another. Give each one row, with a list of texts.",
                sample.where,
                column,
            )
            return
        seen.add(name)
