"""The draw of `--sample`, the stopping of `--precision`, and intervals where one image has most rows."""

import numpy
import pytest

from vl_tasks._stats.estimates import Estimate, estimate
from vl_tasks._stats.sampling import RandomOrder, StoppingRule
from vl_tasks.metric import ClassMeans


def order_of(sizes, seed):
    return RandomOrder(numpy.repeat(numpy.arange(len(sizes)), sizes), list(map(str, range(len(sizes)))), seed)


def test_small_and_large_units_are_drawn_equally_often():
    drawn = numpy.zeros(50)
    for seed in range(3000):
        drawn[order_of([1] * 10 + [4] * 5 + [20], seed).rows(20)] += 1 / 3000
    assert drawn == pytest.approx([20 / 50] * 50, abs=0.035)


@pytest.mark.parametrize("seed", range(5))
def test_samples_are_nested_never_empty_and_within_one_unit_of_their_size(seed):
    sizes = numpy.random.default_rng(seed).integers(1, 9, 30)
    order, earlier = order_of(sizes, seed), set()
    for size in range(1, sizes.sum() + 1):
        rows = set(order.rows(size).tolist())
        assert rows
        assert earlier <= rows
        assert abs(len(rows) - size) < sizes.max()
        earlier = rows
    assert len(earlier) == sizes.sum()


@pytest.mark.parametrize("found", [Estimate(None), Estimate(3.0), Estimate(3.0, 0.0, (3.0, 3.0))])
def test_no_interval_and_one_without_width_are_no_reason_to_stop(found):
    order, rule = order_of([1] * 1000, 0), StoppingRule(0.1)
    assert [rule.next_size(order, size, found) for size in (100, 400, 1000)] == [400, 1000, None]


def test_where_one_image_has_most_rows_the_error_is_the_jackknifes():
    clusters = numpy.repeat(numpy.arange(21), [200] + [1] * 20)
    scores = numpy.random.default_rng(0).random(220) < numpy.where(clusters == 0, 0.9, 0.4)
    without = numpy.array([scores[clusters != image].mean() for image in range(21)])
    jackknife = (20 / 21 * ((without - scores.mean()) ** 2).sum()) ** 0.5
    for result in (scores.tolist(), ClassMeans(numpy.zeros(220, int), scores.astype(float))):
        found = estimate(result, clusters, 0)
        assert found.stderr == pytest.approx(jackknife)
        assert found.interval[0] < 0.4
