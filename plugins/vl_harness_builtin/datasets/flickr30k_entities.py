"""The sentences and boxes of Flickr30k Entities."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from vl_harness_builtin.datasets.reading import Row, expecting, folder_or_zip, reads_archives, text_of

_ENTITY = re.compile(r"\[/EN#(\d+)/[^\s[]+ ([^][]*)\]")


@reads_archives
def read_flickr30k_entities(path: Path, image_list: Path) -> Iterator[Row]:
    """One row for each mention of a phrase that has a box, from `annotations.zip` or its unpacked folder."""
    images = text_of(image_list).split()
    with expecting(path, "the Flickr30k Entities annotations"), folder_or_zip(path) as root:
        for image in images:
            boxes, size = _entity_boxes((root / "Annotations" / f"{image}.xml").read_bytes())
            sentences = text_of(root / "Sentences" / f"{image}.txt").split("\n")
            for number, sentence in enumerate(sentences):
                shared = {"image": f"{image}.jpg", "caption": _ENTITY.sub(r"\2", sentence).rstrip(), **size}
                markup = 0
                for index, entity in enumerate(_ENTITY.finditer(sentence)):
                    start = entity.start() - markup
                    markup += len(entity[0]) - len(entity[2])
                    if entity[1] in boxes:
                        mention = {"phrase": entity[2], "start": start, "boxes": boxes[entity[1]]}
                        yield {"id": f"{image}_{number}_{index}", **shared, **mention}


def _entity_boxes(xml: bytes) -> tuple[dict[str, list[list[int]]], Row]:
    """The boxes of each chain of mentions, and the image's size."""
    root, boxes = ElementTree.fromstring(xml), defaultdict(list)
    for thing in root.iter("object"):
        if thing.find("bndbox") is not None:
            # The files count pixels from 1; the dataset's own reader takes 1 off every corner.
            box = [int(thing.findtext(f"bndbox/{side}", "")) - 1 for side in ("xmin", "ymin", "xmax", "ymax")]
            for chain in thing.findall("name"):
                boxes[chain.text or ""].append(box)
    return boxes, {side: root.findtext(f"size/{side}") for side in ("width", "height")}
