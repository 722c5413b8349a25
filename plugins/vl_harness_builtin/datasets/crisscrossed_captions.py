"""The ratings of Crisscrossed Captions, over Karpathy's COCO split."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from vl_harness_builtin.datasets.reading import Row, expecting
from vl_tasks.data import load_json, read_csv
from vl_tasks.kind import as_names, as_texts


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
                if file is sits:
                    candidates.add(query)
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
