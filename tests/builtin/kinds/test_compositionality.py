"""The kinds under SugarCrepe++, ARO's order tasks, Winoground and NaturalBench."""

import itertools
import random
from pathlib import Path

import pytest

from support import fakes
from support.files import image_bytes, jsonl, write, write_task, write_yaml
from vl_tasks import evaluate
from vl_tasks.errors import UsageError
from vl_tasks.testing import check_kind
from vl_tasks.types import Generation


def two_image_task(kind, rows, **keys):
    for n in range(2):
        write(f"{n}.png", image_bytes(n, size=(8 + n, 8)))
    return write_task("task", kind, [{"image_0": "0.png", "image_1": "1.png", **row} for row in rows], **keys)


def values(results):
    scores = results["results"]["task"]
    return {key.removesuffix(",none"): each for key, each in scores.items() if key.endswith(",none")}


@pytest.mark.parametrize("kind", ["caption_choice", "caption_matching", "paraphrase", "naturalbench", "aro"])
def test_the_skeleton_keeps_the_promises_of_a_kind(kind):
    check_kind(kind)


def test_matching_agrees_with_the_diagonal_of_each_matrix_and_all_orders_give_chance(score):
    import numpy

    rng = random.Random(0)
    orders = list(itertools.permutations(range(4)))
    grids = orders + [[rng.randrange(3) for _ in range(4)] for _ in range(60)]
    task = two_image_task("caption_matching", [{"caption_0": "a b", "caption_1": "b a"}] * len(grids))
    outcome = score(
        task, [dict(zip(("c0_i0", "c0_i1", "c1_i0", "c1_i1"), each, strict=True)) for each in grids]
    )
    lines = outcome.samples("task")
    for grid, line in zip(grids, lines, strict=True):
        by_caption = numpy.reshape(grid, (2, 2))
        text = (by_caption.diagonal() > by_caption[::-1].diagonal()).all()
        image = (by_caption.diagonal() > by_caption[:, ::-1].diagonal()).all()
        assert line["scores"] == {"text_score": text, "image_score": image, "group_score": text and image}
    wins = [
        sum(line["scores"][name] for line in lines[:24])
        for name in ("text_score", "image_score", "group_score")
    ]
    assert wins == [6, 6, 4]


def test_a_model_that_sees_only_the_first_image_rightly_has_each_score_in_its_place():
    scores = {("a", 8): 4, ("a", 9): 1, ("b", 8): 3, ("b", 9): 2}
    task = two_image_task("caption_matching", [{"caption_0": "a", "caption_1": "b "}])
    results = evaluate(fakes.scoring(lambda item: scores[item.text, item.image.width]), task)
    assert results["samples"]["task"][0]["output"] == {"c0_i0": 4, "c0_i1": 1, "c1_i0": 3, "c1_i1": 2}
    assert values(results).items() >= {"text_score": 1, "image_score": 0, "group_score": 0}.items()


@pytest.mark.parametrize(("repeats", "expected"), [("keep", [1, 0, 0, 0, 0]), ("drop", [1, 0, 0, 1, 0])])
def test_every_true_caption_has_to_beat_every_foil(repeats, expected):
    texts = [
        (["long", "longer"], ["a", "bb"]),
        (["long", "a"], ["bb"]),
        (["long"], ["tied", "a"]),
        (["long"], ["long ", "a", "a"]),
        (["long"], ["long"]),
    ]
    rows = [{"image": "0.png", "captions": captions, "foils": foils} for captions, foils in texts]
    results = evaluate(fakes.scoring(), write_task("task", "caption_choice", rows, repeated_foils=repeats))
    assert [line["scores"]["accuracy"] for line in results["samples"]["task"]] == expected
    fourth = 1 / 4 if repeats == "keep" else 1 / 2
    assert results["chance"]["task"]["accuracy"] == pytest.approx(
        (1 / 6 + 1 / 3 + 1 / 3 + fourth + 1 / 2) / 5
    )


def test_a_table_gives_a_row_fewer_foils_by_empty_cells(cli):
    write("0.png", image_bytes())
    table = "\ufeffImage;title;one;two\r\n0.png;a hat, red;a cap;a bag\r\n0.png;a cap;;a hat\r\n"
    write("rows.csv", table)
    columns = {"captions": "title", "foils": ["one", "two"]}
    task = write_yaml("task", task="task", kind="caption_choice", dataset="rows.csv", columns=columns)
    lines = evaluate("random", task)["samples"]["task"]
    assert [line["inputs"]["foils"] for line in lines] == [["a cap", "a bag"], ["a hat"]]
    assert lines[0]["inputs"]["captions"] == ["a hat, red"]
    write("rows.csv", table + "0.png;a bag;; \r\n")
    cli(f"validate {task}").failed_with("row 3", "no text")


def test_a_paraphrase_has_to_be_closer_than_the_foil_is_to_either_text():
    vectors = {"east": [1, 0], "near": [1, 0.4], "beside": [1, 0.5], "north": [0, 1]}
    rows = [{"caption": "east", "paraphrase": "near", "foil": foil} for foil in ("north", "beside", "east ")]
    results = evaluate(
        fakes.embedding(lambda item: vectors[item.text]), write_task("task", "paraphrase", rows)
    )
    assert [line["scores"]["accuracy"] for line in results["samples"]["task"]] == [1, 0, 0]


@pytest.mark.parametrize(
    ("output", "phrase"),
    [([1, 2], "keys captions, foils"), ({"captions": [1], "foils": [1]}, "2 scores for the foils")],
)
def test_saved_scores_of_another_shape_are_refused(cli, output, phrase):
    task = write_task("task", "caption_choice", [{"image": "0.png", "captions": "a", "foils": ["b", "c"]}])
    write("p.jsonl", jsonl([{"id": 0, "output": output}]))
    cli(f"score --tasks {task} --predictions p.jsonl").failed_with(phrase)


def natural_row(question_type="yes_no"):
    first, second = ("Yes", "No") if question_type == "yes_no" else ("A", "B")
    questions = {"question_0": "Narrow?", "question_1": "Wide?"}
    return {**questions, "question_type": question_type, "answers": [first, second, second, first]}


@pytest.mark.slow
def test_naturalbench_is_read_and_scored_as_by_lmms_eval(score):
    import importlib.util
    import runpy

    if (package := importlib.util.find_spec("lmms_eval")) is None:
        pytest.skip("needs lmms-eval")
    theirs = runpy.run_path(str(Path(package.origin).parent / "tasks/naturalbench/utils.py"))
    rng = random.Random(1)
    words = ["Yes", "no.", "NO,", "yes!", "A", "(B)", "a", "b.", "nobody", "eyes", "cab", "it is"]
    types = ["yes_no", "multiple_choice"] * 100
    outputs = [[" ".join(rng.choices(words, k=3)) for _ in range(4)] for _ in types]
    ours = values(score(two_image_task("naturalbench", list(map(natural_row, types))), outputs).results())
    read = [
        [theirs["extract_answer"](text, kind) for text in row]
        for row, kind in zip(outputs, types, strict=True)
    ]
    expected = theirs["get_scores"](read)
    assert expected["G_Acc"] > 0
    names = {
        "group_accuracy": "G_Acc",
        "question_accuracy": "Q_Acc",
        "image_accuracy": "I_Acc",
        "accuracy": "Acc",
    }
    assert {names[name]: ours[name] for name in names} == pytest.approx(expected)


def is_true(item):
    return item.prompt.startswith("Narrow") == (item.image.width == 8)


def test_reasoning_is_no_part_of_a_naturalbench_answer():
    task = two_image_task("naturalbench", [natural_row()])
    thinking = fakes.saying(lambda item: f"<think>Yes or no?</think> {'Yes' if is_true(item) else 'No'}.")
    assert values(evaluate(thinking, task))["group_accuracy"] == 1
    cut_off = fakes.saying(lambda _: Generation("Yes, perhaps", truncated=True, starts_in_reasoning=True))
    assert evaluate(cut_off, task)["samples"]["task"][0]["prediction"] == [None] * 4


@pytest.mark.parametrize(("method", "expected"), [("vqascore", 0.5), ("likelihood_minus_blank", 1)])
def test_naturalbench_by_likelihood_takes_the_likelier_answer(method, expected):
    def likelihood(item):
        sees = len(item.image.getcolors()) > 1 or item.image.getpixel((0, 0)) != (128, 128, 128)
        return -5 * (item.text == "No") - (sees and is_true(item) != (item.text == "Yes"))

    model = fakes.scoring(likelihood)
    model.generate = lambda batch: [""] * len(batch)
    results = evaluate(model, two_image_task("naturalbench", [natural_row()], score_by=method))
    assert values(results)["accuracy"] == expected


def test_a_naturalbench_answer_has_to_fit_its_type_of_question():
    task = two_image_task("naturalbench", [natural_row() | {"question_type": "multiple_choice"}])
    with pytest.raises(UsageError, match="have to be A or B"):
        evaluate("random", task)
