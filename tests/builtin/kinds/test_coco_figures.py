"""COCO's figures, their resamples and each category's slice, against pycocotools."""

import copy
import json
import math
import random
from pathlib import Path

import numpy
import pytest
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from support.files import write, write_yaml
from vl_harness_builtin.kinds.detection import curves as coco_curves
from vl_harness_builtin.kinds.detection import metrics as coco
from vl_tasks import UsageError, score

NAMES = [metric.name for metric in coco.METRICS]
CATEGORIES = {7: "zebra", 2: "ant", 30: "bee", 4: "unseen"}


def scenes(seed, images=12, tied=False):
    """Few places and sizes, so that overlaps tie and fall on thresholds, and areas on the ends of their ranges."""
    rng = random.Random(seed)

    def thing(categories, **more):
        box = [
            rng.choice([0, 0, 4, 8, 100]),
            rng.choice([0, 2]),
            *rng.choices([0, 16, 32, 40, 64, 96, 128], k=2),
        ]
        if rng.random() < 0.6:
            box[2] = box[3]
        return {"category_id": rng.choice(categories), "bbox": box, **more}

    objects = [
        [thing([7, 7, 2, 30], iscrowd=int(rng.random() < 0.1)) for _ in range(rng.randint(0, 9))]
        for _ in range(images)
    ]
    for each in (each for own in objects for each in own):
        each["area"] = each["bbox"][2] * each["bbox"][3] * rng.choice([1, 0.6])
    found = [
        [
            thing([7, 7, 7, 2, 30, 4], score=round(rng.random(), 1 if tied else 15))
            for _ in range(260 if image == 1 else rng.randint(0, 40))
        ]
        for image in range(images)
    ]
    return objects, found


def files(objects, found, ids):
    annotations = [
        each | {"image_id": image} for image, own in zip(ids, objects, strict=True) for each in own
    ]
    truth = {
        "info": {},
        "images": [{"id": image, "file_name": f"{image}.png", "width": 240, "height": 140} for image in ids],
        "categories": [{"id": number, "name": name} for number, name in CATEGORIES.items()],
        "annotations": [each | {"id": number} for number, each in enumerate(annotations, 1)],
    }
    return truth, [each | {"image_id": image} for image, own in zip(ids, found, strict=True) for each in own]


def official(truth, results, iou_type="bbox", category=None):
    index = COCO()
    index.dataset = copy.deepcopy(truth)
    index.createIndex()
    evaluation = COCOeval(index, index.loadRes(copy.deepcopy(results)), iou_type)
    if category:
        evaluation.params.catIds = [category]
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    return [None if value < 0 else value for value in evaluation.stats.tolist()]


def scored(truth, results, out=None, **keys):
    dataset = {"path": str(write("truth.json", json.dumps(truth))), "format": "coco"}
    task = write_yaml("t", task="t", kind="detection", dataset=dataset, **keys)
    return score(task, write("found.json", json.dumps(results)), output_path=out)


def figures(results):
    return [results[f"{name},none"] for name in NAMES]


@pytest.mark.parametrize(("seed", "iou_type"), [(0, "bbox"), (1, "bbox"), (2, "bbox"), (3, "segm")])
def test_the_figures_of_all_categories_and_of_each_are_those_of_pycocotools(seed, iou_type):
    ids = random.Random(seed).sample(range(1, 99), 12)
    truth, found = files(*scenes(seed, tied=True), ids)
    for each in (*truth["annotations"], *found) if iou_type == "segm" else ():
        [mask] = coco_masks.frPyObjects(numpy.array([each.pop("bbox")], float), 140, 240)
        each["segmentation"] = mask | {"counts": mask["counts"].decode()}
    results = scored(truth, found, iou_type=iou_type)
    assert figures(results["results"]["t"]) == pytest.approx(official(truth, found, iou_type), abs=1e-12)
    slices = results["slices"]["t"]["category"]
    assert list(slices) == ["ant", "zebra", "bee"]
    for number in (2, 7, 30):
        own = slices[CATEGORIES[number]]
        assert figures(own) == pytest.approx(official(truth, found, iou_type, number), abs=1e-12)
        counted = [
            each for each in truth["annotations"] if each["category_id"] == number and not each["iscrowd"]
        ]
        assert own["rows"] == len({each["image_id"] for each in counted})


def instances(records):
    return [each | {"box": [x, y, x + w, y + h]} for each in records for x, y, w, h in [each["bbox"]]]


@pytest.mark.parametrize(("seed", "peaks_in_a_block"), [(0, 512), (1, 40), (2, 1)])
def test_the_figures_at_weights_are_those_of_pycocotools_on_the_resampled_images(
    seed, peaks_in_a_block, monkeypatch
):
    monkeypatch.setattr(coco_curves, "_PEAKS_IN_A_BLOCK", peaks_in_a_block)
    objects, found = scenes(seed)
    targets = [{"image_id": 99 - row, "objects": instances(own)} for row, own in enumerate(objects)]
    curves = coco.evaluated(list(map(instances, found)), targets, None)

    def on(rows):
        return official(
            *files([objects[row] for row in rows], [found[row] for row in rows], range(len(rows)))
        )

    drawn = random.Random(seed).choices(range(12), k=12)
    weights = numpy.bincount(drawn, minlength=12).astype(float)
    assert [coco.statistic(name, curves)(weights) for name in NAMES] == pytest.approx(on(drawn), abs=1e-12)
    alone = coco.statistic("ap", curves).by_row()
    rows = [row for row in range(12) if found[row]]
    assert [alone[row] for row in rows] == pytest.approx([on([row])[0] for row in rows], abs=1e-6)


def test_a_recall_that_falls_on_a_level_is_compared_as_pycocotools_does():
    """Each of a hundred objects is found after one more false positive, so that every level has its own precision."""
    objects = [[{"category_id": 7, "bbox": [0, 0, 9, 9], "area": 81, "iscrowd": 0}] for _ in range(100)]
    found = [
        [
            {"category_id": 7, "bbox": [0, 0, 9, 9], "score": 1 - n / 100},
            {"category_id": 7, "bbox": [50, 0, 9, 9], "score": 0.995 - n / 100},
        ]
        for n in range(100)
    ]
    truth, results = files(objects, found, range(100))
    ours = scored(truth, results, metrics=["ap"])["results"]["t"]["ap,none"]
    assert ours == pytest.approx(official(truth, results)[0], abs=1e-12)


def test_plain_results_give_the_files_of_results_that_are_read_one_by_one():
    """A `category_name` takes a result off the quick path."""
    truth, found = files(*scenes(7, 3), range(3))
    found = [each | {"bbox": [side / 3 + 170 for side in each["bbox"]]} for each in found]
    named = [each | {"category_name": CATEGORIES[each["category_id"]]} for each in found]
    lines = {}
    for out, results in (("plain", found), ("named", named)):
        scored(truth, results, out, metrics=["ap"])
        texts = Path(out, "samples/t.jsonl").read_text().splitlines()
        assert texts == [json.dumps(json.loads(text)) for text in texts]
        lines[out] = [json.loads(text) for text in texts]
    assert all(line["output"] == line["prediction"] for line in lines["plain"])
    assert lines["plain"][1]["counts"] == {"out_of_range": 260}
    plain, slow = ([json.dumps(line | {"output": None}) for line in own] for own in lines.values())
    assert plain == slow
    assert Path("plain/submissions/t.json").read_bytes() == Path("named/submissions/t.json").read_bytes()


@pytest.mark.parametrize(
    ("change", "is_kept"),
    [
        ({"score": 1}, True),
        ({"score": "1.0"}, True),
        ({"category_id": 7.0}, True),
        ({"box": [0, 0, 9, 9]}, True),
        ({"category_id": 8}, False),
    ],
)
def test_a_nearly_plain_output_is_converted(change, is_kept):
    plain = {"category_id": 7, "score": 1.0, "box": [0.0, 0.0, 9.0, 9.0]}
    truth, _ = files([[]], [[]], [1])
    scored(truth, [{"id": 1, "output": [plain, plain | change]}], "out", metrics=["ap"])
    line = json.loads(Path("out/samples/t.jsonl").read_text())
    assert json.dumps(line["prediction"]) == json.dumps([plain, plain] if is_kept else [plain])


@pytest.mark.parametrize(
    "change", [{"score": math.nan}, {"box": [0.0, 0.0, 9.0, math.inf]}, {"box": [0.0] * 3}]
)
def test_a_nearly_plain_output_with_a_bad_number_is_refused(change):
    output = [{"category_id": 7, "score": 1.0, "box": [0.0, 0.0, 9.0, 9.0]} | change]
    with pytest.raises(UsageError, match=r"the output for id 1: expected (a finite number|four numbers)"):
        scored(files([[]], [[]], [1])[0], [{"id": 1, "output": output}])


def test_a_categorys_error_is_that_of_a_task_with_only_that_category():
    truth, found = files(*scenes(4, 30), range(30))
    own = scored(truth, found, metrics=["ap"])["slices"]["t"]["category"]["zebra"]
    truth["annotations"] = [each for each in truth["annotations"] if each["category_id"] == 7]
    alone = scored(truth, found, metrics=["ap"])["results"]["t"]
    assert own["ap_stderr,none"] == pytest.approx(alone["ap_stderr,none"], abs=1e-12)
    assert own["ap_stderr,none"] > 0


def test_a_category_of_one_image_has_no_interval_and_one_of_crowds_has_no_score():
    def thing(category, **more):
        return {"category_id": category, "bbox": [0, 0, 9, 9], "area": 81, "iscrowd": 0, **more}

    objects = [[thing(7), thing(2)], [thing(7), thing(30, iscrowd=1)], [thing(7)]]
    results = scored(
        *files(objects, [[thing(7, score=1), thing(2, score=1)], [], []], range(3)), metrics=["ap"]
    )
    slices = results["slices"]["t"]["category"]
    assert [slices[name]["ap,none"] for name in ("ant", "zebra", "bee")] == [1, pytest.approx(34 / 101), None]
    assert slices["ant"]["ap_stderr,none"] == "N/A"
    assert slices["zebra"]["ap_stderr,none"] > 0


@pytest.mark.parametrize("first_has_slices", [True, False])
def test_compare_pairs_each_category_also_with_a_run_that_has_no_slices(cli, first_has_slices):
    truth, found = files(*scenes(5), range(12))
    worse = [each for each in found if each["category_id"] != 7]
    keys = {"metrics": ["ap"]}
    before = scored(truth, found, "a", **keys)["slices"]["t"]["category"]
    scored(truth, worse, "b", **keys)
    if not first_has_slices:
        stored = json.loads(Path("a/results.json").read_text())
        write("a/results.json", json.dumps({key: each for key, each in stored.items() if "slice" not in key}))
    assert cli("compare a b --output_path c.json").status == 0
    changes = {each["value"]: each["difference"] for each in json.loads(Path("c.json").read_text())["slices"]}
    assert changes == {"ant": 0, "bee": 0, "zebra": pytest.approx(-before["zebra"]["ap,none"])}
    assert changes["zebra"] < 0


def test_categories_stand_beside_a_column_of_that_name():
    truth, found = files(*scenes(6), range(12))
    for image in truth["images"]:
        image["category"] = "day" if image["id"] < 6 else "night"
    slices = scored(truth, found, metrics=["ap"], group_by=["category"])["slices"]["t"]
    assert {column: list(own) for column, own in slices.items()} == {
        "category": ["day", "night"],
        "category (part)": ["ant", "zebra", "bee"],
    }
