"""Warns of images whose values use so little of their range that a model sees them as black."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from vl_tasks._base.errors import UsageError
from vl_tasks._base.progress import log
from vl_tasks._interfaces.columns import Column
from vl_tasks._types.sample import Sample

_ROWS_LOOKED_AT = 20
_DARK = 16
"""Out of 255. Values of 12 bits that are read as 16 stay below it."""


def warn_of_dark_images(columns: Mapping[str, Column], samples: Sequence[Sample]) -> None:
    """Warns of such images among some evenly spread rows. Cameras often store 10 or 12 bits in a file of 16."""
    import numpy

    names = [name for name, each in columns.items() if each.is_image and not (each.is_target or each.is_list)]
    chosen = samples[:: max(1, len(samples) // _ROWS_LOOKED_AT)]
    images = (sample.values.get(name) for sample in chosen for name in names)
    dark = []
    for media in dict.fromkeys(each for each in images if each and each.path):
        with suppress(UsageError):  # an unreadable file is named when it is needed
            if media.is_deep and numpy.asarray(media.load()).max() < _DARK:
                dark.append(media)
    if dark:
        log.warning(
            "%s: %s uses under a sixteenth of its range of values, so a model sees it as nearly black. The same "
            "holds for %d more in the %d rows that were looked at. If the files hold 8 to 12 bits in 16, or floats "
            "on a scale of their own, scale them to the whole range.",
            *(dark[0].first_row, dark[0].path, len(dark) - 1, len(chosen)),
        )
