"""Intervals and errors against SciPy, and their coverage in simulations."""

import json
from pathlib import Path

import numpy
import pytest
from scipy import stats

import interval_coverage
from support import fakes
from support.every_kind import write_tasks
from support.files import (
    foil_rows,
    foil_task,
    grounding_rows,
    grounding_task,
    write_yaml,
)
from vl_harness_builtin.kinds.retrieval.metrics import mean_rank
from vl_tasks import evaluate
from vl_tasks._stats.estimates import estimate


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


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["accuracy", "cider_like", "recall"])
def test_means_cover_the_truth_and_equal_models_are_told_apart_by_chance_alone(metric):
    coverage, false_alarms = interval_coverage.simulate(getattr(interval_coverage, metric), 2000)
    assert 0.93 <= coverage <= 0.97
    assert 0.035 <= false_alarms <= 0.065


@pytest.mark.slow
def test_a_resampled_metrics_interval_covers_the_truth_and_raises_few_false_alarms():
    coverage, false_alarms = interval_coverage.simulate(interval_coverage.overall_iou, 600)
    assert 0.93 <= coverage <= 0.97
    assert 0.03 <= false_alarms <= 0.07


@pytest.mark.slow
def test_every_kinds_headline_has_a_seeded_interval_and_can_be_compared(cli):
    tasks = write_tasks(12)[1:]
    first, again, _ = (
        evaluate("random", tasks, model_args={"seed": seed}, output_path=name)
        for name, seed in zip("abc", (0, 0, 1), strict=True)
    )
    assert first["intervals"] == again["intervals"]
    for task, intervals in first["intervals"].items():
        metric, (low, high) = next(iter(intervals.items()))
        assert low <= first["results"][task][f"{metric},none"] <= high > low, task
    cli("compare a b c --output_path all.json").succeeded()
    records = json.loads(Path("all.json").read_text())["comparisons"]
    assert len(records) == 2 * len(tasks)
    assert {(each["difference"], each["p_value"]) for each in records[: len(tasks)]} == {(0, 1)}
    for each in records[len(tasks) :]:
        assert each["difference"] == pytest.approx(each["scores"][1] - each["scores"][0])
        assert 0 < each["p_value"] <= each["corrected_p_value"] <= 1


@pytest.mark.parametrize("ranks", [[1] * 5, [1] * 9 + [2], [1] * 9 + [30]])
def test_the_interval_of_a_mean_rank_starts_at_1_or_above(ranks):
    result = mean_rank("t2i", [{"t2i": [rank]} for rank in ranks], None)
    found = estimate(result, numpy.arange(len(ranks)), 0, (1, numpy.inf))
    assert found.value == sum(ranks) / len(ranks)
    assert 1 <= found.interval[0] <= found.value < found.interval[1]
