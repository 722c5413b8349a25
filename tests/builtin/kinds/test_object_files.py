"""Detection annotations and result files as tools export them, and masks past the limits."""

import json
import random
import shutil

import numpy
import pyarrow.parquet
import pytest
from pycocotools import mask as coco_masks

from support.fakes import saying
from support.files import image_bytes, jsonl, write, write_task, write_yaml
from vl_tasks import UsageError, evaluate, score
from vl_tasks._types import masks

SIZE = {"width": 200, "height": 100}
BOXES = [[5, 5, 30, 20], [100, 40, 50, 50]]


def result(image_id, category_id, bbox, **more):
    return {"image_id": image_id, "category_id": category_id, "bbox": bbox, "score": 0.8, **more}


def scored(cli, results, task="t.yaml"):
    shutil.rmtree("out", ignore_errors=True)
    return cli(f"score --tasks {task} --predictions", write("found.json", json.dumps(results)))


def ap(outcome):
    return outcome.results()["results"]["t"]["ap,none"]


def coco_task(annotations, categories=None, files=("a.png",), **keys):
    content = {
        "images": [{"id": n, "file_name": name, **SIZE} for n, name in enumerate(files, 1)],
        "categories": categories or [{"id": 1, "name": "bolt"}],
        "annotations": [{"image_id": 1, "category_id": 1} | each for each in annotations],
    }
    write("coco.json", json.dumps(content))
    write(files[0], image_bytes())
    dataset = {"path": "coco.json", "format": "coco"}
    return write_yaml("t", task="t", kind="detection", dataset=dataset, metrics=["ap"], **keys)


def rows_task(objects, categories=("bolt", "nut"), **keys):
    row = {"image": "a.png", "objects": objects, "categories": categories, **SIZE}
    return write_task("t", "detection", [row], metrics=["ap"], **keys)


@pytest.mark.parametrize(
    ("objects", "keys"),
    [
        ({"bbox": BOXES, "category": [1, 0], "id": [7, 8]}, {}),
        ({"bbox": BOXES, "category": ["1", "0"]}, {}),
        ({"bboxes": BOXES, "labels": ["Nut", "bolt"]}, {}),
        (json.dumps({"bbox": BOXES, "category_id": [1, 0], "area": [600, 2500]}), {}),
        ([{"bbox": BOXES[0], "category": 1}, {"bbox": BOXES[1], "category": 0}], {}),
        ({"bbox": [[5, 5, 35, 25], [100, 40, 150, 90]], "category": [1, 0]}, {"box_format": "xyxy"}),
    ],
)
def test_objects_may_be_parallel_lists(cli, objects, keys):
    rows_task(objects, **keys)
    assert ap(scored(cli, [result(0, 1, BOXES[0]), result(0, 0, BOXES[1])])) == pytest.approx(1)
    assert ap(scored(cli, [result(0, 0, BOXES[0]), result(0, 1, BOXES[1])])) == 0


def test_a_category_named_by_a_digit_is_no_id(cli):
    rows_task({"bbox": BOXES[:1], "category": ["1"]}, categories=["1", "2"])
    assert ap(scored(cli, [result(0, 0, BOXES[0])])) == pytest.approx(1)


def test_a_category_matches_however_its_accents_are_composed():
    task = rows_task({"bbox": BOXES[:1], "category": [0]}, categories=["cafe\u0301"], parser="xyxy_pixels")
    model = saying('[{"label": "Caf\u00e9", "bbox_2d": [5, 5, 35, 25]}]')
    assert evaluate(model, task)["results"]["t"]["ap,none"] == pytest.approx(1)


def test_parallel_lists_of_two_lengths_are_named(cli):
    rows_task({"bbox": BOXES, "category": [0]})
    scored(cli, []).failed_with("row 1", "1 in 'category', 2 in 'bbox'")


def test_corners_that_are_declared_as_sizes_are_pointed_out(cli):
    rows_task({"bbox": [[100, 40, 150, 90]], "category": [0]})
    assert "box_format: xyxy" in scored(cli, []).succeeded().err


LABEL = {"names": ["bolt", "wing_nut"], "_type": "ClassLabel"}


@pytest.mark.parametrize(
    "feature",
    [
        {"category": {"feature": LABEL, "_type": "List"}},
        {"feature": {"category": LABEL}, "_type": "Sequence"},
        [{"category": LABEL}],
    ],
    ids=["datasets 4", "a sequence of datasets 3", "a list of datasets 3"],
)
def test_a_parquet_file_declares_its_categories(feature):
    row = {"image": {"bytes": image_bytes()}, "objects": {"bbox": BOXES[:1], "category": [1]}}
    described = {"huggingface": json.dumps({"info": {"features": {"objects": feature}}})}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row], metadata=described), "rows.parquet")
    task = write_yaml("t", task="t", kind="detection", dataset="rows.parquet", parser="xyxy_pixels")
    model = saying('[{"label": "wing_nut", "bbox_2d": [5, 5, 35, 25]}]')
    assert evaluate(model, task)["results"]["t"]["ap,none"] == pytest.approx(1)
    assert "bolt, wing_nut" in model.inputs[0].prompt


def test_objects_without_categories_get_advice(cli):
    write_task("t", "detection", [{"image": "a.png", "objects": {"bbox": BOXES, "category": [0, 1]}}])
    scored(cli, []).failed_with("does not name its categories", "columns: {categories:")


@pytest.mark.parametrize("order", [1, -1])
def test_an_empty_namesake_of_a_category_is_left_out(order):
    categories = [{"id": 0, "name": "Bolt"}, {"id": 1, "name": "bolt"}][::order]
    task = coco_task([{"bbox": BOXES[0]}], categories, parser="xyxy_pixels")
    model = saying('[{"label": "bolt", "bbox_2d": [5, 5, 35, 25]}]')
    assert evaluate(model, task)["results"]["t"]["ap,none"] == pytest.approx(1)
    assert "categories: bolt." in model.inputs[0].prompt


def test_namesakes_that_both_have_objects_are_named(cli):
    categories = [{"id": 1, "name": "bolt"}, {"id": 4, "name": "bolt"}]
    coco_task([{"bbox": BOXES[0]}, {"bbox": BOXES[1], "category_id": 4}], categories)
    scored(cli, []).failed_with("1, 4", "'bolt'")


def test_a_detectors_voc_names_match_cocos():
    rows_task({"bbox": BOXES, "category": [0, 1]}, categories=["couch", "tv"])
    output = [
        {"label": "sofa", "score": 1, "box": [5, 5, 35, 25]},
        {"label": "tvmonitor", "score": 1, "box": [100, 40, 150, 90]},
    ]
    saved = write("p.jsonl", jsonl([{"id": 0, "output": output}]))
    assert score("t.yaml", saved)["results"]["t"]["ap,none"] == pytest.approx(1)
    rows_task({"bbox": BOXES[:1], "category": [0]}, categories=["couch", "sofa"])
    assert score("t.yaml", saved)["results"]["t"]["ap,none"] == 0


def test_crowds_are_counted_and_pointed_out(cli):
    coco_task([{"bbox": BOXES[0], "iscrowd": 0}, {"bbox": BOXES[1], "iscrowd": 1}])
    outcome = scored(cli, [result(1, 1, BOXES[0])])
    assert (ap(outcome), outcome.results()["counts"]["t"]["ignored_crowds"]) == (pytest.approx(1), 1)
    assert "1 of 2 objects is a crowd" in outcome.err
    assert "1 of 2 objects is a crowd" in cli("validate t.yaml").succeeded().err


@pytest.mark.parametrize(
    "blank", [[], [[]], None, [[5, 5, 30, 20]], {"size": [100, 200], "counts": [20000]}], ids=str
)
def test_true_masks_without_a_pixel_are_counted_and_pointed_out(cli, blank):
    square = [[10, 10, 50, 10, 50, 50, 10, 50]]
    coco_task([{"segmentation": square}, {"segmentation": blank}], iou_type="segm")
    outcome = scored(cli, [result(1, 1, None, segmentation=square)])
    assert outcome.results()["counts"]["t"]["empty_true_masks"] == 1
    assert "1 of 2 objects" in outcome.err
    assert "mask is empty" in cli("validate t.yaml").succeeded().err


def two_images():
    coco_task([{"bbox": BOXES[0]}, {"bbox": BOXES[1], "image_id": 2}], files=("val/2.png", "val/1.png"))


@pytest.mark.parametrize("form", ["{}.png", "C:\\data\\val\\{}.png", "{}.jpg"])
def test_file_names_that_contradict_the_ids_are_refused(cli, form):
    two_images()
    results = [result(n, 1, BOXES[2 - n], file_name=form.format(n)) for n in (1, 2)]
    scored(cli, results).failed_with("the id 1 comes with", "has the id 2", "2 of 2 files")


def test_file_names_that_agree_change_nothing(cli):
    two_images()
    outcome = scored(cli, [result(n, 1, BOXES[n - 1], file_name=f"{3 - n}.png") for n in (1, 2)])
    assert ap(outcome) == pytest.approx(1)
    assert "warning" not in outcome.err


def test_file_names_decide_when_no_id_is_a_rows(cli):
    two_images()
    outcome = scored(cli, [result(f"x{n}", 1, BOXES[2 - n], file_name=f"{n}.png") for n in (1, 2)])
    assert ap(outcome) == pytest.approx(1)
    assert "joined to the rows by its file names" in outcome.err


def test_a_table_of_answers_is_held_against_its_image_column_too(cli):
    write_task("t", "vqa", [{"image": f"{n}.png", "question": "?", "answers": "a"} for n in "ab"])
    write("p.csv", "id,image,output\n0,b.png,a\n1,a.png,a\n")
    cli("score --tasks t.yaml --predictions p.csv").failed_with("the id 0 comes with the file 'b.png'")


def test_the_usual_box_format_is_not_part_of_the_recorded_task(cli):
    rows_task({"bbox": BOXES, "category": [0, 1]})
    assert "box_format" not in scored(cli, []).results()["configs"]["t"]


ZIGZAG = [[-9000, -9000, 9000, 9000] * 500]


def mask_task(mask, width=1000, height=900):
    row = {"image": "a.png", "expression": "it", "mask": mask, "width": width, "height": height}
    return write_task("t", "referring_segmentation", [row])


@pytest.mark.parametrize(("width", "height"), [(70_000, 70_000), (2**32 + 5, 1), (10**30, 10**30)])
def test_a_huge_stated_size_is_refused(cli, width, height):
    mask_task([[0, 0, 9, 0, 9, 9]], width, height)
    write("p.jsonl", jsonl([{"id": 0, "output": [[0, 0, width, 0, width, height]]}]))
    cli("score --tasks t.yaml --predictions p.jsonl").failed_with("row 1", "limit of 178,956,970")


def test_an_endless_outline_is_an_error_in_a_row_and_malformed_in_an_answer():
    saved = write("p.jsonl", jsonl([{"id": 0, "output": ZIGZAG}]))
    results = score(mask_task([[0, 0, 9, 0, 9, 9]]), saved)
    assert (results["counts"]["t"]["malformed"], results["results"]["t"]["mean_iou,none"]) == (1, 0)
    with pytest.raises(UsageError, match=r"row 1 .* limit of 5,000,000"):
        score(mask_task(ZIGZAG), saved)


@pytest.mark.parametrize("seed", range(20))
def test_masks_agree_with_pycocotools_and_with_plain_arrays(seed):
    rng, pick = numpy.random.default_rng(seed), random.Random(seed)
    height, width = pick.randint(1, 60), pick.randint(1, 60)
    first, second = (rng.random((height, width)) < pick.choice([0, 0.01, 0.5, 0.99, 1]) for _ in "ab")
    ours = [masks.from_array(first), masks.from_array(second)]
    assert ours[0]["counts"] == coco_masks.encode(numpy.asfortranarray(first, "uint8"))["counts"].decode()
    assert masks.overlap(*ours) == (first & second).sum()
    assert (masks.to_array(masks.union(ours)) == first | second).all()
    polygons = rng.uniform(-10, 70, (3, 10)).tolist()
    theirs = coco_masks.merge(coco_masks.frPyObjects(polygons, height, width))
    assert masks.from_any(polygons, (width, height))["counts"] == theirs["counts"].decode()


def test_a_category_name_that_contradicts_its_id_is_warned_of(cli):
    coco_task([{"bbox": BOXES[0]}], [{"id": 1, "name": "bolt"}, {"id": 2, "name": "nut"}])
    outcome = scored(cli, [result(1, 2, BOXES[0], category_name="bolt")])
    assert ap(outcome) == 0
    assert "category_name of 1 result is that of another category" in outcome.err
    assert "category_name" not in scored(cli, [result(1, 1, BOXES[0], category_name="Bolt")]).err


def test_an_annotation_may_spell_its_images_id_as_text(cli):
    coco_task([{"bbox": BOXES[0], "image_id": "1"}])
    assert ap(scored(cli, [result(1, 1, BOXES[0])])) == pytest.approx(1)
