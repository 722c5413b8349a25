"""Retrieval with long captions: Urban1k and ShareGPT4V."""

import json
from collections.abc import Iterator
from pathlib import Path

from vl_harness_builtin.datasets.reading import Row, expecting, folder_or_zip, reads_archives, text_of
from vl_tasks.data import open_text

_MOST_CHARACTERS_IN_A_RECORD = 1 << 15


@reads_archives
def read_urban1k(path: Path) -> Iterator[Row]:
    """One row for each image of the zip or its unpacked folder. A caption is the first line of its file."""
    with expecting(path, "Urban1k"), folder_or_zip(path, "Urban1k/") as root:
        files = [
            file for file in (root / "caption").iterdir() if file.suffix == ".txt" and file.stem.isdecimal()
        ]
        for file in sorted(files, key=lambda file: int(file.stem)):
            caption = text_of(file).split("\n")[0]
            yield {"id": file.stem, "image": f"image/{file.stem}.jpg", "captions": [caption]}


def read_sharegpt4v(path: Path, count: int = 1000) -> Iterator[Row]:
    """The first records of the list, without parsing the gigabyte that follows."""
    decoder, position = json.JSONDecoder(), 0
    with open_text(path) as stream:
        text = stream.read(count * _MOST_CHARACTERS_IN_A_RECORD)
    with expecting(path, "ShareGPT4V's list of captions"):
        for _ in range(count):
            if (position := text.find("{", position)) < 0:
                return
            record, position = decoder.raw_decode(text, position)
            yield {
                "image": record["image"],
                "captions": [record["conversations"][1]["value"].replace("\n", " ")],
            }
