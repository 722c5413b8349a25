"""Soft accuracy by the official rule, applied once."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import fakes
from support.files import jsonl, write, write_task
from vl_harness_builtin.kinds.vqa.metrics import normalised, soft_accuracy
from vl_tasks import UsageError, evaluate, score

BOTH = ["vqa_accuracy", "vqa_accuracy_normalized"]


def scores(answer, answers, **keys):
    task = write_task("t", "vqa", [{"image": "a.png", "question": "What?", "answers": answers}], **keys)
    return evaluate(fakes.saying(answer), task)["samples"]["t"][0]["scores"]


def test_the_official_rule_does_not_normalise_where_all_agree():
    assert list(scores("Black.", ["black"] * 10, metrics=BOTH).values()) == [0, 1]
    assert list(scores("Black.", ["black"] * 9 + ["dark"], metrics=BOTH).values()) == [1, 1]
    assert scores(" black\n", ["black"] * 10) == {"vqa_accuracy": 1, "exact_match": 1}


@pytest.mark.parametrize(("matches", "expected"), [(0, 0), (1, 0.3), (2, 0.6), (3, 0.9), (4, 1), (9, 1)])
def test_matches_give_soft_scores(matches, expected):
    assert scores("2", ["Two"] * matches + ["3"] * (10 - matches))["vqa_accuracy"] == pytest.approx(expected)


@given(st.lists(st.sampled_from("xyz"), min_size=4, max_size=12), st.sampled_from("xyz"))
def test_the_closed_form_equals_leaving_each_answer_out(answers, prediction):
    left_out = [min(1, (answers[:n] + answers[n + 1 :]).count(prediction) / 3) for n in range(len(answers))]
    assert soft_accuracy([prediction], [{"answers": answers}]) == [
        pytest.approx(sum(left_out) / len(answers))
    ]


# The right-hand sides are what the official evaluator gives.
@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("The Two cats.", "2 cats"),
        ("none", "0"),
        ("black-and-white", "black and white"),
        ("black-and - white", "blackand white"),
        ("1,000-2,000", "10002000"),
        ("3.5 a.m. 5:30", "3.5 am 5:30"),
        ("dont oclock couldnt've man's", "don't o'clock couldn't've man's"),
        ("Im lets shes somebody'd", "im lets shes somebodyd"),
    ],
)
def test_answers_are_normalised_by_the_official_rule(raw, expected):
    assert normalised(raw) == expected


def test_one_reference_answer_gives_no_soft_accuracy_of_zero(caplog):
    assert scores("Cat", "cat") == {"exact_match": 1}
    assert "vqa_accuracy is undefined" in caplog.text


def test_accuracy_by_answer_type_and_a_submission_file_as_predictions():
    kinds = ["yes/no", "yes/no", "number"]
    rows = [
        {"image": "a.png", "question": f"{n}?", "answers": ["x"] * 10, "answer_type": k}
        for n, k in enumerate(kinds)
    ]
    task = write_task(
        "t", "vqa", rows, metrics=[f"vqa_accuracy{end}" for end in ("", "_yes_no", "_number", "_other")]
    )
    write(
        "p.json", str([{"question_id": n, "answer": text} for n, text in enumerate("xyxz")]).replace("'", '"')
    )
    results = score(task, "p.json")["results"]["t"]
    assert [value for key, value in results.items() if "stderr" not in key] == ["t", 2 / 3, 0.5, 1, None]


def test_answers_that_look_like_numbers_or_nothing_stay_text():
    answers = ["007", "None", "NaN"]
    task = write_task("t", "vqa", [{"image": "a.png", "question": "?", "answers": each} for each in answers])
    write("p.jsonl", jsonl({"id": n, "output": text} for n, text in enumerate(["7", "None", "NaN"])))
    assert [line["scores"]["exact_match"] for line in score(task, "p.jsonl")["samples"]["t"]] == [0, 1, 1]


def test_a_general_parser_reads_the_answer_and_an_unparsed_one_is_wrong():
    assert scores("The answer is (B).", "B", parser="multiple_choice")["exact_match"] == 1
    assert scores("Perhaps B or not", "B", parser="multiple_choice")["exact_match"] == 0
    with pytest.raises(UsageError, match=r"t\.yaml.*not a regular expression"):
        scores("x", "x", parser={"name": "regex", "options": {"pattern": "("}})


def test_a_tiny_category_in_a_mean_over_categories_is_warned_of(cli):
    rows = [
        {"image": "a.png", "question": "Is it?", "answers": "yes", "set": each} for each in "a" * 11 + "b"
    ]
    task = write_task("sets", "vqa", rows, category_column="set", metrics=["category_mean:exact_match"])
    assert "the category b has only 1 row," in cli(f"--tasks {task} --model random").succeeded().err
