"""Released weights on real data, against figures computed with plain transformers.

A count may be one item off, since near-ties move with the resize back end.
"""

import json
import os

import pytest
import torch
import transformers as tf
from PIL import Image

from support.files import foil_task, write_task
from vl_tasks import evaluate

pytestmark = pytest.mark.slow

GPT2_RIGHT = {
    "valse_existence": 286,
    "valse_plurals": 442,
    "valse_counting_hard": 440,
    "valse_counting_small_quant": 439,
    "valse_counting_adversarial": 383,
    "valse_relations": 371,
    "valse_action_replacement": 432,
    "valse_actant_swap": 814,
    "valse_coreference_standard": 320,
    "valse_coreference_hard": 50,
    "valse_foil_it": 747,
}


def needs_minutes():
    if not os.environ.get("VL_HARNESS_TEST_ALL"):
        pytest.skip("takes minutes; set VL_HARNESS_TEST_ALL=1")


def right(results):
    return {
        name: sum(line["scores"]["pairwise_accuracy"] for line in lines)
        for name, lines in results["samples"].items()
    }


def test_siglip_on_valse(shared):
    results = evaluate("hf:siglip", "valse", data_dir=shared / "data", skip_missing=True)
    expected = {
        "valse_relations": 36,
        "valse_plurals": 33,
        "valse_foil_it": 12,
        "valse_coreference_standard": 2,
    }
    assert right(results) == pytest.approx(expected, abs=1)
    assert [len(results["samples"][name]) for name in expected] == [54, 47, 13, 4]


@pytest.mark.parametrize("task", GPT2_RIGHT)
def test_gpt2_on_valse(shared, task):
    if task not in ("valse_existence", "valse_coreference_hard"):
        needs_minutes()
    assert right(evaluate("hf:gpt2", task, data_dir=shared / "data"))[task] == pytest.approx(
        GPT2_RIGHT[task], abs=1
    )


def test_siglip_embeds_a_short_text_beside_a_long_one_as_its_reference_pipeline_does():
    task = foil_task(rows=[{"image": "a.png", "caption": "A cat!", "foil": "a long caption " * 15}])
    ours = evaluate("hf:siglip", task)["samples"]["pairs"][0]["output"]["caption"]
    name = "google/siglip-base-patch16-224"
    inputs = tf.AutoProcessor.from_pretrained(name)(
        text=["A cat!"], images=Image.open("a.png"), padding="max_length", return_tensors="pt"
    )
    with torch.no_grad():
        output = tf.AutoModel.from_pretrained(name)(**inputs)
    assert ours == pytest.approx((output.image_embeds @ output.text_embeds.T).item(), abs=1e-5)


def test_smolvlm_runs_both_kinds_alike_at_batch_sizes_1_and_16(shared):
    alone, together = (
        evaluate(
            "hf:smolvlm",
            "valse_relations,refcoco_testA",
            model_args="do_image_splitting=false",
            gen_kwargs="max_new_tokens=8",
            data_dir=shared / "data",
            skip_missing=True,
            limit=2,
            batch_size=size,
            no_cache=True,
        )["samples"]
        for size in (1, 16)
    )
    assert alone["refcoco_testA"] == together["refcoco_testA"]
    for one, other in zip(alone["valse_relations"], together["valse_relations"], strict=True):
        assert one["output"] == pytest.approx(other["output"], abs=1e-4)


def test_detr_gives_the_ap_of_a_direct_script(shared):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    count, name = 150 if os.environ.get("VL_HARNESS_TEST_ALL") else 6, "facebook/detr-resnet-50"
    ours = evaluate(f"hf:{name}", "coco_detection", data_dir=shared / "data", limit=count)["results"][
        "coco_detection"
    ]

    truth = COCO(shared / "data" / "coco" / "annotations" / "instances_val2017.json")
    images, found = truth.dataset["images"][:count], []
    model, processor = (
        tf.AutoModelForObjectDetection.from_pretrained(name),
        tf.AutoImageProcessor.from_pretrained(name),
    )
    for record in images:
        image = Image.open(shared / "data" / "coco" / "val2017" / record["file_name"]).convert("RGB")
        with torch.no_grad():
            outputs = model(**processor(image, return_tensors="pt"))
        [result] = processor.post_process_object_detection(outputs, 0.0, [image.size[::-1]])
        for label, score, (x1, y1, x2, y2) in zip(
            *(result[k].tolist() for k in ("labels", "scores", "boxes")), strict=True
        ):
            box = [x1, y1, x2 - x1, y2 - y1]
            found.append({"image_id": record["id"], "category_id": label, "score": score, "bbox": box})
    direct = COCOeval(truth, truth.loadRes(found), "bbox")
    direct.params.imgIds = [record["id"] for record in images]
    direct.evaluate(), direct.accumulate(), direct.summarize()
    figures = [
        -1 if value is None else value
        for key, value in ours.items()
        if key.endswith(",none") and "stderr" not in key
    ]
    assert figures == pytest.approx(direct.stats.tolist(), abs=1e-9)
    assert ours["ap,none"] > 0.3


def test_siglip_on_coco_retrieval(shared):
    needs_minutes()
    scores = evaluate("hf:siglip", "coco_retrieval_val2017", data_dir=shared / "data")["results"][
        "coco_retrieval_val2017"
    ]
    hits = [
        scores[f"{way}_recall@{k},none"] * count
        for way, count in (("t2i", 910), ("i2t", 182))
        for k in (1, 5, 10)
    ]
    assert hits == pytest.approx([747, 879, 903, 165, 182, 182], abs=1.001)


def test_siglip_on_imagenet(shared):
    needs_minutes()
    one_prompt = {"templates": "a photo of a {c}."}
    scores = evaluate("hf:siglip", "imagenet", data_dir=shared / "data", task_args=one_prompt)["results"][
        "imagenet"
    ]
    assert [60 * scores["top1,none"], 60 * scores["top5,none"]] == pytest.approx([51, 58], abs=1.001)


def test_siglip_retrieves_the_real_clips(shared):
    folder = shared / "data" / "msvd"
    captions = json.loads((folder / "captions_msvd.json").read_text())
    rows = [
        {"video": str(folder / "YouTubeClips" / f"{name}.avi"), "captions": own[:4]}
        for name, own in captions.items()
    ]
    assert (
        evaluate("hf:siglip", write_task("t", "retrieval", rows, frames=8))["results"]["t"][
            "t2v_recall@1,none"
        ]
        == 1
    )


def test_siglip_on_flickr8k_expert(shared, cli):
    needs_minutes()
    outcome = cli("--tasks flickr8k_expert --model hf:siglip --skip_missing --data_dir", str(shared / "data"))
    scores = outcome.results()["results"]["flickr8k_expert"]
    figures = [
        scores[f"{name}{variant},none"]
        for variant in ("", "_unclamped")
        for name in ("spearman", "kendall_b", "kendall_c")
    ]
    assert figures == pytest.approx([0.6584, 0.5917, 0.4573, 0.6712, 0.5471, 0.5521], abs=0.005)
    assert "357 of 555 cosines are negative" in outcome.err
