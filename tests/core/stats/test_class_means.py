"""Intervals and paired tests of a mean over classes."""

import math

import numpy
import pytest
from PIL import Image
from scipy import stats

from support import fakes
from support.files import write_task
from support.groups import comparisons, stderr
from vl_tasks import evaluate


def pixels(path):
    with Image.open(path) as image:
        return image.tobytes()


def classify(labels, hits, folder):
    rows = [{"image": f"{n}.png", "label": f"c{label}"} for n, label in enumerate(labels)]
    classes = [f"c{label}" for label in range(max(labels) + 1)]
    task = write_task(
        "things", "classification", rows, classes=classes, templates=["{}"], metrics=["mean_per_class"]
    )
    said = {
        pixels(row["image"]): label if hit else (label + 1) % len(classes)
        for row, label, hit in zip(rows, labels, hits, strict=True)
    }

    def embed(item):
        position = int(item.text[1:]) if item.text else said[item.image.tobytes()]
        return numpy.eye(len(classes))[position]

    return evaluate(fakes.embedding(embed), task, output_path=folder)


def test_a_class_mean_has_the_error_of_a_stratified_sample():
    labels = numpy.repeat(range(4), [3, 5, 8, 4])
    hits = numpy.random.default_rng(0).random(len(labels)) < 0.6
    reference = math.hypot(*(stats.sem(hits[labels == label]) for label in range(4))) / 4
    assert stderr(classify(labels, hits, "a"), "things", "mean_per_class") == pytest.approx(reference)


def test_a_class_mean_with_one_image_for_each_class_has_no_interval_and_no_test(cli):
    results = classify(range(12), [True] * 3 + [False] * 9, "a")
    classify(range(12), [True] * 11 + [False], "b")
    assert results["results"]["things"]["mean_per_class,none"] == 0.25
    assert results["intervals"]["things"]["mean_per_class"] is None
    assert comparisons(cli)["things"]["p_value"] is None


def test_the_two_images_of_one_class_make_no_clear_difference(cli):
    labels = numpy.repeat(range(10), 2)
    classify(labels, labels > 1, "a")
    classify(labels, labels > 0, "b")
    assert comparisons(cli)["things"]["p_value"] > 0.05


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_scale_of_a_vector_does_not_matter(scale):
    rows = [{"image": f"{n}.png", "captions": [f"c{n}"], "label": f"c{n}"} for n in range(5)]
    tasks = [
        write_task("found", "retrieval", rows),
        write_task("named", "classification", rows, templates=["{}"]),
    ]
    positions = {pixels(row["image"]): n for n, row in enumerate(rows)}
    model = fakes.embedding(
        lambda item: (
            scale * numpy.eye(5)[int(item.text[1:]) if item.text else positions[item.image.tobytes()]]
        )
    )
    results = evaluate(model, tasks)["results"]
    assert results["found"]["t2i_recall@1,none"] == results["named"]["top1,none"] == 1
