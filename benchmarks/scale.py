"""The harness's own cost: the random model on 25,000 questions, on VQAv2's number, and on ten times that."""

import argparse
import hashlib
import io
import json
import random
import tempfile
from itertools import combinations
from pathlib import Path

from PIL import Image

from timing import Contender, Timed

QUESTIONS, IMAGES = 214_354, 40_504
_SIDE = 96
_BARE_LOOP = Path(__file__).absolute().parent / "contenders/bare_rows.py"


def write_task(folder: Path, factor: float) -> tuple[Path, int]:
    """The images are small, so that decoding hides nothing. Bytes after their end make the files distinct."""
    rng, stream = random.Random(0), io.BytesIO()
    Image.new("RGB", (_SIDE, _SIDE), "grey").save(stream, "JPEG")
    rows, images = round(QUESTIONS * factor), round(IMAGES * factor)
    if (folder / "scale.yaml").exists():
        return folder / "scale.yaml", rows
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(images):
        (folder / f"{number}.jpg").write_bytes(stream.getvalue() + str(number).encode())
    with (folder / "rows.jsonl").open("w") as lines:
        for number in range(rows):
            answers = rng.choices(["yes", "no", "2", "red", "a dog"], k=10)
            row = {"image": f"{number * images // rows}.jpg", "question": f"What is thing {number}?"}
            lines.write(json.dumps(row | {"answers": answers}) + "\n")
    (folder / "scale.yaml").write_text("task: scale\nkind: vqa\ndataset: rows.jsonl\n")
    return folder / "scale.yaml", rows


def written(folder: Path) -> dict[str, object]:
    """The scores, and hashes of the rows and of the files of a run."""
    results = json.loads((folder / "out/results.json").read_bytes())
    answers = {
        key: results[key] for key in ("results", "intervals", "requests", "task_hashes", "media_hashes")
    }
    for name in ("samples/scale.jsonl", "submissions/scale.json"):
        with (folder / "out" / name).open("rb") as stream:
            answers[name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return {"answers": answers}


def measure(factor: float, against: Path | None, data: Path | None) -> tuple[int, Timed]:
    """Prints the lines of one size."""
    with tempfile.TemporaryDirectory() as scratch:
        task, rows = write_task((data or Path(scratch)).absolute() / str(round(QUESTIONS * factor)), factor)
        ours = Contender(
            ["-m", "vl_tasks", "--tasks", task, "--model", "random", "--output_path", "out"], written
        )
        runs = {"this": ours.run()} | ({str(against): ours.run(python_path=against)} if against else {})
        bare = Contender([_BARE_LOOP, task.with_name("rows.jsonl")]).run()
    assert all(timed.answers == runs["this"].answers for timed in runs.values())
    assert runs["this"].answers["requests"]["scale"] == {"computed": bare.answers, "reused": 0}
    for version, timed in (runs | {"a bare loop": bare}).items():
        cells = f"{rows:,}", version, f"{timed.cpu_seconds:.1f}", f"{1e3 * timed.cpu_seconds / rows:.3f}"
        print("|", " | ".join(cells), f"| {timed.peak_bytes / 1e6:,.0f} |", flush=True)
    return rows, runs["this"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("factors", nargs="*", type=float, default=[25_000 / QUESTIONS, 1, 10])
    parser.add_argument("--against", type=Path, help="a PYTHONPATH with another version, which has to agree")
    parser.add_argument("--data", type=Path, help="a folder in which to keep the made-up rows and images")
    arguments = parser.parse_args()
    print("| Rows | Version | CPU seconds | Each row, ms | Peak memory, MB |\n|--:|---|--:|--:|--:|")
    sizes = [measure(factor, arguments.against, arguments.data) for factor in arguments.factors]
    for (few, small), (many, large) in combinations(sizes, 2):
        times, growth = (
            large.cpu_seconds / small.cpu_seconds,
            (large.peak_bytes - small.peak_bytes) / (many - few),
        )
        print(
            f"From {few:,} to {many:,} rows: {times:.2f} times the time, and {growth:.0f} bytes for each row."
        )
