"""Captions in other scripts than Latin give the right figure or a warning."""

import shutil

import pytest

from support.answers import (
    headline,
)
from support.files import write_task
from vl_harness_builtin.kinds.captioning import java, treebank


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
