"""Intervals and paired tests of groups whose members share images."""

import math
import shutil
from pathlib import Path

import numpy
import pytest
from scipy import stats

import interval_coverage
from support import fakes
from support.files import image_bytes, jsonl, write, write_yaml
from support.groups import comparisons, member, names, stderr
from vl_tasks import evaluate, score

IMAGES = 30


def group(members, aggregate="mean", name="all"):
    return write_yaml(name, group=name, tasks=members, aggregate=aggregate)


def run(task, margins, folder=None):
    """`margins` says, by member and row, how far the caption's score is above the foil's."""

    def margin(item):
        name, _, row = item.text.partition(" ")
        return float(margins[name][int(row)]) if row else 0.0

    return evaluate(fakes.scoring(margin), task, output_path=folder)


def random_margins(seed, members="xyz"):
    rng = numpy.random.default_rng(seed)
    common = rng.normal(size=IMAGES)
    return {name: common + 0.7 * rng.normal(size=IMAGES) for name in members}


def test_five_identical_translations_have_the_error_and_the_p_value_of_one(cli):
    languages = ["de", "fr", "es", "it", "nl"]
    translated = [
        {"id": n, "language": each, "caption": f"x {n}", "foil": "foil"}
        for each in languages
        for n in range(IMAGES)
    ]
    write("translations.jsonl", jsonl(translated))
    member("x", names(range(IMAGES)), ["pairwise_accuracy", "auroc"])
    task = write_yaml("five", include="x.yaml", task="five", translations="translations.jsonl")
    results = run(task, random_margins(0), "a")
    run(task, random_margins(1), "b")
    rescored = score(task, "a")
    for metric in ("pairwise_accuracy", "auroc"):
        for each in (results, rescored):
            assert stderr(each, "five", metric) == pytest.approx(stderr(results, "five_de", metric))
            assert each["intervals"]["five"][metric] == pytest.approx(results["intervals"]["five_de"][metric])
        found = comparisons(cli, f"--metric {metric}")
        for key in ("p_value", "interval"):
            assert found["five"][key] == pytest.approx(found["five_de"][key])


@pytest.mark.parametrize("seed", range(2))
def test_members_with_the_same_images_give_the_t_test_of_each_images_mean(cli, seed):
    task = group([member(name, names(range(IMAGES))) for name in "xyz"])
    first, second = random_margins(seed), random_margins(seed + 10)
    by_image = [(numpy.array([*each.values()]) > 0).mean(0) for each in (first, second)]
    assert stderr(run(task, first, "a"), "all") == pytest.approx(stats.sem(by_image[0]))
    run(task, second, "b")
    found, reference = comparisons(cli)["all"], stats.ttest_rel(by_image[1], by_image[0])
    assert found["p_value"] == pytest.approx(reference.pvalue)
    assert found["interval"] == pytest.approx(list(reference.confidence_interval()))


def test_members_whose_errors_cancel_still_have_an_interval():
    task = group([member(name, names(range(4))) for name in "xy"])
    results = run(task, {"x": [1, 1, -1, -1], "y": [-1, -1, 1, 1]})
    assert stderr(results, "all") == 0
    whole, part = (results["intervals"][name]["pairwise_accuracy"] for name in ("all", "x"))
    assert whole == pytest.approx(part)


def test_images_are_matched_by_content_whatever_their_names_and_order():
    margins = random_margins(0)["x"]
    first = member("x", names(range(IMAGES)))
    for n in range(IMAGES):
        shutil.copy(f"{n}.png", f"copy_{IMAGES - 1 - n}.png")
    task = group([first, member("y", names(range(IMAGES), "copy_"))])
    results = run(task, {"x": margins, "y": margins[::-1]})
    assert stderr(results, "all") == pytest.approx(stats.sem(margins > 0))


def test_other_images_under_the_same_names_are_independent(cli):
    for n in range(IMAGES):
        write(f"other/{n}.png", image_bytes(f"other {n}"))
    first, second = (member(name, names(range(IMAGES))) for name in "xy")
    for file in (second, "y.jsonl"):
        shutil.move(file, "other")
    task, hits = group([first, "other/y.yaml"]), []
    for seed, folder in enumerate("ab"):
        margins = random_margins(seed)["x"]
        hits.append((margins > 0).astype(float))
        results = run(task, {"x": margins, "y": margins}, folder)
        assert stderr(results, "all") == pytest.approx(stats.sem(hits[-1]) / math.sqrt(2))
    change = hits[1] - hits[0]
    welch = stats.ttest_ind(change, -change, equal_var=False)
    assert comparisons(cli)["all"]["p_value"] == pytest.approx(welch.pvalue)


@pytest.mark.parametrize("metric", ["pairwise_accuracy", "auroc"])
def test_nested_weighted_groups_that_share_some_images_agree_with_a_joint_bootstrap(metric):
    rng = numpy.random.default_rng(0)
    images = {"x": numpy.arange(40), "y": numpy.arange(20, 60).repeat(2), "z": numpy.arange(10, 50)}
    common = rng.normal(size=60)
    margins = {name: common[own] + 0.4 * rng.normal(size=len(own)) for name, own in images.items()}
    x, y, z = (member(name, names(own), [metric]) for name, own in images.items())
    results = run(group([group([x, y], "weighted_mean", "inner"), z]), margins)

    # Every foil scores 0, so the area under the curve is the share of positive margins too.
    draws = rng.multinomial(60, [1 / 60] * 60, size=20_000)
    means = {name: draws[:, own] @ (margins[name] > 0) / draws[:, own].sum(1) for name, own in images.items()}
    joint = ((means["x"] + 2 * means["y"]) / 3 + means["z"]) / 2
    assert stderr(results, "all", metric) == pytest.approx(joint.std(), rel=0.06)


def test_a_plain_file_is_scored_jointly_without_the_images():
    task, margins = group([member(name, names(range(IMAGES))) for name in "xy"]), random_margins(0)["x"]
    for name in "xy":
        write(f"saved/{name}.jsonl", jsonl({"id": n, "output": [each, 0]} for n, each in enumerate(margins)))
    for image in Path().glob("*.png"):
        image.unlink()
    assert stderr(score(task, "saved"), "all") == pytest.approx(stats.sem(margins > 0))


def test_members_that_were_run_apart_are_scored_jointly_without_the_images():
    margins = random_margins(0)["x"]
    x, y = (member(name, names(range(IMAGES))) for name in "xy")
    run(group([x], name="alone"), {"x": margins}, "a")
    run(y, {"y": margins}, "b")
    shutil.copy("b/samples/y.jsonl", "a/samples")
    for image in Path().glob("*.png"):
        image.unlink()
    assert stderr(score(group([x, y]), "a"), "all") == pytest.approx(stats.sem(margins > 0))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["group_of_30_images", "classes_of_2"])
def test_intervals_cover_the_truth_and_equal_models_are_told_apart_by_chance_alone(name):
    coverage, false_alarms = interval_coverage.SIMULATIONS[name](1000)
    assert 0.93 <= coverage <= 0.97
    assert 0.03 <= false_alarms <= 0.07
