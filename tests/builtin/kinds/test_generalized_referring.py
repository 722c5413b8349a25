"""Expressions with any number of targets, against a matrix form of gRefCOCO's rules and against pixel arrays."""

import random

import numpy
import pytest

from support import fakes
from support.files import write_task
from vl_harness_builtin.kinds.generalized.metrics import all_match
from vl_tasks import evaluate, masks
from vl_tasks.testing import check_kind
from vl_tasks.types import Region

A, B = [10, 10, 50, 50], [100, 20, 160, 80]


def boxes_task(*targets):
    rows = [{"image": "a.png", "expression": f"thing {n}", "boxes": each} for n, each in enumerate(targets)]
    return write_task("t", "generalized_grounding", rows, box_format="xyxy", parser="xyxy_pixels")


def figures(outcome):
    return {name.removesuffix(",none"): value for name, value in outcome.results()["results"]["t"].items()}


def f1_is_one(predicted, true):
    a, b = numpy.array(predicted, dtype=float)[:, None], numpy.array(true, dtype=float)[None]
    low, high = numpy.minimum(a, b), numpy.maximum(a, b)
    common = (low[..., 2:] - high[..., :2]).clip(0).prod(-1)
    union = (a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1) - common
    hull = (high[..., 2:] - low[..., :2]).prod(-1)
    matrix, hits = common / union - (hull - union) / hull, 0
    while matrix.max() >= 0.5:
        row, column = numpy.unravel_index(matrix.argmax(), matrix.shape)
        matrix[row], matrix[:, column], hits = 0, 0, hits + 1
    return 2 * hits == len(predicted) + len(true)


def test_matching_equals_the_matrix_form():
    rng, verdicts = random.Random(0), []

    def boxes(count):
        return [[rng.randrange(12) + side for side in (0, 0, 20, 20)] for _ in range(count)]

    for _ in range(500):
        count = rng.randint(1, 4)
        predicted, true = boxes(count + (rng.random() < 0.1)), boxes(count)
        verdicts.append(all_match(predicted, true))
        assert verdicts[-1] == f1_is_one(predicted, true)
    assert 50 < sum(verdicts) < 450


def test_the_overlap_is_the_generalized_one_and_a_half_is_enough():
    assert all_match([[0, 0, 10, 5]], [[0, 0, 10, 10]])
    assert not all_match([[18, 18, 118, 118]], [[0, 0, 100, 100]])  # its plain IoU is 0.506


def test_boxes_are_right_only_if_none_is_left_over(score):
    cases = [
        ([A, B], f"{B}, {A}", 1), ([A, B], [B, A], 1), ([A], A, 1), ([A, B], [A], 0), ([A], [A, A], 0),
        ([A], "[]", 0), ([A], "a dog", 0), ([], [], 1), ([], str(A), 0), ([], "a dog", 0),
    ]  # fmt: skip
    targets, outputs, verdicts = zip(*cases, strict=True)
    outcome = score(boxes_task(*targets), outputs)
    assert tuple(line["scores"]["accuracy"] for line in outcome.samples("t")) == verdicts
    assert figures(outcome)["target_accuracy"] == pytest.approx(5 / 7)
    assert figures(outcome)["no_target_accuracy"] == pytest.approx(1 / 3)
    assert outcome.results()["counts"]["t"]["unparsed"] == 2


def test_an_empty_final_answer_takes_back_the_boxes_before_it(score):
    endings = [
        " Final answer: []",
        "\n**Answer:** None.",
        "\nFinal answer:\n```json\n[]\n```",
        " Answer: yes",
    ]
    outcome = score(boxes_task([], [], [], []), [f"I looked at {A}.{ending}" for ending in endings])
    assert [line["prediction"] for line in outcome.samples("t")] == [[], [], [], [A]]


def test_an_unread_answer_is_never_taken_for_no_target(score):
    said = [
        "[]",
        "```json\n[]\n```",
        "None.",
        "I see no cat.\n```json\n[]\n```",
        "There are none.",
        "No target",
        "<think>hm</think><answer>[ ]</answer>",
    ]
    unread = ["", " ", "[", "[10, 10, 5", "I cannot help.", "None of my business", "<think>[]", "[[10, 10]]"]
    lines = score(boxes_task(*[[]] * len(said + unread)), said + unread).samples("t")
    assert [line["prediction"] for line in lines] == [[]] * len(said) + [None] * len(unread)
    assert [line["scores"]["accuracy"] for line in lines] == [1] * len(said) + [0] * len(unread)


def test_a_detector_keeps_boxes_from_the_confidence_on_and_fixed_classes_say_nothing():
    found = {
        "thing 0": [Region(label="thing 0", box=A, score=0.7), Region(label="thing 0", box=B, score=0.69)],
        "thing 1": [Region(label="thing 1", box=A, score=0.2)],
        "thing 2": [Region(label="zebra", box=A, score=0.2)],
    }
    model = fakes.Recording(lambda item: found[item.settings["labels"][0]], "detect")
    lines = evaluate(model, boxes_task([A], [], []))["samples"]["t"]
    assert [line["prediction"] for line in lines] == [[A], [], None]


def test_mask_scores_equal_those_of_pixel_arrays(score):
    rng = numpy.random.default_rng(0)
    rows, outputs, ious, common, union = [], [], [], 0, 0
    for n in range(36):
        parts, drawn = rng.random((n % 3, 5, 8)) < 0.4, rng.random((5, 8)) < 0.4
        answer = ("drawn", "none", "blank", "unread")[n % 4]
        true, predicted = parts.any(0), drawn & (answer == "drawn")
        listed = [masks.from_array(each) for each in parts]
        rows.append({"image": "a.png", "expression": "it", "width": 8, "height": 5, "masks": listed})
        outputs.append({"none": "no target", "unread": "hm"}.get(answer) or masks.from_array(predicted))
        both, either = (true & predicted).sum(), (true | predicted).sum()
        ious.append(both / either if len(parts) else answer in ("none", "blank"))
        common, union = common + both, union + either
    found = figures(score(write_task("t", "generalized_segmentation", rows, parser="xyxy_pixels"), outputs))
    assert found["mean_iou"] == pytest.approx(numpy.mean(ious))
    assert found["overall_iou"] == pytest.approx(common / union)
    assert (found["no_target_accuracy"], found["target_accuracy"]) == pytest.approx((1 / 2, 1 / 4))


def test_a_polygon_without_area_does_not_say_no_target(score):
    rows = [{"image": "a.png", "expression": "it", "masks": []}] * 2
    task = write_task("t", "generalized_segmentation", rows, parser="xyxy_pixels")
    assert [line["scores"]["mean_iou"] for line in score(task, ["[5, 5, 5, 5, 5, 5]", []]).samples("t")] == [
        0,
        1,
    ]


@pytest.mark.parametrize("kind", ["generalized_grounding", "generalized_segmentation"])
def test_the_kinds_conform(kind):
    check_kind(kind)
