"""Local files in every format, with no network."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import fakes
from support.files import (
    foil_rows,
    foil_task,
    grounding_rows,
    grounding_task,
    image_bytes,
    jsonl,
    parquet_bytes,
    tar_bytes,
    write,
    write_yaml,
    zip_bytes,
)
from vl_tasks import UsageError, evaluate

ROWS = [row | {"id": name} for row, name in zip(foil_rows(), ["007", "None", "NaN"], strict=True)]
IMAGES = {row["image"]: image_bytes(row["image"]) for row in ROWS}
CSV = "image,caption,foil,id\n" + "".join(",".join(row.values()) + "\n" for row in ROWS)
EMBEDDED = [row | {"image": {"bytes": IMAGES[row["image"]], "path": row["image"]}} for row in ROWS]
NESTED = {f"set/{name}": content for name, content in (IMAGES | {"rows.jsonl": jsonl(ROWS)}).items()}
BESIDE = {f"d/{name}": content for name, content in IMAGES.items()}
WITHOUT_ID = {row["id"]: {key: value for key, value in row.items() if key != "id"} for row in ROWS}


def run(dataset, **keys):
    task = write_yaml("t", task="t", kind="foil", dataset=dataset, **keys)
    return [(line["id"], line["output"]) for line in evaluate("random", task)["samples"]["t"]]


@pytest.fixture
def expected(tmp_path, monkeypatch):
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path)
        lines = evaluate("random", foil_task(rows=ROWS), no_cache=True)["samples"]["pairs"]
    assert [line["id"] for line in lines] == ["007", "None", "NaN"]
    return [(line["id"], line["output"]) for line in lines]


@pytest.mark.parametrize(
    ("files", "dataset"),
    [
        (BESIDE | {"d/r.json": json.dumps(ROWS)}, "d/r.json"),
        (BESIDE | {"d/r.json": json.dumps(WITHOUT_ID)}, "d/r.json"),
        (
            BESIDE | {"d/r.json": json.dumps({"v": 1, "data": ROWS})},
            {"path": "d/r.json", "options": {"field": "data"}},
        ),
        (BESIDE | {"d/r.jsonl.gz": gzip.compress(jsonl(ROWS))}, "d/r.jsonl.gz"),
        (BESIDE | {"d/r.jsonl.gz": gzip.compress(jsonl(ROWS))}, "d/r.jsonl"),
        (
            BESIDE | {"d/r.data": b"\xef\xbb\xbf" + jsonl(ROWS) + b"\n"},
            {"path": "d/r.data", "format": "jsonl"},
        ),
        (BESIDE | {"d/r.csv": CSV}, "d/r.csv"),
        (BESIDE | {"d/r.csv": ("\n" + CSV + ",,,\n").replace(",", ";").replace("\n", "\r\n")}, "d/r.csv"),
        (BESIDE | {"d/r.tsv": CSV.replace(",", "\t").encode("utf-16")}, "d/r.tsv"),
        (BESIDE | {"d/r.parquet": parquet_bytes(ROWS)}, "d/r.parquet"),
        ({"r.parquet": parquet_bytes(EMBEDDED)}, "r.parquet"),
        ({"hub/data/test-00000-of-00001.parquet": parquet_bytes(EMBEDDED)}, {"path": "hub", "split": "test"}),
        (BESIDE | {"d/metadata.csv": CSV.replace("image", "file_name")}, "d"),
        (BESIDE | {f"d/{n}.json": json.dumps(row) for n, row in enumerate(ROWS)}, "d"),
        (BESIDE | {"r.csv": CSV}, {"path": "r.csv", "media_root": "d"}),
        ({"a.zip": zip_bytes(NESTED | {"__MACOSX/set/._rows.jsonl": b"x"})}, "a.zip"),
        ({"a.tar.gz": tar_bytes(NESTED)}, {"path": "a.tar.gz", "member": "set/rows.jsonl"}),
        ({"r.csv": CSV, "i.tar": tar_bytes(NESTED, "w")}, {"path": "r.csv", "media_root": "i.tar"}),
    ],
)
def test_every_form_of_the_same_rows_gives_the_same_samples(expected, files, dataset):
    for name, content in files.items():
        write(name, content)
    assert run(dataset) == expected


def test_a_folder_saved_by_datasets_gives_the_same_samples(expected):
    import datasets

    data = datasets.Dataset.from_list(EMBEDDED).cast_column("image", datasets.Image())
    datasets.DatasetDict(test=data, train=data.select([0])).save_to_disk("saved")
    assert run({"path": "saved", "split": "test"}) == expected
    with pytest.raises(UsageError, match="Did you mean 'test'"):
        run({"path": "saved", "split": "tset"})


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("r.jsonl", jsonl(ROWS) + b'{"image": ', r"r\.jsonl:4: not valid JSON"),
        ("r.jsonl", jsonl([*ROWS, ROWS[0]]), "row 4: the id '007' is also that of row 1"),
        ("r.jsonl", jsonl([ROWS[0], ROWS[1] | {"foil": None}]), r"row 2 \(id None\): column 'foil'"),
        ("r.jsonl", jsonl([ROWS[0] | {"caption": " "}]), "the text is empty"),
        ("r.jsonl", jsonl([ROWS[0] | {"image": 3}]), "expected a file's path"),
        ("r.jsonl", jsonl([ROWS[0], foil_rows()[1]]), "row 2: .*column 'id'"),
        ("r.jsonl", b"", "has no rows"),
        ("r.jsonl.gz", gzip.compress(jsonl(ROWS), mtime=0)[:-12], r"cannot read .*r\.jsonl\.gz"),
        ("r.json", '{"a": {"x": 1}, "a": {"x": 2}}', "the key 'a' is repeated"),
        ("r.json", json.dumps({"data": ROWS}), "field: data"),
        ("r.json", "[1]", "row 1 is 1"),
        ("r.csv", CSV + "a,b\n", r"r\.csv:5: 2 cells"),
        ("r.csv", CSV + "0.png,a, stray comma,b,c\n", r"r\.csv:5: 5 cells"),
        ("r.csv", CSV.replace("id", "foil"), "the column 'foil' is repeated"),
        ("r.csv", CSV.replace("foil 1", "кошка").encode("cp1251"), "encoding"),
        ("r.parquet", b"not parquet", "not a readable Parquet"),
        ("r.zip", b"not a zip", "not a readable archive"),
        ("r.xls", b"", "cannot tell the format"),
    ],
)
def test_a_faulty_data_file_is_named_with_its_row(name, content, phrase):
    write(name, content)
    with pytest.raises(UsageError, match=phrase):
        run(name)


def test_columns_can_be_nested_computed_or_gathered():
    write("photos/7.png", image_bytes())
    objects = [{"items": {"name": name}, "x": 10, "y": 20, "w": 30, "h": 40} for name in ("cat", "dog")]
    task = grounding_task(
        rows=[{"number": 7, "found": objects}],
        dataset={"unnest": "found", "filter": "found.items.name != 'cat'"},
        columns={
            "image": "photos\\{{ number }}.png",
            "expression": "found.items.name",
            "box": ["found.x", "found.y", "found.w", "found.h"],
        },
        box_format="xywh",
    )
    [line] = evaluate(fakes.saying(), task)["samples"]["boxes"]
    assert (line["id"], line["inputs"]["expression"], line["scores"]["mean_iou"]) == (0, "dog", 1)


def test_a_missing_image_is_named_or_skipped_on_request(cli):
    task = foil_task(rows=foil_rows(4))
    Path("1.png").unlink()
    cli(f"--tasks {task} --model random").failed_with("pairs.jsonl: row 2", "'1.png'", "--skip_missing")
    outcome = cli(f"--tasks {task} --model random --skip_missing --limit 2")
    assert [line["id"] for line in outcome.samples("pairs")] == [0, 2]
    assert outcome.results()["counts"]["pairs"]["skipped"] == 1
    assert outcome.results()["partial"]["pairs"]


def test_skipping_everything_is_a_failure_not_a_score(cli):
    cli("--tasks valse --model random --skip_missing").failed_with("No task can be run")


def test_an_image_that_is_not_the_annotated_size_is_refused():
    with pytest.raises(UsageError, match=r"row 1 .*\[640, 480\].*\[200, 100\]"):
        evaluate("random", grounding_task(rows=[grounding_rows(1)[0] | {"width": 640, "height": 480}]))


@pytest.mark.slow
def test_two_offline_runs_at_once_share_an_empty_cache_and_contact_nobody(child, server):
    write("hub/data/test-00000-of-00001.parquet", parquet_bytes(EMBEDDED))
    tasks = f"{foil_task()},{write_yaml('t', task='t', kind='foil', dataset='hub')}"

    def run_into(folder):
        return child(f"--tasks {tasks} --model random --output_path {folder}", **server.environment).results(
            folder
        )

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(run_into, ["a", "b"])
    assert first["results"] == second["results"]
    assert first["n-samples"]["pairs"]["effective"] == 3
    assert server.requests == server.foreign == []
