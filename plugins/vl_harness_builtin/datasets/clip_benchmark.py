"""CLIP_benchmark's WebDataset repositories. Images are read in place, inside the tar shards."""

from __future__ import annotations

import hashlib
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NotRequired, TypedDict

from vl_harness_builtin.datasets.reading import Row
from vl_tasks.data import NotFound, cached_index, open_text
from vl_tasks.errors import UsageError
from vl_tasks.types import Media

_IMAGE_ENDINGS = ("jpg", "jpeg", "png", "webp")


class _Record(TypedDict):
    """One sample of a shard, as its index in the cache holds it."""

    key: str
    image: NotRequired[tuple[int, int, str]]
    """Offset, size and hash."""
    cls: NotRequired[str]
    txt: NotRequired[str]


def read_clip_benchmark(
    path: Path | None, fetch: Callable[[str], Path], cache_dir: Path, split: str = "test"
) -> Iterator[Row]:
    """Rows with `image`, and `label`, `classes` and `templates` or else `captions`. A shard is fetched when reached."""

    def lines_of(name: str) -> list[str]:
        try:
            with open_text(fetch(name)) as stream:
                return [line.strip() for line in stream.read().splitlines() if line.strip()]
        except NotFound as error:
            raise UsageError(
                f"it has no {name}, so it is not a CLIP_benchmark set of this kind. {error}"
            ) from error

    count = "".join(lines_of(f"{split}/nshards.txt"))
    if not count.isdecimal():
        raise UsageError(f"{split}/nshards.txt should hold the number of shards, not '{count[:40]}'.")
    shared = None
    for shard in (fetch(f"{split}/{number}.tar") for number in range(int(count))):
        for record in cached_index(shard, cache_dir, _index):
            if shared is None:
                names = {"classes": "classnames.txt", "templates": "zeroshot_classification_templates.txt"}
                shared = {column: lines_of(name) for column, name in names.items() if "cls" in record}
            if "image" not in record:
                raise UsageError(f"{shard}: the sample {record['key']} has no image.")
            offset, size, key = record["image"]
            row: Row = {"image": Media(record["key"], shard, span=(offset, size), known_key=key), **shared}
            if record.get("cls", "").strip().isdecimal():
                row["label"] = int(record["cls"])
            if "txt" in record:
                row["captions"] = record["txt"].splitlines()
            yield row


def _index(shard: Path) -> list[_Record]:
    """Where each image lies in the shard, with its hash and its texts."""
    records: dict[str, _Record] = {}
    try:
        with tarfile.open(shard, "r:") as archive:
            for member in archive:
                folder, _, name = member.name.rpartition("/")
                stem, _, ending = name.partition(".")
                if stem and member.isfile() and (stream := archive.extractfile(member)):
                    key = f"{folder}/{stem}".lstrip("/")
                    record = records.setdefault(key, {"key": key})
                    if ending.lower() in _IMAGE_ENDINGS:
                        record["image"] = (
                            member.offset_data,
                            member.size,
                            hashlib.sha256(stream.read()).hexdigest()[:32],
                        )
                    elif ending == "cls":
                        record["cls"] = stream.read().decode()
                    elif ending == "txt":  # WebDataset's texts are UTF-8 by definition
                        record["txt"] = stream.read().decode()
    except (tarfile.TarError, UnicodeError) as error:
        raise UsageError(f"{shard} is not a readable WebDataset shard: {error}.") from error
    return list(records.values())
