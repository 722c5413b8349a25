"""Ranks against a plain loop, with ties, repeats and several positives."""

import tracemalloc

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from support import fakes
from support.files import image_bytes, write, write_task
from vl_harness_builtin.kinds.common import similarity
from vl_tasks import evaluate, score
from vl_tasks.metric import unit_rows


def run(rows, vectors, kind="retrieval", arguments=(), **keys):
    """An image's vector is found under its width."""
    for row in rows:
        write(row["image"], image_bytes(size=(int(row["image"].split(".")[0]), 4)))
    model = fakes.embedding(lambda item: vectors(item.image.width if item.image else item.text))
    return evaluate(model, write_task("t", kind, rows, **keys), **dict(arguments)), model


def at(degrees):
    return [numpy.cos(numpy.radians(degrees)), numpy.sin(numpy.radians(degrees))]


@given(st.data(), st.booleans(), st.integers(1, 5))
def test_ranks_equal_a_plain_loop(data, within, block_rows):
    # Small whole numbers multiply exactly, and tie often.
    vector = st.lists(st.integers(-2, 2), min_size=2, max_size=2)
    by_content = data.draw(st.lists(vector, min_size=1, max_size=6))
    contents = numpy.array(data.draw(st.lists(st.integers(0, len(by_content) - 1), min_size=2, max_size=9)))
    candidates = numpy.array(by_content, numpy.float32)[contents]
    queries = (
        candidates
        if within
        else numpy.array(data.draw(st.lists(vector, min_size=1, max_size=7)), numpy.float32)
    )
    pair = st.tuples(st.integers(0, len(queries) - 1), st.integers(0, len(candidates) - 1))
    pairs = [(q, c) for q, c in data.draw(st.lists(pair, max_size=12)) if not (within and q == c)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(similarity, "_BLOCK_ELEMENTS", 1)
        patch.setattr(similarity, "_MIN_BLOCK_ROWS", block_rows)
        ours = similarity.rank_positives(
            queries, candidates, contents, numpy.array(pairs, int).reshape(-1, 2), leave_out_self=within
        )
    for q, scores in enumerate(queries @ candidates.T):
        right = [c for asked, c in pairs if asked == q]
        rivals = [
            s for c, s in enumerate(scores) if contents[c] not in contents[right] and not (within and c == q)
        ]
        best = max(scores[right], default=None)
        assert ours.ranks[q] == (0 if best is None else 1 + sum(s >= best for s in rivals))
        assert ours.tied[q] == (best in rivals)


def test_the_full_matrix_is_never_held():
    queries, candidates = (unit_rows(numpy.random.default_rng(n).normal(size=(n, 4))) for n in (9000, 20000))
    tracemalloc.start()
    similarity.rank_positives(
        queries, candidates, numpy.arange(20000), numpy.stack([numpy.arange(9000)] * 2, 1)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 9000 * 20000 * 4 / 5


def test_one_of_five_captions_ranked_first_is_a_hit():
    rows = [
        {"image": "1.png", "captions": ["0", "170", "171", "172", "173"]},
        {"image": "90.png", "captions": ["89"]},
    ]
    results, model = run(rows, lambda key: at(int(key)))
    scores = results["results"]["t"]
    assert (scores["i2t_recall@1,none"], scores["t2i_recall@1,none"], scores["t2i_recall@5,none"]) == (
        1,
        2 / 6,
        1,
    )
    assert (scores["t2i_median_rank,none"], scores["t2i_mean_rank,none"]) == (2, 10 / 6)
    assert results["higher_is_better"]["t"]["t2i_mean_rank"] is False
    assert len(model.inputs) == 8


@pytest.mark.parametrize("dimensions", [2, 771])
def test_a_constant_model_ranks_last(dimensions):
    constant = numpy.random.default_rng(0).normal(size=dimensions)
    rows = [{"image": f"{n}.png", "captions": [f"a {n}", f"b {n}"]} for n in range(1, 38)]
    results, _ = run(rows, lambda _: constant)
    scores = results["results"]["t"]
    assert (scores["t2i_recall@10,none"], scores["t2i_mean_rank,none"], scores["i2t_mean_rank,none"]) == (
        0,
        37,
        73,
    )
    assert results["counts"]["t"]["ties"] == 3 * 37


def test_a_caption_that_two_images_share_is_no_rival_to_itself():
    rows = [{"image": "10.png", "captions": ["10"]}, {"image": "20.png", "captions": ["10", "90"]}]
    results, _ = run(rows, lambda key: at(int(key)))
    assert results["results"]["t"]["i2t_recall@1,none"] == 1
    assert results["counts"]["t"]["ties"] == 0


def test_ranks_are_printed_as_they_are_and_score_again(cli):
    outcome = cli("--tasks demo_retrieval --model random --task_args metrics=[t2i_mean_rank,t2i_recall@50]")
    scores = outcome.results()["results"]["demo_retrieval"]
    assert f" {scores['t2i_mean_rank,none']:.2f} " in outcome.out
    assert " 100.00 " in outcome.out
    assert score("demo_retrieval", "out", task_args="metrics=[t2i_mean_rank,t2i_recall@50]")["results"] == {
        "demo_retrieval": scores
    }


THRESHOLDS = {"sits_threshold": 3, "sts_threshold": 3, "sis_threshold": 2.5}


def rated_rows(angles, ratings):
    return [
        {
            "id": f"i{angle}",
            "image": f"{angle}.png",
            "captions": [str(angle + 1)],
            "caption_ids": [f"t{angle}"],
            "ratings": [{"query": a, "other": b, "rating": r} for a, b, r in ratings if a[1:] == str(angle)],
        }
        for angle in angles
    ]


def test_rated_retrieval_leaves_the_query_out_and_counts_only_queries_with_a_positive():
    ratings = [
        ("t10", "i10", 5),
        ("t20", "i20", 2.9),
        ("t20", "i80", 3),
        ("t10", "t20", 3),
        ("i80", "i10", 2.5),
    ]
    rows = rated_rows([10, 20, 80], [*ratings, ("t10", "i999", 5)])
    results, _ = run(rows, lambda key: at(int(key)), "rated_retrieval", **THRESHOLDS)
    ranks = {
        way: [line["prediction"][way][0] for line in results["samples"]["t"]]
        for way in ("t2i", "i2t", "t2t", "i2i")
    }
    assert ranks == {"t2i": [1, 3, None], "i2t": [1, None, 2], "t2t": [1, 1, None], "i2i": [2, None, 2]}
    assert [results["results"]["t"][f"{way}_recall@1,none"] for way in ranks] == [0.5, 0.5, 1, 0]


def test_similarity_correlations_follow_scipy():
    rng, angles = numpy.random.default_rng(0), range(1, 161, 2)
    pairs = [(a, int(b)) for a in angles for b in rng.choice(angles, 3)]
    cosines = numpy.array([numpy.cos(numpy.radians(a + 1 - b)) for a, b in pairs])
    ratings = (2.5 + 2 * cosines + rng.normal(0, 0.7, len(pairs))).round(1)
    rows = rated_rows(
        angles, [(f"t{a}", f"i{b}", float(r)) for (a, b), r in zip(pairs, ratings, strict=True)]
    )
    metrics = ["sits", "sits_spread", "sits_all_pairs"]
    results, _ = run(rows, lambda key: at(int(key)), "rated_retrieval", metrics=metrics, **THRESHOLDS)
    mean, spread, all_pairs = (results["results"]["t"][f"{name},none"] for name in metrics)
    stored = numpy.array(
        [each[1:] for line in results["samples"]["t"] for each in line["prediction"]["sits"]]
    )
    assert stored == pytest.approx(numpy.c_[cosines, ratings], abs=1e-6)
    assert all_pairs == pytest.approx(spearmanr(*stored.T).statistic)
    picks = (3 * rng.choice(80, 40, replace=False) + rng.integers(3, size=40) for _ in range(1000))
    draws = [spearmanr(*stored[each].T).statistic for each in picks]
    assert mean == pytest.approx(numpy.mean(draws), abs=4 * numpy.std(draws) * (2 / 1000) ** 0.5)
    assert spread == pytest.approx(numpy.std(draws), rel=0.15)
