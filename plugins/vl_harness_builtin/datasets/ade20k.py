"""The validation set of ADE20K's scene parsing benchmark."""

from collections.abc import Iterator
from pathlib import Path

from vl_harness_builtin.datasets.reading import Row, expecting
from vl_tasks.data import read_csv


def read_ade20k(path: Path) -> Iterator[Row]:
    """The 2,000 validation images, which are numbered, with the classes of `objectInfo150.txt`."""
    with expecting(path, "ADE20K's list of classes"):
        classes = [row["Name"].strip() for row in read_csv(path, delimiter="\t")]
    for name in (f"ADE_val_{number:08}" for number in range(1, 2001)):
        files = {"image": f"images/validation/{name}.jpg", "label_map": f"annotations/validation/{name}.png"}
        yield {"id": name, "classes": classes, **files}
