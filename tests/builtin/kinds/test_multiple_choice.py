"""The kind `multiple_choice`: its rows, prompts, rotations, likelihoods and metrics."""

import json
import random
from pathlib import Path

import pytest

import vl_tasks
from support.fakes import embedding, saying, scoring
from support.files import image_bytes, jsonl, read_jsonl, write, write_task, write_yaml
from vl_tasks.errors import UsageError
from vl_tasks.testing import check_kind

LETTER = "Answer with the option's letter from the given choices directly."


def row(**cells):
    return {"image": "0.png", "question": "Which?", "choices": ["cat", "dog", "owl"], "answer": "B"} | cells


def quiz(rows=None, **keys):
    return write_task("quiz", "multiple_choice", rows or [row()], **keys)


def chatting(answer):
    model = saying(answer)
    model.accepts = ("no_image", "several_images", "placed_images", "system", "earlier_turns", "reply_start")
    return model


def figures_of(results):
    return {name.removesuffix(",none"): value for name, value in results["results"]["quiz"].items()}


def run(model, task, **options):
    """The task's figures, and its samples."""
    results = vl_tasks.evaluate(model, task, output_path="out", **options)
    return figures_of(results), read_jsonl("out/samples/quiz.jsonl")


def letter_of(option):
    """A model that knows the answer, wherever it stands."""
    return lambda item: next(line[0] for line in item.prompt.splitlines() if line.endswith(f". {option}"))


@pytest.mark.parametrize("keys", [{}, {"circular": True}, {"method": "likelihood"}])
def test_the_kind_keeps_its_promises(keys):
    check_kind("multiple_choice", quiz([row(), row(image="1.png", answer="A")], **keys) if keys else None)


def test_a_quiz_shows_lettered_options_and_reads_prose():
    model = saying("I think the answer is **B**.")
    figures, _ = run(model, quiz())
    assert model.inputs[0].prompt == f"Which?\nA. cat\nB. dog\nC. owl\n{LETTER}"
    assert (figures["accuracy"], model.inputs[0].settings) == (1, {})


@pytest.mark.parametrize(
    ("cells", "keys", "shown"),
    [
        ({"choices": "['x', \"y's\"]"}, {}, "A. x\nB. y's"),
        ({"choices": [1, 2.5, True, "None"]}, {}, "A. 1\nB. 2.5\nC. True\nD. None"),
        ({"a": "x", "b": "y", "c": "nan", "d": None}, {"columns": {"choices": [*"abcd"]}}, "A. x\nB. y"),
        ({"a": "", "b": "y", "c": "z"}, {"columns": {"choices": [*"abc"]}}, "B. y\nC. z"),
    ],
)
def test_absent_options_are_left_out_and_the_others_keep_their_letters(cells, keys, shown):
    figures, [line] = run(saying("B"), quiz([row(**cells)], **keys))
    assert (figures["accuracy"], line["details"]["prompt"]) == (1, f"Which?\n{shown}\n{LETTER}")


@pytest.mark.parametrize(
    ("answer", "form"),
    [("(B)", None), ("b", None), (1, "position"), ("2", "position_from_1"), ("dog", "text")],
)
def test_an_answer_is_a_letter_a_position_or_a_text(score, answer, form):
    [line] = score(quiz([row(answer=answer)], answer_format=form), ["B"]).samples("quiz")
    assert line["scores"] == {"accuracy": 1}


@pytest.mark.parametrize(
    ("cells", "keys", "words"),
    [
        ({"answer": 1}, {}, "`answer_format: position` (it is then B) or `answer_format: position_from_1`"),
        ({"answer": "dog"}, {}, "`answer_format: text`"),
        ({"choices": ["B", "A"]}, {}, "Set `answer_format: letter` or `answer_format: text`"),
        ({"choices": ["b", "a"], "answer": "a"}, {}, "the letter of one option and the text of another"),
        ({"choices": ["x", "x"], "answer": "x"}, {"answer_format": "text"}, "text of both A and B"),
        ({"answer": "D"}, {}, "names none of the options A, B, C"),
        ({"answer": 3}, {"answer_format": "position"}, "names none of the options"),
        ({"choices": "cat, dog"}, {}, "expected a list of options"),
        ({"choices": None}, {}, "set `letters: ABCD`"),
        ({"choices": [*map(str, range(27))]}, {}, "Set `method: likelihood`"),
        ({}, {"circular": True, "prompt": "{{ question }}"}, "prompt does not show them"),
        ({"choices": ["A. x", "B. y"]}, {"circular": True}, "start with their own letters"),
        ({"choices": None}, {"circular": True, "letters": "AB"}, "it has none"),
        ({"choices": []}, {"method": "likelihood", "open_match": "exact"}, "no options to score"),
    ],
)
def test_a_faulty_row_is_an_error_that_names_it(cli, cells, keys, words):
    cli("run --model random --tasks", quiz([row(**cells)], **keys)).failed_with("row 1", words)


def test_unread_answers_are_wrong_and_only_they_are_guessed(score):
    rows = [row(), row(), row(), row(choices=["x", "y"]), row(choices=[], answer="4")]
    task = quiz(rows, metrics=["accuracy", "accuracy_with_guessing"], open_match="exact")
    results = score(task, ["B", "no idea", "D", "", ""]).results()
    assert figures_of(results)["accuracy"] == pytest.approx(1 / 5)
    assert figures_of(results)["accuracy_with_guessing"] == pytest.approx((1 + 1 / 3 + 1 / 2) / 5)
    assert (results["counts"]["quiz"]["unparsed"], results["counts"]["quiz"]["no_such_option"]) == (3, 1)
    assert results["chance"]["quiz"]["accuracy"] == pytest.approx((3 / 3 + 1 / 2) / 5)


def test_options_inside_the_question_are_counted_there_and_other_rows_are_open(score):
    rows = [
        {"question": "Which?\nA. left\nB. right\nC. up", "answer": "C"},
        {"question": "Is A near? (A) yes (B) no", "answer": "A"},
        {"question": "How many?", "answer": "Two"},
    ]
    results = score(quiz(rows, letters="ABCD", open_match="exact"), ["C. up", "B", "two."]).results()
    assert figures_of(results)["accuracy"] == pytest.approx(2 / 3)
    assert results["chance"]["quiz"]["accuracy"] == pytest.approx((1 / 3 + 1 / 2) / 3)


@pytest.mark.parametrize(
    "parser",
    [
        *("multiple_choice", "mmmu", "mmmu_pro", "blink", "lmms_eval"),
        *("scienceqa", "ai2d", "mmstar", "vlmevalkit", "videomme"),
    ],
)
def test_an_open_question_gets_its_whole_answer_whichever_rule_reads_the_letters(parser, score):
    rows = [row(), row(choices=[], answer="Vitamin B"), row(choices=[], answer="B")]
    results = score(quiz(rows, open_match="exact", parser=parser), ["B", "vitamin B.", "Vitamin B"]).results()
    assert figures_of(results)["accuracy"] == pytest.approx(2 / 3)
    assert not results["counts"].get("quiz", {}).get("unparsed")


def test_rows_that_list_no_options_anywhere_state_no_chance_level(score):
    results = score(quiz([{"question": "Which?", "answer": "(A)"}], letters="ABCD"), "A").results()
    assert (figures_of(results)["accuracy"], results["chance"].get("quiz", {})) == (1, {})


def test_a_row_whose_right_option_is_absent_can_be_kept_as_wrong(score):
    keys = {"answer_format": "position", "keep_unanswerable": True, "metrics": ["accuracy_with_guessing"]}
    outcome = score(quiz([row(choices=["x", "", "z"], answer=1)] * 2, **keys), ["B", ""])
    assert figures_of(outcome.results())["accuracy_with_guessing"] == 0
    assert "its answer B is none of its options" in outcome.err


def test_categories_weigh_equally_in_their_mean_and_its_chance(score):
    rows = [row(category="x"), row(category="x"), row(category="y", choices=["x", "y"])]
    results = score(quiz(rows, metrics=["mean_category_accuracy"]), "BAB").results()
    assert figures_of(results)["mean_category_accuracy"] == pytest.approx(3 / 4)
    assert results["chance"]["quiz"]["mean_category_accuracy"] == pytest.approx((1 / 3 + 1 / 2) / 2)


def test_markers_in_options_place_images_that_move_with_them():
    for name in "ab":
        write(f"{name}.png", image_bytes(name))
    cells = {"images": ["a.png", "b.png"], "question": "Which?", "choices": ["<image 1>", "<image 2>"]}
    model = chatting("A")
    run(model, quiz([cells | {"answer": "A"}], circular=True))
    first, second = ([getattr(part, "key", part) for part in item.messages[0].parts] for item in model.inputs)
    assert first[::2] == second[::2] == ["Which?\nA. ", "\nB. ", f"\n{LETTER}"]
    assert first[1::2] == second[1::2][::-1] != second[1::2]


def test_examples_are_answered_with_their_letters():
    write("train.jsonl", jsonl([row(question="First?", answer="owl")]))
    examples, model = {"n": 1, "dataset": "train.jsonl"}, chatting("B")
    run(model, quiz([row(answer="dog")], answer_format="text", fewshot=examples, reply_start="Answer:"))
    replies = [turn.text for turn in model.inputs[0].messages if turn.role == "assistant"]
    assert replies == ["Answer: C", "Answer:"]


@pytest.mark.parametrize(("answer", "figures"), [(letter_of("dog"), (1, 1, 1)), ("B", (0, 1, 1 / 3))])
def test_a_circular_question_is_right_only_in_every_rotation(answer, figures):
    names = ["accuracy", "first_rotation_accuracy", "rotation_accuracy"]
    found, _ = run(saying(answer), quiz(circular=True, metrics=names))
    assert tuple(found[name] for name in names) == pytest.approx(figures)


def test_rotations_in_a_file_equal_a_count_by_hand(score):
    rng = random.Random(0)
    rows = [row(rotation_of=n, answer=letter) for letter in "ABC" for n in range(40)]
    outputs = [each["answer"] if rng.random() < 0.8 else "?" for each in rows]
    lost = {each["rotation_of"] for each, output in zip(rows, outputs, strict=True) if output == "?"}
    results = score(quiz(rows, circular=True), outputs).results()
    assert figures_of(results)["accuracy"] == pytest.approx(1 - len(lost) / 40)
    assert figures_of(results)["first_rotation_accuracy"] == pytest.approx(1 - outputs[:40].count("?") / 40)
    assert results["chance"]["quiz"] == pytest.approx({"accuracy": 1 / 27, "first_rotation_accuracy": 1 / 3})


def test_a_limit_keeps_a_questions_rotations_together():
    rows = [row(rotation_of=n, answer=letter) for letter in "ABC" for n in range(4)]
    _, lines = run(saying("A"), quiz(rows, circular=True), limit=1)
    assert [line["id"] for line in lines] == [0, 4, 8]


@pytest.mark.parametrize(
    ("keys", "texts"),
    [
        ({}, ["cat", "dog", "owl"]),
        ({"prompt": "{{ question }} {{ lettered_choices }}"}, ["A", "B", "C"]),
        ({"choice_text": "a {{ choice }}"}, ["a cat", "a dog", "a owl"]),
    ],
)
def test_likelihood_scores_the_options_or_the_letters_that_the_prompt_gives_them(keys, texts):
    model = scoring(lambda item: float(item.text == texts[1]))
    figures, _ = run(model, quiz(method="likelihood", **keys))
    assert (figures["accuracy"], sorted(item.text for item in model.inputs)) == (1, texts)


def test_a_tie_is_a_loss():
    figures, [line] = run(scoring(lambda item: float(item.text != "cat")), quiz(method="likelihood"))
    assert (figures["accuracy"], line["counts"]) == (0, {"ties": 1})


def test_a_dual_encoder_gets_the_question_with_each_of_many_options():
    model = embedding(lambda item: [1.0, float(item.text not in (None, "Which? 29"))])
    task = quiz([row(choices=[*range(30)], answer=29)], answer_format="position", method="likelihood")
    figures, [line] = run(model, task)
    assert (figures["accuracy"], line["prediction"]) == (1, "AD")
    with pytest.raises(UsageError, match="set `method: likelihood`"):
        vl_tasks.evaluate(model, quiz())


@pytest.mark.slow
def test_florence2_chooses_by_likelihood(checkpoint):
    _, [line] = run(f"hf:{checkpoint('florence2')}", quiz(method="likelihood"))
    assert len(set(line["output"])) == 3
    assert line["prediction"] == "ABC"[line["output"].index(max(line["output"]))]


def test_the_grader_is_asked_only_about_unread_answers():
    task = quiz([row()] * 4, ask_grader=True, metrics=["accuracy", "accuracy_with_guessing"])
    replies = {"a puppy": "B", "a stone": "(E)", "hmm": "who knows"}
    grader = chatting(lambda item: next(v for k, v in replies.items() if k in item.conversation[0].text))
    write("p.jsonl", jsonl({"id": n, "output": text} for n, text in enumerate(["B", *replies])))
    figures = figures_of(vl_tasks.score(task, "p.jsonl", grader=grader))
    assert (figures["accuracy"], figures["accuracy_with_guessing"]) == (2 / 4, (2 + 1 / 4) / 4)
    assert len(grader.inputs) == 3
    assert all("A. cat\nB. dog\nC. owl" in item.conversation[0].text for item in grader.inputs)


def test_a_rule_that_misreads_many_answers_is_warned_of(score):
    assert "'Answer: B' counts as A, and not as B" in score(quiz(parser="mmstar"), ["Answer: B"]).err
    assert "differently" not in score(quiz(parser="mmstar"), ["B. dog"]).err


def test_random_answers_with_each_rows_letters_and_scores_near_chance():
    rows = [row(question=f"Which {n}?", choices=[*"wxyz"][: 2 + n % 3]) for n in range(300)]
    figures, lines = run("random", quiz(rows))
    assert [{line["output"] for line in lines[n::3]} for n in range(3)] == [{*"AB"}, {*"ABC"}, {*"ABCD"}]
    assert figures["accuracy"] == pytest.approx((1 / 2 + 1 / 3 + 1 / 4) / 3, abs=3 * (0.25 / 300) ** 0.5)


def test_the_test_split_of_mmbench_writes_its_table(cli):
    write("0.png", image_bytes())
    cells = {"index": 7, "question": "Which?", "A": "cat", "B": "dog", "C": "nan", "D": "nan"}
    write("rows.jsonl", jsonl([cells | {"image": "0.png", "hint": "nan"}]))
    dataset = {"path": "rows.jsonl", "name": None, "split": None}
    vl_tasks.evaluate(
        saying("It is a dog"),
        write_yaml("own", include="mmbench_test", task="own", dataset=dataset),
        output_path="out",
    )
    assert json.loads(Path("out/submissions/own.json").read_text()) == [
        cells | {"C": None, "D": None, "prediction": "B"}
    ]
