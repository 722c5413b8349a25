"""Hub sources, against a loopback Hub that redirects, signs, limits and gates as the real one does."""

import io
import json
import random
import shutil
import time
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from support import sources
from support.files import foil_rows, image_bytes, jsonl, parquet_bytes, write, write_yaml, zip_bytes
from support.hub import Hub
from vl_tasks import HarnessError, evaluate

COMMIT = "a" * 40
ROWS = foil_rows(30)
IMAGES = {row["image"]: image_bytes(row["image"], (8, 8)) for row in ROWS}


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Runs that stream a dataset through `datasets` need a child process, with `hub.environment`."""
    from huggingface_hub import constants

    hub = Hub()
    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("vl_tasks._data.http._FIRST_WAIT", 0.001)
    monkeypatch.setenv("HF_TOKEN", "hf_of_the_test")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf_home"))
    monkeypatch.setenv("VL_HARNESS_MIRROR", hub.url)
    yield hub
    hub.close()


def task(name="t", **dataset):
    return write_yaml(name, task=name, kind="foil", dataset=dataset)


def zipped_task(hub, members, rows=ROWS, commit=COMMIT):
    files = {"rows.jsonl": jsonl(rows), "images.zip": zip_bytes(members, zipfile.ZIP_STORED)}
    hub.put_dataset("org/set", commit, files)
    return task(path="org/set", file="rows.jsonl", media_root={"path": "org/set", "file": "images.zip"})


def far_apart(images):
    """Members with so much between them that each needs a request of its own."""
    ballast = random.Random(0).randbytes(70_000)
    return {key: value for name in images for key, value in ((name, images[name]), (f"{name}.raw", ballast))}


def signed_requests(hub):
    return [headers for _, path, headers in hub.requests if path.startswith("/xet-bridge")]


@pytest.mark.slow
def test_10_000_images_in_one_zip_cost_a_handful_of_requests(cli, hub):
    def picture(n):
        stream = io.BytesIO()
        Image.new("RGB", (1, 1), (n % 256, n // 256, 0)).save(stream, "PPM")
        return stream.getvalue()

    rows = foil_rows(10_000)
    path = zipped_task(hub, {row["image"]: picture(n) for n, row in enumerate(rows)}, rows)
    assert "10000 rows and 10000 media files" in cli("data", path).succeeded().out
    assert len(hub.resolves) == 2
    assert len(signed_requests(hub)) < 10


def test_a_signed_address_gets_no_token_and_is_renewed_when_it_expires(hub, cache_dir):
    hub.uses_of_an_address = 10
    assert len(evaluate("random", zipped_task(hub, far_apart(IMAGES)))["samples"]["t"]) == 30
    assert {path.name: path.read_bytes() for path in cache_dir.rglob("*.png")} == IMAGES
    assert 4 <= len(hub.resolves) <= 6
    assert not any("Authorization" in headers for headers in signed_requests(hub))
    assert hub.bytes_sent["images.zip"] < 100_000


def test_a_zip_that_changes_while_it_is_read_is_not_mixed(hub):
    hub.uses_of_an_address = 6
    path, sign = zipped_task(hub, far_apart(IMAGES)), hub.sign

    def sign_and_change(*arguments):
        zipped_task(hub, far_apart(dict.fromkeys(IMAGES, IMAGES["0.png"])), commit="b" * 40)
        return sign(*arguments)

    hub.sign = sign_and_change
    with pytest.raises(HarnessError, match="changed during the download"):
        evaluate("random", path)


def test_a_spent_quota_is_waited_out_as_told(hub):
    hub.quota, hub.window = 20, 1
    hub.put_dataset("org/set", COMMIT, IMAGES | {"rows.jsonl": jsonl(ROWS)})
    hub.count_request = counting_in_a_window_that_ends_only_after_a_refusal(hub)
    assert len(evaluate("random", task(path="org/set", file="rows.jsonl"))["samples"]["t"]) == 30
    assert 1 <= hub.refusals <= 8  # one for each thread, where retries would have been hundreds


def counting_in_a_window_that_ends_only_after_a_refusal(hub):
    """So that the test does not rest on the machine's speed."""
    count = hub.count_request

    def count_request():
        if not hub.refusals:
            hub.window_end = time.monotonic() + hub.window
        return count()

    return count_request


@pytest.mark.parametrize("token", ["", "hf_of_a_stranger"])
def test_a_gated_file_says_so_and_the_other_tasks_are_saved(cli, hub, monkeypatch, token):
    hub.put_dataset("org/set", COMMIT, IMAGES)
    hub.gated["org/set"] = ["hf_of_a_member"]
    write("r.jsonl", jsonl(ROWS))
    gated = task(path="r.jsonl", media_root={"path": "org/set", "file": "./"})
    command = f"--tasks {gated},demo_foil_shape --model random"
    monkeypatch.setenv("HF_TOKEN", token)
    cli(command).failed_with("https://huggingface.co/datasets/org/set is gated", "hf auth login", "30 of 30")
    assert len(hub.resolves) <= 8
    assert Path("out/samples/demo_foil_shape.jsonl").exists()
    monkeypatch.setenv("HF_TOKEN", "hf_of_a_member")
    assert len(cli(command).samples("t")) == 30


def test_the_commit_of_an_unpinned_file_is_recorded_also_when_it_is_cached(hub):
    path = zipped_task(hub, IMAGES)
    assert evaluate("random", path, limit=3)["commits"]["t"] == {"org/set": [COMMIT]}
    zipped_task(hub, IMAGES, commit="b" * 40)
    assert evaluate("random", path, limit=3)["commits"]["t"] == {"org/set": [COMMIT]}
    assert evaluate("random", path)["commits"]["t"] == {"org/set": [COMMIT, "b" * 40]}


def test_files_cached_before_a_source_was_pinned_still_serve(hub, cache_dir):
    name, pin = "clip-benchmark/wds_imagenet1k", "b24c7a5a3ef12df09089055d1795e2ce7c7e7397"
    hub.put_dataset(name, pin, sources.clip_benchmark_files())
    as_released = write_yaml("old", include="_clip_benchmark", task="old", dataset={"path": name})
    evaluate("random", as_released, limit=4)
    shutil.rmtree(cache_dir / "data" / "v1" / "commits")  # which the first release did not write
    hub.requests.clear()
    results = evaluate("random", "imagenet", limit=4)
    assert (hub.requests, results["requests"]["imagenet"]["computed"]) == ([], 0)
    assert results["commits"]["imagenet"] == {name: []}


def test_a_task_that_includes_a_built_in_one_with_another_path_does_not_inherit_its_pin(hub):
    hub.put_dataset("org/sketches", COMMIT, sources.clip_benchmark_files())
    path = write_yaml("t", include="imagenet", task="t", dataset={"path": "org/sketches", "rows": 12})
    assert evaluate("random", path)["commits"]["t"] == {"org/sketches": [COMMIT]}


def embedded_rows():
    def file(content):
        return {"bytes": content, "path": "image.png"}

    return [
        row | {"image": file(IMAGES[row["image"]]), "resized": file(image_bytes(n, (9, 9))), "note": f"n{n}"}
        for n, row in enumerate(ROWS)
    ]


@pytest.mark.slow
def test_a_part_of_a_dataset_is_partial_and_unused_images_are_not_kept(cli, child, hub, cache_dir):
    hub.put_dataset("org/set", COMMIT, {"data/test-00000-of-00001.parquet": parquet_bytes(embedded_rows())})
    path = task(path="org/set", split="test", revision=COMMIT)
    child(f"--tasks {path} --model random --limit 5", **hub.environment).succeeded()
    assert hub.foreign == []
    blobs = [each.read_bytes() for each in (cache_dir / "data/v1/blobs").rglob("*") if each.is_file()]
    assert sorted(blobs) == sorted(list(IMAGES.values())[:5])

    results = cli(f"--tasks {path} --model random --skip_missing").results()
    assert (results["n-samples"]["t"], results["partial"]["t"]) == ({"original": None, "effective": 5}, True)
    assert results["commits"]["t"] == {"org/set": [COMMIT]}

    short = evaluate("random", path, skip_missing=True, task_args={"columns.foil": "note"})
    assert short["samples"]["t"][4]["inputs"]["foil"] == "n4"
    with pytest.raises(HarnessError, match="not on this machine"):
        evaluate("random", path, skip_missing=True, task_args={"columns.image": "resized"})


def test_a_snapshot_of_the_first_release_still_serves(hub, cache_dir):
    folder = cache_dir / "data/v1/snapshots/09/09fe95c5cae16290dbe6c133e184dbc4"
    write(cache_dir / f"data/v1/blobs/ab/ab{'0' * 30}", IMAGES["0.png"])
    image = {"bytes": {"__vl_blob__": f"ab{'0' * 30}"}, "path": None}
    write(folder / "all.jsonl", jsonl(row | {"image": image, "resized": image} for row in ROWS))
    results = evaluate("random", task(path="org/set", split="test", revision=COMMIT), skip_missing=True)
    assert (results["n-samples"]["t"]["effective"], results["partial"]["t"]) == (30, False)


@pytest.mark.slow
def test_a_gated_dataset_says_so_and_a_zipped_image_folder_costs_no_request_for_each_image(child, hub):
    files = {"README.md": b"# Terms", "data/test-00000-of-00001.parquet": parquet_bytes(embedded_rows())}
    hub.put_dataset("org/set", COMMIT, files)
    hub.gated["org/set"] = []
    rows = [{"file_name": f"{n}.png", "caption": "a", "foil": "b"} for n in range(100)]
    members = {row["file_name"]: image_bytes(row["file_name"], (8, 8)) for row in rows}
    hub.put_dataset("org/zipped", COMMIT, {"test.zip": zip_bytes(members | {"metadata.jsonl": jsonl(rows)})})
    tasks = f"{task(path='org/set', split='test')},{task('zipped', path='org/zipped')}"
    outcome = child(f"--tasks {tasks} --model random", **hub.environment)
    outcome.failed_with("https://huggingface.co/datasets/org/set is gated", "hf auth login")
    saved = json.loads(Path("out/results.json").read_text())
    assert saved["n-samples"] == {"zipped": {"original": 100, "effective": 100}}
    assert len(hub.resolves) < 50


def test_a_local_copy_that_lacks_a_shard_is_partial(cli):
    write("mine/org/set/data/test-00000-of-00002.parquet", parquet_bytes(embedded_rows()))
    outcome = cli(f"--tasks {task(path='org/set', split='test')} --model random --data_dir mine")
    assert outcome.results()["n-samples"]["t"] == {"original": None, "effective": 30}
    assert "1 of the split's 2 files" in outcome.err
