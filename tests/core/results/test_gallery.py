"""What a third party's kind shows in the report, and what a gallery costs."""

import base64
import io
import json
from collections import Counter
from pathlib import Path

import numpy
import pytest
from PIL import Image
from pycocotools import mask as coco

from support.fakes import saying
from support.files import image_bytes, video_bytes, write, write_task, write_yaml
from vl_tasks import evaluate, hookimpl
from vl_tasks._run import scoring
from vl_tasks.kind import Answer, Column, Kind, Picture, Prediction
from vl_tasks.metric import Metric
from vl_tasks.types import Region, Request

TOP_LEFT = numpy.zeros((100, 200), bool)
TOP_LEFT[:50, :100] = True
OUTLINE = (0, 0, 100, 0, 100, 50, 0, 50)
ENCODED = coco.encode(numpy.asfortranarray(TOP_LEFT, dtype="uint8"))


def cards(task):
    return json.loads(Path(f"out/gallery/{task}.json").read_bytes())["worst"]


def run_kind(**methods):
    """Runs three rows of a plugin's kind that has these methods."""

    class Spotting(Kind):
        protocols = ("generate",)
        columns = {"image": Column(is_image=True)}
        default_metrics = ("spotted",)

        def infer(self, samples, setup):
            answers = yield [Request("generate", image=sample["image"], prompt="?") for sample in samples]
            return [Answer(each.text) for each in answers]

        def predict(self, sample, answer, parse):
            return Prediction(answer.output)

        def target(self, sample, answer):
            return "yes"

    class Plugin:
        @hookimpl
        def vl_kinds(self):
            return {"spotting": type("Own", (Spotting,), methods)}

        @hookimpl
        def vl_metrics(self):
            return [Metric(name="spotted", kinds=["spotting"], compute=lambda said, true: [1, 0, 0.5])]

    task = write_task("spots", "spotting", [{"image": f"{n}.png"} for n in range(3)])
    return evaluate(saying("yes"), task, plugins=[Plugin()], output_path="out")


def showing(*regions, count=1, **keys):
    return {
        "report_pictures": lambda _, sample, line: [Picture(sample["image"], true=regions, **keys)] * count
    }


@pytest.mark.parametrize(
    "region",
    [
        Region(polygons=(OUTLINE,)),
        Region(mask=TOP_LEFT),
        Region(mask=[list(OUTLINE)]),
        Region(mask=ENCODED),
        Region(mask=ENCODED | {"counts": ENCODED["counts"].decode()}),
        Region(mask={"size": [100, 200], "counts": [0, *[50] * 199, 10050]}),
    ],
    ids=["polygons", "array", "polygons as mask", "bytes", "text", "list"],
)
def test_a_shape_in_any_form_covers_its_pixels(region):
    run_kind(**showing(region))
    [[role, uri]] = cards("spots")[0]["pictures"][0]["masks"]
    painted = numpy.array(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))))[..., 3] > 0
    assert role == "true"
    assert numpy.array_equal(painted, TOP_LEFT)


def test_a_region_shows_both_its_box_and_its_mask_and_may_hold_numpy_numbers():
    run_kind(**showing(Region(box=numpy.array([0, 0, 100, 50], "float32"), mask=TOP_LEFT, label="cat")))
    [picture] = cards("spots")[0]["pictures"]
    assert picture["boxes"] == [{"role": "true", "box": [0, 0, 100, 50], "label": "cat"}]
    assert len(picture["masks"]) == 1


def test_the_pictures_and_shapes_of_a_row_are_bounded():
    run_kind(**showing(*[Region(box=(0, 0, 9, 9))] * 1000, count=100))
    assert [len(picture["boxes"]) for picture in cards("spots")[0]["pictures"]] == [30] * 8


@pytest.mark.parametrize(
    "methods",
    [
        {"report_pictures": lambda *_: 1 / 0},
        {"report_pictures": lambda *_: ["0.png"]},
        showing(Region(box=(0, 0, float("nan"), 9))),
        showing(Region(box=(0, 0, 9))),
        showing(Region(mask={"size": [100, 200], "counts": [5]})),
        showing(Region(mask=TOP_LEFT, label="dog"), classes=["cat"]),
        {"report_fields": lambda *_: None},
        {"report_merits": lambda *_: [1]},
    ],
)
def test_a_kinds_fault_in_the_report_is_one_warning_and_costs_no_score(methods, caplog):
    run_kind(**methods)
    [warning] = [each.getMessage() for each in caplog.records if each.levelname == "WARNING"]
    assert f"the {next(iter(methods))} of the kind 'spotting' failed" in warning
    saved = json.loads(Path("out/results.json").read_bytes())
    assert (saved["complete"], saved["results"]["spots"]["spotted,none"]) == (True, 0.5)
    assert [card["id"] for card in cards("spots")] == ["1", "2", "0"]
    assert Path("out/report.html").read_text().count('class="card"') == 3


def test_a_row_shows_its_several_images_or_its_video_or_only_its_text():
    names = [f"{n}.png" for n in range(3)]
    for name in names:
        write(name, image_bytes(name))
    write("clip.mp4", video_bytes([0, 100, 200]))
    rows = [{"images": names}, {"video": "clip.mp4"}, {}]
    task = write_task("quiz", "vqa", [row | {"question": "Why?", "answers": "so"} for row in rows])
    evaluate("random", task, output_path="out")
    by_id = {card["id"]: [picture["name"] for picture in card["pictures"]] for card in cards("quiz")}
    assert by_id == {"0": names, "1": ["clip.mp4"], "2": []}
    assert Path("out/report.html").read_text().count('class="photo"') == 4


def test_the_lines_of_a_long_task_are_read_once_to_save_and_once_for_all_its_groups(cli, monkeypatch):
    reads, read = Counter(), scoring._ScoredLines.item
    monkeypatch.setattr(scoring._ScoredLines, "item", lambda own, row: reads.update([row]) or read(own, row))
    monkeypatch.setattr("vl_tasks._data.spooled_samples.CHUNK_ROWS", 20)
    rows = [{"image": f"{n // 10}.png", "question": f"{n}?", "answers": ["0"] * 4} for n in range(200)]
    inner = write_yaml("inner", group="inner", tasks=[write_task("long", "vqa", rows)], aggregate="mean")
    outer = write_yaml("outer", group="outer", tasks=[inner], aggregate="mean")
    cli(f"--tasks {outer} --model random").succeeded()
    first_chunk, in_the_gallery = 20, 24
    assert reads.total() == 2 * len(rows) + first_chunk + in_the_gallery
