"""Detectors and segmenters against transformers used directly."""

import numpy
import pytest
import torch
import transformers as tf
from PIL import Image

from support import sources
from vl_harness_builtin.datasets.scenes import FORMS, make_scene
from vl_harness_builtin.models.hf.specialists import class_names
from vl_tasks import UsageError, evaluate
from vl_tasks._types import masks

IMAGE = make_scene("demo", 0).image
SIZES = [IMAGE.size[::-1]]


def first_output(folder, task):
    alone, together = (evaluate(f"hf:{folder}", task, limit=2, batch_size=n, no_cache=True) for n in (1, 16))
    assert alone["samples"] == together["samples"]
    return alone["samples"][task][0]["output"]


def forward(folder, auto, **inputs):
    processor = tf.AutoProcessor.from_pretrained(folder)
    with torch.no_grad():
        return processor, auto.from_pretrained(folder)(
            **processor(return_tensors="pt", **{"images": IMAGE} | inputs)
        )


def assert_same_boxes(ours, labels, found):
    expected = sorted(zip(labels, found["scores"].tolist(), found["boxes"].tolist(), strict=True))
    assert sorted((each["label"], each["score"], each["box"]) for each in ours) == expected
    assert expected


def test_a_detectors_boxes_equal_those_of_transformers(checkpoint):
    processor, outputs = forward(checkpoint("detr"), tf.AutoModelForObjectDetection)
    [found] = processor.post_process_object_detection(outputs, 0.0, SIZES)
    labels = [["triangle", "Circle", "N/A"][n] for n in found["labels"]]
    assert_same_boxes(first_output(checkpoint("detr"), "demo_detection"), labels, found)


def test_owl_is_asked_for_the_tasks_categories(checkpoint):
    queries = [[f"a photo of a {form}" for form in FORMS]]
    processor, outputs = forward(
        checkpoint("owlv2"), tf.AutoModelForZeroShotObjectDetection, text=queries, truncation=True
    )
    [found] = processor.post_process_grounded_object_detection(outputs, 0.0, SIZES, [FORMS])
    assert_same_boxes(first_output(checkpoint("owlv2"), "demo_detection"), found["text_labels"], found)


def test_grounding_dino_scores_a_class_by_its_own_tokens(checkpoint):
    folder = checkpoint("grounding_dino")
    processor, outputs = forward(
        folder, tf.AutoModelForZeroShotObjectDetection, text="circle. square. triangle."
    )
    [found] = processor.image_processor.post_process_object_detection(outputs, -1, SIZES)
    scores = outputs.logits[0].sigmoid()[:, 5:7].mean(-1)  # [CLS] circle . square . tri ##angle
    ours = [each for each in first_output(folder, "demo_detection") if each["label"] == "triangle"]
    assert_same_boxes(ours, ["triangle"] * 6, found | {"scores": scores})


def test_instance_masks_equal_those_of_transformers(checkpoint):
    processor, outputs = forward(checkpoint("mask2former"), tf.AutoModelForUniversalSegmentation)
    [found] = processor.post_process_instance_segmentation(
        outputs, 0.0, target_sizes=SIZES, return_binary_maps=True
    )
    ours = first_output(checkpoint("mask2former"), "demo_instance_segmentation")
    assert [each["score"] for each in ours] == [each["score"] for each in found["segments_info"]] != []
    assert (
        numpy.array([masks.to_array(each["mask"]) for each in ours]) == found["segmentation"].numpy()
    ).all()


def test_a_semantic_segmenters_classes_are_matched_by_name(checkpoint, server, cache_dir):
    sources.ade20k(server)
    line = evaluate(f"hf:{checkpoint('segformer')}", "ade20k", limit=1)["samples"]["ade20k"][0]
    image = Image.open(next(cache_dir.rglob("*00000001.jpg")))
    processor, outputs = forward(checkpoint("segformer"), tf.AutoModelForSemanticSegmentation, images=image)
    [indices] = processor.post_process_semantic_segmentation(outputs, [(100, 200)])
    expected = numpy.array([2, 0, 1])[indices.numpy()]
    assert len(line["prediction"]) == len(numpy.unique(expected)) > 1
    for index, mask in line["prediction"].items():
        assert (masks.to_array(mask) == (expected == int(index))).all()


def test_respelt_class_names_are_matched_by_position_only_if_most_agree():
    wanted = ["wall", "building, edifice", "sky", "floor, flooring", "television, tv", "windowpane"]
    respelt = dict(enumerate(["wall", "building", "sky ", "floor", "tv", "window"]))
    assert list(class_names(respelt, wanted).values()) == wanted
    other = dict(enumerate(["road", "wall", "car", "bus", "sky", "rider"]))
    assert class_names(other, wanted) == other


def test_a_semantic_segmenter_is_refused_instances(checkpoint):
    with pytest.raises(UsageError, match="does not tell instances apart"):
        evaluate(f"hf:{checkpoint('segformer')}", "demo_instance_segmentation")
