"""What a dialect writes, its parser reads back."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vl_harness_builtin.dialects import DIALECTS
from vl_tasks.types import Frame, Region

# The most that a coordinate may move, as a share of the image's side: half a step, or at an edge a whole one.
ROUNDING = dict.fromkeys(DIALECTS.keys() - {"qwen2_5_vl", "molmo", "molmo2"}, 0.5 / 1000) | {
    "paligemma": 1 / 1024,
    "kosmos2": 1 / 32,
}
ONLY_BOXES = ("paligemma", "kosmos2")

frames = st.builds(Frame, st.integers(1, 5000), st.integers(1, 5000))
shares = st.floats(0, 1)
spans = st.tuples(shares, shares).map(sorted)
labels = st.sampled_from(["cat", "traffic light", "a man's hat", "café", "猫", 'the "big" one', "7"])


def tolerance(name, frame, index):
    return 1e-9 + (0.5 if name == "xyxy_pixels" else ROUNDING[name] * (frame.width, frame.height)[index % 2])


def assert_close(name, frame, read, written):
    for index, (ours, true) in enumerate(zip(read, written, strict=True)):
        assert abs(ours - true) <= tolerance(name, frame, index)


@pytest.mark.parametrize("name", sorted(ROUNDING))
@settings(max_examples=40)
@given(frame=frames, things=st.lists(st.tuples(labels, spans, spans), max_size=4), has_labels=st.booleans())
def test_boxes_and_labels_come_back_within_the_rounding(name, frame, things, has_labels):
    regions = [
        Region(label=label if has_labels else "", box=frame.to_pixels((x1, y1, x2, y2), 1, 1))
        for label, (x1, x2), (y1, y2) in things
    ]
    parsed = DIALECTS[name].parser(DIALECTS[name].write(regions, frame), frame)
    assert parsed.malformed == 0
    assert [each.label for each in parsed.regions] == [each.label for each in regions]
    for read, written in zip(parsed.regions, regions, strict=True):
        assert_close(name, frame, read.box, written.box)


@pytest.mark.parametrize("name", sorted(ROUNDING.keys() - ONLY_BOXES))
@settings(max_examples=20)
@given(
    frame=frames,
    outlines=st.lists(st.lists(st.tuples(shares, shares), min_size=3, max_size=6), min_size=1, max_size=3),
)
def test_polygons_come_back_within_the_rounding(name, frame, outlines):
    polygons = tuple(
        tuple(each for x, y in points for each in (x * frame.width, y * frame.height)) for points in outlines
    )
    text = DIALECTS[name].write([Region(polygons=polygons)], frame)
    parsed = DIALECTS[name].parser(text, frame, shapes="polygons")
    for read, written in zip(
        (each for region in parsed.regions for each in region.polygons), polygons, strict=True
    ):
        assert_close(name, frame, read, written)


@pytest.mark.parametrize("name", ONLY_BOXES)
def test_a_dialect_of_boxes_refuses_a_polygon(name):
    with pytest.raises(ValueError, match="only boxes"):
        DIALECTS[name].write([Region(polygons=((0, 0, 5, 0, 5, 5),))], Frame(10, 10))
