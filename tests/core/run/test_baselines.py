"""What a score is shown beside: `--blind`, chance levels and published figures."""

from pathlib import Path

import numpy
import pytest
from scipy import stats

from support import fakes
from support.files import (
    foil_rows,
    foil_task,
    video_bytes,
    write,
    write_task,
    write_yaml,
)
from vl_tasks import evaluate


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


@pytest.mark.slow
def test_random_models_average_the_stated_chance_levels(monkeypatch):
    monkeypatch.setattr("vl_tasks._stats.estimates.RESAMPLES", 2)  # no interval is read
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
