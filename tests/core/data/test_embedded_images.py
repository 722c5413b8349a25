"""Images that lie in the rows themselves: as base64 text, as `data:` URIs, and under one name."""

import base64
import json
from urllib.parse import quote

import pytest

from support import fakes
from support.files import foil_rows, image_bytes, jsonl, parquet_bytes, write, write_yaml
from vl_tasks import evaluate


def plain(content):
    return base64.b64encode(content).decode()


SPELLINGS = {
    "plain": plain,
    "wrapped": lambda content: base64.encodebytes(content).decode(),
    "URL-safe without padding": lambda content: base64.urlsafe_b64encode(content).decode().rstrip("="),
    "printed bytes": lambda content: str(base64.b64encode(content)),
    "data URI": lambda content: f"data:image/png;base64,{plain(content)}",
    "quoted data URI": lambda content: f"DATA:image/png;name=a.png;base64,{quote(plain(content), safe='')}",
    "data URI without base64": lambda content: f"data:image/png,{quote(content)}",
    "record": lambda content: {"bytes": plain(content), "path": "image.png"},
}


def task_with(cells):
    write("r.jsonl", jsonl(row | {"image": cell} for row, cell in zip(foil_rows(9), cells, strict=False)))
    return write_yaml("t", task="t", kind="foil", dataset="r.jsonl")


def pixels_seen(path):
    model = fakes.scoring()
    lines = evaluate(model, path)["samples"]["t"]
    assert len(json.dumps(lines)) < 1000 * len(lines)
    return sorted(item.image.tobytes() for item in model.inputs)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_image_written_as_text_is_the_image_of_its_file(spelling):
    formats = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM")
    files = [write(f"{n}.img", image_bytes(n, (20, 20), each)) for n, each in enumerate(formats)]
    expected = pixels_seen(task_with(map(str, files)))
    assert pixels_seen(task_with(SPELLINGS[spelling](file.read_bytes()) for file in files)) == expected


def test_a_name_that_could_be_base64_is_a_name():
    name = "photos/0123456789abcdef0123456789abcdef0123456789abcdef"
    write(name, image_bytes())
    assert evaluate("random", task_with([name]))["samples"]["t"][0]["inputs"]["image"] == name


@pytest.mark.parametrize("command", ["validate", "--tasks"])
@pytest.mark.parametrize(
    ("cell", "phrase"),
    [
        (plain(b"%PDF" * 900), "not of an image"),
        ("data:image/png;base64,?!" + "A" * 3000, "no valid base64"),
        (plain(image_bytes(format="JPEG"))[:1001], "cannot read the image"),
        ("x y?" * 900, "is missing"),
    ],
    ids=["a PDF", "damaged", "cut off", "a long text"],
)
def test_a_cell_that_holds_no_image_is_named_without_being_printed(cli, command, cell, phrase):
    outcome = cli(command, task_with([cell]), *(["--model", "random"] if command == "--tasks" else []))
    outcome.failed_with("row 1", phrase)
    assert len(outcome.err) < 1500


def test_images_with_one_name_are_told_apart_by_content():
    images = [image_bytes(n, (8, 8)) for n in range(5)]
    rows = [
        {"image": {"bytes": image, "path": "image.png"}, "caption": f"{n} {level}", "label": "xyz"[level]}
        for n, image in enumerate(images)
        for level in range(3)
    ]
    write("r.parquet", parquet_bytes(rows))
    path = write_yaml("t", task="t", kind="ordered_captions", order=list("xyz"), dataset="r.parquet")
    # Right within each image, though scores of different images are on different levels.
    model = fakes.scoring(lambda item: 7 * int(item.text[0]) - int(item.text[2]))
    scores = evaluate(model, path)["results"]["t"]
    assert scores["extremes_accuracy,none"] == scores["triple_accuracy,none"] == 1
