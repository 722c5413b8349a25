"""Readers of the files in which human ratings of captions are published."""

import csv
import io
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from vl_harness_builtin.datasets.benchmarks import expecting

Row = dict[str, Any]


def _text(source: Path, name: str) -> str:
    """The file of that name, at any depth of a folder or a zip."""
    if source.is_dir():
        found = [path.read_bytes() for path in source.rglob(name)]
    else:
        with zipfile.ZipFile(source) as archive:
            found = [archive.read(each) for each in archive.namelist() if each.rsplit("/", 1)[-1] == name]
    if not found:
        raise KeyError(name)
    try:
        return found[0].decode("utf-8-sig")
    except UnicodeDecodeError:
        return found[0].decode("latin-1")


def _fields(source: Path, name: str) -> list[list[str]]:
    return [line.rstrip("\r").split("\t") for line in _text(source, name).split("\n") if line.strip()]


def read_flickr8k_ratings(path: Path, raters: str) -> Iterator[Row]:
    """`raters` is `experts` or `crowd`. The rules for references are those of the CLIPScore paper."""
    with expecting(path, "Flickr8k's text files"):
        captions = {name: " ".join(text.split()) for name, text in _fields(path, "Flickr8k.token.txt")}
        references = defaultdict(list)
        for name, text in captions.items():
            references[name.split("#")[0]].append(text)
        file = {"experts": "ExpertAnnotations.txt", "crowd": "CrowdFlowerAnnotations.txt"}[raters]
        pairs = [(image, captions[name], ratings) for image, name, *ratings in _fields(path, file)]
    rated = {(image, caption) for image, caption, _ in pairs}
    for image, caption, ratings in pairs:
        if raters == "crowd":
            # The other two fields are the counts behind the share of "yes".
            others = [text for text in references[image] if (image, text) not in rated]
            yield {"image": image, "caption": caption, "ratings": ratings[:1], "references": others or None}
        elif caption not in references[image]:
            yield {"image": image, "caption": caption, "ratings": ratings, "references": references[image]}


def read_composite(path: Path, scales: tuple[str, ...] = ("correctness", "throughness")) -> Iterator[Row]:
    """A pair's rating is its mean over the scales. Of a pair that is listed again, the first counts."""
    ratings: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    with expecting(path, "the Composite ratings"):
        for corpus, scale in ((corpus, scale) for corpus in ("8k", "30k", "coco") for scale in scales):
            for row in csv.DictReader(
                io.StringIO(_text(path, f"{corpus}_{scale}.csv"), newline=""), delimiter=";"
            ):
                image = (row["Input.image_url"] or "").rsplit("/", 1)[-1].strip()
                for number in range(1, 5):
                    caption = " ".join((row.get(f"Input.text{number}") or "").split())
                    if image and caption and (rating := (row.get(f"Answer.Q{number}Answer") or "").strip()):
                        ratings[image, caption].setdefault(scale, float(rating))
    for (image, caption), own in ratings.items():
        yield {"image": image, "caption": caption, "ratings": sum(own.values()) / len(own)}


read_flickr8k_ratings.reads_archives = read_composite.reads_archives = True  # type: ignore[attr-defined]

FORMATS: dict[str, Callable[..., Iterable[Row]]] = {
    "flickr8k_ratings": read_flickr8k_ratings,
    "composite": read_composite,
}
