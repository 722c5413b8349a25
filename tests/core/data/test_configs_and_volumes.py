"""Several configs as one task, a join of two configs, and media in a series of archives."""

import zipfile

import pytest

from support.files import foil_rows, image_bytes, jsonl, parquet_bytes, write, write_yaml, zip_bytes
from support.hub import files_of_configs
from vl_tasks import HarnessError, evaluate

PICTURES = [{"id": f"p{n}", "image": {"bytes": image_bytes(n, (8, 8)), "path": None}} for n in range(3)]
JOIN = {"name": "pictures", "column": "picture"}


def questions(*pictures):
    return [{"id": f"q{n}", "picture": each, "caption": "a", "foil": "b"} for n, each in enumerate(pictures)]


def clone(**configs):
    files = files_of_configs({(name, "test"): parquet_bytes(rows) for name, rows in configs.items()})
    for name, content in files.items():
        write(f"clone/{name}", content)


def task(**dataset):
    return write_yaml("t", task="t", kind="foil", dataset=dataset)


def test_configs_follow_one_another_and_each_row_gets_its_partners_image(cache_dir):
    rows = questions("p2", "p0", "p2", "p1")
    clone(first=rows[2:], second=rows[:2], pictures=PICTURES)
    seen = evaluate("random", task(path="clone", name=["second", "first"], split="test", join=JOIN))
    blobs = {path.name: path.read_bytes() for path in (cache_dir / "data/v1/blobs").glob("*/*")}
    assert len(blobs) == 3
    assert [(line["id"], blobs[line["inputs"]["image"]]) for line in seen["samples"]["t"]] == [
        (f"q{row}", PICTURES[picture]["image"]["bytes"]) for row, picture in enumerate((2, 0, 2, 1))
    ]


@pytest.mark.parametrize(
    ("pictures", "join", "phrase"),
    [
        (PICTURES[:1], JOIN, "row 2 has the picture 'p1', which is the id of no row of 'pictures'"),
        (PICTURES + PICTURES[:1], JOIN, "two rows of 'pictures' have the id 'p0'"),
        (PICTURES, JOIN | {"key": "ID"}, "'pictures': unknown column 'ID'"),
    ],
    ids=["no partner", "two partners", "no such key"],
)
def test_a_row_without_exactly_one_partner_is_refused(pictures, join, phrase):
    clone(questions=questions("p0", "p1"), pictures=pictures)
    with pytest.raises(HarnessError, match=phrase):
        evaluate("random", task(path="clone", name="questions", split="test", join=join))


def test_a_file_of_ones_own_is_not_joined():
    write("0.png", image_bytes(0))
    write("rows.jsonl", jsonl(foil_rows(1)))
    assert len(evaluate("random", task(path="rows.jsonl", join=JOIN))["samples"]["t"]) == 1


def series(put):
    rows = foil_rows(6)
    write("rows.jsonl", jsonl(rows))
    for number, start in (("08", 4), ("09", 0), ("10", 2)):
        members = {f"data/{row['image']}": image_bytes(row["image"]) for row in rows[start : start + 2]}
        place = put(f"part_{number}.zip", zip_bytes(members, zipfile.ZIP_STORED))
    return task(
        path="rows.jsonl", media_root={"path": str(place).replace("_10.", "_{08..10}."), "member": "data"}
    )


def test_a_series_of_archives_gives_only_what_the_limit_needs_and_is_not_asked_again(server, cache_dir):
    path = series(lambda name, content: server.put(f"/{name}", content))
    evaluate("random", path, limit=1)
    assert [each.name for each in cache_dir.rglob("*.png")] == ["0.png"]
    assert {each for _, each, _ in server.requests} == {"/part_08.zip", "/part_09.zip"}
    assert len(evaluate("random", path)["samples"]["t"]) == 6
    server.requests.clear()
    assert len(evaluate("random", path)["samples"]["t"]) == 6
    assert server.requests == []


def test_the_archive_that_failed_is_named_and_not_those_that_lack_the_file(server):
    path = series(lambda name, content: server.put(f"/{name}", content))
    del server.files["/part_09.zip"]
    with pytest.raises(HarnessError, match=r"2 of 6 files.*part_09\.zip"):
        evaluate("random", path)


def test_a_series_of_archives_may_lie_on_this_machine():
    assert len(evaluate("random", series(write))["samples"]["t"]) == 6
