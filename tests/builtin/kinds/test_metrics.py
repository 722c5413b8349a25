"""Each metric and its error against an independent implementation."""

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_mask
from scipy import stats
from sklearn import metrics as reference

from support import fakes
from support.files import foil_rows, foil_task, grounding_rows, grounding_task, write_yaml
from vl_harness_builtin.kinds.foil import metrics as foil
from vl_harness_builtin.kinds.grounding import metrics as boxes
from vl_tasks import Score, evaluate
from vl_tasks._stats.estimates import estimate


def _evaluate_scores(captions, foils, rows=None):
    def score(item):
        side, number = item.text.split()
        value = (captions if side == "caption" else foils)[int(number)]
        return Score(value, match_probability=value)

    return evaluate(fakes.scoring(score), foil_task(rows=rows or foil_rows(len(captions))))


def test_foil_metrics_equal_scikit_learns():
    rng = numpy.random.default_rng(0)
    captions, foils = rng.integers(3, 11, 60) / 10, rng.integers(0, 8, 60) / 10
    results = _evaluate_scores(captions, foils)["results"]["pairs"]
    truth, scores = [1] * 60 + [0] * 60, numpy.r_[captions, foils]
    p_f, p_c = reference.recall_score(truth, scores > 0.5, average=None)
    expected = {
        "pairwise_accuracy": (captions > foils).mean(),
        "auroc": reference.roc_auc_score(truth, scores),
        "accuracy": reference.accuracy_score(truth, scores > 0.5),
        "p_c": p_c,
        "p_f": p_f,
        "min_pc_pf": min(p_c, p_f),
    }
    assert {name: results[f"{name},none"] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert results["pairwise_accuracy_stderr,none"] == pytest.approx(stats.sem(captions > foils))


def test_a_model_that_accepts_everything_has_a_min_pc_pf_of_zero():
    results = _evaluate_scores([0.9] * 3, [0.8] * 3)["results"]["pairs"]
    assert [results[f"{name},none"] for name in ("pairwise_accuracy", "accuracy", "min_pc_pf")] == [1, 0.5, 0]


def test_no_threshold_is_invented_for_a_model_without_a_match_probability():
    assert list(evaluate(fakes.scoring(), foil_task())["intervals"]["pairs"]) == [
        "pairwise_accuracy",
        "auroc",
    ]


@given(
    st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3), st.integers(1, 4)), min_size=1, max_size=20)
)
def test_weighted_auroc_equals_scikit_learns(rows):
    captions, foils, weights = zip(*rows, strict=True)
    ours = foil.auroc([{"caption": c, "foil": f} for c, f, _ in rows], None)(numpy.array(weights, float))
    truth = [1] * len(rows) + [0] * len(rows)
    assert ours == pytest.approx(reference.roc_auc_score(truth, captions + foils, sample_weight=weights * 2))


XYWH = st.tuples(st.floats(-50, 100), st.floats(-50, 100), st.floats(0.01, 100), st.floats(0.01, 100))


@given(XYWH, XYWH)
def test_box_iou_equals_pycocotools(first, second):
    a, b = ([x, y, x + w, y + h] for x, y, w, h in (first, second))
    assert boxes.iou(a, b) == pytest.approx(coco_mask.iou([list(first)], [list(second)], [0])[0][0], abs=1e-9)


def test_an_iou_of_exactly_the_threshold_is_right():
    task = grounding_task(parser="xyxy_pixels", metrics=["accuracy@0.5", "accuracy@0.51"])
    results = evaluate(fakes.saying("[10, 20, 40, 40]"), task)["results"]["boxes"]
    assert (results["accuracy@0.5,none"], results["accuracy@0.51,none"]) == (1, 0)


def test_repeating_an_images_rows_does_not_shrink_the_error():
    def stderr(per_image):
        model = fakes.saying(lambda item: fakes.RIGHT_BOX * (int(item.image_key, 16) % 2))
        results = evaluate(model, grounding_task(rows=grounding_rows(12 * per_image, per_image)))
        return results["results"]["boxes"]["accuracy@0.5_stderr,none"]

    assert stderr(5) == pytest.approx(stderr(1))
    assert stderr(1) > 0.1


@pytest.mark.parametrize("hits", [0, 130, 500, 1000])
def test_the_interval_of_a_proportion_is_wilsons(hits):
    ours = estimate([1] * hits + [0] * (1000 - hits), numpy.arange(1000), 0).interval
    assert ours == pytest.approx(stats.binomtest(hits, 1000).proportion_ci(method="wilson"), abs=1e-4)


def test_the_interval_of_an_unbounded_mean_is_students():
    values = numpy.random.default_rng(0).normal(3, 2, 15)
    assert estimate(values, numpy.arange(15), 0).interval == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


def test_a_groups_error_uses_the_weights_of_its_mean():
    tasks = [foil_task("a", foil_rows(10)), foil_task("b", foil_rows(40)[10:])]
    results = evaluate("random", write_yaml("g", group="g", tasks=tasks, aggregate="weighted_mean"))[
        "results"
    ]
    a, b, group = (results[name]["pairwise_accuracy_stderr,none"] for name in "abg")
    assert group == pytest.approx(numpy.hypot(a / 4, 3 * b / 4))
