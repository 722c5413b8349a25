"""The kind `counting`: by a number in the answer, by boxes in it, and by a detector."""

import json
import random

import pytest

from support import fakes
from support.files import jsonl, write, write_task, write_yaml
from vl_harness_builtin.kinds.counting.reading import count_in, things_in
from vl_tasks import evaluate
from vl_tasks.errors import UsageError
from vl_tasks.testing import check_kind
from vl_tasks.types import Region

BOX = "<loc_1><loc_2><loc_30><loc_40>"
CAPTION = "a caption with SECRET two dogs"


def task_of(*questions_and_numbers, **keys):
    rows = [{"image": "a.png", "question": each, "number": number} for each, number in questions_and_numbers]
    return write_task("t", "counting", rows, **keys)


def predictions(results):
    [lines] = results["samples"].values()
    return [line["prediction"] for line in lines]


@pytest.mark.parametrize(
    ("answer", "count"),
    [
        *(
            ("2", 2),
            (" 2.", 2),
            ("12", 12),
            ("Two", 2),
            ("**7**", 7),
            ("2.0", 2),
            ("None.", 0),
            ("1,200", 1200),
        ),
        ("twenty-two", 22),
        ("There are six dogs, each one asleep.", 6),
        ("There are 3 dogs. The 3 are in a 2D drawing.", 3),
        ("I see 2 on the left and 3 on the right, for a total of 5.", 5),
        ("1. a dog\n2. a dog\nThe answer is 2.", 2),
        ("2 on the left and 3 on the right. In total, there are five dogs.", 5),
        ("There are 3 brown and 4 white, so 7 dogs in total.", 7),
        ("There are 7 wine glasses in total: 3 full and 4 empty.", 7),
        ("There are 7 dogs total: 3 brown and 4 white.", None),
        ("3 brown, 4 white. In total: 7", 7),
        *(
            (f"I see {each} in total.", None)
            for each in ("3 cats and 4 dogs", "6 or 7", "6-7", "2 rows, over 7")
        ),
        ("2 + 3 = \\boxed{5}", 5),
        ("4\nQuestion: Are there 2 cats?", 4),
        *(
            (each, None)
            for each in ("", "many", "2.5", "-2", "2-3", "2 or 3", "2/3", "10+", "the 2nd", "someone")
        ),
        *(
            (each, None)
            for each in ("two hundred", "two dozen", "at least 2", "not 2", "2 or more", "9" * 5000)
        ),
        ("2 brown and 3 black", None),
        ("The answer is 2 or 3.", None),
        ("Answer: two hundred", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_count_is_read_whole_or_not_at_all(answer, count):
    assert count_in(answer) == count


def test_any_number_comes_back_from_a_sentence_and_two_are_no_answer():
    rng = random.Random(0)
    for _ in range(300):
        number, other = rng.sample(range(2000), 2)
        form = rng.choice(
            ["{}", "{}.", "There are {} cups.", "**{}** cups", "<answer>{}</answer>", "Answer: {}"]
        )
        assert count_in(form.format(number)) == number
        assert count_in(f"Maybe {number} cups, maybe {other}.") is None


@pytest.mark.parametrize(
    ("question", "things"),
    [
        ("How many pairs of socks are there in the image?", "pairs of socks"),
        ("How many people in the foreground are there in the image?", "people in the foreground"),
        ("How many stories does this cottage have?", "stories"),
        ("How many trash cans can you see?", "trash cans"),
        ("how many islands?", "islands"),
        ("Count the dogs.", None),
    ],
)
def test_the_things_come_from_the_question(question, things):
    assert things_in(question) == things


def test_twelve_is_not_two_and_an_unread_answer_is_wrong(score):
    task = task_of(*[("How many dogs?", 2)] * 4, ("How many dogs?", 0))
    results = score(task, ["12", "two", 2, "<think>2 or 3</think>2", ""]).results()
    assert results["results"]["t"]["accuracy,none"] == pytest.approx(3 / 5)
    assert results["counts"]["t"]["unparsed"] == 1


def test_florence2_counts_the_boxes_of_the_things():
    answers = {
        "dogs": f"</s><s>dogs{BOX * 3}</s>",
        "photos of fruit": f"photos{BOX * 2}fruit{BOX * 5}",
        "moais": f"moai statues{BOX * 4}",
        "cups": "cups",
    }
    model = fakes.saying(lambda item: answers[item.prompt.removeprefix("<CAPTION_TO_PHRASE_GROUNDING>")])
    model.dialect, model.takes_dialect_prompts = "florence2", True
    task = task_of(*((f"How many {things} are there in the image?", 3) for things in answers))
    assert predictions(evaluate(model, task)) == [3, 2, 4, None]


def detector(labels_and_scores):
    def detect(item):
        return [
            Region(label=label, score=score, box=(1, 1, 9, 9)) for label, score in labels_and_scores(item)
        ]

    return fakes.Recording(detect, "detect")


def test_a_detector_counts_what_reaches_the_confidence():
    model = detector(lambda item: [(item.settings["labels"][0], each) for each in (0.9, 0.5, 0.3)])
    task = task_of(("How many wine glasses are there?", 2))
    assert predictions(evaluate(model, task)) == [2]
    assert model.inputs[0].settings["labels"] == ["wine glasses"]
    assert predictions(evaluate(model, task, task_args={"min_confidence": 0.2})) == [3]


def test_a_detector_with_fixed_classes_does_not_answer_zero_for_what_it_lacks(caplog):
    model = detector(lambda _: [("person", 0.9), ("person", 0.8), ("knife", 0.9), ("dog", 0.1)])
    results = evaluate(
        model, task_of(*((f"How many {e}?", 0) for e in ("people", "knives", "dogs", "hot dogs")))
    )
    assert predictions(results) == [2, 1, 0, None]
    assert results["counts"]["t"]["no_such_class"] == 1
    assert "fixed classes" in caplog.text


def test_a_question_of_another_form_needs_its_things_for_a_detector():
    model = detector(lambda _: [("dog", 0.9)])
    with pytest.raises(UsageError, match="column 'things'"):
        evaluate(model, task_of(("Count the dogs.", 1)))
    assert predictions(
        evaluate(model, task_of(("Count the dogs.", 1), columns={"things": "{{ 'dog' }}"}))
    ) == [1]


def test_records_in_a_table_keep_their_confidence(cli):
    records = json.dumps([{"box": [1, 1, 9, 9], "score": each} for each in (0.9, 0.1)]).replace('"', '""')
    write("p.csv", f'id,output\n0,"{records}"\n')
    [line] = cli("score --predictions p.csv --tasks", task_of(("How many dogs?", 1))).samples("t")
    assert line["prediction"] == 1


@pytest.fixture
def countbench():
    task_of(("How many dogs?", 2))
    row = {"image": "a.png", "number": 2, "text": CAPTION}
    write("rows.jsonl", jsonl(row | {"question": f"How many {each} are there?"} for each in ("dogs", "cats")))
    dataset = {"path": "rows.jsonl", "split": None, "rows": None}
    return write_yaml("mine", task="mine", include="countbenchqa", dataset=dataset)


@pytest.mark.parametrize("prompt_set", ["official", "lmms_eval"])
def test_the_caption_reaches_no_model_even_in_examples(countbench, prompt_set):
    model = fakes.saying("2")
    model.accepts = ("several_images", "earlier_turns")
    arguments = {"prompt_set": prompt_set, "fewshot.n": 1, "fewshot.dataset": "rows.jsonl"}
    evaluate(model, countbench, task_args=arguments)
    turns = [turn.text for item in model.inputs for turn in item.conversation]
    assert len(turns) == 6
    assert turns[1] == "2"
    assert not any("SECRET" in text for text in turns)


def test_a_prompt_with_the_caption_is_refused(cli, countbench):
    write("mine.txt", "{{ text }} {{ question }}")
    cli(f"--tasks {countbench} --model random --task_args prompt_set=mine.txt").failed_with(
        "'text' would show"
    )


def test_the_kind_conforms():
    check_kind("counting")
