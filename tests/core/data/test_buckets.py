"""Sources on S3 and GCS, with fsspec's memory file system in the place of s3fs and gcsfs."""

import hashlib
import random
import sys
from importlib import import_module

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from support.files import foil_rows, image_bytes, jsonl, tar_bytes, write, write_yaml, zip_bytes
from vl_tasks import UsageError, evaluate

# In a key these characters are plain, though a URL, a pattern or a chain of protocols would read them.
NAMES = ["a b.png", "100%20.png", "c#1?.png", "d[0]*::e.png"]
ROWS = [row | {"image": name} for row, name in zip(foil_rows(4), NAMES, strict=True)]
FILES = {name: image_bytes(name) for name in NAMES} | {"rows.jsonl": jsonl(ROWS)}
REGISTRY = import_module("fsspec.registry")._registry


@pytest.fixture(autouse=True)
def bucket(monkeypatch):
    class Bucket(MemoryFileSystem):
        store, pseudo_dirs, cachable = {}, [""], False
        opened, ranges = [], []

        def _open(self, path, mode="rb", **options):
            self.opened.append(path)
            return super()._open(path, mode, **options)

        def cat_file(self, path, *, start=None, end=None):  # s3fs has another argument in between
            self.ranges.append(end - start)
            return super().cat_file(path, start, end)

    for protocol in ("s3", "gs"):
        monkeypatch.setitem(REGISTRY, protocol, Bucket)
        for name, content in FILES.items():
            Bucket().pipe_file(f"{protocol}://shop/set/{name}", content)
    Bucket.opened.clear()
    return Bucket


def task(**dataset):
    return write_yaml("t", task="t", kind="foil", dataset=dataset)


def outputs(path, **arguments):
    return [line["output"] for line in evaluate("random", path, **arguments)["samples"]["t"]]


@pytest.fixture
def expected():
    for name, content in FILES.items():
        write(f"local/shop/set/{name}", content)
    return outputs(task(path="local/shop/set/rows.jsonl"), no_cache=True)


@pytest.mark.parametrize("protocol", ["s3", "gs"])
def test_rows_and_the_images_beside_them_are_fetched_once(bucket, expected, protocol):
    path = task(path=f"{protocol}://shop/set/rows.jsonl")
    assert outputs(path) == outputs(path) == expected
    assert len(bucket.opened) == len(FILES)


def test_a_bucket_may_be_the_media_root_or_be_named_by_each_row(expected):
    write("names.jsonl", jsonl(ROWS))
    write("urls.jsonl", jsonl(row | {"image": f"gs://shop/set/{row['image']}"} for row in ROWS))
    assert outputs(task(path="names.jsonl", media_root="s3://shop/set/")) == expected
    assert outputs(task(path="urls.jsonl")) == expected


def test_a_tar_is_fetched_whole_and_a_zip_in_parts(bucket, expected):
    bucket().pipe_file("s3://shop/a.tgz", tar_bytes(FILES))
    bucket().pipe_file("s3://shop/a.zip", zip_bytes({"ballast": random.Random(0).randbytes(10**6), **FILES}))
    bucket.opened.clear()
    for archive in ("a.tgz", "a.zip"):
        assert outputs(task(path="s3://shop", file=archive, member="rows.jsonl")) == expected
    assert bucket.opened == ["s3://shop/a.tgz"]
    assert 0 < sum(bucket.ranges) < 100_000


def test_a_checksum_is_enforced(expected):
    digest = hashlib.sha256(FILES["rows.jsonl"]).hexdigest()
    with pytest.raises(UsageError, match=digest):
        outputs(task(path="s3://shop/set/rows.jsonl", sha256="f" * 64))
    assert outputs(task(path="s3://shop/set/rows.jsonl", sha256=digest)) == expected


def test_a_copy_under_data_dir_comes_first(bucket, expected):
    assert outputs(task(path="s3://shop/set/rows.jsonl"), data_dir="local") == expected
    assert bucket.opened == []


def test_a_missing_object_is_named(cli, bucket):
    command = f"--tasks {task(path='s3://shop/set/rows.jsonl')} --model random"
    del bucket.store["s3://shop/set/a b.png"]
    cli(command).failed_with("shop did not give 1 of 4", "s3://shop/set/a b.png: there is no such object")


@pytest.mark.parametrize(
    "error", [PermissionError("Access Denied"), Exception("Unable to locate credentials")]
)
def test_a_refusal_asks_for_credentials(cli, bucket, error):
    def refuse(*_):
        raise error

    bucket.info = refuse
    outcome = cli(f"--tasks {task(path='s3://shop/set/rows.jsonl')} --model random")
    outcome.failed_with("s3://shop/set/rows.jsonl", str(error), "Set credentials")


@pytest.mark.parametrize(("protocol", "package", "extra"), [("s3", "s3fs", "s3"), ("gs", "gcsfs", "gcs")])
def test_a_missing_package_names_its_extra(cli, monkeypatch, protocol, package, extra):
    monkeypatch.delitem(REGISTRY, protocol)
    monkeypatch.setitem(sys.modules, package, None)
    outcome = cli(f"--tasks {task(path=f'{protocol}://shop/rows.jsonl')} --model random")
    outcome.failed_with(f"pip install '.[{extra}]'")


@pytest.mark.parametrize("start", ["memory://", "simplecache::s3://"])
def test_no_other_protocol_is_opened(cli, bucket, start):
    cli(f"--tasks {task(path=f'{start}shop/set/rows.jsonl')} --model random").failed_with("no such file")
    assert bucket.opened == []
