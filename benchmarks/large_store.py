"""What ten rows cost beside a million stored answers, or vectors, in 2,000 files."""

import json
import shutil
import statistics
import tempfile
from pathlib import Path

import numpy

from scale import QUESTIONS, write_task
from timing import Contender, Timed
from vl_tasks import Embedding, Generation
from vl_tasks._base.files import hash_value
from vl_tasks._engine.store_files import LINES, VECTORS, block_of, line_of

OUTPUTS, FILES, BATCH, DIMENSIONS = 1_000_000, 2_000, 25, 512
ROUNDS = 3


def fill(folder: Path, suffix: str) -> None:
    """Files without an index, as an earlier release leaves them."""
    vector = Embedding(numpy.random.default_rng(0).random(DIMENSIONS, numpy.float32))
    for file, numbers in enumerate(numpy.arange(OUTPUTS).reshape(FILES, -1, BATCH)):
        with (folder / f"{hash_value(['file', file])}{suffix}").open("wb") as stream:
            for batch in numbers.tolist():
                keys = list(map(hash_value, batch))
                if suffix == VECTORS:
                    stream.write(block_of(dict.fromkeys(keys, vector)))
                else:
                    stream.writelines(line_of(key, Generation("a red bus at a stop")) for key in keys)


def run(task: Path, cache: Path) -> Timed:
    """Its `answers` are the samples, and how many requests were computed."""

    def read(folder: Path) -> dict[str, object]:
        [requests] = json.loads((folder / "out/results.json").read_bytes())["requests"].values()
        [samples] = (folder / "out/samples").iterdir()
        return {"answers": (samples.read_bytes(), requests["computed"])}

    flags = ["--tasks", task, "--model", "random", "--cache_dir", cache, "--output_path", "out"]
    return Contender(["-m", "vl_tasks", *flags], read).run()


def pictures_task(folder: Path) -> Path:
    """Ten rows that the random model answers with vectors."""
    rows = [{"image": f"photo{number}.jpg", "captions": [f"thing {number}"]} for number in range(10)]
    for number in range(len(rows)):
        (folder / f"photo{number}.jpg").write_bytes((folder / "0.jpg").read_bytes() + bytes([number]))
    (folder / "pictures.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "pictures.yaml").write_text("task: pictures\nkind: retrieval\ndataset: pictures.jsonl\n")
    return folder / "pictures.yaml"


def more(runs: list[Timed], empty: list[Timed]) -> str:
    seconds = statistics.median(each.whole for each in runs) - statistics.median(each.whole for each in empty)
    peak = max(each.peak_bytes for each in runs) - min(each.peak_bytes for each in empty)
    return f"{seconds:+.2f} s, {peak / 1e6:+.0f} MB"


if __name__ == "__main__":
    print("| Beside a million | An empty cache | The first opening | Any later run |\n|---|--:|--:|--:|")
    for label, suffix in (("answers", LINES), ("vectors", VECTORS)):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            task, _ = write_task(folder, 10 / QUESTIONS)
            task = pictures_task(folder) if suffix == VECTORS else task
            run(task, folder / "large")
            [store] = folder.glob("large/outputs/v1/*")
            fill(store, suffix)
            first, empty, later = run(task, folder / "large"), [], []
            for _ in range(ROUNDS):
                empty.append(run(task, folder / "empty"))
                later.append(run(task, folder / "large"))
                shutil.rmtree(folder / "empty")
            assert {each.answers for each in (first, *later)} == {(empty[0].answers[0], 0)}
        base = f"{statistics.median(each.whole for each in empty):.2f} s, {empty[0].peak_bytes / 1e6:.0f} MB"
        print(f"| {label} | {base} | {more([first], empty)} | {more(later, empty)} |", flush=True)
