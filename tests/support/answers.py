"""A one-row task of each kind that reads generated text, with a wrong answer and the right one."""

from PIL import Image

from support import fakes
from support.files import write_task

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


def question_task(answers, *metrics):
    rows = [{"image": "a.png", "question": f"{n}?", "answers": [each]} for n, each in enumerate(answers)]
    return write_task("t", "vqa", rows, metrics=list(metrics))
