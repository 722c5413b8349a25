"""The foil kind's metrics against scikit-learn."""

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference

from support import fakes
from support.files import foil_rows, foil_task
from vl_harness_builtin.kinds.foil import metrics as foil
from vl_tasks import Score, evaluate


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
