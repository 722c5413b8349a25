"""Rows that only count together are kept, dropped and resampled as one."""

from pathlib import Path

import pytest

import vl_tasks
from support.files import jsonl, write, write_yaml
from support.sliced import PLUGIN, guesser, yes_or_no_task

PAIRS = ["a", "b", None, "c", "a", None, "c", "b", "a"]
ROWS = [
    {"id": n, "image": f"{n}.png", "question": f"{n}?", "answer": "yes", "pair": pair}
    for n, pair in enumerate(PAIRS)
]


def lines_of(task, plugins=(PLUGIN,), **arguments):
    arguments |= {"task_args": {"metrics": "right"}, "plugins": plugins}
    return vl_tasks.evaluate(guesser(), task, **arguments)["samples"]["quiz"]


def ids(lines):
    return [line["id"] for line in lines]


@pytest.mark.parametrize("chunk", [2, 100])
@pytest.mark.parametrize(
    ("limit", "kept"), [(1, [0, 4, 8]), (3, [0, 1, 2, 4, 7, 8]), (0.4, [0, 1, 4, 7, 8]), (9, [*range(9)])]
)
def test_a_limit_takes_the_rest_of_each_group(monkeypatch, chunk, limit, kept):
    monkeypatch.setattr("vl_tasks._data.spooled_samples.CHUNK_ROWS", chunk)
    assert ids(lines_of(yes_or_no_task(ROWS), limit=limit)) == kept


@pytest.mark.parametrize(("first", "kept", "read"), [(0, [0, 4, 8], 9), (2, [2], 1)])
def test_a_stream_is_read_on_only_if_its_first_rows_are_in_groups(first, kept, read):
    yes_or_no_task(ROWS)
    served = []

    def stream(path, fetch):
        for row in ROWS[first:]:
            served.append(row)
            yield row

    class Streaming:
        @vl_tasks.hookimpl
        def vl_dataset_formats(self):
            return {"stream": stream}

    task = write_yaml("quiz", task="quiz", kind="yes_or_no", dataset={"path": ".", "format": "stream"})
    assert ids(lines_of(task, [PLUGIN, Streaming()], limit=1)) == kept
    assert len(served) == read


@pytest.mark.parametrize("flag", ["skip_missing", "skip_unreadable"])
def test_a_skipped_row_takes_its_group_with_it(flag):
    task = yes_or_no_task(ROWS)
    for name in ("4.png", "5.png"):
        Path(name).unlink() if flag == "skip_missing" else write(name, "no image")
    assert ids(lines_of(task, **{flag: True})) == [1, 2, 3, 6, 7]


def test_a_group_with_an_unanswered_row_is_not_scored(caplog):
    task = yes_or_no_task(ROWS, metrics=["right"])
    write("p.jsonl", jsonl({"id": n, "output": "yes"} for n in range(8)))
    results = vl_tasks.score(task, "p.jsonl", skip_missing=True, plugins=[PLUGIN])
    assert ids(results["samples"]["quiz"]) == [1, 2, 3, 5, 6, 7]
    assert results["counts"]["quiz"]["skipped"] == 3
    assert "2 of its 8 answers cannot be scored" in caplog.text
    write("p.jsonl", jsonl([{"id": 0, "output": "yes", "partial": True}]))
    with pytest.raises(vl_tasks.UsageError, match="count only together"):
        vl_tasks.score(task, "p.jsonl", plugins=[PLUGIN])


def test_rows_are_resampled_with_their_group_and_with_their_image():
    rows = [row | {"image": "1.png"} if row["id"] == 3 else row for row in ROWS]
    assert [line["cluster"] for line in lines_of(yes_or_no_task(rows))] == [0, 1, 2, 1, 0, 3, 1, 1, 0]


def test_slices_that_part_a_group_get_a_notice(caplog):
    lines_of(yes_or_no_task(ROWS, group_by=["pair", "image"]))
    assert caplog.text.count("part rows that count together") == 1
    assert "by 'image' part" in caplog.text
