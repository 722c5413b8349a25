"""Readers of the files in which retrieval benchmarks are published."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from vl_harness_builtin.datasets.benchmarks import expecting
from vl_tasks.data import load_json, open_text, read_csv, read_rows
from vl_tasks.errors import UsageError
from vl_tasks.kind import as_names, as_texts

Row = dict[str, Any]


def _with_ids(path: Path) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    with expecting(path, "a table with an id for each row"):
        for row in read_rows(path):
            if rows.setdefault(identifier := str(row["_id"] if "_id" in row else row["id"]), row) is not row:
                raise ValueError(f"the id '{identifier}' is repeated")
    return rows


def read_corpus(path: Path, corpus: Path, qrels: Path) -> Iterator[Row]:
    """Queries, a corpus and relevance judgements in BEIR's layout. As there, a query without any is left out."""
    queries, documents = _with_ids(path), _with_ids(corpus)
    grades: dict[str, dict[str, float]] = defaultdict(dict)
    with expecting(qrels, "a table of query-id, corpus-id and score"):
        for number, row in enumerate(read_rows(qrels), 1):
            query, document = str(row["query-id"]), str(row["corpus-id"])
            if query not in queries or document not in documents:
                what, name = ("query", query) if query not in queries else ("document", document)
                raise UsageError(f"{qrels}: row {number}: there is no {what} with the id '{name}'.")
            grades[query][document] = float(row.get("score", 1))
    shared: Row = {"candidate_ids": list(documents)}
    shared["candidate_texts"] = [
        " ".join(str(each[key]) for key in ("title", "text") if each.get(key) not in (None, ""))
        for each in documents.values()
    ]
    for medium in ("image", "video"):
        if any(each.get(medium) for each in documents.values()):
            shared[f"candidate_{medium}s"] = [each.get(medium) for each in documents.values()]
    for identifier, query_row in queries.items():
        if any(grade > 0 for grade in grades[identifier].values()):
            own = {f"query_{key}": query_row.get(key) for key in ("text", "image", "video")}
            yield {**query_row, **own, **shared, "id": identifier, "relevant": grades[identifier]}


def read_urban1k(path: Path) -> Iterator[Row]:
    """From the zip or its unpacked folder. A caption is the first line of its file."""
    with expecting(path, "Urban1k"), ExitStack() as stack:
        root: Any = (
            path if path.is_dir() else zipfile.Path(stack.enter_context(zipfile.ZipFile(path)), "Urban1k/")
        )
        files = [
            file for file in (root / "caption").iterdir() if file.suffix == ".txt" and file.stem.isdecimal()
        ]
        for file in sorted(files, key=lambda file: int(file.stem)):
            caption = file.read_text(encoding="utf-8").split("\n")[0]
            yield {"id": file.stem, "image": f"image/{file.stem}.jpg", "captions": [caption]}


read_urban1k.reads_archives = True  # type: ignore[attr-defined]


def read_sharegpt4v(path: Path, count: int = 1000) -> Iterator[Row]:
    """The first records of the list, without parsing the gigabyte that follows."""
    decoder, position = json.JSONDecoder(), 0
    with open_text(path) as stream:
        text = stream.read(count << 15)
    with expecting(path, "ShareGPT4V's list of captions"):
        for _ in range(count):
            if (position := text.find("{", position)) < 0:
                return
            record, position = decoder.raw_decode(text, position)
            yield {
                "image": record["image"],
                "captions": [record["conversations"][1]["value"].replace("\n", " ")],
            }


def read_webvid_covr(path: Path, urls: Path | None = None) -> Iterator[Row]:
    """Triplets of a reference video, an edit and a target video. Without `urls` the videos are files."""
    addresses = load_json(urls) if urls else None
    with expecting(path, "WebVid-CoVR's table, or a video's address is absent"):
        for row in read_csv(path):
            reference, target = (f"{row[column]}.mp4" for column in ("pth1", "pth2"))
            if addresses is not None:
                reference, target = addresses[reference], addresses[target]
            yield {"query_video": reference, "query_text": row["edit"], "target_video": target}


def read_xpool_msvd(path: Path, clips: Path) -> Iterator[Row]:
    """X-Pool's captions by clip, for the clips that a split's list names."""
    captions = load_json(path)
    with open_text(clips) as stream, expecting(path, "X-Pool's file of captions"):
        for name in stream.read().split():
            yield {"id": name, "video": f"{name}.avi", "captions": captions[name]}


def read_cxc(path: Path, sits: Path, sts: Path, sis: Path, split: str = "test") -> Iterator[Row]:
    """Karpathy's COCO split, as his JSON or as a CSV, with each Crisscrossed Captions rating on its query's row.

    The candidates are the captions that were rated against an image, which leaves out COCO's sixth ones.
    """
    ratings, candidates = defaultdict(list), set()
    for file, columns in (
        (sits, ("caption", "image")),
        (sts, ("caption1", "caption2")),
        (sis, ("image1", "image2")),
    ):
        with expecting(file, "a Crisscrossed Captions file"):
            for row in read_csv(file):
                query, other = (row[column] for column in columns)
                ratings[query].append({"query": query, "other": other, "rating": float(row["agg_score"])})
                candidates.update([query] if file is sits else [])
    with expecting(path, "Karpathy's COCO split"):
        for row in read_csv(path) if path.suffix == ".csv" else load_json(path)["images"]:
            if row["split"] == split:
                texts = as_texts(row["raw"]) if "raw" in row else [each["raw"] for each in row["sentences"]]
                ids = [f"COCO_val2014:sentid:{number}" for number in as_names(row["sentids"])]
                captions = {name: text for name, text in zip(ids, texts, strict=True) if name in candidates}
                yield {
                    "id": row["filename"],
                    "image": row["filename"],
                    "captions": list(captions.values()),
                    "caption_ids": list(captions),
                    "ratings": [each for name in (row["filename"], *captions) for each in ratings[name]],
                }


FORMATS: dict[str, Callable[..., Iterable[Row]]] = {
    "corpus": read_corpus,
    "cxc": read_cxc,
    "sharegpt4v": read_sharegpt4v,
    "urban1k": read_urban1k,
    "webvid_covr": read_webvid_covr,
    "xpool_msvd": read_xpool_msvd,
}
