"""ARO's relation and attribution tasks: the crop, and the mean over types."""

import json
import random
from collections import defaultdict
from statistics import fmean

import pytest
from PIL import Image

from support import fakes
from support.files import image_bytes, write, write_task
from vl_tasks import evaluate
from vl_tasks.errors import UsageError


def authors_row(n, **more):
    box = {"bbox_x": n % 3, "bbox_y": 2, "bbox_w": 20, "bbox_h": 10 + n % 2}
    captions = {"true_caption": f"true {n}", "false_caption": f"false {n}"}
    return {"image_id": str(n % 4), "image_path": f"{n % 4}.jpg", **box, **captions, **more}


def write_authors_files(part, rows):
    write(f"data/aro/visual_genome_{part}.json", json.dumps(rows))
    for n in range(4):
        write(f"data/aro/images/{n}.jpg", image_bytes(n, (40, 30), "JPEG"))


@pytest.mark.parametrize(
    ("part", "column", "sizes", "counted"),
    [
        ("relation", "relation_name", {"on": 30, "near": 9, "eating": 3, "next to": 4}, ["on", "eating"]),
        (
            "attribution",
            "attributes",
            {("red", "big"): 40, ("big", "red"): 24, ("old", "wet"): 25},
            [("red", "big"), ("old", "wet")],
        ),
    ],
)
def test_the_mean_is_over_the_types_that_the_authors_count(part, column, sizes, counted):
    rng = random.Random(0)
    types = [name for name, size in sizes.items() for _ in range(size)]
    margins = [rng.choice([-1, 0, 1, 1]) for _ in types]
    write_authors_files(part, [authors_row(n, **{column: name}) for n, name in enumerate(types)])
    model = fakes.scoring(lambda item: item.text.startswith("true") * margins[int(item.text.split()[1])])
    scores = evaluate(model, f"aro_{part}", data_dir="data")["results"][f"aro_{part}"]
    wins = defaultdict(list)
    for name, margin in zip(types, margins, strict=True):
        wins[name].append(margin > 0)
    assert scores["mean_over_types,none"] == pytest.approx(fmean(fmean(wins[name]) for name in counted))
    assert scores["pairwise_accuracy,none"] == pytest.approx(fmean(margin > 0 for margin in margins))
    assert scores["mean_over_types_stderr,none"] > 0


def test_each_row_is_shown_its_own_crop_and_the_cache_tells_crops_apart():
    rows = [authors_row(n, relation_name="on", true_caption="a", false_caption="b") for n in (0, 4, 12)]
    write_authors_files("relation", rows)
    evaluate(model := fakes.scoring(identity={}), "aro_relation", data_dir="data")
    whole = Image.open("data/aro/images/0.jpg")
    crops = [whole.crop((x, 2, x + 20, 12)).tobytes() for x in (0, 1)]
    assert sorted(item.image.tobytes() for item in model.inputs) == sorted(crops * 2)
    write("data/aro/images/0.jpg", image_bytes(9, (40, 30), "JPEG"))
    evaluate(model := fakes.scoring(identity={}), "aro_relation", data_dir="data")
    assert len(model.inputs) == 4


def test_the_blank_has_the_size_of_the_crop():
    write_authors_files("relation", [authors_row(0, relation_name="on")])
    model = fakes.scoring(lambda _: -1)
    model.generate = lambda batch: [""] * len(batch)
    results = evaluate(model, "aro_relation", data_dir="data", task_args="score_by=likelihood_minus_blank")
    assert [item.image.size for item in model.inputs] == [(20, 10)] * 4
    assert results["results"]["aro_relation"]["mean_over_types,none"] == 0


def test_the_authors_files_say_where_to_get_them(cli):
    command = "--tasks aro_attribution --model random --data_dir data"
    write("data/other", "")
    cli(command).failed_with("drive.google.com", "aro/visual_genome_attribution.json", "_pooled")
    write("data/aro/visual_genome_attribution.json", json.dumps([authors_row(0, attributes=["a", "b"])]))
    cli(command).failed_with("vgr_vga_images.zip", "aro/images")


@pytest.mark.parametrize("crop", [[0, 0, 0, 5], [0, 0, -3, 5], [0.1, 0.1, 0.2, 0.2], [0, 0, 1e6, 1e6]])
def test_a_crop_that_cannot_be_meant_is_refused(crop):
    task = write_task("task", "aro", [{"image": "0.png", "caption": "a", "foil": "b", "crop": crop}])
    with pytest.raises(UsageError, match="crop"):
        evaluate("random", task)
