"""Parsers and tokenizers take time linear in their input, whatever it is."""

import gc
import time
from functools import partial
from statistics import median

import pytest

from vl_harness_builtin.kinds.captioning import scripts, treebank
from vl_harness_builtin.kinds.vqa import metrics as vqa
from vl_tasks import Frame
from vl_tasks._registry import Registry
from vl_tasks._types.reasoning import without_reasoning

PARSERS = Registry().parsers
FRAME = Frame(640, 480)
BOX = "[1, 2, 3, 4]"

RUNS = [*" \n[({*_$\\<\"'.,-1aA猫", "\\(", ":'", ':"\\', "a.", "1,", "<a"]
PHRASES = {
    "xyxy_1000": [
        f"{BOX}, ",
        f"cat{BOX}",
        f'{{"label": "a", "box": {BOX}',
        "<ref>",
        "label: a ",
        '"labels": ["a", ',
        "\nAnswer: ",
        "is ",
        "[1, 2], ",
    ],
    "florence2": ["<loc_1>", "a<loc_1>", "<loc_", "<poly>", "<sep>"],
    "paligemma": ["<loc0001>", "<loc0001> a", "<seg001>"],
    "kosmos2": ["<patch_index_0001>", "<phrase>a"],
    "multiple_choice": [
        "Answer: A ",
        "Answer: B\n",
        "(B) ",
        "A. x\n",
        "option B is ",
        "answer to ",
        "Answer: A. Wait, ",
        "\\boxed{A} ",
    ],
    "yes_no": ["no ", "yes, ", "Answer: no\n", "if it were, it would be no "],
    "json": ['{"a": ', '{"a": 1} ', '{"a": [1, '],
}


def parser(name, **options):
    return partial(PARSERS[name], frame=FRAME, **options)


READERS = {
    **{name: (parser(name), phrases) for name, phrases in PHRASES.items()},
    "polygons": (parser("gemini", shapes="polygons"), ["1, ", "[1, 2], ", "[1, 2, 3, 4, 5, 6]"]),
    "regex": (parser("regex", pattern=r"\d+", last=True), ["1 "]),
    "reasoning": (without_reasoning, ["<think>", "</think> ", "<reasoning>"]),
    "treebank": (treebank.tokens, ["a-", "a/", "a'", "कि", "A&"]),
    "unicode_tokens": (scripts.unicode_tokens, ["a\u0301", "กั"]),
    "normalized_match": (vqa.comparable.__wrapped__, ["a ", "-1", "1.0", "0"]),
}


def seconds(read, piece, length):
    # The boxes at both ends make the readers of labels go through all that is between them.
    text = f'{{"boxes": [{BOX}, ' + piece * (length // len(piece)) + f"x {BOX}"
    start = time.process_time()
    read(text)
    read(text[11:])
    return time.process_time() - start


def slowdown(read, piece, length, repeats=1):
    """How many times as long ten times the text takes."""
    gc.disable()
    try:
        small, large = (
            median(seconds(read, piece, size) for _ in range(repeats)) for size in (length, 10 * length)
        )
    finally:
        gc.enable()
    return large / max(small, 1e-4)  # the clock may not move at all in less


@pytest.mark.parametrize("name", READERS)
def test_ten_times_the_text_takes_about_ten_times_as_long(name):
    read, phrases = READERS[name]
    suspects = [piece for piece in (*RUNS, *phrases) if slowdown(read, piece, 300) > 15]
    # So short a time is noisy. A quadratic reader takes a hundred times as long, and does so again.
    assert [piece for piece in suspects if slowdown(read, piece, 2000, repeats=3) > 25] == []
