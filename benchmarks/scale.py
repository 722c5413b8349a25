"""The harness's own cost: the random model on VQAv2's number of questions, and on ten times as many."""

import io
import json
import random
import sys
import tempfile
from pathlib import Path

from PIL import Image

from timing import Contender

QUESTIONS, IMAGES = 214_354, 40_504
_SIDE = 96


def write_task(folder: Path, factor: float) -> tuple[Path, int]:
    """The images are small, so that decoding hides nothing. Bytes after their end make the files distinct."""
    rng, stream = random.Random(0), io.BytesIO()
    Image.new("RGB", (_SIDE, _SIDE), "grey").save(stream, "JPEG")
    rows, images = round(QUESTIONS * factor), round(IMAGES * factor)
    for number in range(images):
        (folder / f"{number}.jpg").write_bytes(stream.getvalue() + str(number).encode())
    with (folder / "rows.jsonl").open("w") as lines:
        for number in range(rows):
            answers = rng.choices(["yes", "no", "2", "red", "a dog"], k=10)
            row = {"image": f"{number * images // rows}.jpg", "question": f"What is thing {number}?"}
            lines.write(json.dumps(row | {"answers": answers}) + "\n")
    (folder / "scale.yaml").write_text("task: scale\nkind: vqa\ndataset: rows.jsonl\n")
    return folder / "scale.yaml", rows


if __name__ == "__main__":
    print(
        "| Rows | CPU seconds | Each row, ms | Peak memory, MB | The images decoded, MB |\n|--:|--:|--:|--:|--:|"
    )
    for factor in map(float, sys.argv[1:] or ("1", "10")):
        with tempfile.TemporaryDirectory() as scratch:
            task, rows = write_task(Path(scratch), factor)
            command = ["-m", "vl_tasks", "--tasks", task, "--model", "random", "--output_path", "out"]
            timed = Contender(command, lambda _: {"answers": None}).run()
        pixels = IMAGES * factor * _SIDE**2 * 4
        cells = f"{rows:,}", f"{timed.cpu_seconds:.1f}", f"{1e3 * timed.cpu_seconds / rows:.3f}"
        print("|", " | ".join(cells), f"| {timed.peak_bytes / 1e6:,.0f} | {pixels / 1e6:,.0f} |", flush=True)
