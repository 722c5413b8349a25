"""CountBenchQA, Ref-L4, gRefCOCO, NoCaps, TextCaps and VizWiz, from small copies in their sources' layouts."""

import json
from pathlib import Path

import pytest

from support import fakes
from support.files import jsonl, parquet_bytes, tar_bytes, write, write_yaml
from support.hub import Hub, files_of_configs
from support.sources import PHOTO, SENTENCES, TRIANGLE
from vl_tasks import evaluate

COCO_NAME = "COCO_train2014_000000000072.jpg"
REF_L4_CARD = """---
configs:
  - config_name: ref_l4
    data_files:
      - {split: val, path: ref-l4-val.parquet}
      - {split: test, path: ref-l4-test.parquet}
---
"""


def with_images(split, row):
    rows = [{"image": {"bytes": PHOTO, "path": f"{n}.jpg"}, **row(n)} for n in range(2)]
    return files_of_configs({("default", split): parquet_bytes(rows)})


def ref_l4_files():
    def split(number, name, category):
        row = {"id": number, "caption": "The cat.", "bbox": [10.0, 20.0, 30.0, 40.0], "bbox_area": 1200.0}
        row |= {"ori_category_id": category, "height": 100, "width": 200, "file_name": name}
        return parquet_bytes([row])

    return {
        "README.md": REF_L4_CARD.encode(),
        "ref-l4-val.parquet": split(1, COCO_NAME, "refcoco_17"),
        "ref-l4-test.parquet": split(0, "objects365_v2_01.jpg", "o365_140"),
        "images.tar.gz": tar_bytes({COCO_NAME: PHOTO, "objects365_v2_01.jpg": PHOTO}),
    }


def grefcoco_files():
    crowd = {"size": [100, 200], "counts": [0, 500, 19500]}
    objects = [
        {"id": n, "image_id": 72, "iscrowd": int(n == 3), "bbox": [n, 20, 30, 40], "segmentation": shape}
        for n, shape in enumerate([TRIANGLE, TRIANGLE, crowd], 1)
    ]
    sentences = [{"sent_id": 0, "sent": "the cats", "raw": "The cats!", "tokens": ["the", "cats"]}]
    references = [
        {"ref_id": n, "image_id": 72, "split": split, "ann_id": ids, "no_target": ids == [-1]}
        | {"file_name": COCO_NAME.replace(".", "_1."), "sentences": sentences}
        for split in ("train", "val", "testA", "testB")
        for n, ids in enumerate([[1, 3], [-1], 2])
    ]
    images = [{"id": 72, "file_name": COCO_NAME, "width": 200, "height": 100}]
    return {
        "grefs(unc).json": json.dumps(references).encode(),
        "instances.json": json.dumps({"images": images, "annotations": objects}).encode(),
    }


def repositories():
    return {
        "vikhyatk/CountBenchQA": with_images(
            "test", lambda n: {"question": "How many cats are there?", "text": "Two cats", "number": 2 + n}
        ),
        "lmms-lab-encoder/NoCaps": with_images(
            "validation", lambda n: {"image_id": n, "annotations_captions": SENTENCES}
        ),
        "lmms-lab-encoder/TextCaps": with_images(
            "val", lambda n: {"image_id": f"a{n}", "caption_str": SENTENCES}
        ),
        "lmms-lab-encoder/VizWiz-VQA": with_images(
            "val",
            lambda n: (
                {"question_id": f"VizWiz_val_0000000{n}", "question": "What is it?"}
                | {"answers": ["unanswerable"] * 10, "category": "unanswerable"}
            ),
        ),
        "JierunChen/Ref-L4": ref_l4_files(),
        "FudanCVL/gRefCOCO": grefcoco_files(),
    }


@pytest.mark.slow
def test_every_task_runs_from_an_empty_cache(child, tmp_path):
    hub = Hub()
    for name, files in repositories().items():
        hub.put_dataset(name, "a" * 40, files)
    hub.mirror(f"http://images.cocodataset.org/train2014/{COCO_NAME}", PHOTO)
    tasks = "countbenchqa,nocaps,textcaps,vizwiz_val,ref_l4,ref_l4_val,ref_l4_test,grefcoco,grefcoco_seg"
    variables = hub.environment | {"HF_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "0"}
    try:
        outcome = child(f"--tasks {tasks} --model random", **variables)
    finally:
        hub.close()
    results = outcome.results()
    assert hub.foreign == []
    assert len(results["counts"]) == 13
    assert {name: list(columns) for name, columns in results["slices"].items() if "_test" not in name} == {
        "countbenchqa": ["number"],
        "vizwiz_val": ["category"],
        **{name: ["size"] for name in ("ref_l4", "ref_l4_val")},
        **{name: ["targets"] for name in ("grefcoco_val", "grefcoco_seg_val")},
    }

    def column(task, key):
        return [line[key] for line in outcome.samples(task)]

    assert column("countbenchqa", "target") == [2, 3]
    assert column("nocaps", "target") == column("textcaps", "target") == [SENTENCES] * 2
    assert column("vizwiz_val", "id")[0] == "VizWiz_val_00000000"
    assert column("ref_l4", "id") == [1, 0]
    assert column("ref_l4", "target") == [{"box": [10, 20, 40, 60], "category": "o365_140"}] * 2
    assert column("grefcoco_testB", "target") == [[[1, 20, 31, 60], [3, 20, 33, 60]], [], [[2, 20, 32, 60]]]
    beside_a_crowd, none, alone = column("grefcoco_seg_val", "target")
    assert (beside_a_crowd, none) == (alone, [])
    asked = [column(task, "inputs")[0]["expression"] for task in ("grefcoco_val", "grefcoco_seg_val")]
    assert asked == ["the cats", "The cats!"]


def test_grefcoco_is_read_from_a_local_copy_and_never_from_a_pickle(cli):
    for name, content in grefcoco_files().items():
        write(f"data/grefcoco/{name}", content)
    write(f"data/coco/train2014/{COCO_NAME}", PHOTO)
    assert len(cli("--tasks grefcoco_val --model random --data_dir data").samples("grefcoco_val")) == 3
    write("grefs(unc).p", b"\x80\x04N.")
    task = write_yaml("t", task="t", include="grefcoco_val", dataset={"path": "grefs(unc).p", "file": None})
    cli(f"--tasks {task} --model random --data_dir data").failed_with("pickle", "grefs(unc).json")


@pytest.mark.parametrize("arguments", [{}, {"prompt_set": "official"}])
@pytest.mark.parametrize("name", ["nocaps", "textcaps"])
def test_florence2_is_asked_for_captions_as_in_its_paper(name, arguments):
    write("a.jpg", PHOTO)
    row = {"image": "a.jpg", "image_id": 1, "annotations_captions": SENTENCES, "caption_str": SENTENCES}
    write("rows.jsonl", jsonl([row]))
    model = fakes.saying("A cat.")
    model.dialect, model.takes_dialect_prompts = "florence2", True
    evaluate(model, write_yaml("t", task="t", include=name, dataset="rows.jsonl"), task_args=arguments)
    assert model.inputs[0].prompt == "<CAPTION>"


def test_vizwiz_normalises_the_prediction_and_not_the_human_answers(score):
    cases = [
        ("Unanswerable.", ["unanswerable"] * 10, 1),
        ("two", ["2"] * 3 + ["x"] * 7, 0.9),
        ("a can", ["can"] + ["a can"] * 9, 0.3),
        ("coca-cola", ["coca-cola"] * 10, 0),
        ("cant tell", ["can't tell"] * 10, 1),
        ("dont know", ["don't know"] * 10, 0),
        ("Don't know", ["don't know"] * 10, 1),
    ]
    rows = ({"question_id": n, "answers": answers} for n, (_, answers, _) in enumerate(cases))
    write("rows.jsonl", jsonl(rows))
    task = write_yaml(
        "t", task="t", include="vizwiz_val", dataset={"path": "rows.jsonl", "split": None, "rows": None}
    )
    lines = score(task, [output for output, _, _ in cases]).samples("t")
    assert [line["scores"]["vizwiz_accuracy"] for line in lines] == pytest.approx([each[2] for each in cases])
    assert [line["scores"]["textvqa_accuracy"] for line in lines] == pytest.approx([1, 0.9, 1, 1, 1, 1, 1])


def test_vizwiz_reads_and_writes_the_result_file_of_its_evaluator(cli):
    for name, content in repositories()["lmms-lab-encoder/VizWiz-VQA"].items():
        write(f"data/lmms-lab-encoder/VizWiz-VQA/{name}", content)
    records = [
        {"image": "VizWiz_val_00000000.jpg", "answer": "soup"},
        {"image": "VizWiz_val_00000001.jpg", "answer": "Unanswerable"},
    ]
    write("theirs.json", json.dumps(records[::-1]))
    outcome = cli("score --tasks vizwiz_val --predictions theirs.json --data_dir data")
    assert [line["scores"]["vizwiz_accuracy"] for line in outcome.samples("vizwiz_val")] == [0, 1]
    assert json.loads(Path("out/submissions/vizwiz_val.json").read_text()) == records
