"""Ref-L4's scores and result files, and boxes in pixels whose images are not at hand."""

import json
import random
from pathlib import Path

import numpy
import pytest
from pycocotools import mask as coco

from support import fakes
from support.files import jsonl, write, write_task, write_yaml
from vl_tasks import evaluate
from vl_tasks.testing import check_kind

OWN_ROWS = {"name": None, "split": None, "revision": None, "rows": None}


def ref_l4(boxes, categories):
    common = {"file_name": "a.jpg", "caption": "it", "width": 900, "height": 900}
    rows = (
        common | {"bbox": box, "ori_category_id": name} for box, name in zip(boxes, categories, strict=True)
    )
    write("rows.jsonl", jsonl(rows))
    return write_yaml("t", task="t", include="ref_l4", dataset={"path": "rows.jsonl", **OWN_ROWS})


def test_every_figure_equals_that_from_pycocotools_overlaps(cli):
    rng = random.Random(0)
    true = [[50, 50, rng.randint(60, 400), rng.randint(60, 400)] for _ in range(200)]
    true[:2] = [50, 50, 128, 128], [50, 50, 256, 256]
    predicted = [[each + rng.randint(-25, 25) for each in box] for box in true]
    names = rng.choices(["refcoco_1", "o365_1", "o365_7", "o365_8"], [5, 5, 2, 1], k=len(true))
    write(
        "p.json",
        json.dumps([{"id": n, "pred_bbox": box, "format": "xywh"} for n, box in enumerate(predicted)]),
    )
    results = cli("score --predictions p.json --tasks", ref_l4(true, names)).results()

    hits = coco.iou(predicted, true, [0] * len(true)).diagonal()[:, None] > numpy.arange(50, 100, 5) / 100
    classes = numpy.array([name.replace("refcoco", "o365") for name in names])
    by_class = numpy.array([hits[classes == name].mean(0) for name in set(classes)])
    expected = {
        "accuracy_above@0.5": hits[:, 0].mean(),
        "accuracy_above@0.75": hits[:, 5].mean(),
        "accuracy_above@0.9": hits[:, 8].mean(),
        "mean_accuracy_above": hits.mean(),
        "class_accuracy_above@0.5": by_class[:, 0].mean(),
        "class_mean_accuracy_above": by_class.mean(),
    }
    assert {name: results["results"]["t"][f"{name},none"] for name in expected} == pytest.approx(expected)
    side = numpy.sqrt(numpy.array(true)[:, 2:].prod(1))
    for size, rows in {
        "small": side < 128,
        "medium": (side >= 128) & (side <= 256),
        "large": side > 256,
    }.items():
        found = results["slices"]["t"]["size"][size]
        assert (found["rows"], found["mean_accuracy_above,none"]) == pytest.approx(
            (rows.sum(), hits[rows].mean())
        )


def test_an_overlap_at_the_threshold_is_a_miss_and_classes_are_optional(score):
    outputs = [[0, 0, 100, 50], [0, 0, 100, 55], "no idea"]
    outcome = score(ref_l4([[0, 0, 100, 100]] * 3, [None] * 3), outputs, "--parser", "xyxy_pixels")
    scores = [line["scores"] for line in outcome.samples("t")]
    assert [(each["accuracy_above@0.5"], each["mean_accuracy_above"]) for each in scores] == [
        (0, 0),
        (1, 0.1),
        (0, 0),
    ]
    assert outcome.results()["results"]["t"]["class_accuracy_above@0.5,none"] is None
    written = json.loads(Path("out/submissions/t.json").read_text())
    assert written[2] == {"id": 2, "pred_bbox": [0, 0, 0, 0], "format": "xyxy"}


@pytest.mark.parametrize(
    ("dialect", "words"), [("florence2", "<CAPTION_TO_PHRASE"), ("gemini", "ymin, xmin")]
)
def test_models_are_asked_in_their_own_convention(dialect, words):
    row = {"image": "a.png", "expression": "it", "box": [1, 1, 9, 9], "boxes": []}
    for kind in ("grounding_by_class", "generalized_grounding"):
        model = fakes.saying("")
        model.dialect, model.takes_dialect_prompts = dialect, True
        evaluate(model, write_task("t", kind, [row], box_format="xyxy"))
        assert words in model.inputs[0].prompt


def test_the_kind_conforms():
    check_kind("grounding_by_class")


def refcoco_on(rows):
    dataset = {"path": str(rows), "unnest": None, **OWN_ROWS}
    columns = {"id": "id", "expression": "expression", "box": "box"}
    return write_yaml("t", task="t", include="refcoco_testA", dataset=dataset, columns=columns)


def test_only_boxes_in_pixels_are_scored_without_their_images(cli):
    outputs = [[10, 10, 30, 30], "[10, 10, 30, 30]", "not there"]
    row = {"image": "absent.jpg", "expression": "it", "box": [10, 10, 20, 20]}
    write("rows.jsonl", jsonl(row | {"id": n, "output": each} for n, each in enumerate(outputs)))
    command = f"score --tasks {refcoco_on('rows.jsonl')} --predictions"
    cli(f"{command} rows.jsonl --parser xyxy_1000").failed_with("size")
    first = cli(f"{command} rows.jsonl --parser xyxy_pixels")
    assert [line["scores"]["accuracy@0.5"] for line in first.samples("t")] == [1, 1, 0]
    again = cli(f"{command} out/samples/t.jsonl --output_path again")
    assert again.results("again")["results"] == first.results()["results"]


@pytest.mark.parametrize("outputs", [([10, 10, 30, 30], []), ("[10, 10, 30, 30]", "[]")])
@pytest.mark.parametrize("flag", ["", "--skip_missing"])
def test_lists_and_texts_in_pixels_need_no_image_also_if_unanswered_rows_are_skipped(cli, outputs, flag):
    row = {"image": "absent.jpg", "expression": "it", "box": [10, 10, 20, 20]}
    write("rows.jsonl", jsonl(row | {"id": n} for n in range(3 if flag else 2)))
    write("p.jsonl", jsonl({"id": n, "output": each} for n, each in enumerate(outputs)))
    outcome = cli(
        f"score --tasks {refcoco_on('rows.jsonl')} --predictions p.jsonl --parser xyxy_pixels {flag}"
    )
    assert [line["scores"]["accuracy@0.5"] for line in outcome.samples("t")] == [1, 0]
    assert outcome.results()["counts"]["t"]["unparsed"] == 1


def test_the_recorded_refcoco_boxes_give_the_sources_figures(cli, shared):
    rows = shared / "data/recorded/refcoco.internvl2.5-8b.jsonl.gz"
    metrics = "metrics=[accuracy@0.5,accuracy@0.75,accuracy@0.9,mean_iou]"
    command = f"score --tasks {refcoco_on(rows)} --parser xyxy_pixels --task_args {metrics} --predictions"
    results = cli(command, rows).results()
    scores = results["results"]["t"]
    assert [round(1975 * scores[f"accuracy@{each},none"]) for each in (0.5, 0.75, 0.9)] == [1766, 1551, 978]
    assert round(100 * scores["mean_iou,none"], 2) == 80.24
    assert results["counts"]["t"]["unparsed"] == 20
