"""Ordered captions and image pairs, as in XVNLI and MaRVL."""

import random

import numpy
import pytest

from support import fakes
from support.files import jsonl, read_jsonl, write, write_task
from vl_tasks import evaluate, score


def test_ordered_captions_count_every_comparison_and_a_tie_is_wrong():
    scored = [
        ("a.png", "yes", 5),
        ("a.png", "yes", 2),
        ("a.png", "maybe", 3),
        ("a.png", "no", 2),
        ("b.png", "no", 9),
    ]
    rows = [{"image": image, "label": label, "caption": f"{label} {value}"} for image, label, value in scored]
    task = write_task("t", "ordered_captions", rows, order=["yes", "maybe", "no"])
    results = evaluate(fakes.scoring(lambda item: int(item.text[-1])), task)
    assert [results["results"]["t"][f"{name},none"] for name in results["chance"]["t"]] == [
        1 / 2,
        3 / 5,
        1 / 2,
    ]
    assert results["counts"]["t"]["ties"] == 2


def test_image_pairs_leave_an_incomplete_group_out_of_the_second_task():
    scored = [
        ("c", True, [1, 5]),
        ("c", True, [2, 3]),
        ("c", False, [4, 9]),
        ("c", False, [0, 0]),
        ("d", True, [1, 1]),
        ("d", False, [0, 9]),
    ]
    rows = [
        {"left_image": "l", "right_image": "r", "caption": text, "label": label} for text, label, _ in scored
    ]
    write("p.jsonl", jsonl({"id": n, "output": each[2]} for n, each in enumerate(scored)))
    results = score(write_task("t", "image_pairs", rows), "p.jsonl")
    assert [results["results"]["t"][f"{name},none"] for name in results["chance"]["t"]] == [4 / 5, 0, 2 / 5]
    assert results["counts"]["t"]["groups_not_two_and_two"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("group", ["xvnli", "marvl"])
def test_random_scores_land_on_the_stated_chance_levels(shared, monkeypatch, group):
    monkeypatch.setattr("vl_tasks._stats.estimates.RESAMPLES", 2)
    rounds = []
    for seed in range(40):
        for path in (shared / "data" / group).rglob("*.jsonl"):
            language = path.parent.name if group == "xvnli" else path.stem[-2:]
            rows = [row for row in read_jsonl(path) if row.get("gold_label") != "-"]

            # As from a model: an image and a text have one score, wherever they meet.
            def value(*pair, seed=seed):
                return random.Random(str((seed, *pair))).random()

            lines = [
                {"id": n, "output": value(row["Flikr30kID"], row["sentence2"])}
                if group == "xvnli"
                else {
                    "id": row["id"],
                    "output": [value(row[side], row["caption"]) for side in ("left_img", "right_img")],
                }
                for n, row in enumerate(rows)
            ]
            write(f"random/{group}_{language}.jsonl", jsonl(lines))
        results = score(group, "random", data_dir=shared / "data")
        rounds.append([results["results"][group][f"{name},none"] for name in results["chance"][group]])
    print(group, numpy.mean(rounds, 0))
    errors = numpy.std(rounds, 0) / len(rounds) ** 0.5
    assert (abs(numpy.mean(rounds, 0) - list(results["chance"][group].values())) < 3 * errors).all()
    assert errors.max() < 0.01
