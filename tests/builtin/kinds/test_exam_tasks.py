"""MMMU, MMMU-Pro, BLINK and RealWorldQA, pointed at rows of a user's."""

import string
from pathlib import Path

import pytest

import vl_tasks
from support.fakes import saying
from support.files import image_bytes, jsonl, write, write_yaml
from support.lmms_scorers import functions_of_lmms_eval, generated_texts

DISCIPLINES = (
    "Art and Design",
    "Business",
    "Science",
    "Health and Medicine",
    "Humanities and Social Science",
    "Tech and Engineering",
)
NO_IMAGES = {f"image_{n}": None for n in range(1, 8)}


def own_task(task, rows):
    path = rows if isinstance(rows, Path) else write("rows.jsonl", jsonl(rows))
    dataset = {"path": str(path), "name": None, "split": None, "rows": None}
    return write_yaml("mine", include=task, task="mine", dataset=dataset), path


def scored(cli, task, rows):
    file, path = own_task(task, rows)
    return cli(f"score --tasks {file} --predictions", path)


def right_of(results, column):
    slices = results["slices"]["mine"][column]
    return {
        name: (round(each["accuracy,none"] * each["rows"]), each["rows"]) for name, each in slices.items()
    }


def headline(results):
    return next(item for item in results["results"]["mine"].items() if item[0] != "alias")


def unread(outcome):
    return [line["id"] for line in outcome.samples("mine") if line["prediction"] is None]


def test_llavas_answers_give_mmmus_official_figures(cli, shared):
    outcome = scored(cli, "mmmu_val", shared / "data/recorded/mmmu.llava-1.5-13b.jsonl.gz")
    results = outcome.results()
    assert headline(results) == ("accuracy,none", pytest.approx(329 / 900))
    assert unread(outcome) == ["validation_Design_4", "validation_Psychology_4"]
    assert right_of(results, "question_type") == {"multiple-choice": (327, 847), "open": (2, 53)}
    counts = [(62, 120), (34, 150), (44, 150), (58, 150), (66, 120), (65, 210)]
    assert right_of(results, "discipline") == dict(zip(DISCIPLINES, counts, strict=True))
    assert [rows for _, rows in right_of(results, "subject").values()] == [30] * 30


def test_gpt_4os_answers_give_mmmu_pros_official_figures(cli, shared):
    outcome = scored(cli, "mmmu_pro", shared / "data/recorded/mmmu_pro.gpt-4o.jsonl.gz")
    results = outcome.results()
    assert headline(results) == ("accuracy,none", pytest.approx(694 / 1730))
    assert len(unread(outcome)) == 7
    counts = [(135, 228), (97, 286), (102, 291), (113, 286), (125, 222), (122, 417)]
    assert right_of(results, "discipline") == dict(zip(DISCIPLINES, counts, strict=True))


def test_llavas_answers_give_blinks_official_figures(cli, shared):
    results = scored(cli, "blink", shared / "data/recorded/blink.llava-v1.6-34b.jsonl.gz").results()
    assert headline(results) == ("mean_category_accuracy,none", pytest.approx(0.4680, abs=5e-5))
    by_name = [right for _, (right, _) in sorted(right_of(results, "sub_task").items())]
    assert by_name == [51, 80, 59, 27, 39, 82, 83, 72, 84, 42, 33, 107, 53, 66]


def test_mmmu_mixes_choices_with_open_questions_and_reports_guessing_apart(cli):
    choice, open_question = ("['x', 'y', 'z', 'w']", "multiple-choice"), ("[]", "open")
    cases = [
        (*choice, "B", "(B)", 1),
        (*choice, "B", "B. Paris", 0),
        (*open_question, "['24/7', '3.429']", "So it is 3.43.", 1),
        (*open_question, ["Tampa", "Florida"], "in Florida", 1),
        (*open_question, "[0, 1]", "0", 0),
        (*open_question, "C", "point c", 1),
        (*open_question, "7", "", 0),
        ("['x', 'y']", "short-answer", "5", "5.0", 1),
    ]
    rows = [
        {
            "id": f"dev_Art_Theory_{n}",
            "options": options,
            "question_type": form,
            "answer": gold,
            "output": text,
        }
        for n, (options, form, gold, text, _) in enumerate(cases)
    ]
    outcome = scored(cli, "mmmu_val", rows)
    assert [line["scores"]["accuracy"] for line in outcome.samples("mine")] == [case[-1] for case in cases]
    assert outcome.results()["results"]["mine"]["accuracy_with_guessing,none"] == pytest.approx(5.25 / 8)
    assert right_of(outcome.results(), "subject") == {"Art_Theory": (5, 8)}


@pytest.mark.parametrize("task", ["mmmu_pro", "mmmu_pro_vision"])
def test_the_row_of_mmmu_pro_whose_answer_is_no_option_is_wrong_and_stops_nothing(cli, task):
    row = {"subject": "Accounting", "answer": "B", "output": "Answer: B"}
    odd = row | {"id": "validation_Accounting_29", "options": "[['A', 'B', 'Not enough information']]"}
    outcome = scored(cli, task, [odd, row | {"id": "test_Accounting_1", "options": "['1', '2']"}])
    assert [line["scores"]["accuracy"] for line in outcome.samples("mine")] == [0, 1]
    assert "validation_Accounting_29" in outcome.err


def test_realworldqa_equals_lmms_eval_on_generated_answers(cli):
    reader = functions_of_lmms_eval("_task_utils/mcq_extract.py")["extract_mcq_answer"]
    scorer = functions_of_lmms_eval("realworldqa/utils.py", extract_mcq_answer=reader)
    golds = ["A", "B", "c", " D", "E", "Yes", "2", "2.0", "No."]
    forms = ["{}", " {}\n", "{}..", "{} .", "({})", "It is {}", "**{}**", "A {} is shown", ""]
    pairs = [(gold, form.format(text)) for gold in golds for form in forms for text in (gold, gold.lower())]
    prose = generated_texts("A|B|(C)|D.|the answer is|Cat|yes|2|.|\n", 200)
    pairs += [(golds[n % len(golds)], text) for n, text in enumerate(prose)]
    rows = [{"id": n, "answer": gold, "output": text} for n, (gold, text) in enumerate(pairs)]
    ours = [line["scores"]["accuracy"] for line in scored(cli, "realworldqa", rows).samples("mine")]
    assert ours == [
        scorer["realworldqa_process_results"](row, [row["output"]])["exact_match"] for row in rows
    ]
    assert 50 < sum(ours) < 200


def blink_row(number, sub_task, output):
    return {"idx": f"val_{number}", "sub_task": sub_task, "answer": "(B)", "output": output}


def test_blink_knows_each_sub_tasks_letters_without_the_options(cli):
    text = "(C) is no option, so (B) fits"
    outcome = scored(cli, "blink", [blink_row(1, "Jigsaw", text), blink_row(2, "Counting", text)])
    assert [line["prediction"] for line in outcome.samples("mine")] == ["B", None]
    assert "official" in outcome.err


def test_blink_asks_the_grader_only_about_what_the_rule_leaves():
    outputs = ["B", "E", "(A) fits", "The right one."]
    asked = {"question": "Which is closer?", "choices": ["left", "right"]}
    rows = [blink_row(n, "Relative Depth", text) | asked for n, text in enumerate(outputs)]
    file, path = own_task("blink", rows)
    grader = saying("(B)")
    grader.accepts = ("no_image",)
    run = vl_tasks.score(tasks=file, predictions=path, grader=grader)
    [question] = [item.conversation[-1].text for item in grader.inputs]
    assert "The right one." in question
    assert "Which is closer?" in question
    assert headline(run) == ("mean_category_accuracy,none", 0.5)


def turns_asked(task, rows, prompt_set):
    """The parts of each row's turn, with `<image>` for an image."""
    for name in {value for row in rows for key, value in row.items() if key.startswith("image") and value}:
        write(name, image_bytes(name, size=(8, 8)))
    model = saying("A")
    model.accepts = ("several_images", "placed_images", "reply_start")
    vl_tasks.evaluate(model=model, tasks=own_task(task, rows)[0], task_args={"prompt_set": prompt_set})
    turns = [next(turn for turn in item.conversation if turn.role == "user") for item in model.inputs]
    return ["".join(part if isinstance(part, str) else "<image>" for part in turn.parts) for turn in turns]


EXAM_ROW = NO_IMAGES | {
    "id": "validation_Art_1",
    "question": "Which is like <image 1>?",
    "options": "['<image 2>', 'None']",
    "answer": "A",
    "question_type": "multiple-choice",
    "image_1": "1.png",
    "image_2": "2.png",
    "image_3": "of_the_solution.png",
}
OPEN_ROW = EXAM_ROW | {"id": "validation_Art_2", "options": "[]", "question_type": "open"}
LETTER = "Answer with the option's letter from the given choices directly."
SHORT = "Answer the question using a single word or phrase."


def test_mmmus_own_prompt_shows_the_marked_images_and_not_those_of_the_solution():
    assert set(turns_asked("mmmu_val", [EXAM_ROW, OPEN_ROW], "official")) == {
        f"Which is like <image>?\n(A) <image>\n(B) None\n\n{LETTER}",
        f"Which is like <image>?\n{SHORT}",
    }


def test_the_prompt_sets_of_lmms_eval_are_its_prompts():
    mmmu = functions_of_lmms_eval("mmmu/utils.py")
    expected = {
        mmmu["replace_images_tokens"](mmmu["construct_prompt"](row, LETTER, SHORT))
        for row in (EXAM_ROW, OPEN_ROW)
    }
    assert set(turns_asked("mmmu_val", [EXAM_ROW, OPEN_ROW], "lmms_eval")) == expected

    pro = functions_of_lmms_eval("mmmu_pro/utils.py")
    assert turns_asked("mmmu_pro", [EXAM_ROW], "lmms_eval") == [
        pro["replace_images_tokens"](pro["construct_prompt"](EXAM_ROW))
    ]

    row = (
        NO_IMAGES
        | blink_row(1, "Jigsaw", "")
        | {"prompt": "Which?", "choices": ["x", "y"], "image_1": "1.png"}
    )
    note = {
        "pre_prompt": "Note: You only need to respond with {} without providing any additional information.\n"
    }
    blink = functions_of_lmms_eval("blink/utils.py", string=string)
    assert turns_asked("blink", [row], "lmms_eval") == ["<image>" + blink["blink_doc_to_text"](row, note)]


@pytest.mark.parametrize("task", ["mmmu_pro", "mmmu_pro_vision"])
@pytest.mark.parametrize("source", ["official", "lmms_eval", "vlmevalkit"])
def test_mmmu_pro_asks_step_by_step_by_a_prompt_set(task, source):
    [text] = turns_asked(task, [EXAM_ROW | {"image": "page.png"}], f"{source}_cot")
    assert "following format: 'Answer: $LETTER' (without quotes)" in text
    assert text.rstrip().endswith("options. Think step by step before answering.")
    assert ("Which is like" in text) == (task == "mmmu_pro")
