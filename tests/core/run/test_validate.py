"""`validate` refuses what a run refuses for its rows, and shows the warnings that the data gives."""

from pathlib import Path

import numpy
import pytest
from PIL import Image

from support.files import foil_rows, foil_task, grounding_rows, grounding_task, write, write_task

LAST = 7


def missing_image():
    path = foil_task(rows=foil_rows(LAST + 1))
    Path(f"{LAST}.png").unlink()
    return path


def cut_off_image():
    path = foil_task(rows=foil_rows(LAST + 1))
    write(f"{LAST}.png", Path(f"{LAST}.png").read_bytes()[:-60])
    return path


def wrong_stated_size():
    rows = [row | {"width": 200, "height": 100} for row in grounding_rows(LAST + 1)]
    rows[LAST]["height"] = 300
    return grounding_task(rows=rows)


def prompt_that_fails_on_one_row():
    rows = [{"image": "0.png", "question": "q", "answers": "a", "parts": LAST - n} for n in range(LAST + 1)]
    return write_task("t", "vqa", rows, prompt="{{ question }} {{ 10 // parts }}")


def labels_without_names():
    return write_task("t", "classification", [{"image": f"{n}.png", "label": n % 2} for n in range(4)])


def training_on_the_test_images():
    rows = [{"image": f"{n}.png", "label": "ab"[n % 2]} for n in range(4)]
    return write_task("t", "linear_probe", rows, train={"dataset": "t.jsonl"})


def missing_training_image():
    path = training_on_the_test_images()
    write("train.csv", "image,label\nabsent.png,a\n")
    return str(write(path, Path(path).read_text().replace("dataset: t.jsonl", "dataset: train.csv")))


@pytest.mark.parametrize(
    "faulty_task",
    [
        missing_image,
        cut_off_image,
        wrong_stated_size,
        prompt_that_fails_on_one_row,
        labels_without_names,
        training_on_the_test_images,
        missing_training_image,
    ],
)
def test_what_a_run_refuses_for_its_rows_is_not_called_valid(cli, faulty_task):
    path = faulty_task()
    run, check = cli(f"--tasks {path} --model random"), cli("validate", path)
    assert (run.status, check.status, check.out) == (2, 2, "")
    assert run.err.splitlines()[-1] in check.err


def dark_images():
    Image.fromarray(numpy.full((8, 8), 900, numpy.uint16)).save("0.png")
    return foil_task()


def repeated_images():
    return write_task("t", "retrieval", [{"image": "0.png", "captions": [text]} for text in "ab"])


def fewer_rows_than_stated():
    return foil_task(dataset={"rows": 5})


def some_training_images_are_test_images():
    rows = [{"image": f"{n}.png", "label": "ab"[n % 2]} for n in range(12)]
    write_task("train", "classification", rows)
    return write_task(
        "t", "linear_probe", rows[:2], train={"dataset": "train.jsonl"}, inverse_regularization=[1]
    )


@pytest.mark.parametrize(
    "odd_task", [dark_images, repeated_images, fewer_rows_than_stated, some_training_images_are_test_images]
)
def test_validate_shows_a_runs_warnings_about_the_data(cli, odd_task):
    path = odd_task()
    run, check = cli(f"--tasks {path} --model random").succeeded(), cli("validate", path).succeeded()
    warning = next(line for line in run.err.splitlines() if line.startswith("warning"))
    assert warning in check.err


def test_validate_says_what_it_did_not_check(cli, server):
    rows = [*foil_rows(2), foil_rows()[2] | {"image": f"{server.url}/2.png"}]
    path = foil_task(rows=rows)
    assert f"not at hand, and not checked: {server.url}/2.png" in cli("validate", path).succeeded().out
    assert "valid in its first 2 rows" in cli("validate", path, "--limit", 2).succeeded().out
    assert server.requests == []


@pytest.mark.parametrize("path", ["a/" + "b" * 300, "~draft.csv"])
def test_a_path_that_no_file_can_have_is_a_usage_error(cli, path):
    cli("validate", foil_task(dataset={"path": f"{path}.csv"})).failed_with("no such file")


@pytest.mark.parametrize("command", ["validate", "--model random --skip_missing --tasks"])
def test_a_missing_image_of_an_example_is_named_without_advice_to_skip_it(cli, command):
    write("examples.jsonl", '{"image": "gone.png", "question": "Why?", "answers": ["so"]}')
    rows = [{"image": "a.png", "question": "What?", "answers": ["it"]}]
    path = write_task("t", "vqa", rows, fewshot={"n": 1, "dataset": "examples.jsonl"})
    outcome = cli(command, path)
    outcome.failed_with("gone.png")
    assert "--skip_missing" not in outcome.err
