"""Reading the masks of an answer, for segmentation and for detection with masks."""

from collections import Counter
from collections.abc import Sequence

from vl_tasks import masks
from vl_tasks.kind import Answer, Parse
from vl_tasks.masks import Mask
from vl_tasks.types import Sample


def predicted_mask(value: object, answer: Answer, counts: Counter[str]) -> Mask | None:
    """An answer's mask, in any of COCO's forms. One past the limit on outlines is counted as malformed."""
    try:
        return masks.from_any(value, answer.details["image_size"])
    except masks.OutlineTooLong:
        counts["malformed"] += 1
        return None


def outlined_mask(text: str, answer: Answer, parse: Parse, counts: Counter[str]) -> Mask | None:
    """The union of all polygons in a text."""
    parsed = parse(text, shapes="polygons")
    polygons = [polygon for region in parsed.regions for polygon in region.polygons]
    counts["malformed"] += parsed.malformed
    return predicted_mask(polygons, answer, counts) if polygons else None


def check_stated_sizes(samples: Sequence[Sample]) -> None:
    """Raises `ValueError` for a row whose image is said to be too large for a mask."""
    for sample in samples:
        try:
            masks.check_size((sample.values.get("width", 1), sample.values.get("height", 1)))
        except ValueError as error:
            raise ValueError(f"{sample.where}: {error}") from error
