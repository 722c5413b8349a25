"""How each dialect reads and writes points."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vl_harness_builtin.dialects import DIALECTS
from vl_tasks.types import Frame, Region

FRAME = Frame(2000, 500, input_size=(1000, 1000))


def read(name, text, frame=FRAME):
    hints = {} if name.startswith("molmo") else {"with_points": True}
    return DIALECTS[name].parser(text, frame, **hints)


@pytest.mark.parametrize(
    ("name", "text", "points"),
    [
        # As the models answer in their makers' notebooks, or as their makers' code writes them.
        ("qwen3_vl", '```json\n[\n\t{"point_2d": [925, 618], "label": "point_1"}\n]\n```', [(1850, 309)]),
        (
            "qwen2_5_vl",
            '<tool_call>\n{"name": "mobile_use", "arguments": {"action": "click", "coordinate": [935, 406]}}',
            [(1870, 203)],
        ),
        ("qwen2_5_vl", '<points x1="10" y1="20" x2="30" y2="40" alt="a">a</points>', [(20, 10), (60, 20)]),
        ("gemini", '[{"point": [100, 300], "label": "cup"}]', [(600, 50)]),
        ("molmo", ' <point x="12.5" y="40.0" alt="cup">cup</point>', [(250, 200)]),
        ("molmo", '<points x1="1.0" y1="2.0" x2=" 3.0" y2="100.0" alt="a">a</points>', [(20, 10), (60, 500)]),
        ("molmo", "Click(12.5, 40.0)", [(250, 200)]),
        ("molmo", "There are none.", []),
        ("molmo2", '<points coords="1 1 499 555 2 010 120">a</points>', [(998, 277.5), (20, 60)]),
        # Other ways to write two numbers.
        ("qwen2_vl", "(500,100)", [(1000, 50)]),
        ("qwen2_vl", "click(start_box='<|box_start|>(500,100)<|box_end|>')", [(1000, 50)]),
        ("internvl", "<point>[[500, 100]]</point>", [(1000, 50)]),
        ("xyxy_1000", "<point>500 100</point>", [(1000, 50)]),
        ("xyxy_1000", "[[500, 100], [10, 20]]", [(1000, 50), (20, 10)]),
        ("default", "0.25, .5\n", [(500, 250)]),
        ("default", "Perhaps (0.1, 0.1). Final answer: (0.25, 0.5)", [(500, 250)]),
        ("xyxy_pixels", "pyautogui.click(x=120, y=45)", [(120, 45)]),
        ("gemini", '{"x": 100, "y": 300}', [(200, 150)]),
        # A part of a box is no point.
        ("qwen2_vl", "(500,100),(60", []),
        ("xyxy_pixels", "[1, 2, 3]", []),
        ("xyxy_pixels", '{"x": 10, "y": 20.5, "width": 5, "height": 5}', []),
        ("xyxy_pixels", '{"x1": 10, "y1": 20, "x2": 50, "y2": 50}', []),
        ("xyxy_pixels", "x1=10, y1=20, x2=50, y2=50", []),
        ("xyxy_pixels", "x: 10%, y: 20%", []),
    ],
)
def test_points_are_read_on_the_declared_scale(name, text, points):
    assert [region.point for region in read(name, text).regions] == points


def test_two_corners_stay_a_box():
    [region] = read("qwen2_vl", "<|box_start|>(100,200),(300,400)<|box_end|>").regions
    assert (region.box, region.point) == ((200, 100, 600, 200), None)


@pytest.mark.parametrize(
    ("name", "text"),
    [("molmo", '<point x="100.1" y="5.0">'), ("molmo2", '<points coords="1 1 500">a</points>')],
)
def test_a_point_of_molmos_that_cannot_be_used_is_counted(name, text):
    parsed = read(name, text)
    assert (parsed.regions, parsed.malformed) == ((), 1)


def test_a_kind_that_does_not_ask_for_points_gets_none():
    assert DIALECTS["default"].parser("(0.5, 0.5)", FRAME).regions == ()


@pytest.mark.parametrize(
    "name", sorted(DIALECTS.keys() - {"qwen2_5_vl", "florence2", "paligemma", "kosmos2"})
)
@settings(max_examples=15)
@given(
    frame=st.builds(Frame, st.integers(1, 5000), st.integers(1, 5000)),
    x=st.floats(0, 1),
    y=st.floats(0, 1),
    label=st.sampled_from(["", "cup", 'the "big" <b> one']),
)
def test_a_written_point_is_read_back_within_half_a_step(name, frame, x, y, label):
    point = x * frame.width, y * frame.height
    [region] = read(name, DIALECTS[name].write([Region(point=point, label=label)], frame), frame).regions
    for ours, true, side in zip(region.point, point, (frame.width, frame.height), strict=True):
        assert abs(ours - true) <= 1e-9 + (0.5 if name == "xyxy_pixels" else side / 2000)


@pytest.mark.parametrize("name", ["molmo", "molmo2"])
def test_molmo_writes_no_box(name):
    with pytest.raises(ValueError, match="only points"):
        DIALECTS[name].write([Region(box=(0, 0, 1, 1))], FRAME)
