"""`cache list` shows what the cache holds, and `cache prune` deletes only what was chosen."""

import multiprocessing
import os
import time
from pathlib import Path

import pytest

from support import fakes
from support.files import foil_rows, grounding_task, image_bytes, parquet_bytes, write, write_yaml
from vl_tasks import evaluate

DAY = 24 * 3600


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def age(folder, days):
    for path in (folder, *folder.iterdir()):
        os.utime(path, (time.time() - days * DAY,) * 2)


def embedded_task():
    rows = [row | {"image": {"bytes": image_bytes(row["image"]), "path": None}} for row in foil_rows(2)]
    write("embedded.parquet", parquet_bytes(rows))
    return write_yaml("embedded", task="embedded", kind="foil", dataset="embedded.parquet")


@pytest.fixture
def models(cache_dir):
    """The folders of two models. The cache has data too."""
    runs = [evaluate("random", embedded_task(), seed=seed) for seed in (0, 1)]
    return [cache_dir / "outputs/v1" / run["model"]["fingerprint"] for run in runs]


def test_the_list_shows_models_with_size_and_last_use_and_the_other_parts(cli, cache_dir, models):
    write(models[1] / "model.json", '{"plugin": "old", "settings": {"name": "\\u001b[2J"}}')
    write(models[1] / f"{'0' * 32}.jsonl", "x" * 2_000_000)
    write(cache_dir / "outputs/v2/later", "x")
    for folder in models:
        age(folder, 400)
    evaluate("random", "embedded.yaml")
    before, shown = files_in(cache_dir), cli("cache").succeeded().out
    assert shown == cli("cache list").out
    first, second = ([cell.strip() for cell in line.split("|")[1:-1]] for line in shown.splitlines()[2:4])
    assert (first[:2], first[3][:10]) == ([models[0].name[:12], "random"], time.strftime("%Y-%m-%d"))
    assert (second[1][:9], second[2]) == ("old name=", "2.0 MB")
    assert second[3][:10] == time.strftime("%Y-%m-%d", time.localtime(time.time() - 400 * DAY))
    assert "\x1b" not in shown
    assert "| data " in shown
    assert "| outputs/v2 " in shown
    assert files_in(cache_dir) == before


def test_listing_a_cache_that_does_not_exist_makes_none(cli, cache_dir):
    assert "holds nothing" in cli("cache").succeeded().out
    assert not cache_dir.exists()


def test_prune_deletes_what_is_named_and_a_dry_run_nothing(cli, cache_dir, models):
    before = files_in(cache_dir)
    assert cli("cache prune --dry-run models data").succeeded().out.count("Would delete") == 3
    assert files_in(cache_dir) == before
    cli(f"cache prune {models[0].name[:6]}").succeeded()
    assert files_in(cache_dir) == {
        path: each for path, each in before.items() if models[0] not in path.parents
    }
    cli("cache prune data").succeeded()
    assert files_in(cache_dir) == files_in(models[1])
    assert evaluate("random", "embedded.yaml", seed=1)["requests"]["embedded"]["computed"] == 0


def test_unused_days_chooses_models_by_their_last_use(cli, cache_dir, models):
    for folder in models:
        age(folder, 31)
    evaluate("random", "embedded.yaml", seed=1)
    cli("cache prune --unused_days 30").succeeded()
    assert [folder.exists() for folder in (*models, cache_dir / "data/v1/blobs")] == [False, True, True]


def test_a_choice_that_is_not_clear_deletes_nothing(cli, cache_dir, models):
    for ending in "01":
        write(cache_dir / "outputs/v1" / ("a" * 31 + ending) / "model.json", "damaged")
    before = files_in(cache_dir)
    for words, phrase in [
        (["prune"], "Say what to prune"),
        (["prune", "data", "aaaa"], "2 models"),
        (["prune", "data", "../work"], "has no"),
        (["prune", ""], "has no"),
        (["prune", models[0].name[:3]], "has no"),
        (["prune", "data", "--unused_days", "3"], "among models"),
        (["prune", "--unused_days", "nan"], "number of days"),
        (["prune", "--unused_days=-1"], "number of days"),
        (["prune", "models", "--cache_dir", ""], "not a folder"),
        (["list", "data"], "cache prune"),
    ]:
        cli("cache", *words).failed_with(phrase)
    assert files_in(cache_dir) == before


def test_prune_follows_no_link_and_leaves_a_folder_that_is_no_cache(cli, cache_dir, models):
    own = ["data/v1/photos/cat.png", "data/v1/digits/07/seven.png", "data/v1/notes/01", "hashes/.git/HEAD"]
    own += [
        f"hashes/{'0' * 32}",
        "tuned/v1/best.pt",
        "outputs/v1/run/a.jsonl",
        f"outputs/v1/{'0' * 32}/a.jsonl",
    ]
    for name in own:
        write(Path("project", name), "mine")
    said = cli("cache prune models data tuned hashes --cache_dir project").succeeded().err
    assert "07/seven.png in it is not the cache's" in said
    assert len(files_in("project")) == len(own)

    (cache_dir / "data").rename("moved")
    (cache_dir / "data").symlink_to(Path("moved").absolute())
    models[0].rename("model")
    models[0].symlink_to(Path("model").absolute())
    (models[1] / f"{'0' * 32}.jsonl").symlink_to(Path("project").absolute())
    before = files_in(".")
    assert cli("cache prune models data").succeeded().err.count("is kept: it is a link") == 2
    assert (files_in("."), models[1].exists()) == (before, False)


def test_the_next_prune_finishes_an_interrupted_one(cli, cache_dir, models):
    half = models[0].rename(models[0].with_name(f".{'0' * 32}.deleting"))
    assert "half deleted" in cli("cache").out
    cli("cache prune hashes").succeeded()
    assert (half.exists(), models[1].exists()) == (False, True)


def test_what_a_run_uses_is_kept_until_it_is_gone(cli, cache_dir, models):
    fork = multiprocessing.get_context("fork")
    is_asked = fork.Event()
    model = fakes.saying(
        lambda item: (item.prompt.count("thing 3") and (is_asked.set() or time.sleep(60))) or "", {}
    )
    run = fork.Process(target=evaluate, args=(model, grounding_task()), kwargs={"batch_size": 1})
    run.start()
    try:
        assert is_asked.wait(60)
        assert " now " in cli("cache").out
        cli("cache prune models data").failed_with(f"process {run.pid}", status=1)
        assert [folder.exists() for folder in (*models, cache_dir / "data/v1/blobs")] == [False, False, True]
        assert len(list(cache_dir.glob("outputs/v1/*"))) == 1
    finally:
        run.kill()
        run.join()
    cli("cache prune models data").succeeded()
    assert not files_in(cache_dir)
    assert not list(cache_dir.glob(f"in_use/*+{run.pid}+*"))


def test_another_machines_mark_holds_while_it_is_renewed(cli, cache_dir, models):
    (mark := cache_dir / "in_use" / f"{models[0].name}+node7+1+4242+0a").mkdir()
    cli(f"cache prune {models[0].name}").failed_with("process 4242 on node7", status=1)
    age(mark, 1)
    cli(f"cache prune {models[0].name}").succeeded()
    assert not models[0].exists()
