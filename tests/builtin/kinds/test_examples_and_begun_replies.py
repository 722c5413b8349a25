"""`system`, `fewshot` and `reply_start` on each kind that generates."""

import json
import math

import pytest
from PIL import Image

import vl_tasks
from support.fakes import saying
from support.files import image_bytes, jsonl, read_jsonl, write, write_task

BOX = [20, 10, 100, 60]
OUTLINE = [20, 10, 100, 10, 100, 60, 20, 60]
CATS = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
CAT = {"category_id": 1, "bbox": BOX}
CAT_AS_JSON = '[{"label": "cat", "bbox_2d": [0.1, 0.1, 0.5, 0.6]}]'

# For each kind: a row, the task's keys, and the right reply.
KINDS = {
    "vqa": ({"question": "What?", "answers": ["a dog", "cat", "cat", "cat", "cat"]}, {}, "cat"),
    "captioning": ({"references": ["a cat sits", "a pet"]}, {"metrics": ["rouge_l"]}, "a cat sits"),
    "grounding": ({"expression": "cat", "box": BOX}, {"box_format": "xyxy"}, "[0.1, 0.1, 0.5, 0.6]"),
    "phrase_grounding": (
        {"caption": "a cat", "phrase": "cat", "boxes": [BOX]},
        {"box_format": "xyxy"},
        CAT_AS_JSON,
    ),
    "detection": ({"categories": CATS, "objects": [CAT]}, {"box_format": "xyxy"}, CAT_AS_JSON),
    "referring_segmentation": (
        {"expression": "cat", "mask": [OUTLINE]},
        {"prompt": "Outline the {{ expression }}."},
        "[0.1, 0.1, 0.5, 0.1, 0.5, 0.6, 0.1, 0.6]",
    ),
}


def chatting(answer, dialect="default"):
    model = saying(answer)
    model.accepts = ("system", "earlier_turns", "reply_start", "several_images")
    model.dialect, model.takes_dialect_prompts = dialect, True
    return model


def task_with_example(kind, *examples, **keys):
    row, own_keys, _ = KINDS[kind]
    write("example.png", image_bytes("example"))
    write("examples.jsonl", jsonl([{"image": "example.png", **row, **each} for each in examples or [{}]]))
    fewshot = {"n": 1, "dataset": "examples.jsonl"}
    return write_task("t", kind, [{"image": "0.png", **row}], fewshot=fewshot, **own_keys | keys)


def reply_shown(task, dialect="default"):
    model = chatting("", dialect)
    vl_tasks.evaluate(model, task)
    return model.inputs[0].conversation[1].text


def headline(results):
    return next(value for key, value in results["results"]["t"].items() if key.endswith(",none"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_that_copies_the_example_is_right(kind):
    model = chatting(lambda item: item.conversation[2].text)
    results = vl_tasks.evaluate(model, task_with_example(kind, system="Be exact."))
    [item] = model.inputs
    system, question, reply, last = item.conversation
    assert [turn.role for turn in item.conversation] == ["system", "user", "assistant", "user"]
    assert (system.text, question.text, reply.text) == ("Be exact.", last.text, KINDS[kind][2])
    assert question.parts[0].image.tobytes() == Image.open("example.png").tobytes()
    assert headline(results) == pytest.approx(1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_begun_reply_is_continued_and_read(kind):
    reply = KINDS[kind][2]
    start = "[" if reply.startswith("[") else "Answer:"
    model = chatting(reply.removeprefix("["))
    results = vl_tasks.evaluate(model, task_with_example(kind, reply_start=start))
    _, example, _, begun = model.inputs[0].conversation
    assert (begun.role, begun.text) == ("assistant", start)
    assert example.text == (reply if start == "[" else f"Answer: {reply}")
    assert headline(results) == pytest.approx(1)


@pytest.mark.parametrize(
    ("dialect", "reply"),
    [
        ("xyxy_pixels", "[20, 10, 100, 60]"),
        ("xyxy_1000", "[100, 100, 500, 600]"),
        ("qwen2_vl", "(100,100),(500,600)"),
        ("qwen3_vl", '[{"bbox_2d": [100, 100, 500, 600], "label": "cat"}]'),
        ("internvl", "[[100, 100, 500, 600]]"),
        ("gemini", '[{"box_2d": [100, 100, 600, 500], "label": "cat"}]'),
        ("florence2", "cat<loc_100><loc_100><loc_500><loc_600>"),
        ("paligemma", "<loc0102><loc0102><loc0614><loc0512> cat"),
        ("kosmos2", "<object><patch_index_0099><patch_index_0623></object>"),
    ],
)
def test_a_grounding_example_has_the_form_that_the_dialects_prompt_asks_for(dialect, reply):
    assert reply_shown(task_with_example("grounding"), dialect) == reply


def test_a_phrase_example_locates_every_phrase_of_its_caption_in_order():
    caption = {"caption": "a dog and two cats"}
    cats = caption | {"phrase": "two cats", "boxes": [BOX, BOX]}
    task = task_with_example(
        "phrase_grounding", cats, {}, {"caption": "one cat"}, caption | {"phrase": "a dog"}
    )
    assert [each["label"] for each in json.loads(reply_shown(task))] == ["a dog", "two cats", "two cats"]


def test_a_detection_example_leaves_out_crowds_and_may_be_empty():
    crowd = {"category_id": 2, "bbox": BOX, "iscrowd": 1}
    assert reply_shown(task_with_example("detection", {"objects": [crowd, CAT]})) == CAT_AS_JSON
    assert reply_shown(task_with_example("detection", {"objects": []})) == "[]"


@pytest.mark.parametrize(
    ("kind", "example", "dialect", "reason"),
    [
        ("grounding", {}, "qwen2_5_vl", "does not say how it writes"),
        ("grounding", {"width": 400, "height": 200}, "default", "gives the size"),
        (
            "referring_segmentation",
            {"mask": {"size": [100, 200], "counts": [0, 20000]}},
            "default",
            "no polygons",
        ),
    ],
)
def test_an_example_that_cannot_be_written_is_refused_before_weights_load(kind, example, dialect, reason):
    model = chatting("", dialect)
    with pytest.raises(vl_tasks.UsageError, match=f"examples.jsonl.*{reason}.*fewshot.reply"):
        vl_tasks.evaluate(model, task_with_example(kind, example))
    assert model.loads == 0


def test_a_confidence_rests_on_the_boxs_own_tokens_after_a_begun_reply():
    start, words, box = '[{"label": "', 'cat", "bbox_2d": ', "[0.1, 0.1, 0.5, 0.6]"
    logprobs = [
        (0, -9.0),
        (len(words) - 2, -9.0),
        (len(words), -0.2),
        (len(words) + 8, -0.4),
        (len(words + box), -9.0),
    ]
    model = chatting(vl_tasks.Generation(words + box + "}]", token_logprobs=logprobs))
    vl_tasks.evaluate(
        model, task_with_example("detection", reply_start=start), num_fewshot=0, output_path="out"
    )
    [[found]] = (line["prediction"] for line in read_jsonl("out/samples/t.jsonl"))
    assert found == {"category_id": 1, "score": pytest.approx(math.exp(-0.3)), "box": pytest.approx(BOX)}


@pytest.mark.parametrize(
    ("start", "rest"),
    [
        ('[{"label": "', 'cat", "bbox_2d": [20, 10, 100, 60]}]'),
        ("cat: [", "20, 10, 100, 60]"),
        ("[0, 0, 9, 0, 9, 9] cat: [", "20, 10, 100, 60]"),
    ],
)
def test_the_round_of_masks_sees_the_begun_reply_but_does_not_continue_it(start, rest, cli):
    row = {"image": "0.png", "categories": CATS, "objects": [{"category_id": 1, "segmentation": [OUTLINE]}]}
    keys = {"iou_type": "segm", "mask_prompt": "Outline {{ coordinates }}", "reply_start": start}
    task = write_task("t", "detection", [row], system="Be exact.", **keys)
    model = chatting(
        lambda item: rest if item.conversation[-1].role == "assistant" else str(OUTLINE), "xyxy_pixels"
    )
    assert headline(vl_tasks.evaluate(model, task, output_path="first")) == pytest.approx(1)
    assert [turn.text for turn in model.inputs[1].conversation] == ["Be exact.", "Outline [20, 10, 100, 60]"]
    [line] = cli(f"score --tasks {task} --predictions first/samples/t.jsonl").samples("t")
    assert [each["mask"] for each in line["prediction"]] == [line["target"]["objects"][0]["mask"]]


def test_semantic_segmentation_begins_the_reply_for_every_class():
    Image.new("L", (200, 100), 0).save("labels.png")
    keys = {"method": "referring", "classes": ["cat", "dog"], "first_label": 0, "prompt": "{{ expression }}"}
    rows = [{"image": "0.png", "label_map": "labels.png"}]
    task = write_task("t", "semantic_segmentation", rows, system="Be exact.", reply_start="[", **keys)
    model = chatting(lambda item: "0, 0, 1, 0, 1, 1, 0, 1]" if item.conversation[1].text == "cat" else "]")
    assert vl_tasks.evaluate(model, task)["results"]["t"]["pixel_accuracy,none"] == 1
    assert {(item.conversation[0].text, item.conversation[2].text) for item in model.inputs} == {
        ("Be exact.", "[")
    }
