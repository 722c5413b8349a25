"""COCO's figures, the evaluator's edges, and boxes and masks from text."""

import json
import math
import re
from pathlib import Path

import pytest

from support import fakes
from support.files import (
    image_bytes,
    jsonl,
    write,
    write_yaml,
)
from vl_tasks import Generation, HarnessError, Region, UsageError, evaluate, score

CAT, DOG = [10, 20, 30, 40], [100, 10, 50, 50]


def tokens(points, size=(200, 100)):
    return "".join(f"<loc_{min(999, int(1000 * value / size[n % 2]))}>" for n, value in enumerate(points))


def corners(box):
    x, y, w, h = box
    return [x, y, x + w, y + h]


def outline(box):
    x1, y1, x2, y2 = corners(box)
    return [x1, y1, x2, y1, x2, y2, x1, y2]


def task(**keys):
    write("a.png", image_bytes())
    annotations = [
        {"id": n, "image_id": 5, "category_id": category, "bbox": box, "segmentation": [outline(box)]}
        for n, (category, box) in enumerate([(0, CAT), (90, DOG)])
    ]
    data = {
        "images": [{"id": 5, "file_name": "a.png", "width": 200, "height": 100}],
        "categories": [{"id": 0, "name": "cat"}, {"id": 90, "name": "hot dog"}],
        "annotations": annotations,
    }
    dataset = {"path": str(write("truth.json", json.dumps(data))), "format": "coco"}
    return write_yaml("t", task="t", kind="detection", dataset=dataset, **keys)


def florence(answer):
    model = fakes.saying(answer)
    model.dialect, model.prompts = (
        "florence2",
        {"detection": "<OD>", "detection_mask": "mask {{ coordinates }}"},
    )
    return model


BOTH = f"cat{tokens(corners(CAT))}Hot dog{tokens(corners(DOG))}"


@pytest.mark.slow
@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_cocos_sample_results_give_the_reference_figures(cli, shared, iou_type):
    folder = shared / "data" / "coco_reference"
    dataset = {"path": str(folder / "instances_val2014_100.json"), "format": "coco"}
    path = write_yaml("t", task="t", kind="detection", dataset=dataset, iou_type=iou_type)
    results = cli(
        f"score --tasks {path} --predictions", folder / f"instances_val2014_fake{iou_type}100_results.json"
    ).results()
    published = (folder / "val2014_fake_eval_res.txt").read_text().split(f"type={iou_type}")[1]
    ours = [f"{results['results']['t'][f'{name},none']:.3f}" for name in results["intervals"]["t"]]
    assert ours == re.findall(r"\] = (\S+)", published)[:12]


def test_no_detections_is_an_ap_of_zero_and_undefined_is_null():
    results = score(task(), write("p.json", "[]"))["results"]["t"]
    assert (results["ap,none"], results["ap_medium,none"], results["ap_large,none"]) == (0, 0, None)


def test_perfect_boxes_score_one_although_an_annotation_has_the_id_zero():
    found = [{"image_id": 5, "category_id": c, "bbox": box, "score": 0.5} for c, box in [(0, CAT), (90, DOG)]]
    assert score(task(), write("p.json", json.dumps(found)))["results"]["t"]["ap,none"] == pytest.approx(1)


def test_an_undefined_figure_is_not_averaged_into_a_group():
    group = write_yaml("g", group="g", tasks=[task()], aggregate="mean")
    assert evaluate(florence(BOTH), group)["results"]["g"]["ap_large,none"] is None


def test_labels_that_match_no_category_are_counted_and_named(caplog):
    model = florence(f"kitten{tokens(corners(CAT))}hot dog{tokens(corners(DOG))}")
    results = evaluate(model, task())
    assert results["counts"]["t"]["unmatched_labels"] == 1
    assert results["results"]["t"]["ap50,none"] == pytest.approx(0.5)
    assert "'kitten' (1)" in caplog.text
    assert evaluate(model, task(aliases={"kitten": "cat"}))["results"]["t"]["ap50,none"] == pytest.approx(1)


def test_the_confidence_rule_is_an_option_and_is_recorded():
    text = f"cat{tokens([0, 0, 5, 5])}{tokens(corners(CAT))}"
    starts = [match.start() for match in re.finditer("cat|<", text)]
    logprobs = list(zip(starts, [-9, -1, -2, -3, -2, -0.1, -0.1, -0.1, -0.1], strict=True))
    model = florence(Generation(text, token_logprobs=logprobs))
    by_tokens, constant = (evaluate(model, task(confidence=rule)) for rule in ("location_tokens", "constant"))
    assert [each["score"] for each in by_tokens["samples"]["t"][0]["prediction"]] == pytest.approx(
        [math.exp(-2), math.exp(-0.1)]
    )
    assert [each["results"]["t"]["ap50,none"] for each in (by_tokens, constant)] == pytest.approx([0.5, 0.25])
    assert [each["configs"]["t"]["confidence"] for each in (by_tokens, constant)] == [
        "location_tokens",
        "constant",
    ]
    assert "boxes_without_confidence" not in {
        name for name, count in constant["counts"]["t"].items() if count
    }
    assert evaluate(florence(text), task())["counts"]["t"]["boxes_without_confidence"] == 2


def test_masks_come_from_a_second_round_and_score_again_from_the_file():
    masks = {f"mask {tokens(corners(box))}": tokens(outline(box)) for box in (CAT, DOG)}
    model = florence(lambda item: masks.get(item.prompt, BOTH + f"stranger{tokens([1, 2, 3, 4])}"))
    results = evaluate(model, task(iou_type="segm"), output_path="out")
    assert [len(batch) for batch in model.batches] == [1, 2]
    assert results["results"]["t"]["ap,none"] == pytest.approx(1)
    for predictions in ("out", "out/submissions/t.json"):
        assert score("t.yaml", predictions)["results"] == results["results"]


def test_pycocotools_reads_the_result_file():
    from pycocotools.coco import COCO

    evaluate(florence(BOTH), task(), output_path="out")
    truth = COCO("truth.json")
    truth.dataset["info"] = {}
    assert truth.loadRes("out/submissions/t.json").anns[1]["bbox"] == pytest.approx(CAT, abs=0.21)


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
@pytest.mark.parametrize(
    ("answer", "event"),
    [
        (Generation("cat<loc_1><loc_2>", truncated=True), "truncated"),
        (f"cat{tokens([90, 90, 10, 10])}", "inverted"),
        ("cat<loc_1><loc_2><loc_3><loc_5000>", "malformed"),
        ("\x00<poly></s>cat<sep><loc_", "unparsed"),
    ],
)
def test_broken_answers_are_counted_and_scored(iou_type, answer, event):
    results = evaluate(florence(answer), task(iou_type=iou_type))
    assert results["results"]["t"]["ap,none"] == 0
    assert results["counts"]["t"][event] == 1


def test_a_model_without_masks_is_refused():
    with pytest.raises(UsageError, match="turns a box into a mask"):
        evaluate(fakes.saying(), task(iou_type="segm"))


def test_a_detectors_answers_are_cached_and_checked():
    def detector(region):
        return fakes.Recording(lambda _: [region], "detect", identity={"score": str(region.score)})

    first = evaluate(detector(Region(label="cat", score=0.5, box=corners(CAT))), task())
    again = evaluate(detector(Region(label="not asked", score=0.5)), task())
    assert again["samples"] == first["samples"]
    assert first["results"]["t"]["ap,none"] == pytest.approx(0.5)
    with pytest.raises(HarnessError, match="finite number"):
        evaluate(detector(Region(label="cat", score=math.nan, box=corners(CAT))), task())


@pytest.mark.parametrize(
    ("mask", "phrase"),
    [
        ({"size": [100, 200], "counts": "5"}, "do not add up"),
        ({"size": [100, 200], "counts": "PPPP"}, "do not add up"),
        ({"size": [200, 100], "counts": [20000]}, "height, width"),
        ([[1, 2, "x", 4, 5, 6]], "x, y pairs"),
    ],
)
def test_a_damaged_mask_in_a_result_file_is_named(mask, phrase):
    write("p.json", json.dumps([{"image_id": 5, "category_id": 0, "score": 1, "segmentation": mask}]))
    with pytest.raises(UsageError, match=f"id 5.*{phrase}"):
        score(task(iou_type="segm"), "p.json")


@pytest.mark.slow
def test_true_boxes_written_as_florence2_tokens_score_nearly_one(shared):
    data = json.loads(Path(shared, "data/coco/annotations/instances_val2017.json").read_text())
    names, lines = {each["id"]: each["name"] for each in data["categories"]}, []
    for image in data["images"]:
        objects = [
            each for each in data["annotations"] if each["image_id"] == image["id"] and not each["iscrowd"]
        ]
        size = image["width"], image["height"]
        text = "".join(names[each["category_id"]] + tokens(corners(each["bbox"]), size) for each in objects)
        lines.append({"id": image["id"], "output": f"</s><s>{text}</s>"})
    results = score(
        "coco_detection", write("p.jsonl", jsonl(lines)), parser="florence2", data_dir=shared / "data"
    )
    print("box AP", results["results"]["coco_detection"]["ap,none"])
    assert results["results"]["coco_detection"]["ap,none"] >= 0.98


@pytest.mark.parametrize("annotations", ["coco/annotations/instances_val2017.json", "refcoco/instances.json"])
def test_true_masks_written_as_florence2_tokens_score_nearly_one(shared, annotations):
    data = json.loads(Path(shared, "data", annotations).read_text())
    sizes, rows = {each["id"]: (each["width"], each["height"]) for each in data["images"]}, []
    for each in (each for each in data["annotations"] if not each["iscrowd"]):
        width, height = size = sizes[each["image_id"]]
        output = "<sep>".join(tokens(polygon, size) for polygon in each["segmentation"])
        row = {
            "image": "-",
            "expression": "it",
            "width": width,
            "height": height,
            "mask": each["segmentation"],
        }
        rows.append(row | {"id": each["id"], "output": output})
    path = write_yaml(
        "t", task="t", kind="referring_segmentation", dataset=str(write("rows.jsonl", jsonl(rows)))
    )
    value = score(path, "rows.jsonl", parser="florence2")["results"]["t"]["mean_iou,none"]
    print("mask IoU", value)
    assert value >= 0.97


ONE_BY_ONE = {"prompt": "find {{ each_label }}"}


def test_a_prompt_with_each_label_is_asked_for_each_category_and_scores_again_from_the_file():
    def answer(item):
        box, logprob = {"find cat": (CAT, -1), "find hot dog": (DOG, -2)}[item.prompt]
        text = f"it{tokens(corners(box))}"
        return Generation(text, token_logprobs=[(match.start(), logprob) for match in re.finditer("<", text)])

    results = evaluate(florence(answer), task(**ONE_BY_ONE), output_path="out")
    [line] = results["samples"]["t"]
    assert {each["category_id"]: math.log(each["score"]) for each in line["prediction"]} == pytest.approx(
        {0: -1, 90: -2}
    )
    assert results["results"]["t"]["ap50,none"] == 1
    assert score("t.yaml", "out")["samples"]["t"][0]["prediction"] == line["prediction"]


def test_a_row_whose_answers_for_each_label_are_unread_or_cut_short_counts_once():
    results = evaluate(florence(Generation("no idea", truncated=True)), task(**ONE_BY_ONE))
    assert [results["counts"]["t"][event] for event in ("unparsed", "truncated")] == [1, 1]


def test_answers_for_each_label_have_to_be_texts_and_give_no_masks():
    write("p.jsonl", jsonl([{"id": 5, "output": {"by_label": {"cat": 3}}}]))
    with pytest.raises(UsageError, match=r"id 5.*CATEGORY: TEXT"):
        score(task(), "p.jsonl", parser="florence2")
    with pytest.raises(HarnessError, match="each_label gives only boxes"):
        evaluate(florence(BOTH), task(iou_type="segm", **ONE_BY_ONE))
