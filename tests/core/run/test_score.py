"""Saved predictions score again, exactly and with no model."""

from pathlib import Path

import pytest

from support import fakes
from support.files import foil_task, grounding_rows, grounding_task, jsonl, read_jsonl, write
from vl_tasks import Generation, evaluate, score

AWKWARD = ["", "None", "NaN", "007", "two\nlines", "a\u2028b\rc", "\ud800 lone", "猫 <b>&"]


@pytest.mark.slow
@pytest.mark.parametrize("limit", [None, 5])
def test_scoring_a_runs_folder_reproduces_it(limit):
    run = evaluate("random", "demo", limit=limit, output_path="run")
    again = score("demo", "run")
    for section in ("results", "intervals", "counts", "n-samples", "partial", "samples", "task_hashes"):
        assert again[section] == run[section]


def test_awkward_answers_survive_the_cache_and_the_samples_file():
    task = grounding_task(rows=grounding_rows(len(AWKWARD)), prompt="{{ expression[-1] }}")
    evaluate(fakes.saying(lambda item: AWKWARD[int(item.prompt)], identity={}), task)
    evaluate(fakes.saying("not asked", identity={}), task, output_path="run")
    assert [line["output"] for line in read_jsonl("run/samples/boxes.jsonl")] == AWKWARD
    assert [line["output"] for line in score(task, "run/samples/boxes.jsonl")["samples"]["boxes"]] == AWKWARD


def test_a_samples_file_carries_its_dialect_and_sizes_so_no_image_is_opened():
    model = fakes.saying(Generation('[{"bbox_2d": [20, 10, 80, 30]}]', input_size=(400, 50)))
    model.dialect, task = "qwen2_5_vl", grounding_task()
    evaluate(model, task, output_path="run")
    for path in Path().glob("*.png"):
        path.unlink()
    assert score(task, "run")["results"]["boxes"]["mean_iou,none"] == 1


def test_width_and_height_columns_spare_the_images(cli):
    task = grounding_task(rows=[row | {"width": 200, "height": 100} for row in grounding_rows(1)])
    Path("0.png").unlink()
    write("p.jsonl", jsonl([{"id": "0", "output": "[50, 200, 200, 600]"}]))
    outcome = cli(f"score --tasks {task} --predictions p.jsonl --parser xyxy_1000")
    assert outcome.samples("boxes")[0]["prediction"] == [10, 20, 40, 60]


def test_predictions_made_elsewhere_may_be_numbers_in_any_order():
    write("b.jsonl", jsonl({"id": n, "output": [10, 20, 40, 60 if n else 21]} for n in (3, 1, 0, 2)))
    write(
        "f.jsonl",
        jsonl(
            {"id": n, "output": pair} for n, pair in enumerate([[2, 1], [1, 1], {"caption": 0, "foil": 1}])
        ),
    )
    assert [
        line["scores"]["accuracy@0.5"] for line in score(grounding_task(), "b.jsonl")["samples"]["boxes"]
    ] == [0, 1, 1, 1]
    assert score(foil_task(), "f.jsonl")["results"]["pairs"]["pairwise_accuracy,none"] == 1 / 3


def _lines(*ids, **keys):
    return [{"id": each, "output": [0, 0, 1, 1]} | keys for each in ids]


@pytest.mark.parametrize(
    ("lines", "phrases"),
    [
        (_lines(0, 1, 2), ["no prediction for 1 of the 4", "ids 3", "--skip_missing"]),
        (_lines(0, 1, 2, 3, "3"), ["row 5", "'3' is repeated"]),
        (_lines(0, 1, 2, 3, 77), ["no rows with the ids 77"]),
        ([{"id": 0, "outputs": "x"}], ["row 1", "'output'"]),
        ([], ["holds no predictions"]),
        (_lines(0, 1, 2, 3, output=None), ["id 0", "expected text"]),
        (_lines(0, 1, 2, 3, output="[1, 2, 3, 4]"), ["--parser"]),
        (_lines(0, 1, 2, 3, output="[1, 2, 3, 4]", details={"parser": "qwen2_5_vl"}), ["input_size"]),
        (_lines(0, 1, 2, 3, inputs={"expression": "thing 0"}), ["id 1", "another copy of the data"]),
        (_lines(0, 1, 2, 3, format_version=2), ["later release"]),
    ],
)
def test_predictions_that_do_not_fit_are_refused(cli, lines, phrases):
    write("p.jsonl", jsonl(lines))
    cli(f"score --tasks {grounding_task()} --predictions p.jsonl").failed_with(*phrases)


def test_incomplete_predictions_are_scored_on_request_and_marked():
    results = score(grounding_task(), write("p.jsonl", jsonl(_lines(1, 3))), skip_missing=True)
    assert results["partial"]["boxes"]
    assert results["counts"]["boxes"]["skipped"] == 2


@pytest.mark.parametrize(
    "details",
    [
        {"token_logprobs": [[[], -1]]},
        {"token_logprobs": [[0]]},
        {"token_logprobs": [[4, 1000]]},
        {"token_logprobs": [[4, -(10**400)]]},
        {"token_logprobs": 3},
        {"parser_options": ["pattern"]},
    ],
)
def test_details_of_another_form_are_named(cli, details):
    write("p.jsonl", jsonl([{"id": 0, "output": "circle [1, 2, 3, 4]", "details": details}]))
    outcome = cli("score --tasks demo_detection --limit 1 --predictions p.jsonl --parser xyxy_pixels")
    outcome.failed_with("p.jsonl: id 0", *details)
