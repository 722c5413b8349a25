"""Intervals, `compare`, `--blind`, chance levels and published figures."""

import json
import random
from pathlib import Path
from types import SimpleNamespace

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
    image_bytes,
    video_bytes,
    write,
    write_task,
    write_yaml,
)
from vl_harness_builtin.kinds.detection import metrics as coco
from vl_harness_builtin.kinds.retrieval.metrics import mean_rank
from vl_tasks import evaluate
from vl_tasks._stats.differences import holm
from vl_tasks._stats.estimates import estimate


@pytest.mark.parametrize("metric", ["accuracy", "cider_like", "recall"])
def test_means_cover_the_truth_and_equal_models_are_told_apart_by_chance_alone(metric):
    coverage, false_alarms = interval_coverage.simulate(getattr(interval_coverage, metric), 2000)
    assert 0.93 <= coverage <= 0.97
    assert 0.035 <= false_alarms <= 0.065


@pytest.mark.slow
def test_so_does_a_resampled_metric():
    coverage, false_alarms = interval_coverage.simulate(interval_coverage.overall_iou, 600)
    assert 0.93 <= coverage <= 0.97
    assert 0.03 <= false_alarms <= 0.07


@pytest.mark.parametrize("seed", range(3))
def test_cocos_figures_at_weights_are_those_of_pycocotools_on_the_resampled_images(seed):
    rng = random.Random(seed)

    def thing(**more):
        x, side = rng.choice([0, 5, 200]), rng.choice([20, 24, 60, 70, 150])
        return {"category_id": rng.randint(1, 3), "box": [x, 0, x + side, side], **more}

    objects = [[thing(iscrowd=int(rng.random() < 0.1)) for _ in range(rng.randint(0, 6))] for _ in range(15)]
    found = [[thing(score=rng.random()) for _ in range(rng.randint(0, 40))] for _ in objects]

    def evaluated(rows):
        targets = [{"image_id": 99 - n, "objects": objects[row]} for n, row in enumerate(rows)]
        return coco.evaluated([found[row] for row in rows], targets, SimpleNamespace(iou_type="bbox"))

    drawn, whole = rng.choices(range(15), k=15), evaluated(range(15))
    weights = numpy.bincount(drawn, minlength=15).astype(float)
    ours = [coco.statistic(metric.name, whole)(weights) for metric in coco.METRICS]
    assert ours == pytest.approx(evaluated(drawn)[0].stats.tolist(), abs=1e-9)
    alone = [each and each[0].stats[0] for each in (evaluated([row]) for row in range(15))]
    assert coco.statistic("ap", whole).by_row() == pytest.approx(
        [None if a == -1 else a for a in alone], abs=1e-6
    )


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


def run_right_on(folder, right, tasks, **options):
    model = fakes.saying(lambda item: fakes.RIGHT_BOX if int(item.prompt) in right else "[0.9, 0.9, 1, 1]")
    evaluate(model, tasks, output_path=folder, **options)


def numbered_task(name="boxes", per_image=1, **keys):
    rows = [row | {"expression": str(n)} for n, row in enumerate(grounding_rows(40, per_image))]
    return grounding_task(name, rows, **{"prompt": "{{ expression }}"} | keys)


@pytest.mark.parametrize("per_image", [1, 4])
def test_compare_is_the_paired_t_test_over_images_and_lists_what_flipped(cli, per_image):
    first, second = set(range(12)), set(range(2, 30))
    run_right_on("a", first, numbered_task(per_image=per_image))
    run_right_on("b", second, "boxes.yaml")
    outcome = cli("compare a b --output_path c.json").succeeded()
    [record] = json.loads(Path("c.json").read_text())["comparisons"]
    by_image = (numpy.isin(range(40), [*each]).reshape(-1, per_image).mean(1) for each in (second, first))
    reference = stats.ttest_rel(*by_image)
    assert record["p_value"] == pytest.approx(reference.pvalue)
    assert record["interval"] == pytest.approx(list(reference.confidence_interval()))
    assert {flip["id"] for flip in record["flips"]} == first ^ second
    assert "18 / 2" in outcome.out
    assert "id 0: 1 -> 0" in outcome.out
    assert ("B is better" in outcome.out) == (reference.pvalue < 0.05)


def test_holms_correction():
    assert holm([0.01, 0.04, None, 0.03, 0.005]) == pytest.approx([0.03, 0.06, None, 0.06, 0.02])


def test_a_group_is_compared_by_its_mean_and_all_lines_are_corrected_together(cli):
    group = write_yaml("both", group="both", tasks=[numbered_task("x"), numbered_task("y")], aggregate="mean")
    run_right_on("a", range(10), group)
    run_right_on("b", range(15), group)
    cli("compare a b --metric mean_iou --output_path c.json").succeeded()
    x, _, both = json.loads(Path("c.json").read_text())["comparisons"]
    assert (both["task"], both["difference"]) == ("both", pytest.approx(5 / 40))
    assert both["p_value"] == pytest.approx(x["p_value"])  # y is a copy of x, and adds no evidence
    assert [each["corrected_p_value"] for each in (x, both)] == pytest.approx([3 * x["p_value"]] * 2)


@pytest.mark.parametrize(
    ("change", "options", "phrases"),
    [
        (None, {"limit": 30}, ["one has 40 rows and the other 30", "ids 30, 31"]),
        (lambda: numbered_task(box_format="xywh"), {}, ["id 0 has the target [10.0, 20.0, 40.0, 60.0]"]),
        (lambda: write("7.png", image_bytes("another")), {}, ["other contents"]),
        (lambda: numbered_task(version=2), {}, ["'version' is the default in one, and 2"]),
        (lambda: numbered_task(prompt="0{{ expression }}"), {}, ["'prompt'"]),
        (None, {"gen_kwargs": "num_beams=3"}, ["'generation.num_beams'", "--ignore"]),
    ],
)
def test_runs_with_other_data_or_another_protocol_are_refused_with_the_difference(
    cli, change, options, phrases
):
    run_right_on("a", range(9), numbered_task())
    if change:
        change()
    run_right_on("b", range(9), "boxes.yaml", **options)
    cli("compare a b").failed_with("cannot be compared", *phrases)
    assert cli("compare a b --ignore generation,prompt,version").status == (0 if "'" in phrases[0] else 2)


def test_compare_refuses_what_is_no_run_and_samples_that_are_not_the_scored_ones(cli):
    for folder in "ab":
        run_right_on(folder, range(9), numbered_task())
    cli("compare a").failed_with("two runs")
    cli("compare a nowhere").failed_with("nowhere is not the output folder")
    cli("compare a b --metric mean_io").failed_with("'mean_iou'")
    path = Path("b/samples/boxes.jsonl")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[1:]))
    cli("compare a b").failed_with("is not what")


def test_blind_repeats_each_task_and_group_with_grey_images_of_the_same_size():
    rows = [
        {"image": f"{n}.png", "caption": "ab" if n else "a", "foil": "b" + "c" * (n > 2) * 2}
        for n in range(4)
    ]
    group = write_yaml("all", group="all", tasks=[foil_task(rows=rows)], aggregate="mean")
    model = fakes.scoring(
        lambda item: ("a" in item.text) * 9 if len(item.image.getcolors()) > 1 else len(item.text)
    )
    results = evaluate(model, group, blind=True)
    scores = {name: each["pairwise_accuracy,none"] for name, each in results["results"].items()}
    assert scores == {"pairs": 1, "pairs_blind": 0.5, "all": 1, "all_blind": 0.5}
    blanks = [item.image for item in model.inputs if len(item.image.getcolors()) == 1]
    assert {(image.size, image.getpixel((0, 0))) for image in blanks} == {((200, 100), (128, 128, 128))}


def test_blind_blanks_videos_too(cli):
    rows = [
        {"video": str(write(f"{n}.mp4", video_bytes([40 * n] * 9))), "captions": f"clip {n}"}
        for n in range(3)
    ]
    outcome = cli(f"--tasks {write_task('clips', 'retrieval', rows)} --model random --blind")
    assert outcome.results()["counts"]["clips_blind"]["ties"] == 3
    assert "images blanked" in outcome.out


def test_random_models_average_the_stated_chance_levels():
    rows = [
        {"image": f"{n}.png", "captions": [f"{n} {k}" for k in range(1 + n % 3)], "label": f"c{n % 6}"}
        for n in range(12)
    ]
    lists = [
        {"query_text": f"q{n}", "candidate_texts": [f"c{k}" for k in range(3 + n)], "relevant": [0, 1]}
        for n in range(12)
    ]
    tasks = [write_task(kind, kind, rows) for kind in ("retrieval", "classification")]
    tasks.append(write_task("lists", "candidate_ranking", lists, metrics=["recall@2", "precision@1"]))
    runs = [evaluate("random", tasks, seed=seed, no_cache=True) for seed in range(40)]
    assert [len(runs[0]["chance"][task]) for task in ("retrieval", "classification", "lists")] == [6, 3, 2]
    for task, chances in runs[0]["chance"].items():
        for metric, chance in chances.items():
            values = [run["results"][task][f"{metric},none"] for run in runs]
            assert abs(numpy.mean(values) - chance) < 3.5 * stats.sem(values), (task, metric)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("acme/one", {}, 0.75),
        ("acme/one", {"task_args": "metrics=pairwise_accuracy"}, 0.75),
        ("acme/one", {"task_args": "likelihood=sum"}, 0.5),
        ("acme/one", {"task_args": "likelihood=valse_paper"}, None),
        ("acme/one", {"limit": 2}, None),
        ("acme/two", {}, None),
    ],
)
def test_a_published_figure_is_shown_only_for_a_whole_run_of_that_checkpoint_and_protocol(
    name, options, expected
):
    published = [
        {"model": "acme/one", "scores": {"pairwise_accuracy": 0.75}, "source": "the paper"},
        {
            "model": "acme/one",
            "scores": {"pairwise_accuracy": 0.5},
            "source": "a blog",
            "task_args": {"likelihood": "sum"},
        },
    ]
    tasks = [foil_task(rows=foil_rows(3), published=published)]
    model = fakes.scoring(identity={"checkpoint": name})
    model.check = lambda *_: None
    group = write_yaml("all", group="all", tasks=tasks, aggregate="mean", published=published)
    shown = evaluate(model, group, output_path="out", blind=True, **options)["published"]
    assert [shown[each].get("pairwise_accuracy", {}).get("value") for each in ("pairs", "all")] == [
        expected
    ] * 2
    assert shown["pairs_blind"] == shown["all_blind"] == {}
    assert ("Published" in Path("out/report.html").read_text()) == bool(expected)


@pytest.mark.parametrize("ranks", [[1] * 5, [1] * 9 + [2], [1] * 9 + [30]])
def test_the_interval_of_a_mean_rank_starts_at_1_or_above(ranks):
    result = mean_rank("t2i", [{"t2i": [rank]} for rank in ranks], None)
    found = estimate(result, numpy.arange(len(ranks)), 0, (1, numpy.inf))
    assert found.value == sum(ranks) / len(ranks)
    assert 1 <= found.interval[0] <= found.value < found.interval[1]
