"""Every convention ends as xyxy in the original's pixels."""

import math

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import fakes
from support.files import grounding_rows, grounding_task, read_jsonl
from vl_tasks import Frame, Generation, Region, evaluate
from vl_tasks._registry import Registry

PARSERS = Registry().parsers
florence2 = PARSERS["florence2"]
THOUSAND = Frame(1000, 1000)


def test_recorded_florence2_outputs_parse_to_their_recorded_regions(shared):
    rows, compared = read_jsonl(shared / "protocols" / "florence2_outputs.jsonl"), 0
    for row in (row for row in rows if row["parsed"] is not None):
        task, expected = row["task"], row["parsed"]
        shapes = "polygons" if "SEGMENTATION" in task else "quads" if "OCR" in task else "boxes"
        parsed = florence2(row["raw"], Frame(*row["image_size"]), shapes)
        if isinstance(expected, str):
            assert parsed.text == expected
            continue
        ours = numpy.ravel([region.box or region.polygons for region in parsed.regions])
        theirs = numpy.ravel(expected.get("bboxes") or expected.get("quad_boxes") or expected["polygons"])
        if "truncated to integers" in row["note"]:
            assert ours.astype(int).tolist() == theirs.tolist()
        else:
            assert ours == pytest.approx(theirs, abs=1e-3)
        labels = expected.get("labels") or expected["bboxes_labels"]
        # The </s> in one recorded label is a fault of the parser that it was recorded with.
        assert [region.label for region in parsed.regions] == [label.removeprefix("</s>") for label in labels]
        compared += 1
    assert compared == 18
    unsized = [florence2(row["raw"], THOUSAND) for row in rows if row["parsed"] is None]
    assert [(len(each.regions), each.malformed) for each in unsized] == [
        (4, 0),
        (5, 0),
        (5, 0),
        (1, 0),
        (1, 0),
        (0, 1),
    ]


def loc(*bins):
    return "".join(f"<loc_{each}>" for each in bins)


def centres(*bins):
    return tuple(each + 0.5 for each in bins)


@pytest.mark.parametrize(
    ("text", "regions", "malformed"),
    [
        (loc(*range(8)), [Region(box=centres(0, 1, 2, 3)), Region(box=centres(4, 5, 6, 7))], 0),
        (f"</s><s>café 猫{loc(1, 2, 3, 4)}</s><pad>", [Region(label="café 猫", box=centres(1, 2, 3, 4))], 0),
        (f"it{loc(1, 2, 3, 4, 5, 6)}", [Region(label="it", box=centres(1, 2, 3, 4))], 1),
        (f"a{loc(1, 2)}b{loc(3, 4, 5, 6)}", [Region(label="b", box=centres(3, 4, 5, 6))], 1),
        (loc(1, 2, 3, 1000, 5, 6, 7, 8), [Region(box=centres(5, 6, 7, 8))], 1),
        (
            f"a{loc(1, 2, 3, 4)}b<poly>{loc(*range(6))}<sep>{loc(*range(7))}</poly><poly>{loc(1, 2, 3, 4)}</poly>",
            [
                Region(label="a", box=centres(1, 2, 3, 4)),
                Region(label="b", polygons=(centres(*range(6)),) * 2),
            ],
            2,
        ),
    ],
)
def test_florence2_texts_that_the_stock_parser_gets_wrong_are_read_right(text, regions, malformed):
    parsed = florence2(text, THOUSAND)
    assert (list(parsed.regions), parsed.malformed) == (regions, malformed)


@given(st.tuples(*[st.floats(0, 1)] * 4), st.integers(1, 5000), st.integers(1, 5000))
def test_a_box_written_as_florence2_tokens_comes_back_within_half_a_bin(fractions, width, height):
    text = "thing" + loc(*(min(999, math.floor(1000 * each)) for each in fractions))
    [region] = florence2(text, Frame(width, height)).regions
    for value, fraction, side in zip(region.box, fractions, (width, height) * 2, strict=True):
        assert abs(value - fraction * side) <= side / 2000 + 1e-9


@pytest.mark.parametrize(
    ("dialect", "answer", "label"),
    [
        ("default", "It is at [0.05, .2, 0.20, 0.6].", ""),
        ("xyxy_pixels", "(10, 20, 40, 60)", ""),
        ("xyxy_1000", "[50,200,200,600] or [1,2,3,4]", ""),
        (
            "qwen2_vl",
            "<|object_ref_start|>cat<|object_ref_end|><|box_start|>(50,200),(200,600)<|box_end|>",
            "cat",
        ),
        ("qwen2_5_vl", '```json\n[\n\t{"bbox_2d": [28, 56, 112, 168], "label": "cat 2"}\n]\n```', "cat 2"),
        ("qwen3_vl", '[{"label": "cat", "bbox_2d": [50, 200, 200, 600]}, {"bbox_2d": [1, ', "cat"),
        ("internvl", "<ref>cat</ref><box>[[50, 200, 200, 600]]</box>", "cat"),
    ],
)
def test_each_dialect_gives_the_same_box(dialect, answer, label):
    model = fakes.saying(Generation(answer, input_size=(560, 280)))
    model.dialect = dialect
    assert evaluate(model, grounding_task())["samples"]["boxes"][0]["prediction"] == pytest.approx(
        [10, 20, 40, 60]
    )
    assert PARSERS[dialect](answer, Frame(200, 100, input_size=(560, 280))).regions[0].label == label


def test_paligemma_writes_y_first():
    parsed = PARSERS["paligemma"](
        "<loc0256><loc0128><loc0768><loc0512> cat ; <loc0001><loc0002> dog", Frame(200, 100)
    )
    assert (parsed.regions, parsed.malformed) == ((Region(label="cat", box=(25, 25, 100, 75)),), 1)


@pytest.mark.slow
@given(st.integers(0, 1023), st.integers(0, 1023))
def test_kosmos2_boxes_equal_those_of_transformers(first, second):
    from transformers.models.kosmos2.processing_kosmos2 import patch_index_to_coordinate

    text = f"<phrase> a cat</phrase><object><patch_index_{first:04}> <patch_index_{second:04}></object>"
    [region] = PARSERS["kosmos2"](text, Frame(1, 1)).regions
    assert region.box == pytest.approx(patch_index_to_coordinate(first, second, 32))
    assert region.label == "a cat"


@pytest.mark.parametrize(
    ("keys", "box"),
    [
        ({"box_format": "xywh"}, [10, 20, 30, 40]),
        ({"box_format": "cxcywh"}, [25, 40, 30, 40]),
        ({"box_format": "yxyx"}, [20, 10, 60, 40]),
        ({"box_format": "xyxy", "box_scale": 1000}, [50, 200, 200, 600]),
        ({"box_format": "xywh", "box_scale": 1}, "[0.05, 0.2, 0.15, 0.4]"),
    ],
)
def test_each_data_convention_gives_the_same_target(keys, box):
    results = evaluate(fakes.saying(), grounding_task(rows=[grounding_rows(1)[0] | {"box": box}], **keys))
    assert results["samples"]["boxes"][0]["target"] == pytest.approx([10, 20, 40, 60])


@pytest.mark.parametrize(
    ("answer", "event"),
    [
        ("[10, 20, 40, 60]", "out_of_range"),
        ("[0.2, 0.6, 0.05, 0.2]", "inverted"),
        (f"[0, 0, 0, 0] {fakes.RIGHT_BOX}", None),
    ],
)
def test_no_other_reading_is_tried_to_fit_the_target(answer, event):
    results = evaluate(fakes.saying(answer), grounding_task())
    assert results["results"]["boxes"]["mean_iou,none"] == 0
    assert {name for name, count in results["counts"]["boxes"].items() if count} == {event} - {None}
