"""What `exact_match` and `normalized_match` forgive."""

from support.answers import (
    headline,
    question_task,
)


def test_normalized_match_forgives_form_and_nothing_else(score):
    alike = [
        ("Yes.", "yes"),
        ("**Two**", "2"),
        ("The cat", "cat"),
        ("1,000", "1000"),
        ("(A)", "a"),
        ("2.0", "2"),
        ("0.50", "0.5"),
        ("\\boxed{\\text{cat}}", "cat"),
        ("狗。", "狗"),
    ]
    unlike = [
        ("-5", "5"),
        ("3.5", "35"),
        ("2.05", "25"),
        ("20", "2"),
        ("1,5", "15"),
        ("<5", ">5"),
        ("A+", "A-"),
        ("1/2", "1-2"),
        ("A", "the"),
        ("?", "!"),
    ]
    outputs, answers = zip(*alike, *unlike, strict=True)
    lines = score(question_task(answers, "normalized_match"), outputs).samples("t")
    assert [line["scores"]["normalized_match"] for line in lines] == [1] * len(alike) + [0] * len(unlike)


def test_exact_match_keeps_its_rule_and_warns_when_normalized_match_is_far_above(score):
    task = question_task(["yes"] * 40, "exact_match")
    far = score(task, ["Yes."] * 10 + ["Yes"] * 20 + ["no"] * 10)
    assert headline(far.results()) == 0.5
    assert "normalized_match counts them as right, and is 25.0 points higher" in far.err
    assert "normalized_match" not in score(task, ["Yes."] + ["Yes"] * 39).err
