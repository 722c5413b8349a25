"""Candidate ranking: its metrics against scikit-learn, fusion, and the `unite` group."""

import numpy
import pytest
from sklearn.metrics import ndcg_score

from support import fakes
from support.files import image_bytes, jsonl, video_bytes, write, write_task, write_yaml
from vl_tasks import UsageError, evaluate, score
from vl_tasks._registry import Registry
from vl_tasks._results.record import ModelRecord
from vl_tasks._results.results import Results, TaskResult
from vl_tasks._run.settings import choose_tasks
from vl_tasks._stats.estimates import Estimate


def corpus_task(queries, corpus, qrels, **keys):
    write("queries.jsonl", jsonl(queries)), write("corpus.jsonl", jsonl(corpus))
    write("qrels.tsv", "query-id\tcorpus-id\tscore\n" + "".join(f"{q}\t{d}\t{s}\n" for q, d, s in qrels))
    dataset = {
        "path": "queries.jsonl",
        "format": "corpus",
        "files": {"corpus": "corpus.jsonl", "qrels": "qrels.tsv"},
    }
    return write_yaml("t", task="t", kind="candidate_ranking", dataset=dataset, **keys)


def test_a_users_corpus_gives_scikit_learns_ndcg():
    rng = numpy.random.default_rng(0)
    vectors = {"q": rng.normal(size=(12, 5)), "d": rng.normal(size=(30, 5))}
    grades = rng.choice(4, (12, 30), p=[0.7, 0.1, 0.1, 0.1])
    queries = [{"_id": f"00{n}", "text": f"q{n}"} for n in range(12)] + [{"_id": "unjudged", "text": "x"}]
    corpus = [{"_id": n, "text": f"d{n}"} for n in range(30)]
    qrels = [(f"00{q}", d, grade) for (q, d), grade in numpy.ndenumerate(grades)]
    task = corpus_task(queries, corpus, qrels, metrics=["ndcg@5", "mrr", "mrr@2", "precision@3", "recall@2"])
    model = fakes.embedding(lambda item: vectors[item.text[0]][int(item.text[1:])])
    results = evaluate(model, task, output_path="out")["results"]
    similarity = vectors["q"] @ (vectors["d"].T / numpy.linalg.norm(vectors["d"], axis=1))
    hits = numpy.take_along_axis(grades, (-similarity).argsort(1), 1) > 0
    first = hits.argmax(1) + 1
    expected = [
        ndcg_score(grades, similarity, k=5),
        (1 / first).mean(),
        ((first <= 2) / first).mean(),
        hits[:, :3].mean(),
        (first <= 2).mean(),
    ]
    assert [
        value for key, value in results["t"].items() if key.endswith("none") and "stderr" not in key
    ] == pytest.approx(expected)
    assert len(model.inputs) == 42
    assert score(task, "out")["results"] == results


def test_a_corpus_may_mix_text_images_and_videos_and_a_wrong_id_is_named():
    write("a.png", image_bytes()), write("a.mp4", video_bytes([9, 99]))
    corpus = [
        {"id": "i", "image": "a.png"},
        {"id": "v", "video": "a.mp4", "text": "clip"},
        {"id": "t", "text": "words"},
    ]
    queries = [{"id": "q", "text": "find", "image": "a.png", "instruction": "Look."}]
    model = fakes.embedding(lambda _: [1.0])
    model.embeds = ("video", "mix", "instruction")
    evaluate(model, corpus_task(queries, corpus, [("q", "v", 1)], frames=3))
    asked = {(item.prompt, item.text, item.image is not None, len(item.video or ())) for item in model.inputs}
    assert asked == {
        ("Look.", "find", True, 0),
        (None, None, True, 0),
        (None, "clip", False, 3),
        (None, "words", False, 0),
    }
    with pytest.raises(UsageError, match=r"qrels\.tsv: row 1: there is no document with the id 'x'"):
        evaluate(model, corpus_task(queries, corpus, [("q", "x", 1)]))


@pytest.mark.parametrize(("fusion", "rank"), [("unit_sum", 1), ("raw_sum", 2)])
def test_a_dual_encoder_adds_the_parts_of_a_mixed_query_and_gets_no_instruction(fusion, rank):
    write("a.png", image_bytes())
    row = {
        "instruction": "Look.",
        "query_image": "a.png",
        "query_text": "up",
        "candidate_texts": ["both", "side"],
        "relevant": 0,
    }
    vectors = {None: [10, 0], "up": [0, 1], "both": [1, 1], "side": [1, 0]}
    model = fakes.embedding(lambda item: vectors[item.text])
    results = evaluate(model, write_task("t", "candidate_ranking", [row], fusion=fusion))
    assert results["samples"]["t"][0]["prediction"] == [[rank, 1]]
    assert {item.prompt for item in model.inputs} == {None}


def test_gold_listed_first_wins_no_tie_and_its_copy_is_no_rival():
    rows = [
        {"query_text": "q", "candidate_texts": texts, "relevant": 0}
        for texts in (["a", "b", "c"], ["a", "a"])
    ]
    results = evaluate(fakes.Constant(), write_task("t", "candidate_ranking", rows))
    assert [line["prediction"][0][0] for line in results["samples"]["t"]] == [3, 1]
    assert results["counts"]["t"]["ties"] == 1


@pytest.mark.parametrize(("exclude", "ranks"), [(True, [1, 1]), (False, [1, 2])])
def test_a_composed_querys_own_video_is_excluded(exclude, ranks):
    for level in (0, 100, 200):
        write(f"{level}.mp4", video_bytes([level]))
    rows = [
        {"query_video": f"{a}.mp4", "query_text": "edit", "target_video": f"{a + 100}.mp4"} for a in (0, 100)
    ]
    model = fakes.embedding(lambda item: [1, item.video[0].getpixel((40, 30))[0] / 100])
    model.embeds = ("video", "mix")
    results = evaluate(model, write_task("t", "candidate_ranking", rows, exclude_query_media=exclude))
    assert [line["prediction"][0][0] for line in results["samples"]["t"]] == ranks


@pytest.mark.parametrize(
    ("row", "phrase"),
    [
        ({"candidate_texts": ["a"], "relevant": 0}, "expected query_text"),
        ({"query_text": "q", "candidate_texts": ["a"]}, "'relevant'"),
        ({"query_text": "q", "candidate_texts": ["a"], "relevant": 1}, "not among its 1 candidate"),
        (
            {"query_text": "q", "candidate_texts": ["a"], "candidate_images": ["", ""], "relevant": 0},
            "one length",
        ),
        ({"query_text": "q", "candidate_images": ["absent.png"], "relevant": 0}, "'absent.png' is missing"),
    ],
)
def test_a_faulty_row_is_named(row, phrase):
    with pytest.raises(UsageError, match=f"row 1 .*{phrase}"):
        evaluate("random", write_task("t", "candidate_ranking", [row]))


def test_mmebs_published_clip_scores_aggregate_to_the_published_means():
    selection, tasks = choose_tasks(Registry(), ["mmeb"], None)
    results = Results(ModelRecord("CLIP", None), {"seed": 0}, None, selection.groups)
    for task in tasks:
        estimates = {name: Estimate(value) for name, value in task.spec.published[0].scores.items()}
        unused = {
            "config": {},
            "lines": [{"id": 0, "inputs": {}, "target": task.name, "details": {}}],
            "submission": None,
            "counts": {},
            "source": "",
            "data_hash": "",
            **dict.fromkeys(("media_hash", "gallery"), None),
            **{"chances": {}, "published": (), "overrides": {}},
            **{"commits": {}, "column_hashes": {}, "ranges": {}, "media": None},
        }
        metrics = {each.name: each.metric for each in task.metrics}
        results.add(
            TaskResult(
                name=task.name, estimates=estimates, metrics=metrics, is_partial=False, original=1, **unused
            )
        )
    results.finish()
    groups = (
        "mmeb",
        "mmeb_ind",
        "mmeb_ood",
        "mmeb_classification",
        "mmeb_vqa",
        "mmeb_retrieval",
        "mmeb_grounding",
    )
    assert [round(100 * results.record.value(name, "precision@1"), 1) for name in groups[:3]] == [
        37.8,
        37.1,
        38.7,
    ]
    assert [len(results.record.scored[name].members) for name in groups] == [36, 20, 16, 10, 10, 12, 4]
