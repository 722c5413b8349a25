"""A long task holds no object for each row. `benchmarks/scale.py` measures the memory of the whole process."""

import gc
import sys

from support.files import image_bytes, jsonl, write
from vl_tasks._results import folder

IMAGES = 20


def write_task(rows):
    questions = [
        {"image": f"{n * IMAGES // rows}.png", "question": f"Is it {n}?", "answers": ["yes"] * 4}
        for n in range(rows)
    ]
    write("rows.jsonl", jsonl(questions))
    write("long.yaml", "{task: long, kind: vqa, dataset: rows.jsonl, yes_no: true}")


def test_a_scored_task_holds_no_object_for_each_row(cli, monkeypatch):
    def count_and_write(path, submission, write_json=folder.write_ascii_json):
        gc.collect()
        objects.append(sys.getallocatedblocks())
        write_json(path, submission)

    objects = []
    monkeypatch.setattr("vl_tasks._data.spooled_samples.CHUNK_ROWS", 100)
    monkeypatch.setattr("vl_tasks._engine.store.OUTPUTS_IN_A_FILE", 100)
    monkeypatch.setattr(folder, "write_ascii_json", count_and_write)
    for number in range(IMAGES):
        write(f"{number}.png", image_bytes(number, (4, 4)))
    for run, rows in enumerate((200, 200, 2_000)):  # the first makes the imports
        write_task(rows)
        cli(
            f"--tasks long.yaml --model random --seed {run} --output_path {run} --verbosity ERROR"
        ).succeeded()
    assert (objects[2] - objects[1]) / 1_800 < 0.5
