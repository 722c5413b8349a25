"""A metric's declared range bounds its scores and its interval."""

import math

import pytest
from scipy import stats

from support import fakes
from support.files import jsonl, write, write_task
from support.groups import comparisons, member, names
from vl_tasks import HarnessError, Metric, evaluate, hookimpl, score
from vl_tasks._registry import Registry


def test_ciders_interval_stays_in_its_range(cli):
    texts = [f"a {animal} in the garden" for animal in ("fox", "hen", "owl")]
    rows = [{"image": f"{n}.png", "references": [text]} for n, text in enumerate(texts)]
    task = write_task("captions", "captioning", rows, metrics=["cider"])
    for folder, said in (("a", [texts[0], "no", "no"]), ("b", ["no", *texts[1:]])):
        saved = write(f"{folder}.jsonl", jsonl({"id": n, "output": text} for n, text in enumerate(said)))
        results = score(task, saved, output_path=folder)
        low, high = results["intervals"]["captions"]["cider"]
        assert 0 <= low < results["results"]["captions"]["cider,none"] < high <= 10
    assert comparisons(cli)["captions"]["interval"] == [-10, 10]


def test_every_built_in_metric_declares_its_range():
    registry = Registry()
    metrics = [metric for kind in registry.kinds for metric in registry.metrics_of(kind).values()]
    assert len(metrics) > 50
    assert [metric.name for metric in metrics if metric.value_range is None] == []


def measure(result, value_range):
    class Plugin:
        @hookimpl
        def vl_metrics(self):
            return [Metric(name="own", kinds=["foil"], compute=lambda *_: result, value_range=value_range)]

    return evaluate(fakes.scoring(), member("x", names(range(4)), ["own"]), plugins=[Plugin()])


def test_the_declared_range_chooses_the_method_and_not_the_scores():
    scores = [0, 0, 0.1, 0.9]
    student = stats.ttest_1samp(scores, 0).confidence_interval()
    assert measure(scores, (-math.inf, math.inf))["intervals"]["x"]["own"] == pytest.approx(list(student))
    share = measure(scores, (0, 1))["intervals"]["x"]["own"]
    rating = measure([1 + 4 * each for each in scores], (1, 5))["intervals"]["x"]["own"]
    assert rating == pytest.approx([1 + 4 * end for end in share])
    assert measure(scores, None)["intervals"]["x"]["own"] == share


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ([0, 1, 1, 50], "50, outside its range of 0 to 1"),
        (-0.5, "outside its range"),
        (lambda weights: 75.0, "outside its range"),
        ([0, 1, math.nan, 1], "nan"),
        (math.inf, "inf"),
        (lambda weights: math.nan, "nan"),
    ],
)
def test_a_score_outside_the_range_or_not_finite_is_an_error_that_names_the_metric(result, reason):
    with pytest.raises(HarnessError, match=f"x: the metric own failed: .*{reason}"):
        measure(result, (0, 1))


def test_a_range_that_is_empty_is_refused():
    with pytest.raises(ValueError, match="value_range"):
        Metric(name="own", kinds=["foil"], compute=list, value_range=(1, 0))
