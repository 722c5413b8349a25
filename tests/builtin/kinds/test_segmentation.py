"""Masks and their metrics against plain NumPy and scikit-learn."""

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from sklearn.metrics import confusion_matrix

from support import fakes
from support.files import image_bytes, jsonl, write, write_task
from vl_tasks import Region, UsageError, evaluate, score
from vl_tasks._types import masks


def test_run_lengths_go_down_the_columns():
    mask = masks.from_any({"size": [2, 3], "counts": [0, 1, 1, 1, 1, 1, 1]}, (3, 2))
    assert masks.to_array(mask).tolist() == [[1, 1, 1], [0, 0, 0]]


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=60)))
def test_a_sound_mask_passes_the_check_and_a_shortened_one_does_not(pixels):
    mask, size = masks.from_array(pixels), pixels.shape[::-1]
    assert (masks.to_array(masks.from_any(mask, size)) == pixels).all()
    with pytest.raises(ValueError, match="do not add up"):
        masks.from_any(mask | {"counts": mask["counts"][:-1]}, size)


@given(st.text(st.characters(min_codepoint=40, max_codepoint=120), max_size=8))
def test_whatever_passes_the_check_decodes(counts):
    try:
        mask = masks.from_any({"size": [2, 3], "counts": counts}, (3, 2))
    except ValueError:
        return
    assert masks.to_array(mask).sum() == masks.area(mask)


def referring(targets, predictions):
    rows = [
        {"image": f"{n}.png", "expression": "it", "mask": masks.from_array(mask), "width": 10, "height": 10}
        for n, mask in enumerate(targets)
    ]
    write("p.jsonl", jsonl({"id": n, "output": masks.from_array(mask)} for n, mask in enumerate(predictions)))
    results = score(write_task("t", "referring_segmentation", rows), "p.jsonl")["results"]["t"]
    return results["mean_iou,none"], results["overall_iou,none"]


def test_mean_and_overall_iou_differ_as_they_should():
    one = numpy.arange(100).reshape(10, 10) == 0
    assert referring([one, ~one], [one, one & False]) == (0.5, 0.01)
    assert referring([one & False], [one & False]) == (0, 0)


def test_mask_ious_equal_numpys():
    targets, predictions = numpy.random.default_rng(0).random((2, 12, 10, 10)) > 0.5
    common, union = (targets & predictions).sum((1, 2)), (targets | predictions).sum((1, 2))
    assert referring(targets, predictions) == pytest.approx(
        ((common / union).mean(), common.sum() / union.sum())
    )


@pytest.mark.parametrize(
    ("dialect", "answer", "iou"),
    [
        ("florence2", "<loc_49><loc_199><loc_199><loc_199><loc_199><loc_599><loc_49><loc_599>", 1),
        ("xyxy_pixels", "[[10, 20], [40, 20], [40, 40], [10, 40]] and [10, 40, 40, 40, 40, 60, 10, 60]", 1),
        ("xyxy_pixels", "[0, 0, 999999999, 0, 999999999, 999999999, 0, 999999999]", 0.06),
        ("florence2", "<loc_49><loc_199><loc_199><loc_599>", 0),
    ],
)
def test_polygons_become_masks(dialect, answer, iou):
    row = {"image": "a.png", "expression": "it", "mask": [[10, 20, 40, 20, 40, 60, 10, 60]]}
    task = write_task("t", "referring_segmentation", [row], prompt="Outline it", parser=dialect)
    results = evaluate(fakes.saying(answer), task)
    assert results["results"]["t"]["mean_iou,none"] == pytest.approx(iou)
    assert results["counts"]["t"]["unparsed"] == (iou == 0)


def test_a_faulty_mask_or_a_model_without_outlines_is_refused_before_weights_load():
    row, model = (
        {"image": "a.png", "expression": "it", "mask": {"size": [5, 5], "counts": [25]}},
        fakes.saying(),
    )
    with pytest.raises(UsageError, match="no referring_segmentation prompt"):
        evaluate(model, write_task("t", "referring_segmentation", [row]))
    with pytest.raises(UsageError, match=r"row 1 .*the mask's size"):
        evaluate(model, write_task("t", "referring_segmentation", [row], prompt="Outline it"))
    assert model.loads == 0


CLASSES = ["wall", "sky, heaven", "tree", "never"]


def semantic_task(label_maps, **keys):
    for n, values in enumerate(label_maps):
        write(f"{n}.png", image_bytes(n, values.shape[::-1]))
        labels = Image.fromarray(values.astype("uint8")).convert("P")
        labels.putpalette([255 - value for value in range(256)] * 3)
        labels.save(f"labels{n}.png")
    rows = [{"image": f"{n}.png", "label_map": f"labels{n}.png"} for n in range(len(label_maps))]
    return write_task(
        "t", "semantic_segmentation", rows, **{"classes": CLASSES, "first_label": 1, "unlabelled": 0} | keys
    )


def test_semantic_metrics_come_from_one_confusion_matrix():
    rng = numpy.random.default_rng(0)
    truths = [rng.integers(0, 4, (6, width)) for width in (3, 20, 9)]
    guesses = {truth.shape[1]: rng.integers(1, 4, truth.shape) for truth in truths}

    def segment(item):
        return [Region(label=name, mask=guesses[item.image.width] == n) for n, name in enumerate(CLASSES, 1)]

    results = evaluate(fakes.Recording(segment, "segment"), semantic_task(truths), output_path="out")[
        "results"
    ]
    truth, guess = (numpy.concatenate([each.ravel() for each in side]) for side in (truths, guesses.values()))
    matrix = confusion_matrix(truth[truth > 0], guess[truth > 0])
    ious = matrix.diagonal() / (matrix.sum(0) + matrix.sum(1) - matrix.diagonal())
    ours = [results["t"][f"{name},none"] for name in ("mean_iou", "mean_iou_present", "pixel_accuracy")]
    assert ours == pytest.approx([ious.sum() / 4, ious.mean(), matrix.trace() / matrix.sum()])
    assert score("t.yaml", "out")["results"] == results


def test_class_by_class_asks_for_every_class_and_smaller_masks_win():
    truth = numpy.ones((10, 10))
    truth[:5, :5] = 2
    outlines = {"wall": "[0, 0, 10, 0, 10, 10, 0, 10]", "sky": "[0, 0, 5, 0, 5, 5, 0, 5]"}
    model = fakes.saying(lambda item: outlines.get(item.prompt, "none"))
    model.dialect, model.prompts = "xyxy_pixels", {"referring_segmentation": "{{ expression }}"}
    results = evaluate(model, semantic_task([truth], method="referring"))["results"]["t"]
    assert sorted(item.prompt for item in model.inputs) == ["never", "sky", "tree", "wall"]
    assert (results["mean_iou_present,none"], results["mean_iou,none"]) == (1, 0.5)


def test_a_label_outside_the_classes_is_an_error():
    with pytest.raises(UsageError, match=r"row 1 .*the value 255"):
        evaluate("random", semantic_task([numpy.full((4, 4), 255)]))
