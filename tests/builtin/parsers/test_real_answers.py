"""Answers as real models write them give the right figure or a warning, in `run` and in `score`."""

import json
import math
import re
import shutil

import pytest
from PIL import Image

from support import fakes
from support.files import grounding_rows, grounding_task, jsonl, read_jsonl, write, write_task
from vl_harness_builtin.kinds.captioning import java, treebank
from vl_tasks import Generation, evaluate

BOX, WHOLE = [10, 20, 40, 60], "[0, 0, 1, 1]"
OUTLINE, WRONG_OUTLINE = "[0, 0, 1, 0, 1, 1, 0, 1]", "[0, 0, 0.1, 0, 0.1, 0.1]"
FULL_MASK = [[0, 0, 200, 0, 200, 100, 0, 100]]
CATS = {"categories": [{"id": 1, "name": "cat"}], "objects": [{"category_id": 1, "bbox": [10, 20, 30, 40]}]}

KINDS = {
    "vqa": ({"question": "Which?", "answers": ["red"]}, {"metrics": ["exact_match"]}, "blue", "red"),
    "captioning": ({"references": ["a red cup"]}, {"metrics": ["rouge_l"]}, "some dog", "a red cup"),
    "grounding": ({"expression": "it", "box": BOX}, {"box_format": "xyxy"}, WHOLE, fakes.RIGHT_BOX),
    "phrase_grounding": (
        {"caption": "a cat", "phrase": "cat", "boxes": [BOX]},
        {"box_format": "xyxy"},
        f"cat[{WHOLE}]",
        f"cat[{fakes.RIGHT_BOX}]",
    ),
    "detection": (CATS, {"metrics": ["ap"]}, f"cat[{WHOLE}]", f"cat[{fakes.RIGHT_BOX}]"),
    "referring_segmentation": (
        {"expression": "it", "mask": FULL_MASK},
        {"prompt": "?"},
        WRONG_OUTLINE,
        OUTLINE,
    ),
    "semantic_segmentation": (
        {"label_map": "labels.png"},
        {"classes": ["wall"], "first_label": 1, "method": "referring", "prompt": "?"},
        WRONG_OUTLINE,
        OUTLINE,
    ),
}
"""A row, the task's keys, a wrong answer and the right one."""


def task_of(kind, **more):
    row, keys, _, _ = KINDS[kind]
    Image.new("L", (200, 100), 1).save("labels.png")
    return write_task("t", kind, [{"image": "a.png", **row}], **keys | more)


def headline(results):
    return next(value for name, value in results["results"]["t"].items() if name.endswith(",none"))


@pytest.fixture
def score(cli):
    def run(task, outputs, *flags):
        shutil.rmtree("out", ignore_errors=True)
        write("p.jsonl", jsonl({"id": n, "output": output} for n, output in enumerate(outputs)))
        return cli(f"score --tasks {task} --predictions p.jsonl", *flags).succeeded()

    return run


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
    assert "1 of 1 texts reached the token limit" in caplog.text


def test_the_gemini_dialect_asks_for_y_first_and_reads_it():
    model = fakes.saying('[{"box_2d": [200, 50, 600, 200], "label": "cat"}]')
    model.dialect = "gemini"
    for kind in ("grounding", "phrase_grounding", "detection"):
        assert headline(evaluate(model, task_of(kind))) == pytest.approx(1)
    assert ["[ymin, xmin, ymax, xmax]" in item.prompt for item in model.inputs] == [True] * 3


@pytest.mark.parametrize(
    ("parser", "key", "is_warned_of"),
    [
        ("qwen3_vl", "box_2d", True),
        ("gemini", "bbox_2d", True),
        ("gemini", "box_2d", False),
        ("qwen3_vl", "bbox_2d", False),
    ],
)
def test_the_key_of_the_other_order_is_warned_of_and_overrides_nothing(score, parser, key, is_warned_of):
    outcome = score(task_of("grounding", parser=parser), [json.dumps({key: [200, 50, 600, 200]})])
    assert headline(outcome.results()) == (parser == "gemini")
    assert (f"have the key {key}" in outcome.err) == is_warned_of


def question_task(answers, *metrics):
    rows = [{"image": "a.png", "question": f"{n}?", "answers": [each]} for n, each in enumerate(answers)]
    return write_task("t", "vqa", rows, metrics=list(metrics))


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
    assert "1 of 2 texts never close" in score(task, ["Hm.</think>red", "Is it red? Let me"]).err
    assert "never close" not in score(task, ["<think>Hm.</think>red", "red"]).err


def test_captions_whose_accents_are_composed_differently_are_warned_of(score):
    task = write_task(
        "t", "captioning", [{"image": "a.png", "references": ["un caf\u00e9"]}], metrics=["bleu1"]
    )
    assert "composed differently" in score(task, ["un cafe\u0301"]).err
    assert "composed differently" not in score(task, ["un caf\u00e9"]).err


OTHER_SCRIPTS = [
    "एक छोटा-सा बच्चा गेंद से खेल रहा है। वह खुश है॥",
    "একটি বিড়াল ঘুমাচ্ছে।",
    "ஒரு நாய் புல்லில் ஓடுகிறது.",
    "قِطَّة سوداء، على كرسي؟",
    "גשר מעל בית־ספר",
    "یک گربه می\u200cخوابد",  # noqa: RUF001
    "Чёрно-белая кошка — «спит»…",
    "L\u2019homme qu\u2019il voit, c'est l'oncle d'un ami",
    "¿Qué? „Hund“ 5 m² \U0001f415 ₹50 20°C cafe\u0301-bar",
    "İstanbul\u2019da bir kedi",
    "ಒಂದು ನಾಯಿ ഒരു നായ്",
]


@pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
def test_our_tokens_are_stanfords_in_other_scripts():
    def kept(tokens):
        return [token for token in tokens if token not in treebank.DROPPED]

    ours = [kept(treebank.tokens(text)) for text in OTHER_SCRIPTS]
    assert ours == list(map(kept, java.stanford_tokens(OTHER_SCRIPTS)))


def caption_task(references):
    rows = [{"image": f"{n}.png", "references": [text]} for n, text in enumerate(references)]
    return write_task("t", "captioning", rows, metrics=["cider", "rouge_l"])


@pytest.mark.parametrize(
    ("captions", "references", "split"),
    [
        (
            ["白猫在睡觉。", "2辆SUV"],
            ["黑猫\uff0c在睡觉", "有2辆SUV。"],
            ["白 猫 在 睡 觉", "2 辆 suv", "黑 猫 在 睡 觉", "有 2 辆 suv"],
        ),
        (
            ["猫がいる", "バス"],
            ["猫がねる。", "赤いバス"],
            ["猫 が い る", "バ ス", "猫 が ね る", "赤 い バ ス"],
        ),
        (["แมวนั่ง", "รถ"], ["แมวดำนั่ง", "รถแดง"], ["แ ม ว นั่ ง", "ร ถ", "แ ม ว ด\u0e4d า นั่ ง", "ร ถ แ ด ง"]),
        (["白猫", "A red bus."], ["黑猫", "The red bus"], ["白 猫", "a red bus", "黑 猫", "the red bus"]),
    ],
)
def test_captions_without_spaces_are_scored_by_character(score, captions, references, split):
    from pycocoevalcap.cider.cider import Cider

    outcome = score(caption_task(references), captions)
    expected, _ = Cider().compute_score({0: [split[2]], 1: [split[3]]}, {0: [split[0]], 1: [split[1]]})
    assert headline(outcome.results()) == pytest.approx(expected)
    assert expected > 1
    assert "a token for each character" in outcome.err


def test_references_that_are_split_into_words_stay_so_and_unsplit_captions_are_warned_of(score):
    task = caption_task(["一只 黑猫 在 睡觉", "公交车 停 在 路口"])
    split = score(task, ["一只 白猫 在 睡觉", "公交车 停 在 街上"])
    assert (split.results()["results"]["t"]["rouge_l,none"], "warning" in split.err) == (
        pytest.approx(0.75),
        False,
    )
    unsplit = ["一只黑猫在睡觉", "公交车停在路口"]
    assert "tokenizer=unicode" in score(task, unsplit).err
    assert (
        score(task, unsplit, "--task_args", "tokenizer=unicode").results()["results"]["t"]["rouge_l,none"]
        == 1
    )


def test_words_that_stanfords_rules_break_are_warned_of_and_can_be_kept_whole(cli, score):
    task = caption_task(["ಒಂದು ನಾಯಿ.", "ಒಂದು ಬೆಕ್ಕು."])
    assert "breaks their words apart" in cli(f"validate {task}").succeeded().err
    whole = score(task, ["ಒಂದು ಬೆಕ್ಕು", "ಒಂದು ನಾಯಿ"], "--task_args", "tokenizer=unicode")
    assert whole.results()["results"]["t"]["rouge_l,none"] == pytest.approx(0.5)
