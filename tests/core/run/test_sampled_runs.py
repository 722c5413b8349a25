"""`--sample` and `--precision`, and what `score`, `compare` and `report` make of their results."""

import json
import random
import zlib
from collections import Counter
from pathlib import Path

import pytest

import vl_tasks
from support import every_kind
from support.fakes import embedding, saying
from support.files import grounding_rows, image_bytes, jsonl, read_jsonl, write, write_yaml
from support.sliced import PLUGIN, Plugin, YesOrNo, guesser, yes_or_no_task
from vl_tasks.metric import Metric

IMAGE = image_bytes(size=(4, 4))


def questions(count=60, per_image=3, name="quiz", answer=None, **keys):
    """Yes/no questions. `answer` gives a row's true answer from its number."""
    rng = random.Random(name)
    rows = [
        {
            "image": f"{n // per_image}.png",
            "question": f"{name} {n}?",
            "answers": [answer(n) if answer else rng.choice(["yes", "no"])],
            "topic": "ab"[n % 2],
        }
        for n in range(count)
    ]
    for file in {row["image"] for row in rows}:
        write(file, IMAGE + file.encode())
    write(f"{name}.jsonl", jsonl(rows))
    return write_yaml(
        name, task=name, kind="vqa", dataset=f"{name}.jsonl", **{"metrics": ["accuracy"]} | keys
    )


def two_way_choices(count, **keys):
    rows = [{"question": f"{n}?", "choices": ["x", f"y{n}"], "answer": "AB"[n % 2]} for n in range(count)]
    write("mc.jsonl", jsonl(rows))
    return write_yaml("mc", task="mc", kind="multiple_choice", dataset="mc.jsonl", **keys)


def ids(results, task="quiz"):
    return [line["id"] for line in results["samples"][task]]


def test_a_larger_sample_has_the_smaller_and_the_cache_serves_it():
    task = questions()
    small = vl_tasks.evaluate(guesser(), task, sample=12)
    large = vl_tasks.evaluate(guesser(), task, sample=30)
    assert set(ids(small)) < set(ids(large))
    assert large["requests"]["quiz"] == {"computed": 18, "reused": 12}
    assert set(Counter(n // 3 for n in ids(large)).values()) == {3}
    assert ids(vl_tasks.evaluate(guesser(), task, sample=30, seed=1)) != ids(large)


def test_a_sample_is_the_same_for_any_model_and_chunking_and_only_its_images_are_needed(monkeypatch):
    task = questions()
    drawn = ids(vl_tasks.evaluate(guesser(), task, sample=15))
    for image in set(range(20)) - {n // 3 for n in drawn}:
        Path(f"{image}.png").unlink()
    monkeypatch.setattr("vl_tasks._data.spooled_samples.CHUNK_ROWS", 6)
    again = vl_tasks.evaluate("random", task, sample=15, blind=True)
    assert ids(again) == ids(again, "quiz_blind") == drawn
    Path(f"{drawn[0] // 3}.png").unlink()
    assert ids(vl_tasks.evaluate("random", task, sample=15, skip_missing=True, output_path="a")) == drawn[3:]
    vl_tasks.score(task, "a", output_path="b")
    for folder in "ab":
        assert "sampled (of 60, seed 0), partial" in Path(folder, "report.html").read_text()


def test_only_the_sampled_images_are_downloaded(server):
    server.files |= {f"/{n}.png": image_bytes(n) for n in range(12)}
    write("far.jsonl", jsonl(row | {"image": f"{server.url}/{row['image']}"} for row in grounding_rows(12)))
    task = write_yaml("far", task="far", kind="grounding", dataset="far.jsonl", box_format="xyxy")
    drawn = ids(vl_tasks.evaluate("random", task, sample=3), "far")
    assert {path for _, path, _ in server.requests} == {f"/{n}.png" for n in drawn}


def test_rows_that_count_together_or_share_an_image_are_drawn_together():
    rows = [
        {"image": f"{n // 2}.png", "question": f"{n}?", "answer": "yes", "pair": str(n // 2 % 5)}
        for n in range(20)
    ]
    task = yes_or_no_task(rows)
    results = vl_tasks.evaluate(guesser(), task, sample=8, plugins=[PLUGIN])
    assert list(Counter(n // 2 % 5 for n in ids(results)).values()) == [4, 4]
    assert results["sampled"]["quiz"]["metrics_left_out"] == ["precise", "yeses"]
    assert list(results["intervals"]["quiz"]) == ["right"]


def test_every_output_says_that_it_is_sampled_and_none_passes_for_the_whole(cli):
    published = [{"model": "m", "source": "a paper", "scores": {"accuracy": 0.5}}]
    task = questions(published=published)

    def run(folder, **flags):
        model = saying("yes", identity={"checkpoint": "m"})
        return vl_tasks.evaluate(model, task, output_path=folder, **flags)

    whole = run("whole", sample=60)
    assert (whole["sampled"], whole["partial"]["quiz"]) == ({}, False)
    assert whole["published"]["quiz"]
    run("a")
    assert Path("a/submissions/quiz.json").exists()
    sampled = run("a", sample=12)
    assert sampled["sampled"]["quiz"] == {
        "seed": 0, "size": 12, "drawn_from": 60, "precision": None, "metrics_left_out": [],
    }  # fmt: skip
    assert sampled["partial"]["quiz"]
    assert not sampled["published"]["quiz"]
    assert not Path("a/submissions/quiz.json").exists()
    board = cli("report whole a").succeeded().out
    assert "§†" in board
    assert "§ sampled" in board
    cli("report a").succeeded()
    assert "sampled (of 60, seed 0)" in Path("a/report.html").read_text()
    assert "sampled (of 60, seed 3)" in cli(f"--tasks {task} --model random --sample 9 --seed 3").out


def test_a_weighted_group_weighs_its_members_by_all_their_rows():
    questions(90, name="long", answer=lambda n: "yes")
    questions(30, name="short", answer=lambda n: "no")
    write_yaml("both", group="both", tasks=["long", "short"], aggregate="weighted_mean")
    results = vl_tasks.evaluate(saying("yes"), "both", include_path=".", sample=9)
    assert results["results"]["both"]["accuracy,none"] == pytest.approx(0.75)


def to_float32_precision(value):
    """The last bit of a cosine depends on how many rows its matrix product has."""
    return json.loads(json.dumps(value), parse_float=lambda text: pytest.approx(float(text), abs=1e-7))


REFUSED = {
    "captioning", "detection", "semantic_segmentation", "retrieval", "rated_retrieval", "candidate_ranking",
    "linear_probe", "aro",
}  # fmt: skip


def test_each_kind_is_refused_or_gives_its_rows_the_outputs_of_the_whole_run():
    tasks = [Path(task).stem for task in every_kind.write_tasks() if "lone" not in task]
    write_yaml("every", group="every", tasks=tasks, aggregate="none", skip_unsupported=True)
    sampled = vl_tasks.evaluate("random", "every", include_path=".", sample=3)
    assert set(sampled["left_out"]) == REFUSED
    dropped = {
        task: own["metrics_left_out"] for task, own in sampled["sampled"].items() if own["metrics_left_out"]
    }
    assert dropped == {"classification": ["mean_per_class"], "foil": ["min_pc_pf"]}
    whole = vl_tasks.evaluate("random", list(sampled["samples"]), include_path=".")
    for task, lines in sampled["samples"].items():
        outputs = {line["id"]: (line["output"], line["prediction"]) for line in whole["samples"][task]}
        assert 0 < len(lines) < len(outputs)
        for line in lines:
            assert [line["output"], line["prediction"]] == to_float32_precision(outputs[line["id"]]), task


def test_a_query_keeps_all_its_candidates():
    texts = [f"text {n}" for n in range(9)]
    rows = [{"query_text": f"query {n}", "candidate_texts": texts, "relevant": [n]} for n in range(9)]
    write("rank.jsonl", jsonl(rows))
    task = write_yaml("rank", task="rank", kind="candidate_ranking", dataset="rank.jsonl")
    model = embedding(lambda item: [1, zlib.crc32(item.text.encode()) / 2**32])
    results = vl_tasks.evaluate(model, task, sample=2, output_path="a")
    assert len(model.inputs) == 2 + 9
    assert vl_tasks.score(task, "a")["results"] == results["results"]
    vl_tasks.evaluate(model, task, output_path="whole")
    assert vl_tasks.score(task, "whole", sample=2)["results"] == results["results"]


def test_an_old_kind_or_metric_is_refused_before_the_model_loads_unless_it_declares_otherwise():
    class Unsure(YesOrNo):
        rows_are_independent = False

    class Ratio:
        @vl_tasks.hookimpl
        def vl_metrics(self):
            return [Metric(name="half", kinds=["yes_or_no"], compute=lambda *_: 0.5, allows_sampling=True)]

    rows = [{"image": f"{n}.png", "question": f"{n}?", "answer": "yes"} for n in range(6)]
    task, model = yes_or_no_task(rows, metrics=["yeses", "right"]), guesser()
    with pytest.raises(
        vl_tasks.UsageError, match=r"cannot sample quiz: .* its headline, yeses.*metrics=\[right\]"
    ):
        vl_tasks.evaluate(model, task, sample=2, plugins=[PLUGIN])
    with pytest.raises(vl_tasks.UsageError, match="its kind does not say"):
        vl_tasks.evaluate(model, task, sample=2, plugins=[Plugin(Unsure)], task_args="metrics=right")
    assert model.loads == 0
    results = vl_tasks.evaluate(model, task, sample=2, plugins=[PLUGIN, Ratio()], task_args="metrics=half")
    assert results["results"]["quiz"]["half,none"] == 0.5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--sample 0.5", "--sample: expected a positive whole number"),
        ("--precision fp16", "--precision: expected a number of points"),
        ("--precision nan", "--precision: expected a number of points"),
        ("--sample 5 --limit 5", "--limit and --sample cannot be used together"),
        ("--precision 1 --predict_only", "cannot be used together"),
        ("--precision 1 --skip_missing", "cannot be used together"),
    ],
)
def test_wrong_flags_are_refused(cli, flags, message):
    cli(f"--tasks x --model random {flags}").failed_with(message)


@pytest.mark.parametrize("no_cache", [False, True])
def test_precision_grows_a_sample_until_the_interval_is_narrow_and_asks_nothing_twice(no_cache, caplog):
    caplog.set_level("INFO")
    task = questions(900, per_image=2)
    model = saying(lambda item: "" if "7" in item.prompt else "yes", identity={})
    results = vl_tasks.evaluate(model, task, precision=5, no_cache=no_cache)
    value, (low, high) = results["results"]["quiz"]["accuracy,none"], results["intervals"]["quiz"]["accuracy"]
    assert 0.04 < max(value - low, high - value) <= 0.05
    assert "Going on to about" in caplog.text
    assert caplog.text.count("could not be parsed") <= 1
    assert model.loads == 1
    assert len(model.inputs) == len(ids(results)) < 600
    assert results["requests"]["quiz"] == {"computed": len(model.inputs), "reused": 0}
    same = vl_tasks.evaluate(model, task, sample=results["sampled"]["quiz"]["size"])
    assert (ids(same), same["results"]) == (ids(results), results["results"])


def test_precision_does_not_stop_at_a_few_rows_that_are_all_right():
    results = vl_tasks.evaluate(saying("yes"), questions(300, 1, answer=lambda n: "yes"), precision=2)
    assert len(ids(results)) == 200
    assert 0.98 <= results["intervals"]["quiz"]["accuracy"][0] < 0.99


def test_a_task_too_small_for_the_precision_is_run_whole_with_all_its_metrics(caplog):
    rows = [{"image": f"{n}.png", "question": f"{n}?", "answer": "yes"} for n in range(110)]
    for row in rows:
        write(row["image"], IMAGE)
    results = vl_tasks.evaluate(guesser(), yes_or_no_task(rows), precision=5, plugins=[PLUGIN])
    assert (results["sampled"], results["partial"]["quiz"]) == ({}, False)
    assert list(results["intervals"]["quiz"]) == ["right", "precise", "yeses"]
    assert "--precision 5 is not reached: on all 110 rows" in caplog.text


def test_the_grader_is_asked_once_about_each_row_of_a_growing_sample():
    task = two_way_choices(300, ask_grader=True)
    model, grader = saying("Hard to say."), saying("A")
    model.accepts = grader.accepts = ("no_image",)
    results = vl_tasks.evaluate(model, task, precision=8, grader=grader)
    assert 100 < len(grader.inputs) == len(ids(results, "mc")) < 300
    assert results["facts"]["mc"]["grader"]["computed"] == len(grader.inputs)
    assert grader.loads == 1


@pytest.mark.slow
def test_two_processes_stop_at_the_rows_of_one(cli, child):
    command = f"--tasks {two_way_choices(300)} --model random --precision 8 --no_cache"
    one = cli(command, "--output_path", "one").samples("mc", "one")
    assert 100 < len(one) < 300
    assert child(command, "--num_processes", 2).samples("mc") == one


def test_score_takes_a_sampled_run_and_samples_a_whole_one(caplog):
    task = questions(metrics=["accuracy", "category_mean:accuracy"], category_column="topic")
    sampled = vl_tasks.evaluate(guesser(), task, sample=18, output_path="a")
    vl_tasks.evaluate(guesser(), task, output_path="whole")
    for scored in (
        vl_tasks.score(task, "a", output_path="again"),
        vl_tasks.score(task, "a", skip_missing=True),
        vl_tasks.score(task, "whole", sample=18),
    ):
        for section in ("results", "intervals", "sampled", "counts", "samples"):
            assert scored[section] == sampled[section]
    assert not Path("again/submissions").exists()
    with pytest.raises(vl_tasks.UsageError, match="answers only some"):
        vl_tasks.score(task, "a", sample=6)
    write("cut.jsonl", jsonl(read_jsonl("a/samples/quiz.jsonl")[:6]))
    assert vl_tasks.score(task, "cut.jsonl")["sampled"] == {}
    assert "counts as no random sample" in caplog.text


@pytest.mark.parametrize("metric", ["accuracy", "f1"])
def test_compare_pairs_runs_on_their_common_rows(cli, metric):
    questions(60, name="one", metrics=[metric], group_by=["topic"])
    questions(45, name="two", metrics=[metric], group_by=["topic"])
    write_yaml("both", group="both", tasks=["one", "two"], aggregate="weighted_mean")
    for folder, size in (("a", 24), ("b", 24), ("a_whole", None), ("b_more", 36)):
        vl_tasks.evaluate(guesser(folder[0]), "both", include_path=".", sample=size, output_path=folder)

    def compared(runs):
        assert "one (sampled, 24 rows)" in cli(f"compare {runs} --output_path c.json").succeeded().out
        found = json.loads(Path("c.json").read_bytes())
        lines = found["comparisons"] + found["slices"]
        return [each for line in lines for each in (*line["scores"], line["p_value"], line["sampled_rows"])]

    expected = compared("a b")
    assert len(expected) == 4 * 9
    assert compared("a_whole b") == pytest.approx(expected)
    assert compared("a b_more") == pytest.approx(expected)


def test_compare_still_refuses_a_sample_of_other_data_or_beside_the_first_rows(cli):
    vl_tasks.evaluate(guesser(), questions(), sample=30, output_path="a")
    vl_tasks.evaluate(guesser(), questions(), limit=45, output_path="first")
    vl_tasks.evaluate(guesser(), questions(answer=lambda n: "yes"), output_path="changed")
    cli("compare a first").failed_with("only one has the ids")
    cli("compare a changed").failed_with("has the target")
