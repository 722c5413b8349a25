"""A model's reasoning is kept, and is no part of its answer, in `run` and in `score`."""

import math
import re

import pytest

from support import fakes
from support.answers import (
    KINDS,
    WHOLE,
    headline,
    question_task,
    task_of,
)
from support.files import grounding_rows, grounding_task, jsonl, read_jsonl, write, write_task
from vl_tasks import Generation, evaluate


@pytest.mark.parametrize(("kind", "opening"), [*((kind, "<think>") for kind in KINDS), ("vqa", "")])
def test_reasoning_is_kept_in_the_samples_and_is_no_part_of_the_answer(cli, kind, opening):
    *_, wrong, right = KINDS[kind]
    task = task_of(kind, generation={"until": ["\n"]})
    model = fakes.saying(f"{opening}Perhaps\n{wrong}\n</think>\n\n{right}")
    assert headline(evaluate(model, task, output_path="run")) == pytest.approx(1)
    assert wrong in str(read_jsonl("run/samples/t.jsonl")[0]["output"])
    assert headline(
        cli(f"score --tasks {task} --predictions run/samples/t.jsonl").results()
    ) == pytest.approx(1)


@pytest.mark.parametrize(("kind", "opening"), [*((kind, "") for kind in KINDS), ("vqa", "<think>")])
def test_an_answer_cut_off_in_its_reasoning_is_wrong_and_counted(cli, kind, opening):
    task, generation = (
        task_of(kind),
        Generation(opening + KINDS[kind][-1], truncated=True, starts_in_reasoning=not opening),
    )
    evaluate(fakes.saying(generation, identity={}), task)
    cached = evaluate(fakes.saying(identity={}), task, output_path="run")
    scored = cli(f"score --tasks {task} --predictions run/samples/t.jsonl")
    for results in (cached, scored.results()):
        assert (headline(results), results["counts"]["t"]["cut_off_in_reasoning"]) == (0, 1)
    assert "--gen_kwargs max_new_tokens=" in scored.err


def test_other_answers_show_that_the_template_opens_the_reasoning():
    answers = {
        "thing 0": Generation(f"Hm.</think>{fakes.RIGHT_BOX}"),
        "thing 1": Generation(f"Is it {fakes.RIGHT_BOX}?\nOr", truncated=True),
    }
    task = grounding_task("t", grounding_rows(2), prompt="{{ expression }}", generation={"until": ["\n"]})
    results = evaluate(fakes.saying(lambda item: answers[item.prompt]), task)
    assert (headline(results), results["counts"]["t"]["cut_off_in_reasoning"]) == (0.5, 1)


def test_a_boxs_confidence_comes_from_its_own_tokens_after_reasoning():
    pieces = {f"<think>cat[{WHOLE}]</think>": -5, "cat[": -4, fakes.RIGHT_BOX: -1, "]": -3}
    text = "".join(pieces)
    logprobs = [(text.rindex(piece), logprob) for piece, logprob in pieces.items()]
    results = evaluate(fakes.saying(Generation(text, token_logprobs=logprobs)), task_of("detection"))
    assert [each["score"] for each in results["samples"]["t"][0]["prediction"]] == [
        pytest.approx(math.exp(-1))
    ]


def test_answer_tags_are_no_part_of_the_answer(score):
    assert headline(score(task_of("vqa"), ["<think>blue</think>\n<answer> red </answer>"]).results()) == 1


def test_a_pattern_that_names_the_tags_still_sees_them(score):
    task = task_of("vqa", parser={"name": "regex", "options": {"pattern": r"</think>\s*(\w+)"}})
    assert headline(score(task, ["<think>blue</think> red"]).results()) == 1


def test_a_pattern_that_never_ends_is_refused(cli, monkeypatch):
    monkeypatch.setattr("vl_tasks._base.time_limit.MAX_SECONDS", 0.05)
    task = task_of("vqa", parser={"name": "regex", "options": {"pattern": "(a+)+b"}})
    write("p.jsonl", jsonl([{"id": 0, "output": "a" * 60}]))
    cli(f"score --tasks {task} --predictions p.jsonl").failed_with("id 0", "pattern", "limit")


def test_a_worked_answer_that_the_limit_ends_is_warned_of(caplog):
    evaluate(fakes.saying(Generation("First, the", truncated=True)), task_of("vqa", parser="multiple_choice"))
    assert "1 of 1 text reached the token limit" in caplog.text


@pytest.mark.parametrize(
    "form",
    [
        "<reasoning>{}</reasoning>\n{}",
        "<THINK>{}</THINK>{}",
        "<|channel>thought\n{}<channel|>{}",
        "<seed:think>{}</seed:think>{}",
        "<|begin_of_thought|>{}<|end_of_thought|><|begin_of_solution|>{}<|end_of_solution|>",
        "<answer>{1}</answer><reasoning>{0}</reasoning>",
    ],
)
def test_other_wrappers_of_reasoning_are_left_out(score, form):
    task = question_task(["red"], "exact_match")
    assert headline(score(task, [form.format("Is it blue?", "red")]).results()) == 1


@pytest.mark.parametrize("tag", ["</thinking>", "[/THINK]", "</thought>"])
def test_a_pattern_that_names_any_reasoning_tag_gets_the_whole_text(score, tag):
    parser = {"name": "regex", "options": {"pattern": re.escape(tag) + r"\s*(\w+)"}}
    rows = [{"image": "a.png", "question": "Which?", "answers": ["red"]}]
    task = write_task("t", "vqa", rows, metrics=["exact_match"], parser=parser)
    assert headline(score(task, [f"Is it blue?{tag} red"]).results()) == 1


def test_a_text_without_a_tag_among_closed_ones_is_warned_of(score):
    task = question_task(["red"] * 2, "exact_match")
    assert "1 of 2 texts never closes its" in score(task, ["Hm.</think>red", "Is it red? Let me"]).err
    assert "never close" not in score(task, ["<think>Hm.</think>red", "red"]).err
