"""A long task runs a chunk of rows at a time, and gives what it would give in one piece."""

import gc
import json
import random
from collections import Counter
from pathlib import Path

import pytest

import vl_tasks
from support.fakes import saying
from support.files import image_bytes, jsonl, write
from vl_tasks.metric import Metric
from vl_tasks.types import Generation, Request, Sample

ROWS, IMAGES, CHUNK = 200, 30, 20
WORDS = ["yes", "no", "two"]


@pytest.fixture
def in_chunks(monkeypatch):
    return lambda size=CHUNK: monkeypatch.setattr("vl_tasks._data.spooled_samples.CHUNK_ROWS", size)


def questions(name="quiz", change=lambda rows: None, **keys):
    """The rows of an image are scattered over the file."""
    rng = random.Random(0)
    for number in range(IMAGES):
        write(f"{number}.png", image_bytes(number, (8, 8)))
    rows = [
        {
            "id": f"q{number}",
            "image": f"{rng.randrange(IMAGES)}.png",
            "question": f"{name} {number}?",
            "hint": rng.choice(WORDS),
            "answers": rng.choices(WORDS, k=10),
        }
        for number in range(ROWS)
    ]
    change(rows)
    write(f"{name}.jsonl", jsonl(rows))
    keys = {
        "task": name,
        "kind": "vqa",
        "dataset": f"{name}.jsonl",
        "prompt": "{{ question }} {{ hint }}",
    } | keys
    write(f"{name}.yaml", json.dumps(keys))
    return f"{name}.yaml"


def hinted(item):
    return item.conversation[-1].text.split()[-1]


def stored(folder):
    files = {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).glob("*/*")}
    results = json.loads(Path(folder, "results.json").read_bytes())
    for key in ("date", "model_loaded_date", "total_evaluation_time_seconds", "requests"):
        del results[key]
    return files, results


def few_answers_late(rows):
    rows[-1]["answers"] = ["yes"]


def some_without_images(rows):
    for row in rows[::2]:
        del row["image"]


@pytest.mark.parametrize(
    ("change", "arguments"),
    [
        (lambda rows: None, {"blind": True}),
        (few_answers_late, {}),
        (some_without_images, {"limit": 0.5}),
        (lambda rows: rows[7].update(image="absent.png"), {"skip_missing": True}),
        (lambda rows: None, {"predict_only": True}),
    ],
)
def test_chunks_give_the_same_files_and_samples(in_chunks, change, arguments):
    tasks = [questions(name, change) for name in ("first", "second")]
    write("both.yaml", json.dumps({"group": "both", "tasks": ["first", "second"], "aggregate": "mean"}))
    returned = []
    for folder in ("whole", "parts"):
        model = saying(hinted)
        model.accepts = ["no_image"]
        returned.append(
            vl_tasks.evaluate(model, [*tasks, "both.yaml"], include_path=".", output_path=folder, **arguments)
        )
        in_chunks()
    assert stored("parts") == stored("whole")
    assert returned[1]["samples"] == returned[0]["samples"]
    assert type(returned[1]["samples"]["first"]) is list


def test_only_a_chunk_is_in_memory_and_each_image_is_decoded_once(in_chunks):
    def alive():
        by_type = Counter(map(type, gc.get_objects()))
        return max(by_type[Sample], by_type[Request], by_type[Generation])

    def answer(item):
        if item.prompt.startswith("quiz 19"):
            counts.append(alive() - before)
        return "yes"

    in_chunks()
    gc.collect()
    counts, decoded, before, model = [], [], alive(), saying(answer, identity={})
    model.preprocess_ahead = decoded.append
    vl_tasks.evaluate(model, questions())
    assert 0 < max(counts) <= 3 * CHUNK
    assert len(decoded) == IMAGES
    again = saying(identity={})
    assert vl_tasks.evaluate(again, "quiz.yaml")["requests"]["quiz"] == {"computed": 0, "reused": ROWS}
    assert again.loads == 0


def test_a_metric_gets_all_rows_together_unless_it_opts_in(in_chunks):
    sizes = {True: [], False: []}

    def metric(name, opts_in):
        def compute(predictions, targets):
            sizes[opts_in].append(len(predictions))
            return [len(text) for text in predictions]

        return Metric(name=name, kinds=["vqa"], compute=compute, rows_are_independent=opts_in)

    class Hooks:
        @vl_tasks.hookimpl
        def vl_metrics(self):
            return [metric("in_parts", True), metric("at_once", False)]

    in_chunks()
    results = vl_tasks.evaluate(saying(hinted), questions(metrics=["in_parts", "at_once"]), plugins=[Hooks()])
    assert sizes[False] == [ROWS] == [sum(sizes[True])]
    assert max(sizes[True]) < 2 * CHUNK
    assert all(line["scores"]["in_parts"] == line["scores"]["at_once"] for line in results["samples"]["quiz"])


def test_a_row_in_a_late_chunk_is_refused_before_weights_load(in_chunks):
    def last_has_two_images(rows):
        rows[-1] |= {"image": None, "images": ["0.png", "1.png"]}

    in_chunks()
    model = saying()
    with pytest.raises(vl_tasks.UsageError, match="several images"):
        vl_tasks.evaluate(model, questions(change=last_has_two_images))
    assert model.loads == 0


def test_failed_rows_are_counted_in_every_chunk(in_chunks):
    def answer(item):
        if "7?" in item.prompt:
            raise RuntimeError("seven")
        return "yes"

    in_chunks()
    results = vl_tasks.evaluate(saying(answer), questions(), count_failures=True)
    failed = [line["id"] for line in results["samples"]["quiz"] if line["counts"].get("failed")]
    assert failed == [f"q{number}" for number in range(7, ROWS, 10)]
    with pytest.raises(vl_tasks.HarnessError, match="--count_failures"):
        vl_tasks.evaluate(saying(answer), "quiz.yaml")
