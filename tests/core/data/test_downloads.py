"""Remote sources, against a loopback server."""

import hashlib
import json
import random
import zipfile
from pathlib import Path

import pytest

from support.files import (
    foil_rows,
    image_bytes,
    jsonl,
    parquet_bytes,
    tar_bytes,
    write,
    write_yaml,
    zip_bytes,
)
from vl_tasks import HarnessError, UsageError, evaluate

ROWS = foil_rows(30)
IMAGES = {row["image"]: image_bytes(row["image"]) for row in ROWS}
LARGE = jsonl(row | {"notes": "x" * 100_000} for row in ROWS)
COMMIT = "a" * 40


def task(**dataset):
    return write_yaml("t", task="t", kind="foil", dataset=dataset)


def outputs(path, **arguments):
    return [line["output"] for line in evaluate("random", path, **arguments)["samples"]["t"]]


@pytest.fixture
def expected(tmp_path):
    for name, content in (IMAGES | {"rows.jsonl": jsonl(ROWS)}).items():
        write(tmp_path / "local" / name, content)
    return outputs(task(path=str(tmp_path / "local" / "rows.jsonl")), no_cache=True)


@pytest.fixture
def site(server):
    for name, content in (IMAGES | {"rows.jsonl": LARGE}).items():
        server.put(f"/set/{name}", content)
    return f"{server.url}/set"


def test_only_the_needed_images_are_fetched_and_only_once(server, site, expected):
    assert outputs(task(path=f"{site}/rows.jsonl"), limit=3) == expected[:3]
    assert sorted(path for _, path, _ in server.requests) == [
        f"/set/{n}" for n in ("0.png", "1.png", "2.png", "rows.jsonl")
    ]
    assert outputs("t.yaml") == outputs("t.yaml") == expected
    assert len(server.requests) == 31


def test_rows_may_name_their_images_by_url(site, expected):
    write("r.jsonl", jsonl(row | {"image": f"{site}/{row['image']}"} for row in ROWS))
    assert outputs(task(path="r.jsonl")) == expected


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_remote_zip_is_read_by_ranges(server, expected, compression):
    members = {f"images/{name}": content for name, content in IMAGES.items()}
    url = server.put(
        "/a.zip", zip_bytes({"ballast": random.Random(0).randbytes(3_000_000), **members}, compression)
    )
    write("r.jsonl", jsonl(ROWS))
    assert outputs(task(path="r.jsonl", media_root={"path": url, "member": "images"})) == expected
    assert server.bytes_sent["/a.zip"] < 100_000
    assert len(server.requests) < len(ROWS) + 10


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_an_archive_that_cannot_be_read_in_parts_is_fetched_whole(server, expected, name):
    server.serves_ranges = False
    pack = zip_bytes if name == "a.zip" else tar_bytes
    assert (
        outputs(task(path=server.put(f"/{name}", pack(IMAGES | {"r.jsonl": jsonl(ROWS)})), member="r.jsonl"))
        == expected
    )


@pytest.mark.parametrize("pack", [zip_bytes, tar_bytes])
def test_a_members_name_never_decides_where_it_is_written(tmp_path, cache_dir, pack):
    names = ["../../../../../../../escaped.png", f"{tmp_path}/absolute.png"]
    archive = write("a.zip" if pack is zip_bytes else "a.tgz", pack(dict.fromkeys(names, image_bytes())))
    write("r.jsonl", jsonl(ROWS[0] | {"image": name} for name in names))
    assert len(outputs(task(path="r.jsonl", media_root=str(archive)))) == 2
    written = list(tmp_path.rglob("*.png"))
    assert len(written) == 2
    assert all(cache_dir / "data" / "v1" / "members" in path.parents for path in written)


def test_an_ambiguous_member_is_refused():
    write("a.zip", zip_bytes({"train/0.png": b"a", "test/0.png": b"b", "r.jsonl": jsonl(ROWS[:1])}))
    with pytest.raises(UsageError, match=r"could be test/0\.png, train/0\.png"):
        outputs(task(path="a.zip"))


def test_errors_are_retried_and_a_cut_download_resumes(server, site, expected):
    server.faults["/set/rows.jsonl"] = [503, 429, "cut"]
    server.faults["/set/3.png"] = [500, "cut"]
    assert outputs(task(path=f"{site}/rows.jsonl")) == expected
    [resumed] = (
        headers["Range"] for _, path, headers in server.requests if "Range" in headers and "rows" in path
    )
    assert int(resumed.removeprefix("bytes=").rstrip("-")) > 0.45 * len(LARGE)


@pytest.mark.parametrize("changed", [False, True])
def test_a_later_run_resumes_only_the_same_file(cli, server, site, cache_dir, changed):
    server.faults["/set/rows.jsonl"] = ["cut", *[500] * 9]
    command = f"--tasks {task(path=f'{site}/rows.jsonl')} --model random --limit 1"
    cli(command).failed_with("rows.jsonl", "HTTP 500", "--data_dir", status=1)
    assert not list(cache_dir.rglob("rows.jsonl"))
    server.faults.clear(), server.requests.clear()
    if changed:
        server.put("/set/rows.jsonl", LARGE.replace(b"caption 0", b"changed 0"))
    assert cli(command).samples("t")[0]["inputs"]["caption"] == ("changed 0" if changed else "caption 0")
    assert any("Range" in headers for _, _, headers in server.requests) is not changed
    assert not list(cache_dir.rglob("*.part"))


def test_a_web_page_is_not_kept_in_place_of_the_data(server, site, expected):
    server.faults["/set/0.png"] = ["page", "page"]
    with pytest.raises(HarnessError, match="web page"):
        outputs(task(path=f"{site}/rows.jsonl"))
    assert outputs("t.yaml") == expected


def test_a_checksum_is_enforced(site, expected):
    with pytest.raises(UsageError, match=hashlib.sha256(LARGE).hexdigest()):
        outputs(task(path=f"{site}/rows.jsonl", sha256="f" * 64))
    assert outputs(task(path=f"{site}/rows.jsonl", sha256=hashlib.sha256(LARGE).hexdigest())) == expected


def test_data_fetches_now_so_that_a_run_needs_no_server(cli, server, site, expected):
    assert "30 rows and 30 media files" in cli("data", task(path=f"{site}/rows.jsonl")).succeeded().out
    server.requests.clear()
    assert outputs("t.yaml") == expected
    assert server.requests == []


def test_skip_missing_fetches_nothing_more(server, site, expected):
    outputs(task(path=f"{site}/rows.jsonl"), limit=4)
    server.requests.clear()
    assert outputs("t.yaml", skip_missing=True) == expected[:4]
    assert server.requests == []


def test_a_copy_under_data_dir_comes_before_any_download(server, expected):
    for name, content in (IMAGES | {"rows.jsonl": jsonl(ROWS)}).items():
        write(f"copies/example.invalid/set/{name}", content)
    assert outputs(task(path="https://example.invalid/set/rows.jsonl"), data_dir="copies") == expected
    assert server.requests == []


def test_a_source_to_fetch_by_hand_says_where_from_and_where_to(cli, expected):
    write("r.jsonl", jsonl(ROWS))
    by_hand = {
        "local": "shop/photos",
        "manual": "Ask for photos.zip at https://example.invalid/form and unpack it.",
    }
    command = f"--tasks {task(path='r.jsonl', media_root=by_hand)} --model random"
    cli(command).failed_with("https://example.invalid/form", "DIR/shop/photos", "--data_dir DIR")
    for name, content in IMAGES.items():
        write(f"mine/shop/photos/{name}", content)
    assert [line["output"] for line in cli(f"{command} --data_dir mine").samples("t")] == expected


def _hub_dataset(server, commit=COMMIT, rows=ROWS):
    records = [row | {"image": {"bytes": IMAGES[row["image"]], "path": None}} for row in rows]
    files = {
        f"data/test-0000{n}-of-00003.parquet": parquet_bytes(records[10 * n : 10 * n + 10]) for n in range(3)
    }
    server.put_dataset(
        "org/pairs", commit, files | {"data/train-00000-of-00001.parquet": parquet_bytes(records)}
    )


@pytest.mark.slow
def test_a_hub_dataset_is_streamed_for_a_limit_then_completed_then_cached(child, server, expected):
    _hub_dataset(server)
    command = f"--tasks {task(path='org/pairs', split='test', revision=COMMIT, rows=30)} --model random"

    def run(flags=""):
        server.requests.clear(), server.bytes_sent.clear()
        outcome = child(f"{command} {flags}", **server.environment)
        return [line["output"] for line in outcome.samples("t")]

    assert run("--limit 2") == expected[:2]
    assert json.loads(Path("out/results.json").read_text())["n-samples"]["t"] == {
        "original": 30,
        "effective": 2,
    }
    assert not server.bytes_sent["data/test-00002-of-00003.parquet"]
    assert run("--limit 2") == expected[:2]
    assert server.requests == []
    assert run() == expected
    assert not server.bytes_sent["data/train-00000-of-00001.parquet"]
    assert run() == expected
    assert server.requests == server.foreign == []


@pytest.mark.slow
def test_an_unpinned_hub_dataset_follows_its_branch_and_works_offline(child, server, expected):
    command = f"--tasks {task(path='org/pairs', split='test')} --model random"
    _hub_dataset(server)
    child(command, **server.environment).succeeded()
    _hub_dataset(server, "b" * 40, ROWS[::-1])
    for offline in ("0", "1"):
        lines = child(command, **server.environment, HF_HUB_OFFLINE=offline).samples("t")
        assert [line["output"] for line in lines] == expected[::-1]


def test_hub_files_are_fetched_with_a_token_that_no_other_host_gets(child, server, site, expected):
    rows = [*ROWS[:-1], ROWS[-1] | {"image": f"{site}/29.png"}]
    server.put_dataset("org/files", COMMIT, {"rows.jsonl": jsonl(rows), "images.zip": zip_bytes(IMAGES)})
    repository = {"path": "org/files", "revision": COMMIT}
    path = task(**repository, file="rows.jsonl", media_root=repository | {"file": "images.zip"})
    outcome = child(f"--tasks {path} --model random", **server.environment, HF_TOKEN="hf_of_the_test")
    assert [line["output"] for line in outcome.samples("t")] == expected
    for _, asked, headers in server.requests:
        assert ("hf_of_the_test" in str(headers)) == asked.startswith("/datasets/")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "phrase"),
    [
        ({"path": "org/absent"}, "neither a file here nor a dataset"),
        ({"path": "org/pairs", "split": "tset"}, "'test'"),
    ],
)
def test_a_wrong_hub_dataset_is_a_usage_error(child, server, dataset, phrase):
    _hub_dataset(server)
    child(f"--tasks {task(**dataset)} --model random", **server.environment).failed_with("t.yaml", phrase)
