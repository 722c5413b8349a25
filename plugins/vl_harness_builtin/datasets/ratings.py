"""Readers of the files in which human ratings of captions are published."""

import csv
import io
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import product
from pathlib import Path

from vl_harness_builtin.datasets.reading import Row, expecting, reads_archives
from vl_tasks.data import open_text


def _text(source: Path, name: str, encoding: str | None) -> str:
    """The text of the file of that name, at any depth of a folder or a zip."""
    with ExitStack() as stack:
        found: list[Path | zipfile.Path]
        if source.is_dir():
            found = list(source.rglob(name))
        else:
            archive = stack.enter_context(zipfile.ZipFile(source))
            members = [each for each in archive.namelist() if each.rpartition("/")[2] == name]
            found = [zipfile.Path(archive, each) for each in members]
        if not found:
            raise KeyError(name)
        return stack.enter_context(open_text(found[0], encoding)).read()


def _fields(source: Path, name: str, encoding: str | None) -> list[list[str]]:
    lines = _text(source, name, encoding).split("\n")
    return [line.rstrip("\r").split("\t") for line in lines if line.strip()]


@reads_archives
def read_flickr8k_ratings(path: Path, raters: str, encoding: str | None = None) -> Iterator[Row]:
    """The pairs that the `experts` or the `crowd` rated, with references as in the CLIPScore paper."""
    with expecting(path, "Flickr8k's text files"):
        captions = {
            name: " ".join(text.split()) for name, text in _fields(path, "Flickr8k.token.txt", encoding)
        }
        references = defaultdict(list)
        for name, text in captions.items():
            references[name.split("#")[0]].append(text)
        file = {"experts": "ExpertAnnotations.txt", "crowd": "CrowdFlowerAnnotations.txt"}[raters]
        pairs = [(image, captions[name], ratings) for image, name, *ratings in _fields(path, file, encoding)]
    rated = {(image, caption) for image, caption, _ in pairs}
    for image, caption, ratings in pairs:
        if raters == "crowd":
            # The other two fields are the counts behind the share of "yes".
            others = [text for text in references[image] if (image, text) not in rated]
            yield {"image": image, "caption": caption, "ratings": ratings[:1], "references": others or None}
        elif caption not in references[image]:
            yield {"image": image, "caption": caption, "ratings": ratings, "references": references[image]}


@reads_archives
def read_composite(
    path: Path, scales: tuple[str, ...] = ("correctness", "throughness"), encoding: str | None = None
) -> Iterator[Row]:
    """Each pair with its mean rating over the scales. Of a pair that is listed again, the first counts."""
    ratings: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    with expecting(path, "the Composite ratings"):
        for corpus, scale in product(("8k", "30k", "coco"), scales):
            text = _text(path, f"{corpus}_{scale}.csv", encoding)
            for row in csv.DictReader(io.StringIO(text, newline=""), delimiter=";"):
                image = (row["Input.image_url"] or "").rsplit("/", 1)[-1].strip()
                for number in range(1, 5):
                    caption = " ".join((row.get(f"Input.text{number}") or "").split())
                    rating = (row.get(f"Answer.Q{number}Answer") or "").strip()
                    if image and caption and rating:
                        ratings[image, caption].setdefault(scale, float(rating))
    for (image, caption), own in ratings.items():
        yield {"image": image, "caption": caption, "ratings": sum(own.values()) / len(own)}
