"""DETR on COCO's photos, with their objects written as COCO, YOLO and Pascal VOC."""

import json
import os

import pytest

from support.files import write, write_yaml
from support.labelled_folders import in_whole_pixels, write_both
from vl_tasks import evaluate

pytestmark = pytest.mark.slow


def test_detr_gets_the_same_ap_from_each_layout(shared):
    if not os.environ.get("VL_HARNESS_TEST_ALL"):
        pytest.skip("takes minutes; set VL_HARNESS_TEST_ALL=1")
    photos = shared / "data/coco/val2017"
    truth = json.loads((shared / "data/coco/annotations/instances_val2017.json").read_text())
    truth["annotations"] = [each for each in truth["annotations"] if not each["iscrowd"]]
    write_both(truth, photos)
    write("coco.json", json.dumps(truth))
    rounded = [each | {"bbox": in_whole_pixels(each["bbox"])} for each in truth["annotations"]]
    write("coco_rounded.json", json.dumps(truth | {"annotations": rounded}))
    datasets = {"yolo": "yolo", "voc": "voc"}
    for name in ("coco", "coco_rounded"):
        datasets[name] = {"path": f"{name}.json", "format": "coco", "media_root": str(photos)}
    # COCO's ranges of area go by the masks, which the other layouts lack.
    metrics = ["ap", "ap50", "ap75", "ar1", "ar10", "ar100"]
    tasks = [
        write_yaml(name, task=name, kind="detection", dataset=dataset, metrics=metrics)
        for name, dataset in datasets.items()
    ]
    results = evaluate("hf:facebook/detr-resnet-50", tasks)
    scores = {name: [results["results"][name][f"{metric},none"] for metric in metrics] for name in datasets}
    print(scores, results["requests"])
    assert [results["n-samples"][name]["effective"] for name in datasets] == [150] * 4
    assert scores["yolo"] == pytest.approx(scores["coco"], abs=1e-4)
    assert scores["voc"] == pytest.approx(scores["coco_rounded"], abs=1e-9)
    assert scores["voc"][0] == pytest.approx(scores["coco"][0], abs=0.01)
    assert scores["coco"][0] > 0.4
