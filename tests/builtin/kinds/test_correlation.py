"""CLIPScore, and its agreement with ratings against SciPy."""

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from support import fakes
from support.files import jsonl, write, write_task
from vl_harness_builtin.kinds.correlation.rank_correlation import Correlations
from vl_tasks import UsageError, evaluate, score

NAMES = ("spearman", "kendall_b", "kendall_c")


def scipys(x, y):
    return [
        stats.spearmanr(x, y).statistic,
        *(stats.kendalltau(x, y, variant=each).statistic for each in "bc"),
    ]


def task(ratings, **keys):
    rows = [
        {"image": f"{n % 3}.png", "caption": f"text {n}", "ratings": each} for n, each in enumerate(ratings)
    ]
    return write_task(
        "t", "correlation", [row | {"references": ["a reference", "text 1"]} for row in rows], **keys
    )


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 12), st.integers(0, 3)), min_size=1, max_size=40))
def test_weighted_correlations_equal_scipys_on_repeated_rows(rows):
    x, y, weights = numpy.array(rows).T
    ours = Correlations(x / 7, y / 3).at(weights.astype(float))
    x, y = x.repeat(weights), y.repeat(weights)
    assert ours == (pytest.approx(scipys(x, y), abs=1e-9) if len(set(x)) > 1 < len(set(y)) else None)


@pytest.mark.parametrize(
    ("scores", "ratings", "expected"),
    [
        ([1, 2, 3, 4], [1, 1, 2, 2], [0.894427, 0.816497, 1]),
        ([0.1, 0.2, 0.3, 0.4, 0.5, 0.6], [1, 1, 2, 1, 3, 3], [0.802377, 0.700649, 0.75]),
        ([1, 2, 3], [[1, 2], [1, None, 1], [3, 2, ""]], scipys([1, 1, 2, 2, 3, 3], [1, 2, 1, 1, 3, 2])),
    ],
)
def test_each_rating_counts_on_its_own(scores, ratings, expected):
    write("p.jsonl", jsonl({"id": n, "output": each} for n, each in enumerate(scores)))
    results = score(task(ratings), "p.jsonl")["results"]["t"]
    assert [results[f"{name},none"] for name in NAMES] == pytest.approx(expected, abs=1e-6)


def test_resamples_are_stratified_the_same_for_every_model_and_scipys():
    rng = numpy.random.default_rng(0)
    ratings = rng.choice(4, 200, p=[0.6, 0.2, 0.1, 0.1])
    one, other = (
        Correlations(scores, ratings) for scores in (ratings + rng.normal(size=200), rng.normal(size=200))
    )
    draws = numpy.array(list(one.stratified_weights())) > 0
    assert (draws == (numpy.array(list(other.stratified_weights())) > 0)).all()
    assert {tuple(numpy.bincount(ratings[each])) for each in draws} == {
        tuple((0.8 * numpy.bincount(ratings)).round())
    }
    assert one.resampled.shape == (1000, 3)
    assert one.resampled[:20] == pytest.approx(
        numpy.array([scipys(one._x[d], ratings[d]) for d in draws[:20]]), abs=1e-9
    )


def embedder():
    cosines = {"text 0": -0.2, "text 1": -0.1, "text 2": 0.3, "text 3": 0.4, "a reference": 1}
    return fakes.embedding(
        lambda item: [1, 0] if item.image else [c := cosines[item.text[16:]], (1 - c * c) ** 0.5]
    )


def test_clipscore_has_its_prefix_weight_and_clamp_and_warns_of_the_ties(caplog):
    model = embedder()
    results = evaluate(model, task([1, 2, 3, 4]))
    assert {item.text[:16] for item in model.inputs if item.text} == {"A photo depicts "}
    assert [line["prediction"]["score"] for line in results["samples"]["t"]] == pytest.approx([0, 0, 0.75, 1])
    assert (
        results["results"]["t"]["kendall_b,none"] < results["results"]["t"]["kendall_b_unclamped,none"] == 1
    )
    assert "2 of 4 cosines are negative" in caplog.text
    plain = evaluate(embedder(), task([1, 2, 3, 4], weight=1, clamp=False))["samples"]["t"]
    assert [line["prediction"]["score"] for line in plain] == pytest.approx([-0.2, -0.1, 0.3, 0.4])


def test_refclipscore_is_the_harmonic_mean_with_the_closest_reference():
    line = evaluate(embedder(), task([1, 2, 3, 4], scorer="refclipscore"))["samples"]["t"][2]
    closest = 0.3 * -0.1 + (0.91 * 0.99) ** 0.5
    assert line["prediction"]["score"] == pytest.approx(stats.hmean([0.75, closest]))


def test_a_model_that_scores_is_not_clamped_and_a_baseline_asks_no_model():
    results = evaluate(fakes.scoring(lambda item: int(item.text[-1]) - 9), task([1, 2, 3, 4]))
    assert results["results"]["t"]["spearman,none"] == pytest.approx(1)
    for scorer in ("cider", "bleu1", "bleu4", "rouge_l"):
        model = fakes.saying()
        rows = [
            {
                "image": "a.png",
                "caption": f"a {noun} sits on {n}",
                "references": f"a cat sits on {n}",
                "ratings": n,
            }
            for n, noun in enumerate(["dog", "cat"])
        ]
        assert (
            evaluate(model, write_task("t", "correlation", rows, scorer=scorer))["results"]["t"][
                "kendall_b,none"
            ]
            == 1
        )
        assert model.loads == 0


@pytest.mark.parametrize("clamp", [True, False])
def test_a_caption_task_warns_of_the_clamp_only_while_it_is_on(clamp, caplog):
    rows = [{"image": f"{n}.png", "references": ["a red circle"]} for n in range(8)]
    evaluate(
        "random", write_task("c", "captioning", rows, metrics=["clipscore"], judge="random", clamp=clamp)
    )
    assert ("set clamp=false" in caplog.text) == clamp
    assert "_unclamped" not in caplog.text


@pytest.mark.slow
def test_clipscore_as_a_caption_metric_goes_through_the_cache(checkpoint):
    rows = [
        {"image": f"{n}.png", "references": ["a red circle"], "caption": "a blue square", "ratings": n}
        for n in range(3)
    ]
    keys = {"judge": f"hf:{checkpoint('clip')}", "clamp": False}
    captioning = write_task("c", "captioning", rows, metrics=["clipscore", "refclipscore"], **keys)
    results = evaluate(fakes.saying("a blue square"), captioning, output_path="out")
    direct = evaluate(keys["judge"], write_task("t", "correlation", rows, clamp=False))
    assert [line["scores"]["clipscore"] for line in results["samples"]["c"]] == [
        line["prediction"]["score"] for line in direct["samples"]["t"]
    ]
    again = score(captioning, "out")
    assert again["results"] == results["results"]
    assert [results["facts"]["c"]["judge"]["computed"], again["facts"]["c"]["judge"]["computed"]] == [5, 0]
    assert direct["requests"]["t"]["computed"] == 0
    model = fakes.saying()
    with pytest.raises(UsageError, match="judge: hf:clip"):
        evaluate(model, write_task("c", "captioning", rows, metrics=["clipscore"]))
    assert model.loads == 0


@pytest.mark.slow
def test_the_full_flickr8k_expert_file_gives_the_reference_correlations(shared):
    results = evaluate(
        "random", "flickr8k_expert", data_dir=shared / "data", task_args="scorer=rouge_l,metrics=kendall_c"
    )
    lines = results["samples"]["flickr8k_expert"]
    assert (len(lines), sum(len(line["target"]) for line in lines)) == (5664, 16992)
    assert not results["partial"]["flickr8k_expert"]
    # Hessel et al. give 32.3 for ROUGE-L.
    assert results["results"]["flickr8k_expert"]["kendall_c,none"] == pytest.approx(0.323, abs=0.005)
