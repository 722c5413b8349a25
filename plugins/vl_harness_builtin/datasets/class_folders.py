"""Images in a folder for each class, as ImageNet's are."""

from collections.abc import Iterator
from pathlib import Path

from vl_harness_builtin.datasets.folder import read_folder
from vl_harness_builtin.datasets.reading import Row, expecting, text_of
from vl_tasks.data import load_json
from vl_tasks.errors import UsageError, count_of


def read_class_folders(path: Path, labels: Path, classes: Path, templates: Path, key: str) -> Iterator[Row]:
    """A folder for each line of `labels`, with names and templates under `key` in CLIP_benchmark's JSON files."""
    index = {label: position for position, label in enumerate(text_of(labels).split())}
    shared = {}
    for column, file in (("classes", classes), ("templates", templates)):
        with expecting(file, f"CLIP_benchmark's file of {column}"):
            shared[column] = load_json(file)[key]
    if len(index) != len(shared["classes"]):
        raise UsageError(
            f"{labels} has {count_of(len(index), 'label')}, "
            f"but {classes} has {count_of(len(shared['classes']), 'name')}."
        )
    for row in read_folder(path):
        if row.get("label") not in index:
            raise UsageError(f"{path / row['image']} is not in a folder that {labels} names.")
        yield row | shared | {"label": index[row["label"]]}
