"""The least that a run of `scale.py`'s rows does, with no model, checks, scores or intervals.

It reads each row, hashes and decodes each image once, and writes a line for the cache and one for the samples.
"""

import hashlib
import io
import json
import sys
from pathlib import Path

from PIL import Image


def main(rows: Path) -> None:
    name, image_key, count = None, "", 0
    with rows.open() as lines, Path("cache").open("w") as cache, Path("samples").open("w") as samples:
        for row in map(json.loads, lines):
            if row["image"] != name:
                name = row["image"]
                content = (rows.parent / name).read_bytes()
                image_key = hashlib.sha256(content).hexdigest()
                Image.open(io.BytesIO(content)).convert("RGB")
            key = hashlib.sha256(json.dumps([image_key, row["question"]]).encode()).hexdigest()
            cache.write(json.dumps({"key": key, "output": "yes"}) + "\n")
            samples.write(json.dumps({"id": count, **row, "output": "yes"}) + "\n")
            count += 1
    Path("out.json").write_text(json.dumps({"answers": count}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
