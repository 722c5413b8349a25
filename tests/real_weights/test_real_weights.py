"""Released weights on real data, against figures computed with plain transformers.

A count may be one item off, since near-ties move with the resize back end.
"""

import json
import os
from pathlib import Path

import numpy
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


def test_siglip_gives_the_reference_counts_on_valse(shared):
    results = evaluate("hf:siglip", "valse", data_dir=shared / "data", skip_missing=True)
    expected = {
        "valse_relations": 36,
        "valse_plurals": 33,
        "valse_foil_it": 12,
        "valse_coreference_standard": 2,
    }
    assert right(results) == pytest.approx(expected, abs=1)
    assert [len(results["samples"][name]) for name in expected] == [54, 47, 13, 4]


def test_siglip2_on_valse_equals_a_direct_script(shared):
    name, limit = "google/siglip2-base-patch16-224", None if os.environ.get("VL_HARNESS_TEST_ALL") else 2
    results = evaluate(f"hf:{name}", "valse", data_dir=shared / "data", skip_missing=True, limit=limit)
    model, processor = tf.AutoModel.from_pretrained(name), tf.AutoProcessor.from_pretrained(name)
    photos = {path.name: path for path in (shared / "data" / "coco").rglob("*.jpg")}
    for line in (line for lines in results["samples"].values() for line in lines):
        texts = [line["inputs"][side].lower() for side in ("caption", "foil")]
        image = Image.open(photos[Path(line["inputs"]["image"]).name]).convert("RGB")
        inputs = processor(text=texts, images=image, padding="max_length", max_length=64, return_tensors="pt")
        with torch.no_grad():
            output = model(**inputs)
        caption, foil = (output.text_embeds @ output.image_embeds[0]).tolist()
        assert line["output"] == pytest.approx({"caption": caption, "foil": foil}, abs=1e-5)
        assert line["scores"]["pairwise_accuracy"] == (caption > foil)
    print(right(results))
    assert len(results["samples"]) == 4


def dinov2_vectors(name, images):
    inputs = tf.AutoImageProcessor.from_pretrained(name)(images, return_tensors="pt")
    return tf.AutoModel.from_pretrained(name)(**inputs).last_hidden_state[:, 0]


def timm_vectors(name, images):
    import timm

    model = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return model(torch.stack([transform(image) for image in images]))


@pytest.mark.parametrize(
    ("name", "vectors_of"),
    [("facebook/dinov2-small", dinov2_vectors), ("timm/resnet18.a1_in1k", timm_vectors)],
)
def test_a_probe_of_a_vision_encoder_equals_a_direct_script(shared, name, vectors_of):
    """Is there a person in this COCO photo? Every other photo is for training."""
    from sklearn.linear_model import LogisticRegression

    coco = shared / "data" / "coco"
    truth = json.loads((coco / "annotations" / "instances_val2017.json").read_bytes())
    with_person = {each["image_id"] for each in truth["annotations"] if each["category_id"] == 1}
    records = truth["images"][: 150 if os.environ.get("VL_HARNESS_TEST_ALL") else 24]
    rows = [
        {
            "image": str(coco / "val2017" / each["file_name"]),
            "label": int(each["id"] in with_person),
            "half": n % 2,
        }
        for n, each in enumerate(records)
    ]
    task = write_task(
        "people",
        "linear_probe",
        rows,
        dataset={"filter": "half == 1"},
        train={"dataset": {"filter": "half == 0"}},
        classes=["nobody", "somebody"],
        inverse_regularization=[10],
    )
    ours = [line["prediction"][0] for line in evaluate(f"hf:{name}", task)["samples"]["people"]]

    with torch.no_grad():
        vectors = vectors_of(name, [Image.open(row["image"]).convert("RGB") for row in rows])
    vectors, labels = (
        torch.nn.functional.normalize(vectors).numpy(),
        numpy.array([row["label"] for row in rows]),
    )
    # For two classes scikit-learn fits one vector, which equals our two at twice the C.
    direct = (
        LogisticRegression(C=20, tol=1e-8, max_iter=1000)
        .fit(vectors[::2], labels[::2])
        .predict(vectors[1::2])
    )
    print(name, (direct == labels[1::2]).sum(), "of", len(direct))
    assert ours == direct.tolist()
    assert set(ours) == {0, 1}


@pytest.mark.parametrize("task", GPT2_RIGHT)
def test_gpt2_gives_the_reference_counts_on_valse(shared, task):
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


def test_siglip_gives_the_reference_recalls_on_coco(shared):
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


def test_siglip_gives_the_reference_accuracy_on_imagenet(shared):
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


def test_siglip_gives_the_reference_correlations_on_flickr8k_expert(shared, cli):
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
