"""The kind `pointing`, through `score` and `evaluate`."""

import json
import random
from pathlib import Path

import numpy
import pytest

import vl_tasks
from support import fakes
from support.files import grounding_rows, jsonl, write, write_task
from vl_harness_builtin.dialects import DIALECTS
from vl_tasks import evaluate, masks
from vl_tasks.kind import Column, GenerationKind, Prediction
from vl_tasks.model import Dialect
from vl_tasks.testing import check_kind

NEWER_KINDS = ["pointing", "counting", "generalized_grounding"]
L_SHAPE = [[0, 0, 100, 0, 100, 20, 20, 20, 20, 100, 0, 100]]


def pointing_task(rows=None, count=1, **keys):
    """By default the box [10, 20, 40, 60] in images of 200 by 100."""
    return write_task("t", "pointing", rows or grounding_rows(count), **{"box_format": "xyxy"} | keys)


def hits(lines):
    return [line["scores"]["accuracy"] for line in lines]


def speaking(dialect, answer="", **attributes):
    model = fakes.saying(answer)
    vars(model).update(dialect=dialect, **attributes)
    return model


def test_it_keeps_the_promises_of_a_kind():
    check_kind("pointing")


def test_a_point_or_a_boxs_centre_has_to_lie_in_the_box_edges_included(score):
    outputs = [[10, 20], [40, 60], [40.001, 60], [30, 19.9], [0, 0, 50, 80], [11, 21, 199, 99], "", []]
    outcome = score(pointing_task(count=8), outputs)
    assert hits(outcome.samples("t")) == [1, 1, 0, 0, 1, 0, 0, 0]
    assert "2 unparsed" in outcome.out
    assert "| 6.0 |" in " ".join(outcome.out.split())  # the chance level: 30 x 40 of 200 x 100


def test_scaling_does_not_move_an_edge_past_a_point_on_it(score):
    sides = range(1, 200)
    rows = [
        {"image": "a.png", "box": [x / 333, 0, x / 333, 1], "width": 333, "height": 9, "expression": "it"}
        for x in sides
    ]
    assert all(hits(score(pointing_task(rows, box_scale=1), [[x, 4] for x in sides]).samples("t")))


def test_a_mask_is_hit_where_its_pixel_is_set(score):
    rng = random.Random(0)
    pixels = numpy.random.default_rng(0).random((7, 11)) < 0.5
    points = [[rng.uniform(-1, 12), rng.uniform(-1, 8)] for _ in range(80)]
    row = {"image": "a.png", "expression": "it", "mask": masks.from_array(pixels), "width": 11, "height": 7}
    cells = {(column, line) for line, column in numpy.argwhere(pixels).tolist()}
    lines = score(pointing_task([row] * 80, box_format=None), points).samples("t")
    assert hits(lines) == [(x // 1, y // 1) in cells for x, y in points]


def test_the_first_point_counts_before_any_box(score):
    outputs = ["In [100, 0, 200, 100], at (20, 30)", "[150, 50] or [20, 30]"]
    first, second = score(pointing_task(count=2), outputs, "--parser", "xyxy_pixels").samples("t")
    assert (first["prediction"], second["prediction"]) == ([20, 30], [150, 50])
    assert second["counts"] == {"several_points": 1}


def test_numbers_that_a_label_repeats_are_no_point(score):
    outputs = [
        "<|object_ref_start|>cell (1, 2)<|object_ref_end|><|box_start|>(10,20),(40,60)<|box_end|>",
        "<ref>set x=1, y=2</ref><box>[[10, 20, 40, 60]]</box>",
        '[{"bbox_2d": [10, 20, 40, 60], "label": "cell (1, 2)"}]',
        '[{"label": "\\"A\\" at [1, 2]", "point_2d": [25, 40]}]',
        '{"label": "the point (25, 40)"}',
    ]
    lines = score(pointing_task(count=5), outputs, "--parser", "xyxy_pixels").samples("t")
    assert [(line["prediction"], line["counts"]) for line in lines] == [([25, 40], {})] * 5


def test_a_tables_cell_needs_a_parser(cli):
    write("p.csv", 'id,output\n0,"20,30"\n')
    command = f"score --tasks {pointing_task()} --predictions p.csv"
    refused = cli(command)
    refused.failed_with("--parser", "xyxy_pixels", "qwen2_5_vl", "molmo")
    assert "yes_no" not in refused.err
    assert hits(cli(f"{command} --parser xyxy_pixels").samples("t")) == [1]


@pytest.mark.parametrize(
    ("row", "keys", "output", "phrase"),
    [
        ({}, {}, [1, 2, 3], "expected a point [x, y]"),
        ({}, {}, [1, None], "finite number"),
        ({}, {"box_format": None}, [1, 2], "box_format"),
        ({"box": None}, {}, [1, 2], "neither a box nor a mask"),
        ({"box": [0.1, 0.1, 0.5, 0.5]}, {}, [1, 2], "box_scale"),
    ],
)
def test_faulty_input_is_named(cli, row, keys, output, phrase):
    write("p.jsonl", jsonl([{"id": 0, "output": output}]))
    cli(
        f"score --tasks {pointing_task([grounding_rows(1)[0] | row], **keys)} --predictions p.jsonl"
    ).failed_with(phrase)


@pytest.mark.parametrize(
    ("parser", "output", "phrase"),
    [
        ("xyxy_1000", "[750, 500]", None),
        ("gemini", '{"point": [500, 750]}', None),
        ("default", [0.75, 0.5], "within the first pixel"),
        ("default", "[750, 500]", "outside their image"),
        ("xyxy_1000", "[75, 50]", "first tenth"),
        ("xyxy_pixels", "[750, 500]", "first 1000 pixels"),
        ("qwen3_vl", '{"point": [500, 750]}', "dialect gemini"),
        ("gemini", '{"point_2d": [750, 500]}', "qwen3_vl"),
        ("xyxy_pixels", '<point x="75.0" y="50.0">', "dialect molmo."),
        ("molmo", '<points coords="1 1 750 500">', "dialect molmo2"),
    ],
)
def test_another_convention_is_warned_of_and_not_obeyed(score, parser, output, phrase):
    size = {"width": 2000, "height": 1000}
    rows = [{"image": "a.png", "expression": "it", "box": [1400, 400, 1600, 600], **size}] * 5
    outcome = score(pointing_task(rows), [output] * 5, "--parser", parser)
    assert hits(outcome.samples("t")) == [phrase is None] * 5
    assert (
        phrase in outcome.err
        if phrase
        else "another scale" not in outcome.err and "usually" not in outcome.err
    )


@pytest.mark.parametrize("name", sorted(DIALECTS.keys() - {"qwen2_5_vl"}))
def test_an_examples_reply_is_a_hit_in_each_dialect(name):
    rows = [{"image": f"{n}.png", "expression": f"thing {n}", "mask": L_SHAPE} for n in range(2)]
    task = pointing_task(rows, box_format=None, fewshot={"n": 1, "dataset": "t.jsonl"})
    model = speaking(
        name,
        lambda item: item.conversation[1].text,
        accepts=("earlier_turns", "several_images"),
        takes_dialect_prompts=True,
    )
    assert hits(evaluate(model, task)["samples"]["t"]) == [1, 1]
    question, reply, _ = model.inputs[0].conversation
    hints = {} if name in ("molmo", "molmo2", "florence2", "paligemma", "kosmos2") else {"with_points": True}
    [region] = DIALECTS[name].parser(reply.text, vl_tasks.Frame(200, 100), **hints).regions
    assert (region.point is not None) == question.text.startswith("Point to")


def test_the_report_draws_the_point(score):
    score(pointing_task(), [[25, 35]])
    [card] = json.loads(Path("out/gallery/t.json").read_bytes())["worst"]
    assert card["pictures"][0]["points"] == [{"role": "predicted", "point": [25, 35], "label": ""}]


def test_the_random_model_points_evenly():
    rows = [{"image": "a.png", "expression": f"thing {n}", "box": [0, 0, 50, 100]} for n in range(400)]
    scores = evaluate("random", pointing_task(rows))["results"]["t"]
    assert scores["accuracy,none"] == pytest.approx(0.25, abs=0.065)  # three standard errors


def read_corners(text, frame, shapes="boxes"):
    assert shapes == "boxes"
    return vl_tasks.Parsed(regions=(vl_tasks.Region(box=tuple(map(float, text.split()))),))


class TheirKind(GenerationKind):
    prediction_type = "answer"
    default_metrics = ("accuracy",)
    default_prompt = "Theirs."

    @property
    def columns(self):
        return {"image": Column(is_image=True)}

    def predict(self, sample, answer, parse):
        return Prediction(answer.output)

    def target(self, sample, answer):
        return {"answers": ["yes"]}


class Earlier:
    """A plugin from before there were points."""

    @vl_tasks.hookimpl
    def vl_parsers(self):
        return {"molmo": read_corners}

    @vl_tasks.hookimpl
    def vl_dialects(self):
        def write_corners(regions, frame):
            return " ".join(f"{each:.0f}" for each in regions[0].box)

        prompts = {"grounding": "Corners of {{ expression }}"}
        return {"spaced": Dialect(parser=read_corners, write=write_corners, general_prompts=prompts)}


class EarlierKind:
    @vl_tasks.hookimpl
    def vl_kinds(self):
        return dict.fromkeys(NEWER_KINDS, TheirKind)


@pytest.mark.parametrize(
    ("dialect", "prompts", "asked"),
    [
        ("molmo", {}, "Give the bounding box of: thing 0"),
        ("spaced", {}, "Corners of thing 0"),
        ("spaced", {"grounding": "Find {{ expression }}"}, "Find thing 0"),
        ("spaced", {"grounding": "Find it", "pointing": "Tap {{ expression }}"}, "Tap thing 0"),
    ],
)
def test_a_parser_that_knows_only_boxes_is_asked_for_one(dialect, prompts, asked):
    model = speaking(dialect, "0 0 50 80", prompts=prompts, takes_dialect_prompts=True)
    [line] = evaluate(model, pointing_task(), plugins=[Earlier()])["samples"]["t"]
    assert line["prediction"] == [25, 40]
    assert model.inputs[0].prompt.startswith(asked)


def test_a_dialect_that_writes_only_boxes_gives_examples():
    model = speaking("spaced", "0 0 50 80", accepts=("earlier_turns", "several_images"))
    evaluate(model, pointing_task(count=2, fewshot={"n": 1, "dataset": "t.jsonl"}), plugins=[Earlier()])
    assert model.inputs[0].conversation[1].text == "10 20 40 60"


def test_a_plugins_molmo_reads_its_model_on_a_built_in_task():
    results = evaluate(speaking("molmo", "1 2 3 4"), "demo_grounding", limit=1, plugins=[Earlier()])
    assert results["samples"]["demo_grounding"][0]["prediction"] == [1, 2, 3, 4]


@pytest.mark.parametrize("dialect", ["default", "qwen3_vl", "gemini"])
@pytest.mark.parametrize("kind", NEWER_KINDS)
def test_a_plugins_kind_of_a_newer_name_keeps_its_prompt_and_its_metric(kind, dialect):
    model = speaking(dialect, "yes", takes_dialect_prompts=True)
    results = evaluate(model, write_task("t", kind, grounding_rows(1)), plugins=[EarlierKind()])
    assert (model.inputs[0].prompt, results["results"]["t"]["accuracy,none"]) == ("Theirs.", 1)
