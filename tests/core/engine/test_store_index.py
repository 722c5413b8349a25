"""The store's index finds all that the files hold, reads little, and may be damaged, stale or missing."""

import errno
import io
import json
import os
import random
import resource
import shutil
import tracemalloc
import zlib
from collections import Counter
from pathlib import Path

import numpy
import pytest

from vl_tasks import Embedding, Generation
from vl_tasks._base.files import hash_value
from vl_tasks._engine import store as store_module
from vl_tasks._engine import store_index
from vl_tasks._engine.store import OutputStore
from vl_tasks._engine.store_files import block_of, line_of

FOLDER = Path("store")
KINDS = pytest.mark.parametrize("suffix", [".jsonl", ".vectors"])


def output(number, suffix):
    return Generation(str(number)) if suffix == ".jsonl" else Embedding(numpy.array([1, number], "f4"))


def append(name, numbers, keys=None):
    """As an earlier release does, which knows no index."""
    path = FOLDER / name
    batch = {hash_value(key): output(n, path.suffix) for key, n in zip(keys or numbers, numbers, strict=True)}
    FOLDER.mkdir(exist_ok=True)
    with path.open("ab") as stream:
        stream.write(b"".join(map(line_of, batch, batch.values())) if ".jsonl" in name else block_of(batch))


def found(numbers, store=None):
    store = store or OutputStore(FOLDER, {})
    store.recall(map(hash_value, numbers))
    outputs = [store.outputs[key] for key in map(hash_value, numbers) if key in store.outputs]
    store.release()
    return [int(each.text if isinstance(each, Generation) else each.vector[1]) for each in outputs]


def open_files():
    return len(list(Path("/dev/fd").iterdir()))


def indexes():
    return sorted(FOLDER.glob("*.index"))


@pytest.fixture
def reads(monkeypatch):
    """The bytes read from each file that is opened for reading."""
    counts, real_open = Counter(), Path.open

    class Counting(io.FileIO):
        def readinto(self, buffer):
            counts[Path(self.name).name] += (size := super().readinto(buffer))
            return size

        def read(self, size=-1):
            counts[Path(self.name).name] += len(content := super().read(size))
            return content

    def counting_open(path, mode="r", buffering=-1, **options):
        if mode != "rb":
            return real_open(path, mode, buffering, **options)
        return io.BufferedReader(Counting(path)) if buffering else Counting(path)

    monkeypatch.setattr(Path, "open", counting_open)
    return counts


@KINDS
def test_ten_outputs_cost_ten_files_and_a_little_of_the_index(suffix, reads, monkeypatch):
    monkeypatch.setattr(store_index, "_ENTRIES_AT_ONCE", 1000)
    for number in range(300):
        append(f"{number}{suffix}", range(100 * number, 100 * number + 100))
    open_before, wanted = open_files(), list(range(7, 30_000, 3_000))
    first = OutputStore(FOLDER, {})
    assert open_files() - open_before <= len(indexes()) <= 5
    assert found(wanted, first) == wanted
    reads.clear()
    tracemalloc.start()
    store = OutputStore(FOLDER, {})
    assert found(wanted, store) == wanted
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sum(name.endswith(suffix) for name in reads) == 10
    index_bytes = sum(path.stat().st_size for path in indexes())
    assert sum(reads[path.name] for path in indexes()) < index_bytes / 8
    assert held < 8 * 30_000
    assert not store.outputs


@KINDS
def test_a_long_run_remembers_only_its_last_file_and_leaves_only_that_to_index(suffix, reads, monkeypatch):
    monkeypatch.setattr(store_module, "OUTPUTS_IN_A_FILE", 100)
    store = OutputStore(FOLDER, {})
    for first in range(0, 2_050, 10):
        store.add({hash_value(n): output(n, suffix) for n in range(first, first + 10)})
    store.release()
    assert (len(store.outputs), len(store._own_files[suffix].offsets)) == (0, 50)
    assert found(range(2_100), store) == list(range(2_050))
    reads.clear()
    OutputStore(FOLDER, {})
    assert sum(name.endswith(suffix) for name in reads) == 1


@KINDS
def test_the_index_follows_files_that_grow_shrink_come_and_go(suffix, monkeypatch):
    monkeypatch.setattr(store_index, "_ENTRIES_AT_ONCE", 16)
    rng, files, count, earlier_runs = random.Random(0), {}, 0, []
    for _ in range(60):
        name = f"{rng.randrange(12)}{suffix}"
        if name in files and rng.random() < 0.25:
            (FOLDER / name).unlink()
            del files[name]
        else:
            numbers = range(count, count := count + rng.choice([1, 3, 40]))
            append(name, numbers)
            files.setdefault(name, []).extend(numbers)
        expected = sorted(number for numbers in files.values() for number in numbers)
        earlier_runs.append((OutputStore(FOLDER, {}), set(expected)))
        assert found(range(count), earlier_runs[-1][0]) == expected
        store, had = rng.choice(earlier_runs[-5:])  # whose files of the index later runs have deleted
        assert had & {*expected} <= {*found(range(count), store)} <= {*expected}
        assert len(indexes()) <= 8


def test_no_damage_to_the_index_loses_an_output():
    append("a.jsonl", range(100))
    append("b.vectors", range(100, 200))
    rng = random.Random(0)
    for trial in range(120):
        assert found(range(200)) == list(range(200))
        [index] = indexes()
        content = bytearray(index.read_bytes())
        at = rng.randrange(len(content)) if trial % 2 else len(content) - 1 - trial
        if trial % 5 == 0:
            del content[at:]
        elif trial % 7 == 0:
            content[:] = bytes(len(content) * (trial % 2))
        else:
            content[at] ^= 1 << rng.randrange(8)
        index.write_bytes(content)


def test_a_damaged_index_that_is_merged_is_made_again():
    append("a.jsonl", range(100))
    found([0])
    [index] = indexes()
    index.write_bytes(bytes(50) + index.read_bytes()[50:])
    append("b.jsonl", range(100, 200))
    assert found(range(200)) == list(range(200))


@KINDS
def test_a_stale_index_gives_no_other_keys_output(suffix):
    append(f"a{suffix}", [1, 2])
    found([1])
    stat = (path := FOLDER / f"a{suffix}").stat()
    path.unlink()
    append(path.name, [3, 4])
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert found([1, 2]) == []


@KINDS
def test_of_two_outputs_for_one_key_the_last_intact_one_by_name_counts(suffix):
    for name, number in [("b", 2), ("c", 3), ("a", 1)]:
        append(name + suffix, [number], keys=[0])
        found([0])
    assert found([0]) == [3]
    path = FOLDER / f"c{suffix}"
    path.write_bytes(path.read_bytes()[:-3] + b"???")
    assert found([0]) == [2]


@KINDS
def test_making_the_index_reads_no_vector_and_opens_one_file_at_a_time(suffix, reads):
    wide = {hash_value(n): Embedding(numpy.ones(10_000, "f4")) for n in range(10)}
    for number in range(1_100):
        append(f"{number}{suffix}", [number + 10])
    (FOLDER / "wide.vectors").write_bytes(block_of(wide) * 2)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(map(int, os.listdir("/dev/fd"))) + 10, limits[1]))  # noqa: PTH208
    try:
        assert found(range(10, 1_110)) == list(range(10, 1_110))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert reads["wide.vectors"] < (FOLDER / "wide.vectors").stat().st_size / 10


@KINDS
def test_a_record_that_is_cut_anywhere_hides_none_of_the_others(suffix, monkeypatch):
    monkeypatch.setattr("vl_tasks._engine.store_files._SCAN_BYTES", 100)
    for number in range(3):
        append(f"{number}{suffix}", [number])
    first, torn, last = (path.read_bytes() for path in sorted(FOLDER.iterdir()))
    shutil.rmtree(FOLDER)
    FOLDER.mkdir()
    line_end = b"\n" if suffix == ".jsonl" else b""
    for length in range(len(torn) - 1):
        (FOLDER / f"a{suffix}").write_bytes(first + torn[:length] + line_end + last + torn[:length])
        assert found(range(3)) == [0, 2]


def test_blocks_after_a_long_damaged_stretch_are_found():
    append("a.vectors", [1])
    with (FOLDER / "a.vectors").open("ab") as stream:
        stream.write(b"VLE1" + b"\xff" * (2**17 - 6))
    append("a.vectors", [2])
    assert found([1, 2]) == [1, 2]


@pytest.mark.parametrize("code", [errno.EROFS, errno.ENOSPC])
def test_an_index_that_cannot_be_saved_serves_from_memory(code, monkeypatch):
    def refuse(path):
        raise OSError(code, os.strerror(code))

    append("a.jsonl", range(10))
    found([0])
    saved = indexes()
    append("b.vectors", range(10, 20))
    monkeypatch.setattr(store_index, "atomic_writer", refuse)
    assert found(range(30)) == list(range(20))
    assert indexes() == saved


@pytest.mark.parametrize("text", ["", 'a "b"\\\n\x00\x7f%s', "é猫😀\u2028", "\ud800"])
def test_a_plain_answers_line_is_the_json_of_its_fields(text):
    assert len(vars(Generation(text))) == 5  # the quick form of a line has to know any further field
    fields = {"text": text, "truncated": False, "input_size": None, "token_logprobs": None}
    record = {"key": "0" * 32, "type": "generation", "output": fields}
    body = json.dumps(record, ensure_ascii=False)[:-1].encode("utf-8", "backslashreplace")
    assert line_of("0" * 32, Generation(text)) == b'%s, "crc": "%08x"}\n' % (body, zlib.crc32(body))
