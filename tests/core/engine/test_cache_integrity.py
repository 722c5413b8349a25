"""The cache answers only for the bytes and the model that an output came from, and may be read-only."""

import ctypes
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

from support import fakes
from support.files import (
    foil_rows,
    foil_task,
    grounding_task,
    image_bytes,
    jsonl,
    parquet_bytes,
    video_bytes,
    write,
    write_task,
    write_yaml,
    zip_bytes,
)
from vl_tasks import Generation, HarnessError, Model, UsageError, evaluate, hash_files


def outputs(results):
    [lines] = results["samples"].values()
    return [line["output"] for line in lines]


def questions(count=3):
    rows = [{"image": f"{n}.png", "question": "What?", "answers": "a"} for n in range(count)]
    return write_task("quiz", "vqa", rows, metrics=["exact_match"])


def test_an_image_that_is_replaced_is_stored_under_the_bytes_that_the_model_saw():
    def reader():
        return fakes.saying(lambda item: str(item.image.getpixel((0, 0))), {})

    task, model = questions(), reader()
    first, original = outputs(evaluate(reader(), task, no_cache=True)), Path("1.png").read_bytes()
    model.load = lambda _: write("1.png", image_bytes("another"))
    during = outputs(evaluate(model, task))
    assert during == outputs(evaluate(reader(), task, no_cache=True)) != first
    write("1.png", original)
    assert outputs(evaluate(reader(), task)) == first


def clips():
    rows = [
        {"video": str(write(f"{n}.mp4", video_bytes([90 * n] * 3))), "captions": [str(n)]} for n in range(2)
    ]
    return write_task("clips", "retrieval", rows, frames=2)


def test_a_replaced_video_is_not_stored_under_its_old_bytes():
    def watcher():
        return fakes.embedding(lambda item: [1, item.image.getpixel((40, 40))[0] if item.image else 0], {})

    task, model, later = clips(), watcher(), watcher()
    original = Path("1.mp4").read_bytes()
    model.load = lambda _: write("1.mp4", video_bytes([250] * 3))
    evaluate(model, task)
    write("1.mp4", original)
    evaluate(later, task)
    assert [item.image.getpixel((40, 40))[0] for item in later.inputs] == pytest.approx([90, 90], abs=3)


def test_weights_that_are_replaced_before_they_load_are_noticed(cache_dir):
    class Reloaded(Model):
        def fingerprint(self):
            return {"files": hash_files([weights])}

        def load(self, device):
            weights.write_text("step 2")

        def generate(self, batch):
            return [weights.read_text()] * len(batch)

    weights = write("weights.bin", "step 1")
    with pytest.raises(HarnessError, match=r"weights\.bin changed"):
        evaluate(Reloaded(), questions())
    assert not list(cache_dir.rglob("*.jsonl"))
    assert outputs(evaluate(Reloaded(), questions(1))) == ["step 2"]


class Echo(Model):
    def __init__(self, **options):
        [self.value] = options.values()

    def fingerprint(self):
        return {}

    def generate(self, batch):
        return [str(len(str(self.value)))] * len(batch)


@pytest.fixture
def echo(install):
    install("echo", {"vl_harness.models": {"echo": "test_cache_integrity:Echo"}})
    return lambda **options: evaluate("echo", questions(1), model_args=options)


@pytest.mark.parametrize("name", ["eos_token", "answer_key", "token", "KEY"])
def test_an_option_named_like_a_secret_is_withheld_but_tells_models_apart(echo, cache_dir, name):
    assert outputs(echo(**{name: "<VQA>"})) == ["5"]
    results = echo(**{name: "<CAPTION>"})
    assert outputs(results) == ["9"]
    assert "<CAPTION>" not in json.dumps(results) + "".join(map(Path.read_text, cache_dir.rglob("*.json")))


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("api_key", ""),
        ("HF_TOKEN", ""),
        ("password", ""),
        ("token", "a1" * 16),
        ("acme_key", "sk-" + "a1" * 8),
    ],
)
def test_a_new_credential_costs_no_recomputation(echo, name, start):
    echo(**{name: start + "old"})
    assert echo(**{name: start + "renewed"})["requests"]["quiz"] == {"computed": 0, "reused": 1}


def test_objects_of_one_type_do_not_answer_for_each_other(echo):
    assert [outputs(echo(words=each)) for each in ({"a"}, {"abc"})] == [["5"], ["7"]]


@pytest.mark.parametrize("scale", [1e-200, 1e-42, 1e-25, 1e25, 1e200])
def test_a_vectors_scale_does_not_matter(scale):
    def embed(item):
        return numpy.array([1.0, 3.0 if item.text and "foil" in item.text else 1.0]) * scale

    for _ in ("computed", "cached"):
        [output] = outputs(evaluate(fakes.embedding(embed, {}), foil_task(rows=foil_rows(1))))
        assert output == pytest.approx({"caption": 1, "foil": 4 / 20**0.5}, abs=1e-3)


def test_vectors_of_another_size_name_the_folder_to_delete(cache_dir):
    evaluate(fakes.embedding(lambda _: [1.0] * 3, {}), foil_task(rows=foil_rows(2)))
    [folder] = cache_dir.glob("outputs/v1/*")
    with pytest.raises(HarnessError, match=f"3 and 5 dimensions.*{folder}"):
        evaluate(fakes.embedding(lambda _: [1.0] * 5, {}), foil_task(rows=foil_rows(4)))


def test_a_reply_that_starts_in_reasoning_is_marked_in_the_cache_and_no_other(cache_dir):
    marks = iter([True, False])
    evaluate(fakes.saying(lambda _: Generation("a", starts_in_reasoning=next(marks)), {}), questions(2))
    [stored] = cache_dir.rglob("*.jsonl")
    assert stored.read_text().count("starts_in_reasoning") == 1


@pytest.mark.parametrize(
    ("declared", "phrase"), [({"takes_text": False}, "no text"), ({"required_frame_count": 5}, "frames=5")]
)
def test_what_a_model_does_not_take_is_refused_before_it_loads(declared, phrase):
    model = fakes.embedding(lambda _: [1.0])
    vars(model).update(declared)
    with pytest.raises(UsageError, match=phrase):
        evaluate(model, clips())
    assert model.loads == 0


def _obey_permissions():
    """Root ignores modes, unless it gives up CAP_DAC_OVERRIDE (1) by PR_CAPBSET_DROP (24)."""
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(24, 1, 0, 0, 0)


def as_a_user(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, preexec_fn=_obey_permissions, capture_output=True, text=True, check=False)


def test_a_read_only_cache_is_read_with_a_notice(cli, cache_dir, server):
    cli(f"--tasks {grounding_task()} --model random --limit 3").succeeded()
    embedded = [row | {"image": {"bytes": image_bytes(row["image"]), "path": None}} for row in foil_rows(2)]
    write("embedded.parquet", parquet_bytes(embedded))
    members = {row["image"]: image_bytes(row["caption"]) for row in foil_rows(2)}
    server.files["/rows.jsonl"], server.files["/images.zip"] = jsonl(foil_rows(2)), zip_bytes(members)
    remote = {"path": f"{server.url}/rows.jsonl", "media_root": f"{server.url}/images.zip"}
    tasks = [
        "boxes.yaml",
        write_yaml("embedded", task="embedded", kind="foil", dataset="embedded.parquet"),
        write_yaml("remote", task="remote", kind="foil", dataset=remote),
    ]
    paths = {cache_dir, *cache_dir.rglob("*")}
    try:
        for path in paths:
            path.chmod(0o555)
        if as_a_user("-c", f"open({str(cache_dir / 'probe')!r}, 'w')").returncode == 0:
            pytest.skip("this system lets the test write to a read-only folder")
        done = as_a_user("-m", "vl_tasks", "--tasks", *tasks, "--model", "random", "--output_path", "again")
    finally:
        for path in paths:
            path.chmod(0o755)
    assert (done.returncode, done.stderr.count("nothing new is kept")) == (0, 1), done.stderr
    requests = json.loads(Path("again/results.json").read_text())["requests"]
    assert (requests["boxes"], list(requests)) == (
        {"computed": 1, "reused": 3},
        ["boxes", "embedded", "remote"],
    )
    assert {cache_dir, *cache_dir.rglob("*")} == paths
